"""Naive Bayes over a table's columns: categories are counted, and numbers are Gaussian."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, cast

import numpy as np

from streamnb.errors import InputError
from streamnb.models.textbook.bayes import Evidence, Example, NaiveBayes, plain_values
from streamnb.models.textbook.counts import Floats, exact
from streamnb.models.textbook.normals import MAX_NUMBER, Normals

Term = tuple[Hashable, ...]

_NOTHING = np.empty(0)


class Mixed(NaiveBayes):
    """A category gives two terms in turn: `(name, value)`, and `(name,)` for how often it had any value."""

    def __init__(
        self, alpha: float = 1.0, m: float | None = None, prior: Mapping[Any, float] | None = None
    ) -> None:
        super().__init__(alpha, m, prior)
        self.normals = Normals()
        self._outcomes: Counter[Hashable] = Counter()
        """How many values each categorical feature has."""

    def example(self, x: Mapping[Any, Any]) -> Example:
        numeric = set(map(type, x.values())) <= {int, float}
        if numeric and (values := plain_values(x, -MAX_NUMBER, MAX_NUMBER)) is not None:
            return Example((), _NOTHING, list(x), values)
        terms: list[Term] = []
        numbers = {}
        for name, value in x.items():
            kind = type(value)
            if kind is float or kind is int or (kind is not bool and isinstance(value, Real | Decimal)):
                if value != value:
                    continue
                if abs(value) > MAX_NUMBER:
                    raise InputError(f"the feature {name!r} is past the limit of {MAX_NUMBER:g}")
                numbers[name] = float(value)
            elif not isinstance(value, Hashable):
                raise InputError(f"the feature {name!r} is a {kind.__name__}: give a number or a category")
            elif value is not None and value != "":
                terms += (name, value), (name,)
        return Example(terms, np.ones(len(terms)), list(numbers), np.array(list(numbers.values())))

    def names(self, example: Example) -> Sequence[Hashable]:
        return [*(cast(Term, term)[0] for term in example.terms[::2]), *example.numeric]

    def add(self, example: Example, label: Hashable, weight: float, sign: int) -> None:
        units = sign * exact(weight)
        last = self.counts.weights.get(label, 0) + units == 0
        changes = self.normals.changes(example.numeric, example.numbers, label, units, last)
        values = cast(list[Term], example.terms[::2])
        before = [term in self.counts.terms for term in values]
        super().add(example, label, weight, sign)
        self.normals.apply(label, changes)
        for term, was_there in zip(values, before, strict=True):
            self._outcomes[term[0]] += (term in self.counts.terms) - was_there
            if not self._outcomes[term[0]]:
                del self._outcomes[term[0]]

    def size_with(self, example: Example, label: Hashable) -> int:
        classes = len(self.counts.classes) + (label not in self.counts.weights)
        return super().size_with(example, label) + self.normals.size_with(example.numeric, classes)

    def _summarise(self) -> tuple[Floats, ...]:
        return (self.log_prior(),)

    def evidence(self, example: Example) -> Evidence:
        [base] = self.sums
        densities, numeric = self.normals.log_densities(example.numeric, example.numbers, self.counts.classes)
        if not example.terms:
            return base, densities, numeric
        terms = cast(list[Term], example.terms)
        known = [i for i, term in enumerate(terms[::2]) if term in self.counts.terms]
        counts, _ = self.counts.read([terms[2 * i + j] for j in (0, 1) for i in known])
        outcomes = np.array([self._outcomes[terms[2 * i][0]] for i in known], float)[:, None]
        shares = self._log_share(counts[: len(known)], counts[len(known) :], outcomes)
        known += [len(terms) // 2 + i for i in numeric.tolist()]
        return base, np.concatenate((shares, densities)), np.array(known, np.intp)

    def state(self, *, sort: bool) -> tuple[Any, ...]:
        return *super().state(sort=sort), self.normals.state()

    def restore(self, state: tuple[Any, ...]) -> None:
        super().restore(state)
        self.normals = Normals(state[1])
        self._outcomes = Counter(term[0] for term in cast(list[Term], self.counts.terms) if len(term) == 2)
