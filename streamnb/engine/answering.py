"""Embedded mode's rule for a stream: each record is answered in order, and sees all that came before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import cast

from streamnb.engine.learner import Learner
from streamnb.engine.log import Forget, Label, Message
from streamnb.engine.memory import Memory
from streamnb.records import Answer, Failure, Receipt, Verdict
from streamnb.storage.tables import Tables

Item = Message | Label | Forget | Failure


@dataclass
class Answering:
    """Works inside one transaction."""

    learner: Learner
    tables: Tables
    memory: Memory
    score: Callable[[Sequence[Message]], list[Verdict]]
    """Scores and remembers."""
    awaits: Callable[[str], bool]

    def answers(self, items: Sequence[Item]) -> Iterator[Answer]:
        for plain, run in groupby(items, lambda item: isinstance(item, Message) and not self.awaits(item.id)):
            some = list(run)
            yield from self.score(cast(list[Message], some)) if plain else map(self._answer, some)

    def _answer(self, item: Item) -> Answer:
        match item:
            case Message():
                feedback = self.learner.arrive(item.id, item.document)
                [verdict] = self.score([item])
                verdict.feedback = feedback or None
                return verdict
            case Label():
                return self._label(item)
            case Forget():
                return self.learner.forget(item)
            case Failure():
                return item

    def _label(self, label: Label) -> Receipt:
        seen = self.memory.get(label.id, self.tables)
        if seen is not None and label.document is None:
            label.document = seen.document
        elif seen is not None and label.document is not None and label.document != seen.document:
            self.memory.revise(label.id, label.document, self.tables)  # a later label by id means this text
        receipt = self.learner.label(label)
        # Another thread may have scored the message too late to be found, and too early to see the label.
        if receipt.result == "parked" and (seen := self.memory.get(label.id, self.tables)) and seen.document:
            return self.learner.arrive(label.id, seen.document)[-1]
        return receipt
