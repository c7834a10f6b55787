"""A normal distribution for each numeric feature and class, from sums that never round."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamnb.models.textbook.counts import UNIT, Floats, never_learned

MAX_NUMBER = 1e100
"""With `_LEAST_VARIANCE`, this keeps every log-density finite."""
_LEAST_VARIANCE = 1e-100
_SCALE = 1074  # every float is a whole multiple of 2^-1074
_SUMS_BYTES = 800

Numbers = Sequence[tuple[Hashable, float]]


class Sums(NamedTuple):
    """The weight of some values, their weighted sum and sum of squares, and what follows from those."""

    weight: int = 0
    total: int = 0
    squares: int = 0
    mean: float = 0.0
    variance: float = 0.0
    """The sample variance, or 0 while the weight is no more than 1."""

    @classmethod
    def of(cls, weight: int, total: int, squares: int) -> "Sums":
        """Raises `InputError` if no values have these sums."""
        spread = weight * squares - total * total
        if weight < 0 or spread < 0 or (not weight and squares):
            raise never_learned()
        mean = total / (weight << _SCALE) if weight else 0.0
        variance = spread * UNIT / (weight * (weight - UNIT) << 2 * _SCALE) if weight > UNIT else 0.0
        return cls(weight, total, squares, mean, variance)

    def plus(self, value: float, weight: int) -> "Sums":
        top, bottom = value.as_integer_ratio()
        shift = _SCALE + 1 - bottom.bit_length()
        return self.of(
            self.weight + weight,
            self.total + (weight * top << shift),
            self.squares + (weight * top * top << 2 * shift),
        )


_EMPTY = Sums()


class Normals:
    def __init__(self) -> None:
        self.by_class: dict[Hashable, dict[Hashable, Sums]] = {}
        self._pooled: dict[Hashable, Sums] = {}
        self._curves: dict[Hashable, Floats] = {}
        self._classes: Sequence[Hashable] = ()

    def changes(self, numbers: Numbers, label: Hashable, weight: int, last: bool) -> list[tuple[Sums, Sums]]:
        """What `apply` needs to add these numbers. With `last`, they must leave the class with none."""
        own = self.by_class.get(label, {})
        sums = [
            (own.get(name, _EMPTY).plus(value, weight), self._pooled.get(name, _EMPTY).plus(value, weight))
            for name, value in numbers
        ]
        if last and (len(own) > len(sums) or any(left.weight for left, _ in sums)):
            raise never_learned()
        return sums

    def apply(self, numbers: Numbers, label: Hashable, changes: list[tuple[Sums, Sums]]) -> None:
        own = self.by_class.setdefault(label, {})
        for (name, _), change in zip(numbers, changes, strict=True):
            for table, sums in zip((own, self._pooled), change, strict=True):
                table[name] = sums
                if not sums.weight:
                    del table[name]
            self._curves.pop(name, None)
        if not own:
            del self.by_class[label]

    def size_with(self, numbers: Numbers, classes: int) -> int:
        names = len(self._pooled) + sum(name not in self._pooled for name, _ in numbers)
        return names * (classes + 1) * _SUMS_BYTES

    def log_densities(self, numbers: Numbers, classes: Sequence[Hashable]) -> tuple[Floats, list[int]]:
        """A row for each number whose feature has been seen to vary, and the indices of those numbers."""
        if classes is not self._classes:
            self._classes, self._curves = classes, {}
        known = [i for i, (name, _) in enumerate(numbers) if self._pooled.get(name, _EMPTY).variance]
        if not known:
            return np.empty((0, len(classes))), known
        curves = np.array([self._curve(numbers[i][0]) for i in known])
        distance = curves[:, 0] - np.array([numbers[i][1] for i in known])[:, None]
        return curves[:, 2] - distance * distance * curves[:, 1], known

    def _curve(self, name: Hashable) -> Floats:
        """For each class: the mean, the factor on a squared distance, and the log-density at the mean.

        A class without values borrows the distribution of all classes. One whose values are all the
        same borrows that variance, divided by how many it has.
        """
        curve = self._curves.get(name)
        if curve is None:
            pooled, columns = self._pooled[name], []
            for label in self._classes:
                own = self.by_class.get(label, {}).get(name, pooled)
                variance = max(own.variance or pooled.variance / max(own.weight / UNIT, 1), _LEAST_VARIANCE)
                columns.append((own.mean, 0.5 / variance, -0.5 * math.log(math.tau * variance)))
            curve = self._curves[name] = np.array(columns).T.copy()
        return curve

    def state(self) -> list[tuple[Any, ...]]:
        rows = [
            (label, name, hex(sums.weight), hex(sums.total), hex(sums.squares))
            for label, own in self.by_class.items()
            for name, sums in own.items()
        ]
        return sorted(rows, key=lambda row: (str(row[0]), str(row[1])))

    @classmethod
    def restored(cls, state: Sequence[tuple[Any, ...]]) -> "Normals":
        normals = cls()
        for label, name, *digits in state:
            weight, total, squares = (int(number, 16) for number in digits)
            normals.by_class.setdefault(label, {})[name] = Sums.of(weight, total, squares)
            rest = normals._pooled.get(name, _EMPTY)
            normals._pooled[name] = Sums.of(rest.weight + weight, rest.total + total, rest.squares + squares)
        return normals
