"""The default spam model: naive Bayes counts, and a margin learned on top of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import DatabaseError, InputError
from streamnb.models import spam_kernels as kernels
from streamnb.models.base import SPAM_CLASSES, Logits
from streamnb.models.pieces import clues_from
from streamnb.models.reports import Reports
from streamnb.records import Clue
from streamnb.settings import ModelSettings
from streamnb.text.document import Document
from streamnb.text.features import extract
from streamnb.text.folding import Ints
from streamnb.text.sketch import Hashed, Sketches, hash_all, sketch_all

MAX_CLASS_WEIGHT = 10**9
"""Counts are 32-bit."""

_SLOT_BYTES = 16
_TOTALS = 8


class SpamModel:
    classes = SPAM_CLASSES

    def __init__(self, settings: ModelSettings) -> None:
        self._slots = np.zeros((settings.memory * 2**20 // _SLOT_BYTES, 4), np.int32)
        self._totals = np.zeros(_TOTALS, np.int64)
        self._reports = Reports()

    def check(self, document: Document) -> None:
        """It reads any document."""

    def encode(self, document: Document) -> Hashed:
        return hash_all([document])[0]

    def encode_all(self, documents: Sequence[Document]) -> list[Hashed]:
        return hash_all(documents)

    def _tables(self) -> tuple[kernels.Slots, Ints, Sketches, Ints]:
        return self._slots, self._totals, self._reports.sketches, self._reports.votes

    def logits(self, x: Hashed) -> Logits:
        return kernels.logits(*self._tables(), *x)

    def score(self, documents: Sequence[Document]) -> Logits:
        features, bounds = extract(documents)
        return kernels.logits_all(*self._tables(), features, bounds, sketch_all(features, bounds))

    def learn(self, x: Hashed, label: str, weight: int) -> bytes:
        return self.score_and_learn(x, label, weight)[1]

    def score_and_learn(self, x: Hashed, label: str, weight: int) -> tuple[float, bytes]:
        """The label's log-odds just before `learn`, which works them out anyway, and its steps."""
        column = SPAM_CLASSES.index(label)
        self._require_room(column, weight)
        score, rows = kernels.learn(*self._tables(), *x, column, weight)
        steps = rows.tobytes()
        self._report(x, column, steps, 1)
        return score if column else -score, steps

    def add(self, x: Hashed, label: str, weight: int, steps: bytes, sign: int) -> None:
        column = SPAM_CLASSES.index(label)
        if len(steps) not in (2, 2 + 4 * len(x.features)):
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
        parts, pull, votes = kernels.explain(*self._tables(), *self.encode(document))
        clues = clues_from(document, lambda features: parts)
        if pull:
            reported = f"a near-copy of a message reported as {'spam' if votes > 0 else 'ham'}"
            clues.append(Clue(reported if votes else "a passage that reads as known spam", "other", pull))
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
        self._slots = slots.view(np.int32).reshape(-1, 4)
        self._totals = totals.view(np.int64)
        self._reports = Reports.load(reports)
