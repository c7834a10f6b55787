"""An exact table of how much of each term each class has seen.

Amounts are integers in units of 2^-52, so that fractions add and subtract without rounding. A cell
keeps its whole part and its fraction in two 64-bit numbers.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError
from streamnb.jit.decorators import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

BITS = 52
UNIT = 1 << BITS
MAX_TOTAL = 1e15
"""The most that one class may count in all: whole numbers up to it are exact as floats."""

_CELL_BYTES = 16
_TERM_BYTES = 160  # a short string, its dictionary entry and its row number


def exact(amount: float) -> int:
    """An amount in units. It is rounded up, so that a tiny amount still counts."""
    return math.ceil(amount * UNIT)


def never_learned() -> InputError:
    return InputError("this example was not learned with this label and weight, so it cannot be unlearned")


class Axis:
    """The positions of the keys along one side of the table. Position 0 is for no key, and stays empty."""

    def __init__(self, keys: Iterable[Hashable] = ()) -> None:
        self.positions = {key: i for i, key in enumerate(keys, 1)}
        self._free: list[int] = []

    @property
    def end(self) -> int:
        return 1 + len(self.positions) + len(self._free)

    def claim(self, key: Hashable) -> int:
        if key not in self.positions:
            self.positions[key] = self._free.pop() if self._free else self.end
        return self.positions[key]

    def release(self, key: Hashable) -> None:
        self._free.append(self.positions.pop(key))

    def find(self, keys: Sequence[Hashable]) -> Indices:
        return np.fromiter(map(self.positions.get, keys, repeat(0)), np.intp, len(keys))

    def is_sparse(self) -> bool:
        return len(self._free) > len(self.positions)


def with_room(table: NDArray[Any], rows: Axis, columns: Axis) -> NDArray[Any]:
    """The table, or a larger copy if the axes have outgrown it."""
    height, width, depth = table.shape
    if rows.end <= height and columns.end <= width:
        return table
    shape = [
        size if end <= size else end + end // 4 for size, end in ((height, rows.end), (width, columns.end))
    ]
    larger = np.zeros((*shape, depth), table.dtype)
    larger[:height, :width] = table
    return larger


class Counts:
    """A term or a class is in the table for exactly as long as something is counted for it."""

    def __init__(self) -> None:
        self.weights: dict[Hashable, int] = {}
        """The weight of each class's examples, in units."""
        self.totals: dict[Hashable, int] = {}
        """The sum of each class's cells, in units."""
        self._lay_out([], np.zeros((0, 0, 2), np.int64))

    def _lay_out(self, terms: Sequence[Hashable], cells: NDArray[np.int64]) -> None:
        """Start afresh from what `packed` gave."""
        self._rows = Axis(terms)
        self._columns = Axis(sorted(self.weights, key=str))
        self._cells = np.pad(cells, ((1, 0), (1, 0), (0, 0)))
        self._sort_classes()

    def _sort_classes(self) -> None:
        self.classes = sorted(self.weights, key=str)
        self._order = self._columns.find(self.classes)

    @property
    def terms(self) -> dict[Hashable, int]:
        return self._rows.positions

    def read(self, terms: Sequence[Hashable]) -> tuple[Floats, Indices]:
        """The counts of the known terms, with a column for each of `classes`, and those terms' indices."""
        return _read(self._cells, self._rows.find(terms), self._order)

    def units(self, terms: Sequence[Hashable], label: Hashable) -> list[int]:
        """One class's exact counts of these terms."""
        cells = self._cells[self._rows.find(terms), self._columns.positions.get(label, 0)]
        return [whole << BITS | fraction for whole, fraction in cells.tolist()]

    def size_with(self, terms: Sequence[Hashable], label: Hashable) -> int:
        """The bytes that would be in use with these terms and this class in the table."""
        rows = len(self.terms) + sum(term not in self.terms for term in terms)
        return rows * (_TERM_BYTES + _CELL_BYTES * (len(self.classes) + (label not in self.weights)))

    def add(self, terms: Sequence[Hashable], amounts: list[int], label: Hashable, weight: int) -> None:
        """Count an example of distinct terms or, with negative amounts and weight, take it back."""
        counts = [old + amount for old, amount in zip(self.units(terms, label), amounts, strict=True)]
        left, total = self.weights.get(label, 0) + weight, self.totals.get(label, 0) + sum(amounts)
        if weight < 0 and (left < 0 or min(counts, default=0) < 0 or (total and not left)):
            raise never_learned()
        rows = np.fromiter(map(self._rows.claim, terms), np.intp, len(terms))
        column = self._columns.claim(label)
        self._cells = with_room(self._cells, self._rows, self._columns)
        self._cells[rows, column, 0] = [count >> BITS for count in counts]
        self._cells[rows, column, 1] = [count & UNIT - 1 for count in counts]
        self.weights[label], self.totals[label] = left, total
        if not left:
            del self.weights[label], self.totals[label]
            self._columns.release(label)
        if len(self.weights) != len(self.classes):
            self._sort_classes()
        if weight < 0:
            for i in np.flatnonzero(~self._cells[rows].any(axis=(1, 2))).tolist():
                self._rows.release(terms[i])
            if self._rows.is_sparse() or self._columns.is_sparse():
                self._lay_out(list(self.terms), self.packed(list(self.terms)))

    def packed(self, terms: Sequence[Hashable]) -> NDArray[np.int64]:
        """A copy of the cells of these terms, with a column for each of `classes`."""
        return self._cells[np.ix_(self._rows.find(terms), self._order)]

    def state(self, terms: Sequence[Hashable]) -> tuple[Any, ...]:
        """Everything in the table as plain values, given all its terms in the order to keep them in."""
        sums = [(label, hex(self.weights[label]), hex(self.totals[label])) for label in self.classes]
        return sums, terms, self.packed(terms).astype("<i8", copy=False).tobytes()

    def restore(self, state: tuple[Any, ...]) -> None:
        sums, terms, cells = state
        self.weights = {label: int(weight, 16) for label, weight, _ in sums}
        self.totals = {label: int(total, 16) for label, _, total in sums}
        self._lay_out(terms, np.frombuffer(cells, "<i8").reshape(len(terms), len(sums), 2))


@kernel
def _read(cells: NDArray[np.int64], rows: Indices, columns: Indices) -> tuple[Floats, Indices]:
    counts, known = np.empty((len(rows), len(columns))), np.empty(len(rows), np.intp)
    n = 0
    for i, row in enumerate(rows):
        if row:
            for c, column in enumerate(columns):
                counts[n, c] = cells[row, column, 0] + cells[row, column, 1] / UNIT
            known[n] = i
            n += 1
    return counts[:n], known[:n]
