"""The default spam model: naive Bayes counts, and a margin learned on top of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.document import Document
from streamnb.errors import DatabaseError, InputError
from streamnb.features.folding import Ints
from streamnb.features.kinds import KIND, Features
from streamnb.features.sketch import Hashed, HashedBatch, Sketches, hash_all, hash_together
from streamnb.models.base import SPAM_CLASSES, Learned, Logits
from streamnb.models.pieces import clues_from
from streamnb.models.spam import guards, kernels, weighing
from streamnb.models.spam.reports import Reports
from streamnb.records import Clue
from streamnb.settings import ModelSettings

MAX_CLASS_WEIGHT = 10**9
"""Counts are 32-bit."""

_SLOT_BYTES = 12
_TOTALS = 5
_GUARDS = {
    guards.REPORTED: "a near-copy of a message reported as {}",
    guards.PADDED: "a passage that reads as known spam",
    guards.FORM: "new text in a form that has carried spam",
}


class Nudge(NamedTuple):
    """The step of a label that is trusted less. Without `flags` it pins no near-copy, and is no noise."""

    most: float = kernels.MAX_LOSS
    target: float = kernels.TARGET_MARGIN
    flags: int = 0


class SpamModel:
    classes = SPAM_CLASSES

    def __init__(self, settings: ModelSettings) -> None:
        slots = settings.memory * 2**20 // _SLOT_BYTES // 2 * 2  # even, so that a dump's totals are aligned
        self._slots = np.zeros((slots, 3), np.int32)
        self._totals = np.zeros(_TOTALS, np.int64)
        self._reports = Reports()

    def check(self, document: Document) -> None:
        """It reads any document."""

    def encode(self, document: Document) -> Hashed:
        return hash_all([document])[0]

    def encode_all(self, documents: Sequence[Document]) -> list[Hashed]:
        return hash_all(documents)

    def _tables(self) -> tuple[weighing.Slots, Ints, Sketches, Ints]:
        return self._slots, self._totals, self._reports.sketches, self._reports.votes

    def logits(self, x: Hashed) -> Logits:
        return kernels.logits(*self._tables(), x.features, x.sketch)

    def score(self, documents: Sequence[Document]) -> Logits:
        return self.score_hashed(hash_together(documents))

    def score_hashed(self, batch: HashedBatch) -> Logits:
        return kernels.logits_all(*self._tables(), *batch)

    def is_form(self, features: Features) -> bool:
        return kernels.is_form(self._slots, self._totals, features)

    def commonness(self, features: Features) -> NDArray[np.float64]:
        """The share of all labels that have each feature."""
        counts = self._slots[(features | KIND).astype(np.int64) * len(self._slots) >> 32, : len(SPAM_CLASSES)]
        share: NDArray[np.float64] = counts.sum(axis=1) / (self._totals[: len(SPAM_CLASSES)].sum() + 1)
        return share

    def learn(self, x: Hashed, label: str, weight: int, nudge: Nudge | None = None) -> Learned:
        column = SPAM_CLASSES.index(label)
        self._require_room(column, weight)
        step = nudge or (weight * kernels.MAX_LOSS, kernels.TARGET_MARGIN, kernels.ALL_FLAGS)
        score, rows = kernels.learn(*self._tables(), x.features, x.sketch, column, weight, *step)
        steps = rows.tobytes()
        self._report(x, column, steps, 1)
        return Learned(steps, score if column else -score)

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
        self._report(x, column, steps, sign)

    def _require_room(self, column: int, weight: int) -> None:
        if self._totals.item(column) + weight > MAX_CLASS_WEIGHT:
            limit = f"the limit of {MAX_CLASS_WEIGHT:,} in weight"
            raise InputError(f"the {SPAM_CLASSES[column]} labels would pass {limit}")

    def _report(self, x: Hashed, column: int, steps: bytes, sign: int) -> None:
        if steps[0] & kernels.REPORTS:
            self._reports.add(x.sketch.tobytes(), sign * (2 * column - 1))

    def clues(self, document: Document, label: str) -> list[Clue]:
        x = self.encode(document)
        parts, credit, pull, guard = kernels.explain(*self._tables(), x.features, x.sketch)
        clues = clues_from(document, lambda features: parts)
        clues.append(Clue("the share of spam among the labels", "other", credit))
        if guard:
            clues.append(Clue(_GUARDS[guard].format("spam" if pull > 0 else "ham"), "other", pull))
        for clue in clues if label == "ham" else ():
            clue.contribution *= -1
        return clues

    def dump(self) -> NDArray[np.uint8]:
        return np.concatenate(
            [self._slots.view(np.uint8).ravel(), self._totals.view(np.uint8), self._reports.dump()]
        )

    def load(self, tables: NDArray[np.uint8]) -> None:
        slots, totals, reports = np.split(
            tables, [self._slots.nbytes, self._slots.nbytes + self._totals.nbytes]
        )
        self._slots = slots.view(np.int32).reshape(-1, 3)
        self._totals = totals.view(np.int64)
        self._reports = Reports.load(reports)
