"""Labels that come sorted by class, as from two folders."""

import random

import pytest

from streamnb import Filter
from tests import synthetic
from tests.command import lines, streamnb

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


def test_a_rebuild_mixes_just_as_the_first_learning_did(spam_filter):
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
    ids=["it put off a mix", "it caused one", "it came after"],
)
def test_revoking_gives_the_model_that_never_saw_the_source(spam_filter, before, spam_share, after):
    spam_filter.run(before + synthetic.labelled(100, 4, spam_share, "v", source="vandal") + after)
    spam_filter.revoke("vandal")
    assert spam_filter.status().digest == digest_after(before + after)
    assert spam_filter.verify().ok


def test_an_import_of_many_classes_in_turn_ends_mixed_and_stays_so(db):
    records = [{**record, "label": f"topic-{n // 100}"} for n, record in enumerate(HAM[:300])]
    found = []
    for _ in range(2):
        streamnb("learn", "--multiclass", "--db", db, "-", input=lines(records))
        [status] = streamnb("status", "--db", db).records
        found.append((status["model"], status["digest"]))
    with Filter(None, multiclass=True) as mixed:
        mixed.run(records[first + n] for n in range(100) for first in (0, 100, 200))
        assert found == [(301, mixed.status().digest)] * 2
