"""Every model through the Engine and the command line: files, corrections and explanations."""

import math
import random
from collections import Counter

import pytest

from streamnb import BernoulliNB, ComplementNB, Filter, InputError, MixedNB, MultinomialNB
from streamnb.models import classes
from tests.command import lines, streamnb
from tests.estimators.streams import TOPICS, queries, rows, taught

ESTIMATORS = {"multinomial": MultinomialNB, "bernoulli": BernoulliNB, "complement": ComplementNB}
TEXTBOOK = [*ESTIMATORS, "mixed"]
SETTINGS = [{"model": model, "multiclass": many} for model in TEXTBOOK for many in (False, True)]
SETTINGS += [{"model": "default", "multiclass": True}]


@pytest.fixture(params=SETTINGS, ids=lambda s: s["model"] + "-multiclass" * s["multiclass"])
def settings(request):
    return request.param


def records(settings, count, seed=0, **fields):
    topics = tuple(TOPICS)[: 4 if settings["multiclass"] else 2]
    names = dict(zip(topics, topics if settings["multiclass"] else ("ham", "spam"), strict=True))
    if settings["model"] == "mixed":
        key, examples = "features", rows(count, seed, classes=topics, missing=0.1)
    else:
        key, examples = "text", queries(count, seed, topics)
    return [
        {"id": f"m{seed}-{n}", key: x, "label": names[y], "weight": w, **fields}
        for n, (x, y, w) in enumerate(examples)
    ]


def content(record):
    return record.get("text") or record["features"]


def beliefs(opened, settings):
    return [opened.score(content(record)).probabilities for record in records(settings, 10, seed=9)]


@pytest.mark.parametrize("settings", [SETTINGS[n] for n in (0, 3, 4, 7, 8)], ids=lambda s: s["model"])
def test_the_command_line_learns_and_explains(settings, db):
    many, held_out = ["--multiclass"] * settings["multiclass"], records(settings, 50, seed=1)
    streamnb("run", "--db", db, "--model", settings["model"], *many, "-", input=lines(records(settings, 200)))
    verdicts = streamnb("score", "--db", db, "--explain", "-", input=lines(held_out)).records
    assert sum(v["label"] == r["label"] for v, r in zip(verdicts, held_out, strict=True)) >= 35
    assert all(len(verdict["clues"]) > 1 for verdict in verdicts)


def test_a_checkpoint_and_what_follows_it_are_recovered(settings, db, tmp_path):
    with Filter(db, **settings) as opened:
        opened.run(records(settings, 60))
    with Filter(db) as opened:
        opened.run([{"id": f"m0-{n}", "forget": True} for n in range(20)] + records(settings, 20, seed=1))
        opened.snapshot(tmp_path / "crashed.db")
        expected = opened.status().digest, beliefs(opened, settings)
        assert opened.status().checkpoint < opened.status().model
    for path in (db, tmp_path / "crashed.db"):
        with Filter(path) as opened:
            assert (opened.status().digest, beliefs(opened, settings)) == expected


def test_revoking_a_vandal_restores_the_tables(settings):
    honest = records(settings, 60)
    with Filter(None, **settings) as opened:
        opened.run(honest)
        before = opened.status().digest, beliefs(opened, settings)
        wrong = "vandalised" if settings["multiclass"] else "spam"
        opened.run({**r, "label": wrong, "source": "vandal"} for r in honest + records(settings, 20, seed=1))
        assert [label for label, count in opened.status().labels.items() if count] == [wrong]
        opened.revoke("vandal")
        assert (opened.status().digest, beliefs(opened, settings)) == before


def test_a_rebuild_gives_the_model_that_never_saw_what_was_forgotten(settings):
    labels = records(settings, 60)
    with Filter(None, **settings) as opened, Filter(None, **settings) as fresh:
        opened.run(labels + [{"id": record["id"], "forget": True} for record in labels[::3]])
        opened.rebuild()
        fresh.run(record for n, record in enumerate(labels) if n % 3)
        assert opened.status().digest == fresh.status().digest


@pytest.mark.parametrize("seed", range(3))
def test_the_tables_are_the_sum_of_the_ledger(settings, db, seed):
    chance, pool = random.Random(seed), records(settings, 30, seed)
    labels = sorted({record["label"] for record in pool}) + ["rare", "rarer"] * settings["multiclass"]
    with Filter(db, window=8, **settings) as opened:
        empty = opened.status().digest
    for _ in range(4):
        with Filter(db) as opened:
            for _ in range(40):
                record, draw, source = chance.choice(pool), chance.random(), chance.choice("xyz")
                if draw < 0.75:
                    opened.run([{**record, "label": chance.choice(labels), "source": source}])
                elif draw < 0.95:
                    opened.forget(record["id"])
                else:
                    opened.revoke(source)
            assert opened.verify().problems == []
    with Filter(db) as opened:
        opened.run({"id": record["id"], "forget": True} for record in pool)
        assert opened.status().digest == empty


@pytest.mark.parametrize("alpha", [1, 0])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_scores_are_finite_from_the_start(settings, alpha):
    with Filter(None, alpha=alpha, **settings) as opened:
        for record in records(settings, 25):
            verdict = opened.score(content(record), explain=True)
            assert all(math.isfinite(n) for n in (verdict.score, *(c.contribution for c in verdict.clues)))
            opened.run([record])


def test_clues_add_up_and_point_at_the_evidence(settings):
    mixed = settings["model"] == "mixed"
    with Filter(None, **settings) as opened:
        opened.run(records(settings, 200))
        verdict = opened.score({"height": 3.0, "colour": "green"} if mixed else "my Passport", explain=True)
    assert verdict.label == ("travel" if settings["multiclass"] else "spam")
    assert sum(clue.contribution for clue in verdict.clues) == pytest.approx(verdict.score)
    best = max(verdict.clues[:-1], key=lambda clue: clue.contribution)
    if mixed:
        assert {clue.text for clue in verdict.clues[:-1]} == {"height=3", "colour=green"}
    else:
        assert (best.text, best.field, best.spans) == ("Passport", "text", [(3, 11)])
    assert best.contribution > 0.5


@pytest.mark.parametrize("model", TEXTBOOK)
def test_a_file_agrees_with_the_estimator_and_its_clues_are_exact(model):
    settings = {"model": model, "multiclass": False}
    labels = records(settings, 80)
    as_x = (lambda x: x) if model == "mixed" else (lambda text: Counter(text.split()))
    examples = [(as_x(content(record)), record["label"], record["weight"]) for record in labels]
    estimator = taught(ESTIMATORS.get(model, MixedNB)(alpha=0.5), examples)
    prior = estimator.joint_log_likelihood({})
    with Filter(None, alpha=0.5, **settings) as opened:
        opened.run(labels)
        for x in map(content, records(settings, 10, seed=1)):
            verdict = opened.score(x, explain=True)
            assert verdict.probabilities == pytest.approx(estimator.predict_proba_one(as_x(x)), abs=1e-12)
            assert verdict.clues[-1].contribution == pytest.approx(prior["spam"] - prior["ham"])


def test_a_text_model_prefers_features_to_words():
    with Filter(None, model="multinomial", multiclass=True) as opened:
        opened.run([{"text": "apple", "features": {"tfidf": 0.5, "lang": "en", "new": True}, "label": "a"}])
        opened.learn("pear", "b")
        assert opened.score("apple").score == 0
        clues = opened.score({"tfidf": 2, "lang": "en", "new": True}, explain=True).clues
        assert [clue.text for clue in clues[:-1]] == ["lang=en", "new", "tfidf"]
        with pytest.raises(InputError, match="cannot be negative"):
            opened.score({"tfidf": -1})


def test_pairs_of_ideographs_tell_words_apart():
    with Filter(None, model="multinomial", multiclass=True) as opened:
        opened.learn("上海", "city")
        opened.learn("海上", "sea")
        verdict = opened.score("去海上", explain=True)
    assert (verdict.label, verdict.clues[0].text, verdict.clues[0].spans) == ("sea", "海上", [(1, 3)])


def test_the_mixed_model_asks_for_features():
    with Filter(None, model="mixed") as opened, pytest.raises(InputError, match='"features"'):
        opened.score("only text")


@pytest.mark.parametrize("model", ["default", "multinomial"])
def test_a_class_past_the_limit_is_refused_until_another_goes(model, monkeypatch):
    monkeypatch.setattr(classes, "MAX_CLASSES", 3)
    with Filter(None, model=model, multiclass=True) as opened:
        receipts = opened.run({"id": n, "text": f"word{n}", "label": f"c{n}"} for n in range(4))
        assert [receipt.result for receipt in receipts] == ["learned"] * 3 + ["refused"]
        assert "limit of 3 classes" in receipts[-1].reason
        opened.forget("0")
        assert opened.learn("word3", "c3").result == "learned"
        assert set(opened.score("word3").probabilities) == {"c1", "c2", "c3"}


def test_a_full_vocabulary_refuses_new_words_alone():
    floods = [" ".join(f"w{n}x{i}" for i in range(800)) for n in range(70)]
    with Filter(None, model="multinomial", memory=1) as opened:
        receipts = opened.run({"id": n, "text": text, "label": "spam"} for n, text in enumerate(floods))
        assert (receipts[50].result, receipts[-1].result) == ("learned", "refused")
        assert "limit of 8 MiB" in receipts[-1].reason
        assert opened.learn("w0x1 w0x2", "spam").result == "learned"
        opened.run({"id": n, "forget": True} for n in range(5))
        assert opened.learn(floods[-1], "spam").result == "learned"
        assert opened.verify().ok
