"""All the layers of one filter, as one sum over its labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.document import Document
from streamnb.features.sketch import Sketches, sketch_of
from streamnb.layers.taught import Taught
from streamnb.ledger.standing import Standing
from streamnb.message import Message
from streamnb.models.base import Logits, Model
from streamnb.models.classes import log_odds
from streamnb.records import Clue
from streamnb.storage.ledger import Row

Dump = list[NDArray[np.uint8]]


class Judged(NamedTuple):
    """What the layers make of some messages."""

    logits: Logits
    sketches: Sketches | None = None
    """If the model has made them anyway."""
    known_spam: NDArray[np.bool_] | None = None
    """Which are near-copies of what a moderator called spam before the model could judge."""


class Learned(msgspec.Struct, gc=False):
    taught: Taught
    odds: float
    """The log-odds that the label's class had just before."""
    remark: str | None = None


class Stack:
    """Any model by itself. It learns each standing label in full, whoever gave it for whom."""

    def __init__(self, model: Model[Any]) -> None:
        self.model = model

    def judge(self, messages: Sequence[Message]) -> Judged:
        return Judged(self.model.score([message.document for message in messages]))

    def odds(self, x: Any, row: Row) -> float:
        """The log-odds of the row's class."""
        return log_odds(self.model.logits(x), self.model.classes, row.label)

    def clues(self, document: Document, tenant: str | None, label: str) -> list[Clue]:
        return self.model.clues(document, label)

    def learn(self, x: Any, row: Row, earlier: Sequence[Row], standing: Standing) -> Learned:
        """Add a label that follows the `earlier` rows of its seat. Raises `InputError` as the model does."""
        learned = self.model.learn(x, row.label, row.weight)
        return Learned(Taught(row.weight, learned.steps), learned.odds)

    def add(self, x: Any, label: str, taught: Taught, sign: int) -> None:
        """Repeat or subtract what `learn` did."""
        if taught.steps is not None:
            self.model.add(x, label, taught.weight, taught.steps, sign)

    def dump(self) -> Dump:
        """A copy. Equal sums give equal bytes."""
        return [self.model.dump()]

    def load(self, dump: Dump) -> None:
        self.model.load(dump[0])


def warm_up(stack: Stack, document: Document) -> None:
    """Take a spare stack through every kernel."""
    x, sketch = stack.model.encode(document), sketch_of(document, None)
    for tenant, report in ((None, False), (None, True), ("sample", False), ("sample", False)):
        row = Row(
            1, "", "ham" if tenant else "spam", "", 0, 1, False, report, tenant, None, document, sketch=sketch
        )
        taught = stack.learn(x, row, (), Standing()).taught
        stack.odds(x, row)
        stack.judge([Message("", document, tenant)])
        stack.clues(document, tenant, row.label)
    stack.add(x, row.label, taught, -1)
