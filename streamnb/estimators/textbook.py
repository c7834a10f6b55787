"""The four textbook models as river classifiers."""

import abc
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

from river import base

from streamnb.errors import InputError
from streamnb.estimators.batches import Classifier, checked_label, probabilities
from streamnb.models.textbook.bayes import NUMBER, Example, NaiveBayes, joint
from streamnb.models.textbook.counts import MAX_TOTAL, exact, never_learned
from streamnb.models.textbook.mixed import Mixed
from streamnb.models.textbook.normals import variance
from streamnb.models.textbook.terms import Bernoulli, Complement, Multinomial

_MARK_BITS = 17


class _Textbook(Classifier):
    """The tables alone cannot tell every example that was never learned: {a, b} fits in the counts of
    {a} and {b}. So each example also adds its weight to two counters of `_marks`, a counting Bloom filter."""

    def __init__(
        self, alpha: float = 1.0, *, m: float | None = None, class_prior: Mapping[Any, float] | None = None
    ) -> None:
        self.alpha = alpha
        self.m = m
        self.class_prior = class_prior
        self._bayes = self._empty()
        self._marks: Counter[int] = Counter()

    @abc.abstractmethod
    def _empty(self) -> NaiveBayes: ...

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes_(self) -> list[Any]:
        """The classes that have examples."""
        return list(self._bayes.counts.classes)

    def _example(self, x: Any) -> Example:
        if not isinstance(x, (dict, Mapping)):
            raise InputError(f"x must be a dict of features, not a {type(x).__name__}")
        return self._bayes.example(x)

    def _change(self, x: Any, y: Any, w: Any, learn: bool) -> Callable[[], object]:
        example, label = self._example(x), checked_label(y)
        if not (isinstance(w, NUMBER) and 0 <= w <= MAX_TOTAL):
            raise InputError(f"the weight must be a number from 0 to {MAX_TOTAL:g}, not {w!r}")
        if w:
            # Equal labels, such as 1 and True, are one class and must leave the same marks.
            label = next((known for known in self._bayes.counts.classes if known == label), label)
            self._count(example, label, float(w), learn)
        return partial(self._change, x, label, w, not learn)

    def _count(self, example: Example, label: Hashable, weight: float, learn: bool) -> None:
        marks, units = _marks(example, label), exact(weight)
        if learn:
            self._bayes.learn(example, label, weight)
        elif any(self._marks[mark] < units for mark in marks):
            raise never_learned()
        else:
            self._bayes.add(example, label, weight, -1)
        for mark in marks:
            self._marks[mark] += units if learn else -units
            if not self._marks[mark]:
                del self._marks[mark]

    def joint_log_likelihood(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        """`log P(class) + log P(x | class)` for each class. Without smoothing it may be infinite."""
        example, classes = self._example(x), self._bayes.counts.classes
        if not classes:
            return {}
        start, parts, _ = self._bayes.evidence(example)
        return dict(zip(classes, joint(start, parts).tolist(), strict=True))

    def joint_log_likelihood_many(self, X: Any) -> Any:
        """`joint_log_likelihood` of each row, with a column for each class."""
        return self._table(X, [self.joint_log_likelihood(x) for x in self._rows(X)])

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Each class's probability. Where `x` is impossible in every class, that is its prior."""
        logs = self.joint_log_likelihood(x)
        if logs and max(logs.values()) == -math.inf:
            logs = dict(zip(logs, self._bayes.log_prior().tolist(), strict=True))
        return probabilities(logs)

    def __getstate__(self) -> dict[str, Any]:
        """Without spare room or caches, so that a pickle depends only on what was learned."""
        return {**vars(self), "_bayes": self._bayes.state(sort=False)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bayes = self._empty()
        self._bayes.restore(state["_bayes"])


def _marks(example: Example, label: Hashable) -> set[int]:
    """An example's two counters, whatever the order and the numeric types of its features."""
    values = example.amounts.tolist() + example.numbers.tolist()
    features = zip((*example.terms, *example.numeric), values, strict=True)
    text = "\n".join(
        [str(label), *sorted(f"{_spelling(name)} {(value + 0.0).hex()}" for name, value in features)]
    )
    digest = int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())
    return {digest % 2**_MARK_BITS, (digest >> 32) % 2**_MARK_BITS}


def _spelling(name: Hashable) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


class _OfCounts(_Textbook):
    _zero_is_absent = True

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


class MultinomialNB(_OfCounts):
    """Naive Bayes for counts, such as a bag of words or TF-IDF values.

    `alpha` is added to every count: 1 is Laplace smoothing, and 0 is none. `m` replaces it with the
    m-estimate, which shares `m` among the terms. `class_prior` fixes each class's probability.

    >>> model = MultinomialNB()
    >>> model.learn_one({"win": 2, "prize": 1}, "spam")
    >>> model.learn_one({"lunch": 1, "today": 1}, "ham")
    >>> model.predict_one({"prize": 1, "unheard": 5})
    'spam'
    """

    def _empty(self) -> NaiveBayes:
        return Multinomial(self.alpha, self.m, self.class_prior)


class ComplementNB(_OfCounts):
    """Naive Bayes for counts, judging each class by how badly all the others fit.

    It suits classes of very different sizes, and ignores those sizes: only `class_prior` gives it a
    prior. The parameters are those of `MultinomialNB`.
    """

    def _empty(self) -> NaiveBayes:
        return Complement(self.alpha, self.m, self.class_prior)


class BernoulliNB(_Textbook):
    """Naive Bayes for features that are present or absent, where absence is evidence too.

    A feature is present when its value is above `true_threshold`. The other parameters are those of
    `MultinomialNB`, with `m` shared between presence and absence.
    """

    _zero_is_absent = True

    def __init__(
        self,
        alpha: float = 1.0,
        true_threshold: float = 0.0,
        *,
        m: float | None = None,
        class_prior: Mapping[Any, float] | None = None,
    ) -> None:
        self.true_threshold = true_threshold
        super().__init__(alpha, m=m, class_prior=class_prior)

    def _empty(self) -> NaiveBayes:
        return Bernoulli(self.alpha, self.m, self.class_prior, self.true_threshold)


class MixedNB(_Textbook):
    """Naive Bayes for a table's rows. Numbers are Gaussian; strings and booleans are categories.

    None, NaN and the empty string are missing values. The parameters are those of `MultinomialNB`,
    with `m` shared among a feature's categories.

    >>> model = MixedNB()
    >>> model.learn_one({"owner": "yes", "income": 125}, "repaid")
    >>> model.learn_one({"owner": "no", "income": 75}, "repaid")
    >>> model.gaussian("income", "repaid")
    (100.0, 1250.0)
    """

    _bayes: Mixed

    def _empty(self) -> NaiveBayes:
        return Mixed(self.alpha, self.m, self.class_prior)

    def gaussian(self, feature: Hashable, y: Any) -> tuple[float, float]:
        """The mean and the sample variance of a numeric feature in a class. One value has variance 0."""
        sums = self._bayes.normals.by_class.get(y, {}).get(feature)
        if sums is None:
            raise InputError(f"the class {y!r} has no number for the feature {feature!r}")
        weight, mean, spread = sums.moments()
        return mean, variance(weight, spread)
