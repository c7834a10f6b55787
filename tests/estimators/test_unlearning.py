"""Learning and then unlearning changes nothing, and nothing else can be unlearned."""

import copy
import pickle
import random
from functools import partial

import numpy as np
import pytest

from streamnb import BernoulliNB, ComplementNB, InputError, MixedNB, MultinomialNB, StreamNB
from streamnb.models.textbook.mixed import Mixed
from streamnb.models.textbook.terms import Bernoulli, Multinomial
from tests.estimators.streams import bags, queries, rows, taught

FRACTIONAL_BAGS = partial(bags, fractional=True)
TEXTBOOK = {
    "multinomial": (MultinomialNB, FRACTIONAL_BAGS),
    "bernoulli": (BernoulliNB, FRACTIONAL_BAGS),
    "complement": (ComplementNB, FRACTIONAL_BAGS),
    "mixed": (MixedNB, partial(rows, fractional=True, missing=0.2)),
}
MODELS = TEXTBOOK | {
    "spam": (partial(StreamNB, memory=1), partial(queries, topics=("food", "travel"))),
    "multiclass": (partial(StreamNB, multiclass=True), queries),
}
every_model = pytest.mark.parametrize(("kind", "stream"), MODELS.values(), ids=MODELS)


def beliefs(model, stream):
    return [model.predict_proba_one(x) for x, _, _ in stream(20, seed=9)]


@every_model
def test_learning_then_unlearning_changes_nothing(kind, stream):
    model = taught(kind(), stream(60))
    before, state = beliefs(model, stream), copy.deepcopy(model.__getstate__())
    extra = stream(200, seed=1)
    taught(model, extra)
    assert beliefs(model, stream) != before
    for example in random.Random(0).sample(extra, len(extra)):
        model.unlearn_one(*example)
    assert beliefs(model, stream) == before
    assert model.__getstate__() == state


@pytest.mark.parametrize(("kind", "stream"), TEXTBOOK.values(), ids=TEXTBOOK)
def test_what_is_left_is_as_if_the_rest_had_never_been_learned(kind, stream):
    strays = [({f"stray{i}": 1e9 + i, "height": 1e12, "t1": 1e-20}, f"class{i % 9}", 0.1) for i in range(300)]
    model = taught(kind(), [*strays, *stream(60)])
    for example in strays:
        model.unlearn_one(*example)
    fresh = taught(kind(), stream(60)[::-1])
    assert model.classes_ == ["a", "b", "c"]
    assert beliefs(model, stream) == beliefs(fresh, stream)
    assert model.predict_proba_one({"stray1": 5}) == fresh.predict_proba_one({})
    assert model._raw_memory_usage < 1.5 * fresh._raw_memory_usage + 40_000


@every_model
def test_unlearning_everything_leaves_an_empty_model(kind, stream):
    model = taught(kind(), stream(30))
    for example in stream(30):
        model.unlearn_one(*example)
    assert model.__getstate__() == kind().__getstate__()
    assert model.predict_one(stream(1)[0][0]) is None


@every_model
def test_what_was_never_learned_is_refused(kind, stream):
    examples = stream(60)
    model = taught(kind(), examples)
    state = copy.deepcopy(model.__getstate__())
    x, y, w = examples[0]
    other = next(label for _, label, _ in examples if label != y)
    for stranger in [(x, other, w), (x, "unheard", w), (x, y, w + 1), ({"new": 1}, y, 1), ({}, y, 1)]:
        with pytest.raises(InputError, match="not learned"):
            model.unlearn_one(*stranger)
    with pytest.raises(InputError, match="not learned"):
        model.unlearn_many([x, x], [y, y], w)
    assert model.__getstate__() == state


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB, ComplementNB, MixedNB])
def test_an_example_pieced_together_from_others_is_refused(kind):
    model = taught(kind(), [({"a": 1}, "y", 3), ({"b": 1}, "y", 3)])
    with pytest.raises(InputError, match="not learned"):
        model.unlearn_one({"a": 1, "b": 1}, "y")


@pytest.mark.parametrize(
    ("kind", "learned", "stranger"),
    [
        (Multinomial, [{"a": 1}, {"a": 1}], {"a": 3}),
        (Multinomial, [{"a": 2}], {"a": 1}),
        (Bernoulli, [{"a": 1}, {"a": 1}], {}),
        (Mixed, [{"v": 1}, {"v": 2}, {"v": 3}], {"v": 9}),
        (Mixed, [{"v": 1}], {"v": 2}),
        (Mixed, [{"v": 1, "w": 1}], {"v": 1}),
        (Mixed, [{"v": 1, "c": "x"}, {"v": 2, "c": "x"}], {"v": 1, "c": "z"}),
    ],
)
def test_the_tables_refuse_to_become_impossible(kind, learned, stranger):
    bayes = kind()
    for x in learned:
        bayes.learn(bayes.example(x), "y", 1)
    state = bayes.state(sort=True)
    with pytest.raises(InputError, match="not learned"):
        bayes.add(bayes.example(stranger), "y", 1, -1)
    assert bayes.state(sort=True) == state


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB, ComplementNB, MixedNB])
def test_a_weight_is_that_many_examples_however_they_are_spelled(kind):
    model = taught(kind(), [({"a": 0.1, "b": 2}, 1, 3)])
    model.unlearn_one({"b": 2.0, "a": 0.1}, True)
    model.unlearn_one({np.str_("a"): np.float64(0.1), "b": np.int64(2), "c": None}, np.int64(1), np.int64(2))
    assert model.classes_ == []


@every_model
def test_a_pickled_model_goes_on_as_the_original(kind, stream):
    model = taught(kind(), stream(60))
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        taught(each, stream(20, seed=1)).unlearn_one(*stream(60)[5])
    assert beliefs(twin, stream) == beliefs(model, stream)
