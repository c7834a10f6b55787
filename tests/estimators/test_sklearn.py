"""Agreement with scikit-learn, class by class, at several points of a stream."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import naive_bayes
from sklearn.feature_extraction import DictVectorizer
from sklearn.preprocessing import OrdinalEncoder

import streamnb
from tests.estimators.streams import bags, rows, taught

CATEGORIES, NUMBERS = ("colour", "member"), ("height", "income")


def assert_agrees(model, queries, classes, expected):
    for x, joint in zip(queries, expected, strict=True):
        for answer, row in (
            (model.joint_log_likelihood(x), joint),
            (model.predict_proba_one(x), softmax(joint)),
        ):
            assert answer == pytest.approx(dict(zip(classes, row, strict=True)), abs=1e-9, rel=0)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
@pytest.mark.parametrize("alpha", [1, 0.01])
@pytest.mark.parametrize("fractional", [False, True])
def test_bags(name, alpha, fractional):
    stream = bags(300, seed=1, fractional=fractional, classes="abcde", terms=80)
    queries = [x for x, _, _ in bags(20, seed=2, fractional=fractional, terms=100)]
    model, held = getattr(streamnb, name)(alpha), []
    for start in range(0, 300, 60):
        held += stream[start : start + 60]
        taught(model, stream[start : start + 60])
        for _ in range(25):
            model.unlearn_one(*held.pop(len(held) // 3))
        xs, ys, ws = zip(*held, strict=True)
        columns = DictVectorizer().fit(xs)
        oracle = getattr(naive_bayes, name)(alpha=alpha).fit(columns.transform(xs), ys, ws)
        assert_agrees(
            model, queries, oracle.classes_, oracle.predict_joint_log_proba(columns.transform(queries))
        )


def test_a_fixed_prior():
    xs, ys, _ = zip(*bags(100), strict=True)
    model = taught(streamnb.MultinomialNB(class_prior={"c": 7, "a": 1, "b": 2}), zip(xs, ys, strict=True))
    table = DictVectorizer().fit_transform(xs)
    oracle = naive_bayes.MultinomialNB(class_prior=[0.1, 0.2, 0.7]).fit(table, ys)
    assert_agrees(model, xs, oracle.classes_, oracle.predict_joint_log_proba(table))


@pytest.mark.parametrize("fractional", [False, True])
def test_mixed_is_categorical_times_gaussian(fractional):
    stream = rows(260, seed=3, fractional=fractional)
    model = taught(streamnb.MixedNB(alpha=0.5), stream)
    for example in stream[200:]:
        model.unlearn_one(*example)
    xs, ys, ws = zip(*stream[:200], strict=True)
    codes = OrdinalEncoder().fit_transform([[str(x[name]) for name in CATEGORIES] for x in xs])
    numbers = np.array([[x[name] for name in NUMBERS] for x in xs])
    categorical = naive_bayes.CategoricalNB(alpha=0.5).fit(codes, ys, ws)
    gaussian = naive_bayes.GaussianNB(var_smoothing=0).fit(numbers, ys, ws)
    gaussian.var_ *= (gaussian.class_count_ / (gaussian.class_count_ - 1))[:, None]  # the sample variance
    expected = categorical.predict_joint_log_proba(codes) + gaussian.predict_joint_log_proba(numbers)
    assert_agrees(model, xs, gaussian.classes_, expected - categorical.class_log_prior_)
