"""The models of a bag of terms: multinomial, complement and Bernoulli."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from streamnb.errors import InputError
from streamnb.jit.decorators import kernel
from streamnb.models.textbook.bayes import NUMBER, Evidence, Example, NaiveBayes, plain_values
from streamnb.models.textbook.counts import MAX_TOTAL, UNIT, Floats, Indices, exact, never_learned


def _numbers(x: Mapping[Any, Any]) -> dict[Hashable, float]:
    """The values as floats, without those that are missing."""
    numbers = {}
    for name, value in x.items():
        if isinstance(value, NUMBER):
            if abs(value) > MAX_TOTAL:
                raise InputError(f"the feature {name!r} is past the limit of {MAX_TOTAL:g}")
            if not math.isnan(value):
                numbers[name] = float(value)
        elif value is not None:
            raise InputError(
                f"the feature {name!r} is a {type(value).__name__}, and this model counts numbers: "
                "put BagOfWords before it for text, or use MixedNB for categories"
            )
    return numbers


class Multinomial(NaiveBayes):
    """Each class draws its terms from one distribution over the vocabulary."""

    _of_others = False

    def example(self, x: Mapping[Any, Any]) -> Example:
        if (amounts := plain_values(x, 0.0, MAX_TOTAL)) is not None:
            return Example(list(x), amounts)
        numbers = {name: value for name, value in _numbers(x).items() if value}
        for name, value in numbers.items():
            if value < 0:
                raise InputError(f"the feature {name!r} is {value:g}, and a count cannot be negative")
        return Example(list(numbers), np.array(list(numbers.values())))

    def _summarise(self) -> tuple[Floats, ...]:
        return self.log_prior(), self._by_class(self.counts.totals)

    def evidence(self, example: Example) -> Evidence:
        base, totals = self.sums
        counts, known = self.counts.read(example.terms)
        size = len(self.counts.terms) or 1
        _to_logs(
            counts, known, example.amounts, totals, float(self._pseudo_count(size)), size, self._of_others
        )
        return base, counts, known


@kernel
def _to_logs(
    counts: Floats, known: Indices, amounts: Floats, totals: Floats, pseudo: float, size: int, of_others: bool
) -> None:
    """Replace each count by its term's log-likelihood or, `of_others`, by minus that in the other classes."""
    for i, row in enumerate(counts):
        everyone = row.sum() if of_others else 0.0
        for c in range(len(row)):
            count, total = everyone - row[c] if of_others else row[c], totals[c] + pseudo * size
            log = np.log((count + pseudo) / total if total else 1 / size)
            row[c] = amounts[known[i]] * (-log if of_others else log)


class Complement(Multinomial):
    """A class is likely when the other classes, taken together, fit badly. Only a fixed prior counts."""

    _of_others = True

    def _summarise(self) -> tuple[Floats, ...]:
        everything = sum(self.counts.totals.values())
        others = self._by_class({label: everything - own for label, own in self.counts.totals.items()})
        return np.zeros_like(others) if self._prior is None else self.log_prior(), others


class Bernoulli(NaiveBayes):
    """Each term of the vocabulary is present or absent, and both are evidence.

    An example starts from the likelihood that every term is absent, and corrects it for those that
    are present. Terms with the same count in a class add the same to that start, so it is summed over
    the distinct counts and not over the vocabulary.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        m: float | None = None,
        prior: Mapping[Any, float] | None = None,
        threshold: float = 0.0,
    ) -> None:
        super().__init__(alpha, m, prior)
        if not 0 <= threshold < math.inf:
            raise InputError(f"true_threshold must be 0 or more, not {threshold}")
        self._threshold = threshold
        self._tallies: dict[Hashable, Counter[int]] = {}
        """For each class, how many terms have each count above 0."""
        self._absences: dict[Hashable, tuple[float, int, int]] = {}

    def example(self, x: Mapping[Any, Any]) -> Example:
        numbers = x if set(map(type, x.values())) <= {int, float, bool} else _numbers(x)
        terms = [name for name, value in numbers.items() if value > self._threshold]
        return Example(terms, np.ones(len(terms)))

    def add(self, example: Example, label: Hashable, weight: float, sign: int) -> None:
        change, before = sign * exact(weight), Counter(self.counts.units(example.terms, label))
        tally = self._tallies.get(label) or Counter()
        if sign < 0:
            # A term cannot be left in more examples than its class has.
            left = self.counts.weights.get(label, 0) + change
            if any(count > left and terms > before[count] for count, terms in tally.items()):
                raise never_learned()
        super().add(example, label, weight, sign)
        for count, terms in before.items():
            tally[count] -= terms
            tally[count + change] += terms
        for count in (0, *before):
            if not count or not tally[count]:
                del tally[count]
        self._tallies[label] = tally
        self._absences.pop(label, None)
        if label not in self.counts.weights:
            del self._tallies[label]

    def _absence(self, label: Hashable) -> tuple[float, int, int]:
        """Over the terms that a class has seen: the log-likelihood that all are absent, how many of
        them there are, and how many were left out of that sum because they cannot be absent."""
        if label not in self._absences:
            tally, weight = self._tallies[label], np.array(self.counts.weights[label] / UNIT)
            counts = np.fromiter(tally, float, len(tally)) / UNIT
            logs = self._log_share(weight - counts, weight, 2)
            terms = np.fromiter(tally.values(), float, len(tally))
            possible = np.isfinite(logs)
            # fsum gives the same in any order, and the tally's order is a matter of history.
            total = math.fsum((logs * terms)[possible].tolist())
            self._absences[label] = total, int(terms.sum()), int(terms[~possible].sum())
        return self._absences[label]

    def _summarise(self) -> tuple[Floats, ...]:
        weights = self._by_class(self.counts.weights)
        absent, seen, required = np.array([self._absence(label) for label in self.counts.classes]).T
        absent += (len(self.counts.terms) - seen) * self._log_share(weights, weights, 2)
        return self.log_prior() + absent, weights, required

    def evidence(self, example: Example) -> Evidence:
        base, weights, required = self.sums
        counts, known = self.counts.read(example.terms)
        if pseudo := self._pseudo_count(2):
            return base, np.log((counts + pseudo) / (weights - counts + pseudo)), known
        present, absent = self._log_share(counts, weights, 2), self._log_share(weights - counts, weights, 2)
        always = np.isinf(absent)
        base = np.where(always.sum(axis=0) < required, -np.inf, base)
        return base, present - np.where(always, 0, absent), known

    def restore(self, state: tuple[Any, ...]) -> None:
        super().restore(state)
        terms = list(self.counts.terms)
        self._tallies = {y: Counter(filter(None, self.counts.units(terms, y))) for y in self.counts.classes}
        self._absences = {}
