"""What the textbook models share: the prior, smoothing, and learning by counting."""

import math
from abc import ABC, abstractmethod
from array import array
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from streamnb.errors import InputError
from streamnb.jit.decorators import kernel
from streamnb.models.textbook.counts import BITS, MAX_TOTAL, UNIT, Counts, Floats, Indices, exact

NUMBER: tuple[type[Any], ...] = (int, float, Real, Decimal, np.bool_)


class Example(NamedTuple):
    """A feature dict, checked and reduced to what one model counts."""

    terms: Sequence[Hashable]
    amounts: Floats
    """How much of each term there is; always more than 0."""
    numeric: Sequence[Hashable] = ()
    """The names of the Gaussian features."""
    numbers: Floats = np.empty(0)


Evidence = tuple[Floats, Floats, Indices]
"""Log-likelihoods with a column for each class: what any example starts with, a row for each feature
that the model knows, and for each row the index of its feature in `NaiveBayes.names`."""


def plain_values(x: Mapping[Any, Any], above: float, most: float) -> Floats | None:
    """The fast path for most examples: the values, if all are numbers in this range, and else None."""
    try:
        values = np.frombuffer(array("d", list(x.values())))
    except (TypeError, ValueError, OverflowError):
        return None
    return values if _within(values, above, most) else None


@kernel
def _within(values: Floats, above: float, most: float) -> bool:
    inside = True
    for value in values:
        inside &= above < value <= most
    return inside


@kernel
def joint(start: Floats, parts: Floats) -> Floats:
    """Add up `Evidence`: each class's log-likelihood."""
    total = start.copy()
    for row in parts:
        for c in range(len(total)):
            total[c] += row[c]
    return total


class NaiveBayes(ABC):
    """With `m`, smoothing is the m-estimate: m pseudo-counts, shared evenly among the outcomes."""

    def __init__(
        self, alpha: float = 1.0, m: float | None = None, prior: Mapping[Any, float] | None = None
    ) -> None:
        for name, value in (("alpha", alpha), ("m", m or 0)):
            if not 0 <= value <= MAX_TOTAL:
                raise InputError(f"{name} must be from 0 to {MAX_TOTAL:g}, not {value}")
        if prior is not None and not (prior and all(0 < p < math.inf for p in prior.values())):
            raise InputError("class_prior must give each class a probability above 0")
        self._alpha, self._m = alpha, m
        self._prior = None if prior is None else {y: p / sum(prior.values()) for y, p in prior.items()}
        self.counts = Counts()
        self._sums: tuple[Floats, ...] | None = None

    @abstractmethod
    def example(self, x: Mapping[Any, Any]) -> Example:
        """Raises `InputError` for a value that this model cannot read."""

    @abstractmethod
    def evidence(self, example: Example) -> Evidence:
        """There must be a class. Without smoothing, any of the numbers may be infinite."""

    @abstractmethod
    def _summarise(self) -> tuple[Floats, ...]:
        """What `evidence` needs to know of each class as a whole."""

    def names(self, example: Example) -> Sequence[Hashable]:
        """The features that the rows of `evidence` stand for."""
        return example.terms

    @property
    def sums(self) -> tuple[Floats, ...]:
        if self._sums is None:
            self._sums = self._summarise()
        return self._sums

    def learn(self, example: Example, label: Hashable, weight: float) -> None:
        """Raises `InputError`, with nothing changed, for a label that the model cannot take."""
        if self._prior is not None and label not in self._prior:
            raise InputError(f"class_prior has no probability for the class {label!r}")
        counted = max(self.counts.totals.get(label, 0), self.counts.weights.get(label, 0)) / UNIT
        if counted + weight * max(sum(example.amounts.tolist()), 1) > MAX_TOTAL:
            raise InputError(f"the counts of the class {label!r} would pass the limit of {MAX_TOTAL:g}")
        self.add(example, label, weight, 1)

    def add(self, example: Example, label: Hashable, weight: float, sign: int) -> None:
        """Count an example, or take it back. Raises `InputError` if the tables cannot have held it."""
        units = exact(weight)
        amounts = [sign * (exact(amount) * units >> BITS or 1) for amount in example.amounts.tolist()]
        self.counts.add(example.terms, amounts, label, sign * units)
        self._sums = None

    def size_with(self, example: Example, label: Hashable) -> int:
        """The bytes that would be in use after learning this."""
        return self.counts.size_with(example.terms, label)

    def log_prior(self) -> Floats:
        if self._prior is not None:
            return np.log([self._prior[label] for label in self.counts.classes])
        weights = self._by_class(self.counts.weights)
        return cast(Floats, np.log(weights / weights.sum()))

    def _by_class(self, units: Mapping[Hashable, int]) -> Floats:
        return np.array([units[label] / UNIT for label in self.counts.classes])

    def _pseudo_count(self, outcomes: Any) -> Any:
        return self._alpha if self._m is None else self._m / outcomes

    def _log_share(self, count: Floats, total: Floats, outcomes: Any) -> Floats:
        """The log of the smoothed `count / total`. With no data and no smoothing, outcomes are even."""
        share: Floats
        if self._alpha if self._m is None else self._m:
            pseudo = self._pseudo_count(outcomes)
            share = np.log((count + pseudo) / (total + pseudo * outcomes))
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                share = np.log(np.where(total > 0, count / total, 1 / outcomes))
        return share

    def state(self, *, sort: bool) -> tuple[Any, ...]:
        """The tables as plain values. `sort` makes them canonical, and needs terms that can be compared."""
        terms: list[Any] = list(self.counts.terms)
        return (self.counts.state(sorted(terms) if sort else terms),)

    def restore(self, state: tuple[Any, ...]) -> None:
        self.counts.restore(state[0])
        self._sums = None
