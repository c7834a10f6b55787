"""A normal distribution for each numeric feature and class, from sums that never round."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.jit.decorators import kernel
from streamnb.models.textbook.counts import UNIT, Axis, Floats, Indices, never_learned, with_room

MAX_NUMBER = 1e100
"""With `_LEAST_VARIANCE`, this keeps every log-density finite."""
_LEAST_VARIANCE = 1e-100
_SUMS_BYTES = 300


class Sums(NamedTuple):
    """The weight of some values, and their weighted sum and sum of squares.

    The values are in units of 2^-scale, with the least scale that keeps both sums whole.
    """

    weight: int = 0
    total: int = 0
    squares: int = 0
    scale: int = 0

    def plus(self, value: float, weight: int) -> "Sums":
        """Raises `InputError` if a negative weight leaves sums that no values have."""
        top, bottom = value.as_integer_ratio()
        scale = max(self.scale, bottom.bit_length() - 1)
        top <<= scale + 1 - bottom.bit_length()
        total = (self.total << scale - self.scale) + weight * top
        squares = (self.squares << 2 * (scale - self.scale)) + weight * top * top
        left = self.weight + weight
        if weight < 0 and (left < 0 or left * squares < total * total or (squares and not left)):
            raise never_learned()
        spare = min(scale, _low_zeros(total, scale), _low_zeros(squares, 2 * scale) // 2)
        return Sums(left, total >> spare, squares >> 2 * spare, scale - spare)

    def moments(self) -> tuple[float, float, float]:
        """The weight, the mean, and the weighted sum of squared distances from the mean."""
        weight, total, squares, scale = self
        if not weight:
            return 0.0, 0.0, 0.0
        spread = (weight * squares - total * total) / (weight * UNIT << 2 * scale)
        return weight / UNIT, total / (weight << scale), spread


def _low_zeros(number: int, of_zero: int) -> int:
    return (number & -number).bit_length() - 1 if number else of_zero


_EMPTY = Sums()


class Normals:
    def __init__(self, state: Sequence[Sequence[Any]] = ()) -> None:
        self.by_class: dict[Hashable, dict[Hashable, Sums]] = {}
        for label, name, *digits in state:
            self.by_class.setdefault(label, {})[name] = Sums(*(int(number, 16) for number in digits))
        self._lay_out()

    def _lay_out(self) -> None:
        """Fill a table of moments, with a row for each feature and a column for each class."""
        self._rows, self._columns = Axis(), Axis()
        self._moments = np.zeros((1, 1, 3))
        for label, own in self.by_class.items():
            self._write(label, own)

    def _write(self, label: Hashable, changes: dict[Hashable, Sums]) -> list[int]:
        rows, column = list(map(self._rows.claim, changes)), self._columns.claim(label)
        self._moments = with_room(self._moments, self._rows, self._columns)
        self._moments[rows, column] = [sums.moments() for sums in changes.values()]
        return rows

    def changes(
        self, names: Sequence[Hashable], numbers: Floats, label: Hashable, weight: int, last: bool
    ) -> dict[Hashable, Sums]:
        """The new sums for `apply`. Raises `InputError` if unlearning a class's `last` example leaves any."""
        own = self.by_class.get(label, {})
        pairs = zip(names, numbers.tolist(), strict=True)
        changes = {name: own.get(name, _EMPTY).plus(value, weight) for name, value in pairs}
        if last and (len(own) > len(changes) or any(sums.weight for sums in changes.values())):
            raise never_learned()
        return changes

    def apply(self, label: Hashable, changes: dict[Hashable, Sums]) -> None:
        if not changes:
            return
        own = self.by_class.setdefault(label, {})
        own.update(changes)
        for row, (name, sums) in zip(self._write(label, changes), changes.items(), strict=True):
            if not sums.weight:
                del own[name]
                if not self._moments[row].any():
                    self._rows.release(name)
        if not own:
            del self.by_class[label]
            self._columns.release(label)
        if self._rows.is_sparse() or self._columns.is_sparse():
            self._lay_out()

    def size_with(self, names: Sequence[Hashable], classes: int) -> int:
        known = self._rows.positions
        return (len(known) + sum(name not in known for name in names)) * (classes + 1) * _SUMS_BYTES

    def log_densities(
        self, names: Sequence[Hashable], numbers: Floats, classes: Sequence[Hashable]
    ) -> tuple[Floats, Indices]:
        """A row for each number whose feature has been seen to vary, and the indices of those numbers."""
        return _log_densities(self._moments, self._rows.find(names), self._columns.find(classes), numbers)

    def state(self) -> list[tuple[Any, ...]]:
        rows = [(y, name, *map(hex, sums)) for y, own in self.by_class.items() for name, sums in own.items()]
        return sorted(rows, key=lambda row: (str(row[0]), str(row[1])))


@kernel
def variance(weight: float, spread: float) -> float:
    """The sample variance. Its divisor is held to half the weight, which may be a fraction."""
    return spread / max(weight - 1, weight / 2)


@kernel
def _pooled(moments: Floats, columns: Indices) -> tuple[float, float]:
    """The mean and the variance of a feature in all classes together."""
    weight = mean = spread = 0.0
    for column in columns:
        more = moments[column, 0]
        if more:
            distance, share = moments[column, 1] - mean, more / (weight + more)
            spread += moments[column, 2] + distance * distance * weight * share
            mean += distance * share
            weight += more
    return mean, variance(weight, spread) if weight else 0.0


@kernel
def _log_densities(
    moments: Floats, rows: Indices, columns: Indices, numbers: Floats
) -> tuple[Floats, Indices]:
    """A class without values borrows the distribution of all classes. A class whose values are all the same
    borrows the variance of all classes, divided by its own weight."""
    logs, known = np.empty((len(rows), len(columns))), np.empty(len(rows), np.intp)
    n = 0
    for i, row in enumerate(rows):
        pooled_mean, pooled_variance = _pooled(moments[row], columns)
        if not pooled_variance:
            continue
        for c, column in enumerate(columns):
            weight, mean, spread = moments[row, column, 0], moments[row, column, 1], moments[row, column, 2]
            width = variance(weight, spread) if spread else pooled_variance / max(weight, 1.0)
            width = max(width, _LEAST_VARIANCE)
            distance = numbers[i] - (mean if weight else pooled_mean)
            logs[n, c] = -0.5 * (distance * distance / width + np.log(2 * math.pi * width))
        known[n] = i
        n += 1
    return logs[:n], known[:n]
