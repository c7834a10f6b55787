"""A textbook model as the Engine uses it: documents in, finite logits out."""

from collections.abc import Sequence
from typing import cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Clue
from streamnb.data.document import Document
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError
from streamnb.models.classes import against_rest, log_odds, require_room_for
from streamnb.models.interface import SPAM_CLASSES, Learned, Logits, Model
from streamnb.models.textbook import document_terms
from streamnb.models.textbook.bayes import Evidence, Example, NaiveBayes, joint
from streamnb.models.textbook.counts import UNIT
from streamnb.models.textbook.mixed import Mixed
from streamnb.models.textbook.terms import Bernoulli, Complement, Multinomial

GROWTH = 8
"""The tables grow with the labels, up to this many times the memory setting."""

_KINDS = {"multinomial": Multinomial, "bernoulli": Bernoulli, "complement": Complement, "mixed": Mixed}
_IMPOSSIBLE = 745.0  # Stands in for the log of 0: no float is as small as e^-745.


class TextbookModel(Model[Example]):
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._bayes: NaiveBayes = _KINDS[settings.model](settings.alpha)
        self._tabular = settings.model == "mixed"

    @property
    def classes(self) -> Sequence[str]:
        return cast(list[str], self._bayes.counts.classes) if self._settings.multiclass else SPAM_CLASSES

    def check(self, document: Document) -> None:
        if self._tabular or document.features:
            self.encode(document)

    def encode(self, document: Document) -> Example:
        return self._bayes.example(
            document_terms.columns(document) if self._tabular else document_terms.bag(document)
        )

    def _can_compare(self) -> bool:
        return len(self._bayes.counts.classes) >= 2

    def _evidence(self, x: Example) -> Evidence:
        base, parts, known = self._bayes.evidence(x)
        if not (np.isfinite(base).all() and np.isfinite(parts).all()):
            base, parts = (np.nan_to_num(a, posinf=_IMPOSSIBLE, neginf=-_IMPOSSIBLE) for a in (base, parts))
        return base, parts, known

    def logits(self, x: Example) -> Logits:
        if not self._can_compare():
            return np.log([1 + self._bayes.counts.weights.get(label, 0) / UNIT for label in self.classes])
        base, parts, _ = self._evidence(x)
        return joint(base, parts)

    def score(self, documents: Sequence[Document]) -> Logits:
        rows = [self.logits(self.encode(document)) for document in documents]
        return np.array(rows).reshape(len(documents), len(self.classes))

    def learn(self, x: Example, label: str, weight: int) -> Learned:
        require_room_for(label, self._bayes.counts.weights)
        limit = GROWTH * self._settings.memory
        if self._bayes.size_with(x, label) > limit << 20:
            raise InputError(
                f"the model's tables would pass their limit of {limit} MiB: export its labels, and learn "
                "them into a file with a larger --memory or a smaller --window"
            )
        odds = log_odds(self.logits(x), self.classes, label)
        self._bayes.learn(x, label, weight)
        return Learned(b"", odds)

    def add(self, x: Example, label: str, weight: int, steps: bytes, sign: int) -> None:
        self._bayes.add(x, label, weight, sign)

    def clues(self, document: Document, label: str) -> list[Clue]:
        if not self._can_compare():
            return []
        x = self.encode(document)
        base, parts, known = self._evidence(x)
        shares = parts @ against_rest(joint(base, parts), self.classes.index(label))
        clues = document_terms.column_clues(document) if self._tabular else document_terms.bag_clues(document)
        names = cast(Sequence[str], self._bayes.names(x))
        return [
            msgspec.structs.replace(clues[names[i]], contribution=share)
            for i, share in zip(known.tolist(), shares.tolist(), strict=True)
        ]

    def dump(self) -> NDArray[np.uint8]:
        return np.frombuffer(msgspec.msgpack.encode(self._bayes.state(sort=True)), np.uint8)

    def load(self, tables: NDArray[np.uint8]) -> None:
        (sums, terms, cells), *rest = msgspec.msgpack.decode(tables.data)
        self._bayes.restore(((sums, list(map(tuple, terms)) if self._tabular else terms, cells), *rest))

    def warm_up(self) -> None:
        x = self._bayes.example({"sample": 1.0})
        for label in SPAM_CLASSES:
            self.learn(x, label, 1)
        self.logits(x)
        if self._tabular:  # It has one kernel for numbers and another for categories.
            self.logits(self._bayes.example({"sample": "a category"}))
