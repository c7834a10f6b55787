"""The default spam model: naive Bayes counts, and a margin learned on top of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Clue
from streamnb.data.document import Document
from streamnb.data.settings import ModelSettings
from streamnb.errors import DatabaseError, InputError
from streamnb.features.extraction import extract
from streamnb.features.folding import Ints
from streamnb.features.kinds import KIND, Features
from streamnb.features.sketch import Hashed, HashedBatch, hash_all
from streamnb.models.interface import SPAM_CLASSES, Learned, Logits
from streamnb.models.pieces import clues_from
from streamnb.models.spam import spam_kernels, weighing
from streamnb.models.spam.margins import Margins

MAX_CLASS_WEIGHT = 10**9
"""Counts are 32-bit."""

_SLOT_BYTES = 12
_TOTALS = 7

Memory = NDArray[np.uint8]
"""A table's slots and then its totals, in one piece."""


class Odds(NamedTuple):
    """For each of some documents."""

    firm: weighing.Floats
    """The log-odds of spam."""
    tentative: weighing.Floats
    """What the tentative labels add to them."""
    findings: Ints

    @property
    def total(self) -> weighing.Floats:
        return self.firm + self.tentative


def _empty(mebibytes: float) -> Memory:
    slots = round(mebibytes * 2**20) // _SLOT_BYTES // 2 * 2  # even, so that the totals are aligned
    return np.zeros(_SLOT_BYTES * slots + 8 * _TOTALS, np.uint8)


def _table(memory: Memory) -> weighing.Table:
    slots, totals = np.split(memory, [-8 * _TOTALS])
    return slots.view(np.int32).reshape(-1, 3), totals.view(np.int64)


_NONE = _table(_empty(0))


class SpamModel:
    """A label is firm or tentative. Tentative ones have a table of their own, which counts only where the
    firm ones leave a doubt."""

    classes = SPAM_CLASSES

    def __init__(self, settings: ModelSettings) -> None:
        self.load(_empty(settings.memory))
        self.load_tentative(_empty(settings.memory / 4))

    @property
    def weights(self) -> dict[str, int]:
        """Of the firm labels that it has counted, for each class that has any."""
        return {name: n for name, n in zip(SPAM_CLASSES, self._firm[1].tolist(), strict=False) if n}

    @property
    def sure(self) -> float:
        """The log-odds beyond which the firm labels are sure."""
        return spam_kernels.SURE_ODDS * spam_kernels.caution(self._firm[1], spam_kernels.YOUNG)

    @property
    def has_tentative(self) -> bool:
        return bool(self._tentative[1][weighing.LABELS])

    def check(self, document: Document) -> None:
        """It reads any document."""

    def encode(self, document: Document) -> Hashed:
        return hash_all([document])[0]

    def encode_all(self, documents: Sequence[Document]) -> list[Hashed]:
        return hash_all(documents)

    def logits(self, x: Hashed) -> Logits:
        return np.array([0.0, self.odds(x.features, x.bounds()).total.item()])

    def score(self, documents: Sequence[Document]) -> Logits:
        features, bounds, *_ = extract(documents)
        return np.column_stack([np.zeros(len(documents)), self.odds(features, bounds).total])

    def odds(self, features: Features, bounds: Ints) -> Odds:
        """The features of the i-th document lie between bounds i and i + 1."""
        return self._odds(features, bounds[:-1], bounds[1:])

    def _odds(self, features: Features, starts: Ints, ends: Ints) -> Odds:
        return Odds(*spam_kernels.odds_all(self._firm, self._tentative, features, starts, ends))

    def quoting(self, batch: HashedBatch, odds: Odds) -> dict[int, float]:
        """For each document that quotes, how much of its `odds` comes from that."""
        if not len(at := np.flatnonzero(batch.quotes < batch.bounds[1:])):
            return {}
        own = self._odds(batch.features, batch.bounds[at], batch.quotes[at])
        return dict(zip(at.tolist(), (odds.total[at] - own.total).tolist(), strict=True))

    def is_form(self, features: Features) -> bool:
        return spam_kernels.is_form(*self._firm, features)

    def has_ham_with(self, feature: int) -> bool:
        slots = self._firm[0]
        return bool(slots.item(_slot_of(feature, len(slots)), weighing.HAM))

    def commonness(self, features: Features) -> weighing.Floats:
        """For each feature, the share of the firm labels' weight that has it."""
        slots = self._firm[0]
        counts = slots[_slot_of(features.astype(np.int64), len(slots)), : len(SPAM_CLASSES)]
        shares: weighing.Floats = counts.sum(axis=1) / (sum(self.weights.values()) + 1)
        return shares

    def learn(
        self, x: Hashed, label: str, weight: int, most: float | None = None, tentative: bool = False
    ) -> Learned:
        """`most` is a guess's limit for its step. A repeat adds nothing, and its steps are empty."""
        limit, given = most or weight * spam_kernels.MAX_LOSS, not (most or tentative)
        column, tables = SPAM_CLASSES.index(label), self._tables(tentative)
        _require_room(tables[0], column, weight)
        odds, steps = spam_kernels.learn(*tables, x.features, column, weight, limit, given)
        return Learned(steps.tobytes(), odds if column else -odds)

    def replay(self, x: Hashed, label: str, weight: int, tentative: bool = False) -> bytes:
        steps = spam_kernels.replay(*self._tables(tentative), x.features, SPAM_CLASSES.index(label), weight)
        return steps.tobytes() if len(steps) > 1 else b""

    def add(
        self, x: Hashed, label: str, weight: int, steps: bytes, sign: int, tentative: bool = False
    ) -> None:
        if not steps:
            return
        column, (table, _) = SPAM_CLASSES.index(label), self._tables(tentative)
        if len(steps) not in (2, 2 + 2 * len(x.features)):
            raise DatabaseError("the database is damaged: a label's steps do not fit its document")
        _require_room(table, column, sign * weight)
        spam_kernels.add(*table, x.features, column, weight, np.frombuffer(steps, "<i2"), sign)

    def _tables(self, tentative: bool) -> tuple[weighing.Table, weighing.Table]:
        """The one that a label goes to, and another that it takes into account."""
        return (
            (self._tentative, self._firm)
            if tentative
            else (self._firm, self._tentative if self.has_tentative else _NONE)
        )

    def clues(self, document: Document, label: str) -> list[Clue]:
        """Those of the firm labels."""
        parts, credit, more, bare = spam_kernels.explain(*self._firm, self.encode(document).features)
        clues = clues_from(document, lambda features: parts)
        clues.append(Clue("the share of spam among the labels", "other", credit))
        cause = "it has no words" if bare else "new text in a form that has carried spam"
        clues.append(Clue(cause, "other", more))
        for clue in clues if label == "ham" else ():
            clue.contribution *= -1
        return clues

    def dump(self) -> Memory:
        """The firm table."""
        return self._firm_memory

    def load(self, tables: Memory) -> None:
        self._firm_memory, self._firm = tables, _table(tables)

    def dump_tentative(self) -> Memory:
        """Empty unless there are tentative labels."""
        return self._tentative_memory[: None if self.has_tentative else 0]

    def load_tentative(self, table: Memory) -> None:
        if len(table):
            self._tentative_memory, self._tentative = table, _table(table)

    def warm_up(self) -> None:
        x = Hashed(np.arange(16, dtype=np.uint32), b"", ())
        self.add(x, "spam", 1, self.learn(x, "spam", 1).steps, -1)
        self.replay(x, "spam", 1)
        self.logits(x)
        self.is_form(x.features)
        spam_kernels.caution(self._firm[1], spam_kernels.YOUNG)
        spam_kernels.explain(*self._firm, x.features)
        margins = Margins(1)
        margins.parts(x.features, 1)
        margins.offsets(x.features, x.bounds(), np.ones(1, np.int64))


def _slot_of(features: Any, slots: int) -> Any:
    """As `weighing.slot_of`, which only kernels can call."""
    return (features | KIND) * slots >> 32


def _require_room(table: weighing.Table, column: int, weight: int) -> None:
    if table[1].item(column) + weight > MAX_CLASS_WEIGHT:
        limit = f"the limit of {MAX_CLASS_WEIGHT:,} in weight"
        raise InputError(f"the {SPAM_CLASSES[column]} labels would pass {limit}")
