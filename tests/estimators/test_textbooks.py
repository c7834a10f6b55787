"""Worked examples from the literature, and the cases that their formulas leave open."""

import math
from collections import Counter

import pytest
from pytest import approx

from streamnb import BernoulliNB, ComplementNB, InputError, MixedNB, MultinomialNB
from tests.estimators.streams import bags, taught

# Manning, Raghavan and Schütze, Introduction to Information Retrieval, table 13.1.
CHINA = [
    (Counter("chinese beijing chinese".split()), "yes"),
    (Counter("chinese chinese shanghai".split()), "yes"),
    (Counter("chinese macao".split()), "yes"),
    (Counter("tokyo japan chinese".split()), "no"),
]
QUERY = Counter("chinese chinese chinese tokyo japan".split())

# Tan, Steinbach and Kumar, Introduction to Data Mining.
LOANS = [
    ({"owner": owner, "status": status, "income": int(income)}, defaulted)
    for owner, status, income, defaulted in map(
        str.split,
        """yes single 125 no; no married 100 no; no single 70 no; yes married 120 no; no divorced 95 yes;
        no married 60 no; yes divorced 220 no; no single 85 yes; no married 75 no; no single 90 yes""".split(
            ";"
        ),
    )
]
BORROWER = {"owner": "no", "status": "married", "income": 120}
ALL = [MultinomialNB, BernoulliNB, ComplementNB, MixedNB]


def joint(model, x):
    return {y: math.exp(value) for y, value in model.joint_log_likelihood(x).items()}


def density(value, mean, variance):
    return math.exp(-((value - mean) ** 2) / 2 / variance) / math.sqrt(math.tau * variance)


def test_china_multinomial():
    model = taught(MultinomialNB(alpha=1), CHINA)
    assert model.predict_proba_one(QUERY)["yes"] == approx(0.6898, abs=5e-5)
    assert joint(model, QUERY)["yes"] == approx(3 / 4 * (3 / 7) ** 3 / 14 / 14)


def test_china_bernoulli():
    model = taught(BernoulliNB(alpha=1), CHINA)
    assert model.predict_proba_one(QUERY)["yes"] == approx(0.1911, abs=5e-5)
    assert model.predict_one(QUERY) == "no"


def test_loans_without_smoothing():
    model = taught(MixedNB(alpha=0), LOANS)
    assert model.gaussian("income", "no") == (110, 2975)
    assert model.gaussian("income", "yes") == (90, 25)
    assert joint(model, BORROWER) == {"no": approx(0.0016, abs=5e-5), "yes": 0}
    assert model.predict_proba_one(BORROWER) == {"no": 1, "yes": 0}


@pytest.mark.parametrize(
    ("smoothing", "owner", "status"),
    [({}, 4 / 5, 1 / 6), ({"alpha": 0.5}, 3.5 / 4, 0.5 / 4.5), ({"m": 3}, 4.5 / 6, 1 / 6)],
)
def test_loans_with_smoothing(smoothing, owner, status):
    found = joint(taught(MixedNB(**smoothing), LOANS), BORROWER)
    assert found["yes"] == approx(0.3 * owner * status * density(120, 90, 25), rel=1e-9, abs=0)
    assert found["no"] > found["yes"] > 0


@pytest.mark.parametrize(
    ("kind", "positive", "negative"),
    [
        (MixedNB, {"test": "+"}, {"test": "-"}),
        (BernoulliNB, {"+": True}, {"+": False}),
        (MultinomialNB, {"+": 1}, {"-": 1}),
        (ComplementNB, {"+": 1}, {"-": 1}),
    ],
)
def test_bayes_rule(kind, positive, negative):
    trial = [(positive, "ill", 99), (negative, "ill", 1), (positive, "well", 1), (negative, "well", 99)]
    model = taught(kind(alpha=0, class_prior={"ill": 0.005, "well": 0.995}), trial)
    assert model.predict_proba_one(positive)["ill"] == approx(0.332, abs=5e-4)


@pytest.mark.parametrize(("kind", "outcomes"), [(MultinomialNB, 6), (ComplementNB, 6), (BernoulliNB, 2)])
def test_the_m_estimate_shares_m_among_the_outcomes(kind, outcomes):
    assert joint(taught(kind(m=3), CHINA), QUERY) == approx(joint(taught(kind(3 / outcomes), CHINA), QUERY))


@pytest.mark.parametrize("kind", ALL)
def test_unseen_features_are_ignored(kind):
    model = taught(kind(), bags(50))
    x = {"t1": 2, "t2": 1}
    assert model.joint_log_likelihood(x | {f"junk{i}": 3 for i in range(10)}) == model.joint_log_likelihood(x)


@pytest.mark.parametrize("missing", [None, math.nan, "", "widowed"])
def test_a_missing_value_or_an_unseen_category_is_no_evidence(missing):
    model = taught(MixedNB(), LOANS)
    x = {"owner": "no", "status": missing, "income": missing}
    assert model.joint_log_likelihood(x) == model.joint_log_likelihood({"owner": "no"})


def test_missing_values_count_for_the_prior_alone():
    model = taught(MixedNB(alpha=0), [*LOANS, ({"owner": None, "income": math.nan}, "no", 7)])
    assert model.gaussian("income", "no") == (110, 2975)
    assert joint(model, {"owner": "no"})["no"] == approx(14 / 17 * 4 / 7)


def test_a_class_without_a_variance_borrows_that_of_all_classes():
    examples = [({"v": 0}, "one"), ({"v": 4}, "same", 2), ({}, "none")]
    mean, variance = 8 / 3, 16 / 3
    assert joint(taught(MixedNB(), examples), {"v": 1}) == {
        "one": approx(density(1, 0, variance) / 4),
        "same": approx(density(1, 4, variance / 2) / 2),
        "none": approx(density(1, mean, variance) / 4),
    }


def test_weights_that_sum_to_one_still_give_a_variance():
    model = taught(MixedNB(), [({"v": 0}, "a", 0.5), ({"v": 2}, "a", 0.5)])
    assert model.gaussian("v", "a") == (1, 2)


def test_a_constant_feature_is_ignored():
    model = taught(MixedNB(), [({"v": 5}, "a", 3), ({"v": 5}, "b")])
    assert model.predict_proba_one({"v": 9}) == approx({"a": 0.75, "b": 0.25})


def test_a_large_offset_costs_the_variance_nothing():
    model = taught(MixedNB(), [({"v": 1e15 + d}, "a") for d in (1, 2, 3)])
    assert model.gaussian("v", "a") == (1e15 + 2, 1)


def test_extreme_numbers_stay_finite():
    examples = [({"v": v}, y) for v, y in [(1e100, "a"), (-1e100, "a"), (5e-324, "b"), (1e-160, "b")]]
    model = taught(MixedNB(), [*examples, ({"v": 1e100}, "c", 0.5), ({"v": -1e100}, "c", 0.5 + 1e-15)])
    assert all(map(math.isfinite, model.joint_log_likelihood({"v": -1e100}).values()))


def test_unsmoothed_bernoulli_needs_the_terms_that_a_class_always_had():
    model = taught(BernoulliNB(alpha=0), CHINA)
    assert joint(model, {"chinese": 1, "macao": 1}) == {"yes": approx(3 / 4 / 3 * (2 / 3) ** 2), "no": 0}
    assert joint(model, {"chinese": 1, "tokyo": 1}) == {"yes": 0, "no": 0}
    assert joint(model, QUERY) == {"yes": 0, "no": approx(1 / 4)}


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_what_is_impossible_in_every_class_gets_the_prior(kind):
    model = taught(kind(alpha=0), CHINA)
    assert model.predict_proba_one({"tokyo": 1, "macao": 1}) == approx({"yes": 0.75, "no": 0.25})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ALL)
def test_probabilities_are_valid_from_the_first_example_without_smoothing(kind):
    model = kind(alpha=0)
    assert (model.predict_proba_one({"t1": 1}), model.predict_one({"t1": 1})) == ({}, None)
    for example in [({}, "empty", 1), *bags(40, terms=12)]:
        model.learn_one(*example)
        for x in ({}, {"t1": 1, "t2": 2, "t3": 1}, example[0]):
            assert sum(model.predict_proba_one(x).values()) == approx(1)


def test_a_long_document_does_not_underflow():
    model = taught(MultinomialNB(), CHINA)
    assert model.predict_proba_one({"tokyo": 10**6}) == {"no": 1, "yes": 0}


def test_bernoulli_threshold():
    model = taught(BernoulliNB(true_threshold=1), CHINA)
    assert joint(model, {"chinese": 2, "tokyo": 1}) == approx({"yes": 3 / 4 * 3 / 5, "no": 1 / 4 / 3})


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (MultinomialNB, ({"a": -1}, "y"), "'a' is -1"),
        (MultinomialNB, ({"a": 1, "b": math.inf}, "y"), "'b' is past the limit"),
        (MultinomialNB, ({"a": 10**400, "b": 0.5}, "y"), "'a' is past the limit"),
        (MultinomialNB, ({"a": 1e14}, "y", 100), "would pass the limit"),
        (ComplementNB, ({"a": "text"}, "y"), "BagOfWords"),
        (BernoulliNB, ("some text", "y"), "must be a dict"),
        (BernoulliNB, ({"a": 1}, None), "label is missing"),
        (BernoulliNB, ({"a": 1}, ["y"]), "cannot be a list"),
        (MixedNB, ({"a": 1, "b": math.inf}, "y"), "'b' is past the limit"),
        (MixedNB, ({"a": [1]}, "y"), "'a' is a list"),
        (MixedNB, ({"a": 1}, "y", -1), "weight"),
        (MixedNB, ({"a": 1}, "y", math.nan), "weight"),
    ],
)
def test_bad_input_names_its_cause_and_teaches_nothing(kind, arguments, cause):
    model = kind()
    with pytest.raises(InputError, match=cause):
        model.learn_one(*arguments)
    assert model.classes_ == []


@pytest.mark.parametrize(
    "settings", [{"alpha": -1}, {"m": math.nan}, {"class_prior": {"a": 0}}, {"true_threshold": -1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        BernoulliNB(**settings)


def test_a_fixed_prior_must_know_the_class():
    with pytest.raises(InputError, match="no probability for the class 'maybe'"):
        MultinomialNB(class_prior={"yes": 0.5, "no": 0.5}).learn_one({"a": 1}, "maybe")
