"""Labels that come sorted by class, as from two folders."""

import random

import pytest

from streamnb import Filter
from streamnb.models import classes
from tests import synthetic

HAM, SPAM = synthetic.labelled(700, 1, 0, "h"), synthetic.labelled(500, 2, 1, "s")
HELD_OUT = synthetic.labelled(600, seed=3, prefix="t")


def digest_after(records):
    with Filter(None, memory=4) as fresh:
        fresh.run(records)
        return fresh.status().digest


@pytest.mark.parametrize("records", [HAM + SPAM, SPAM + HAM], ids=["ham first", "spam first"])
def test_one_folder_after_the_other_teaches_about_as_well_as_a_mix(spam_filter, db, records):
    spam_filter.run(records)
    verdicts = spam_filter.run(synthetic.unlabelled(HELD_OUT))
    assert sum(v.label != r["label"] for v, r in zip(verdicts, HELD_OUT, strict=True)) <= 10
    with Filter(None, memory=4) as mixed:
        mixed.run(random.Random(0).sample(records, len(records)))
        usual = sum(verdict.action == "review" for verdict in mixed.run(synthetic.unlabelled(HELD_OUT)))
    assert sum(verdict.action == "review" for verdict in verdicts) < 2 * usual
    with Filter(db, readonly=True) as recovered:
        assert (recovered.verify().ok, recovered.status().digest) == (True, spam_filter.status().digest)


def test_a_rebuild_replays_just_as_the_first_learning_did(spam_filter):
    spam_filter.run(HAM + SPAM + HELD_OUT[:50])
    before = spam_filter.status().digest
    spam_filter.rebuild()
    assert spam_filter.status().digest == before


@pytest.mark.parametrize(
    ("before", "spam_share", "after"),
    [
        (HAM + SPAM[:100], 0.5, SPAM[100:]),
        (HAM[:50] + SPAM[:9], 1, HELD_OUT[:50]),
        (HAM + SPAM, 0.5, HAM[:0]),
    ],
    ids=["it broke a run", "it caused one", "it came after"],
)
def test_revoking_gives_the_model_that_never_saw_the_source(spam_filter, before, spam_share, after):
    spam_filter.run(before + synthetic.labelled(100, 4, spam_share, "v", source="vandal") + after)
    spam_filter.revoke("vandal")
    assert spam_filter.status().digest == digest_after(before + after)
    assert spam_filter.verify().ok


def topics(count, seed):
    """Six classes that share a vocabulary, and differ only in how often they use each word."""
    chance, words = random.Random(seed), [f"{a}{b}{c}" for a in "bdfgklmn" for b in "aeiou" for c in "prstvz"]
    likings = [[random.Random(f"{topic}{word}").random() ** 3 for word in words] for topic in range(6)]
    return [
        {
            "id": f"{seed}-{n}",
            "label": f"topic-{n % 6}",
            "text": " ".join(chance.choices(words, likings[n % 6], k=10)),
        }
        for n in range(count)
    ]


def test_many_classes_in_turn_teach_about_as_well_as_a_mix_and_can_be_revoked(db):
    mixed, held_out = topics(900, 1), topics(600, 2)
    in_turn = sorted(mixed, key=lambda record: record["label"])

    def mistakes(taught):
        verdicts = taught.run(synthetic.unlabelled(held_out))
        return sum(v.label != r["label"] for v, r in zip(verdicts, held_out, strict=True))

    with Filter(None, multiclass=True) as usual, Filter(db, multiclass=True) as classifier:
        usual.run(mixed)
        classifier.run(in_turn)
        assert mistakes(classifier) < 1.3 * mistakes(usual)
        digest = classifier.status().digest
        classifier.run({**record, "label": "noise", "source": "vandal"} for record in topics(40, 3))
        classifier.revoke("vandal")
        assert classifier.status().digest == digest
        classifier.run({"id": record["id"], "forget": True} for record in in_turn[:200])
        assert classifier.verify().ok


def test_a_label_that_found_room_only_later_is_replayed_alike_with_and_without_a_restart(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(classes, "MAX_CLASSES", 3)
    texts = iter(record["text"] for record in topics(200, 4))

    def label(id, name, source="default"):
        return {"id": id, "label": name, "source": source, "text": next(texts)}

    again = label("x", "a", "other")
    outranked = {**again, "label": "rare", "source": "default", "auto": True}
    before = [label("a", "a"), again, outranked, *(label(f"b{n}", "b") for n in range(20)), label("c", "c")]
    early, late = ([label(f"{run}{n}", "a") for n in range(80)] for run in "pq")
    digests = []
    for restart in (False, True):
        with Filter(db := tmp_path / f"{restart}.db", multiclass=True) as classifier:
            classifier.run(before)
            classifier.revoke("other", id="x")  # `rare` now stands, but three classes are there already
            classifier.run([*early, again, {"id": "c", "forget": True}])
            classifier.revoke("other", id="x")
            if not restart:
                classifier.run(late)
        with Filter(db) as classifier:
            classifier.run(late if restart else [])
            digests.append(classifier.status().digest)
    assert digests[0] == digests[1]
