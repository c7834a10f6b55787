"""The estimators among river's own tools: its checks, pipelines, evaluation and data frames."""

import copy
import pickle
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from river import checks, evaluate, feature_extraction, metrics, naive_bayes

from streamnb import BernoulliNB, ComplementNB, InputError, MixedNB, MultinomialNB, StreamNB
from streamnb.estimators import default
from tests import synthetic
from tests.estimators.streams import bags, queries, rows, taught

Small = partial(StreamNB, memory=1)
OF_TERMS = [MultinomialNB, BernoulliNB, ComplementNB]


@pytest.mark.parametrize("kind", [*OF_TERMS, MixedNB, Small, partial(StreamNB, True)])
def test_rivers_checks_pass_with_none_skipped(kind):
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


@pytest.mark.parametrize("kind", OF_TERMS)
def test_river_agrees_on_known_terms(kind):
    examples = [(x, y) for x, y, _ in bags(100)]
    ours, theirs = taught(kind(), examples), taught(getattr(naive_bayes, kind.__name__)(), examples)
    for x, _ in examples[:20]:
        assert ours.predict_proba_one(x) == pytest.approx(theirs.predict_proba_one(x), abs=1e-6)


@pytest.mark.parametrize("kind", [*OF_TERMS, partial(StreamNB, True)])
@pytest.mark.parametrize("vectorizer", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_in_a_pipeline(kind, vectorizer):
    stream = [(x, y) for x, y, _ in queries(400)]
    assert evaluate.progressive_val_score(stream, vectorizer() | kind(), metrics.Accuracy()).get() > 0.8


def test_a_pipeline_passes_the_weight_on():
    model = feature_extraction.BagOfWords() | MultinomialNB()
    model.learn_one("same words", "a", w=3)
    model.learn_one("same words", "b")
    assert model.predict_proba_one("same")["a"] == pytest.approx(0.75)


@pytest.mark.parametrize("kind", OF_TERMS)
def test_batches_of_sparse_frames_from_a_pipeline(kind):
    texts, labels, _ = zip(*queries(50), strict=True)
    one = taught(feature_extraction.BagOfWords() | kind(), zip(texts, labels, strict=True))
    many = feature_extraction.BagOfWords() | kind()
    many.learn_many(pd.Series(texts), pd.Series(labels))
    found = many.predict_proba_many(pd.Series(texts)).to_dict("records")
    assert found == [pytest.approx(one.predict_proba_one(text)) for text in texts]


@pytest.mark.parametrize(
    ("frame", "series", "records"),
    [
        (list, list, list),
        (pd.DataFrame, pd.Series, lambda frame: frame.to_dict("records")),
        (lambda rows: pd.DataFrame(rows).convert_dtypes(), pd.Series, lambda frame: frame.to_dict("records")),
        (pl.DataFrame, pl.Series, pl.DataFrame.to_dicts),
    ],
    ids=["list", "pandas", "nullable", "polars"],
)
def test_batches_with_missing_values_and_weights(frame, series, records):
    examples = rows(60, missing=0.2)
    xs, ys, ws = map(list, zip(*examples, strict=True))
    one, many = taught(MixedNB(), examples), MixedNB()
    many.learn_many(frame(xs), series(ys), series(ws))
    assert records(many.predict_proba_many(frame(xs))) == [one.predict_proba_one(x) for x in xs]
    assert records(many.joint_log_likelihood_many(frame(xs))) == [one.joint_log_likelihood(x) for x in xs]
    assert list(many.predict_many(frame(xs))) == [one.predict_one(x) for x in xs]
    many.unlearn_many(frame(xs), series(ys), series(ws))
    assert many.classes_ == []
    assert list(many.predict_many(frame(xs))) == [None] * 60


def test_a_frame_keeps_its_index_and_its_labels_types():
    table = pd.DataFrame({"a": [2, 0], "b": [0, 1]}, index=["first", "second"])
    model = MultinomialNB()
    assert model.predict_proba_many(table).shape == (2, 0)
    model.learn_many(table, pd.Series([7, 8]))
    assert model.predict_many(table).to_dict() == {"first": 7, "second": 8}
    assert list(model.predict_proba_many(table[:0]).columns) == [7, 8]


@pytest.mark.parametrize("kind", [MultinomialNB, partial(Small, window=2)])
def test_a_bad_batch_teaches_nothing(kind):
    model = taught(kind(), [({"a": 1}, "x"), ({"b": 1}, "x")])
    state = copy.deepcopy(model.__getstate__())
    with pytest.raises(InputError, match="label is missing"):
        model.learn_many([{"c": 1}] * 5, ["x", "x", "x", "y", None])
    with pytest.raises(InputError, match="2 rows, 1 labels"):
        model.learn_many([{"c": 1}] * 2, ["x"])
    assert model.__getstate__() == state


@pytest.mark.parametrize(("ham", "spam"), [("ham", "spam"), (False, True), (0, 1), ("ok", "junk"), (2, -1)])
def test_the_default_model_takes_any_two_labels(ham, spam):
    stream = [(r["text"], spam if r["label"] == "spam" else ham) for r in synthetic.labelled(300)]
    model = Small()
    assert evaluate.progressive_val_score(stream, model, metrics.Accuracy()).get() > 0.85
    assert model.predict_many(pd.Series(["claim cash prize", "lunch meeting notes"])).tolist() == [spam, ham]
    with pytest.raises(InputError, match="multiclass=True"):
        model.learn_one("a third", "other")


def test_the_default_model_gives_probabilities_to_rivers_binary_metrics():
    stream = [({"body": r["text"]}, r["label"] == "spam") for r in synthetic.labelled(300)]
    assert evaluate.progressive_val_score(stream, Small(), metrics.LogLoss()).get() < 0.35


def test_a_text_is_the_same_alone_or_in_a_dict():
    model = taught(StreamNB(True), queries(50))
    text = "refund my flight"
    for x in ({"text": text}, {"body": text}, {"text": text, "subject": None}):
        assert model.predict_proba_one(x) == model.predict_proba_one(text)
    assert model.predict_one({"subject": "garlic pasta recipe", "text": ""}) == "food"
    assert model.predict_one(b"Subject: hello\n\ngarlic pasta recipe\n") == "food"


def test_the_window_keeps_each_class_its_latest_examples():
    model = taught(StreamNB(True, window=2), [("rare", "b"), ("one", "a"), ("two", "a"), ("three", "a")])
    with pytest.raises(InputError, match="not learned"):
        model.unlearn_one("one", "a")
    model.unlearn_many(["two", "three", "rare"], ["a", "a", "b"])
    assert model.predict_proba_one("one") == {}


def test_a_pickle_of_release_1_1_loads_and_can_unlearn():
    lessons = [
        ("win a free prize", "spam", 2),
        ({"text": "lunch at noon?", "sender": "ann", "age": 3}, "ham", 1),
        (b"To: bob@example.test\nSubject: your prize\n\nclaim it now\n", "spam", 1),
    ]
    for model in pickle.loads(Path(__file__).with_name("release-1.1.pickle").read_bytes()):
        assert model.predict_proba_one("a prize") == taught(model.clone(), lessons).predict_proba_one(
            "a prize"
        )
        for lesson in lessons:
            model.unlearn_one(*lesson)
        assert model.predict_one("a prize") is None


def test_a_pickle_of_release_1_1_can_unlearn_what_is_now_parsed_otherwise():
    """The examples are synthetic mails with a Message-ID, a list or links, and a long text with a link."""
    model, lessons = pickle.loads(Path(__file__).with_name("mails-1.1.pickle").read_bytes())
    model = pickle.loads(pickle.dumps(model))
    mail, label = lessons[0]
    with pytest.raises(InputError, match="not learned"):
        model.unlearn_one(mail.replace(b"<1@", b"<9@"), label)
    for lesson in lessons:
        model.unlearn_one(*lesson)
    assert model.predict_proba_one(mail) == Small().predict_proba_one(mail)


def test_textbook_pickles_of_release_1_1_answer_as_they_did_and_can_unlearn():
    frozen = pickle.loads(Path(__file__).with_name("textbook-1.1.pickle").read_bytes())
    assert {type(model) for model, _, _ in frozen} == {*OF_TERMS, MixedNB}
    for model, lessons, first_answer in frozen:
        assert model.predict_proba_one(lessons[0][0]) == pytest.approx(first_answer)
        for lesson in lessons:
            model.unlearn_one(*lesson)
        assert model.classes_ == []


def test_a_pickle_of_other_features_is_learned_afresh(monkeypatch):
    model = taught(StreamNB(True), queries(40))
    state = model.__getstate__()
    state["lessons"] = [(*lesson[:5], b"steps that no longer fit") for lesson in state["lessons"]]
    monkeypatch.setattr(default, "FEATURE_VERSION", state["feature_version"] + 1)
    twin = StreamNB.__new__(StreamNB)
    twin.__setstate__(state)
    assert twin.predict_proba_one("hotel dinner") == model.predict_proba_one("hotel dinner")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((7, "a"), "must be a text"), (("x", "a", 0.5), "whole number"), (({"v": 10**400}, "a"), "infinite")],
)
def test_the_default_model_names_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Small().learn_one(*arguments)
