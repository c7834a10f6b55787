"""The default spam model: naive Bayes counts, and a margin learned on top of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.document import Document
from streamnb.errors import DatabaseError, InputError
from streamnb.features.folding import Ints
from streamnb.features.kinds import KIND, Features
from streamnb.features.sketch import Hashed, HashedBatch, hash_all, hash_together
from streamnb.models.base import SPAM_CLASSES, Learned, Logits
from streamnb.models.pieces import clues_from
from streamnb.models.spam import kernels, weighing
from streamnb.records import Clue
from streamnb.settings import ModelSettings

MAX_CLASS_WEIGHT = 10**9
"""Counts are 32-bit."""

_SLOT_BYTES = 12
_TOTALS = 5


class Step(NamedTuple):
    """How a label moves the margin, where that is not as usual."""

    most: float = kernels.MAX_LOSS
    noise: bool = False
    """Whether it counts as noise if it contradicts a sure verdict, which makes later steps smaller."""


class SpamModel:
    classes = SPAM_CLASSES

    def __init__(self, settings: ModelSettings) -> None:
        slots = settings.memory * 2**20 // _SLOT_BYTES // 2 * 2  # even, so that a dump's totals are aligned
        self._slots = np.zeros((slots, 3), np.int32)
        self._totals = np.zeros(_TOTALS, np.int64)

    def check(self, document: Document) -> None:
        """It reads any document."""

    def encode(self, document: Document) -> Hashed:
        return hash_all([document])[0]

    def encode_all(self, documents: Sequence[Document]) -> list[Hashed]:
        return hash_all(documents)

    def logits(self, x: Hashed) -> Logits:
        return np.array([0.0, self.odds(HashedBatch.of(x))[0].item()])

    def score(self, documents: Sequence[Document]) -> Logits:
        return np.column_stack([np.zeros(len(documents)), self.odds(hash_together(documents))[0]])

    def odds(self, batch: HashedBatch) -> tuple[weighing.Floats, Ints]:
        """For each document, the log-odds of spam, and the kernels' findings."""
        return kernels.odds_all(
            self._slots, self._totals, batch.features, batch.bounds[:-1], batch.bounds[1:]
        )

    def quoting(self, batch: HashedBatch, odds: weighing.Floats) -> dict[int, float]:
        """For each document that quotes, how much of its `odds` comes from that."""
        if not len(at := np.flatnonzero(batch.quotes < batch.bounds[1:])):
            return {}
        own, _ = kernels.odds_all(
            self._slots, self._totals, batch.features, batch.bounds[at], batch.quotes[at]
        )
        return dict(zip(at.tolist(), (odds[at] - own).tolist(), strict=True))

    def is_form(self, features: Features) -> bool:
        return kernels.is_form(self._slots, self._totals, features)

    def commonness(self, features: Features) -> NDArray[np.float64]:
        """The share of all labels that have each feature."""
        counts = self._slots[(features | KIND).astype(np.int64) * len(self._slots) >> 32, : len(SPAM_CLASSES)]
        share: NDArray[np.float64] = counts.sum(axis=1) / (self._totals[: len(SPAM_CLASSES)].sum() + 1)
        return share

    def learn(self, x: Hashed, label: str, weight: int, step: Step | None = None) -> Learned:
        column = SPAM_CLASSES.index(label)
        self._require_room(column, weight)
        most, noise = step or (weight * kernels.MAX_LOSS, True)
        odds, steps = kernels.learn(self._slots, self._totals, x.features, column, weight, most, noise)
        return Learned(steps.tobytes(), odds if column else -odds)

    def replay(self, x: Hashed, label: str, weight: int) -> bytes:
        """One more step for a standing label, to `add` without a weight. It is empty if none is needed."""
        steps = kernels.replay(self._slots, self._totals, x.features, SPAM_CLASSES.index(label), weight)
        return steps.tobytes() if len(steps) > 1 else b""

    def add(self, x: Hashed, label: str, weight: int, steps: bytes, sign: int) -> None:
        column = SPAM_CLASSES.index(label)
        if len(steps) not in (2, 2 + 2 * len(x.features)):
            raise DatabaseError("the database is damaged: a label's steps do not fit its document")
        self._require_room(column, sign * weight)
        kernels.add(self._slots, self._totals, x.features, column, weight, np.frombuffer(steps, "<i2"), sign)

    def _require_room(self, column: int, weight: int) -> None:
        if self._totals.item(column) + weight > MAX_CLASS_WEIGHT:
            limit = f"the limit of {MAX_CLASS_WEIGHT:,} in weight"
            raise InputError(f"the {SPAM_CLASSES[column]} labels would pass {limit}")

    def clues(self, document: Document, label: str) -> list[Clue]:
        parts, credit, more, bare = kernels.explain(self._slots, self._totals, self.encode(document).features)
        clues = clues_from(document, lambda features: parts)
        clues.append(Clue("the share of spam among the labels", "other", credit))
        cause = "nothing but mentions or custom emoji" if bare else "new text in a form that has carried spam"
        clues.append(Clue(cause, "other", more))
        for clue in clues if label == "ham" else ():
            clue.contribution *= -1
        return clues

    def dump(self) -> NDArray[np.uint8]:
        return np.concatenate([self._slots.view(np.uint8).ravel(), self._totals.view(np.uint8)])

    def load(self, tables: NDArray[np.uint8]) -> None:
        slots, totals = np.split(tables, [self._slots.nbytes])
        self._slots, self._totals = slots.view(np.int32).reshape(-1, 3), totals.view(np.int64)
