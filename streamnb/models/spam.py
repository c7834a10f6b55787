"""The default spam model: naive Bayes counts, and a margin learned on top of them."""

from collections.abc import Sequence
from typing import NamedTuple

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
from streamnb.text.features import Features, extract
from streamnb.text.folding import Ints
from streamnb.text.sketch import Sketches, sketch_all

MAX_CLASS_WEIGHT = 10**9
"""Counts are 32-bit."""

_SLOT_BYTES = 16
_TOTALS = 8
_CONFIRMS, _CONTRADICTS, _REPORTS = 1, 2, 4
"""The first two bytes of a label's steps hold these flags; the kernels' rows follow."""


class Encoded(NamedTuple):
    """One document or many."""

    features: Features
    bounds: Ints
    sketches: Sketches


def _encode(documents: Sequence[Document]) -> Encoded:
    features, bounds = extract(documents)
    return Encoded(features, bounds, sketch_all(features, bounds))


class SpamModel:
    classes = SPAM_CLASSES

    def __init__(self, settings: ModelSettings) -> None:
        self._slots = np.zeros((settings.memory * 2**20 // _SLOT_BYTES, 4), np.int32)
        self._totals = np.zeros(_TOTALS, np.int64)
        self._reports = Reports()

    def check(self, document: Document) -> None:
        """It reads any document."""

    def encode(self, document: Document) -> Encoded:
        return _encode([document])

    def logits(self, x: Encoded) -> Logits:
        logits: Logits = self._logits(x)[0]
        return logits

    def score(self, documents: Sequence[Document]) -> Logits:
        return self._logits(_encode(documents))

    def _logits(self, x: Encoded) -> Logits:
        scores = kernels.score_all(self._slots, self._totals, x.features, x.bounds)
        votes = self._reports.votes(x.sketches)
        return kernels.guard(self._slots, self._totals, x.features, x.bounds, scores, votes)

    def learn(self, x: Encoded, label: str, weight: int) -> bytes:
        column = SPAM_CLASSES.index(label)
        if self._totals[column] + weight > MAX_CLASS_WEIGHT:
            raise InputError(
                f"the weights of the {label} labels would pass the limit of {MAX_CLASS_WEIGHT:,}"
            )
        side = 2 * column - 1
        score, agreement, rows = kernels.plan(self._slots, self._totals, x.features, side, weight)
        flags = (0, _CONFIRMS, _CONTRADICTS)[agreement]
        wrong = score < kernels.REVIEW_FLOOR if side > 0 else score > kernels.REVIEW_CEILING
        votes = self._reports.votes(x.sketches)[0]
        if side * votes < 0 or (wrong and not votes):
            flags |= _REPORTS
        steps = bytes((flags, 0)) + rows.astype("<i2", copy=False).tobytes()
        self.add(x, label, weight, steps, 1)
        return steps

    def add(self, x: Encoded, label: str, weight: int, steps: bytes, sign: int) -> None:
        column = SPAM_CLASSES.index(label)
        if len(steps) not in (2, 2 + 4 * len(x.features)):
            raise DatabaseError("the database is damaged: a label's steps do not fit its document")
        rows = np.frombuffer(steps, "<i2", offset=2).reshape(-1, 2)
        kernels.add(self._slots, x.features, column, weight, rows, sign)
        self._totals[column] += sign * weight
        self._totals[kernels.LABELS] += sign
        if steps[0] & (_CONFIRMS | _CONTRADICTS):
            self._totals[kernels.CONFIRMED if steps[0] & _CONFIRMS else kernels.CONTRADICTED] += sign
        if steps[0] & _REPORTS:
            self._reports.add(x.sketches.tobytes(), sign * (2 * column - 1))

    def clues(self, document: Document, label: str) -> list[Clue]:
        clues = clues_from(document, lambda x: kernels.contributions(self._slots, self._totals, x))
        x = self.encode(document)
        pull = self.logits(x)[1] - kernels.score_all(self._slots, self._totals, x.features, x.bounds)[0]
        if pull:
            reported = f"it is a near-copy of a message reported as {'spam' if pull > 0 else 'ham'}"
            why = reported if self._reports.votes(x.sketches)[0] else "a passage in it reads as known spam"
            clues.append(Clue(why, "other", float(pull)))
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
