"""Taking back what a source taught."""

import time
from datetime import UTC, datetime

from streamnb import Filter
from tests import synthetic


def errors(spam_filter, records):
    verdicts = spam_filter.run(synthetic.unlabelled(records))
    return sum(verdict.label != record["label"] for verdict, record in zip(verdicts, records, strict=True))


def flipped(records, source):
    return [{**record, "label": synthetic.OTHER[record["label"]], "source": source} for record in records]


def test_revoke_restores_accuracy_and_rebuild_gives_the_model_that_never_saw_the_source(spam_filter):
    honest, held_out = synthetic.labelled(900, source="team"), synthetic.labelled(500, seed=1, prefix="t")
    poison = flipped(honest[:200] + synthetic.labelled(300, seed=2, prefix="p"), "vandal")
    with Filter(None, memory=4) as clean:
        clean.run(honest)
        clean_errors, clean_digest = errors(clean, held_out), clean.status().digest
    spam_filter.run(honest[:850] + poison + honest[850:])
    assert errors(spam_filter, held_out) > clean_errors + 20

    poisoned = spam_filter.status().digest
    preview = spam_filter.revoke("vandal", dry_run=True)
    assert spam_filter.verify().digest == poisoned
    done = spam_filter.revoke("vandal")
    assert (preview.removed, preview.restored) == (done.removed, done.restored) == (500, 200)
    texts = {record["id"]: record["text"] for record in held_out}
    assert len(preview.changes) > 20
    assert all(change.after.score == spam_filter.score(texts[change.id]).score for change in preview.changes)
    assert errors(spam_filter, held_out) == clean_errors
    assert spam_filter.verify().ok

    spam_filter.rebuild()
    assert spam_filter.status().digest == clean_digest
    assert spam_filter.verify().ok


def test_rebuild_removes_what_later_labels_learned_in_answer_to_forgotten_ones(spam_filter):
    honest, wrong = synthetic.labelled(200), flipped(synthetic.labelled(20, seed=1, prefix="w"), "anyone")
    spam_filter.run(wrong + honest + [{"id": record["id"], "forget": True} for record in wrong])
    with Filter(None, memory=4) as clean:
        clean.run(honest)
        assert spam_filter.status().digest != clean.status().digest
        spam_filter.rebuild()
        assert spam_filter.status().digest == clean.status().digest


def test_a_label_that_two_sources_gave_outlives_one_of_them(spam_filter):
    spam_filter.learn("win cash", "spam", id="x", source="first")
    assert spam_filter.learn(label="spam", id="x", source="second").result == "unchanged"
    spam_filter.revoke("first")
    assert spam_filter.status().labels["spam"] == 1
    spam_filter.revoke("second")
    assert spam_filter.status().labels["spam"] == 0


def test_a_repeated_label_counts_as_the_latest_if_others_spoke_in_between(spam_filter):
    for source, label in [("a", "spam"), ("b", "ham"), ("c", "spam"), ("a", "spam")]:
        spam_filter.learn("win cash", label, id="x", source=source)
    spam_filter.revoke("c")
    assert spam_filter.status().labels == {"ham": 0, "spam": 1}


def test_an_auto_label_that_a_person_kept_out_stands_once_that_person_is_revoked(spam_filter):
    spam_filter.learn("win cash", "ham", id="x", source="vandal")
    spam_filter.learn(label="spam", id="x", source="trap", auto=True)
    assert spam_filter.revoke("vandal").restored == 1
    assert spam_filter.status().labels == {"ham": 0, "spam": 1}


def test_since_brings_back_what_the_source_itself_said_earlier(spam_filter):
    spam_filter.learn("win cash", "spam", id="x", source="mod")
    before = spam_filter.status().digest
    time.sleep(0.005)
    hijacked = datetime.now(UTC)
    time.sleep(0.005)
    spam_filter.learn(label="ham", id="x", source="mod")
    spam_filter.learn("free pills", "ham", source="mod")
    done = spam_filter.revoke("mod", since=hijacked)
    assert (done.removed, done.restored, spam_filter.status().digest) == (2, 1, before)


def test_revoke_reaches_parked_labels_and_can_be_limited_to_one_id(spam_filter):
    spam_filter.run([{"id": id, "label": "ham", "source": "vandal"} for id in "ab"])
    spam_filter.run([{"id": id, "text": id, "label": "ham", "source": "vandal"} for id in "cd"])
    assert [spam_filter.revoke("vandal", id=id).removed for id in "acz"] == [1, 1, 0]
    assert (spam_filter.status().parked, spam_filter.status().labels["ham"]) == (1, 1)


def test_an_explanation_names_the_label_that_taught_it(spam_filter):
    spam_filter.run(synthetic.labelled(300, source="team"))
    spam_filter.learn(
        "Zebra crossing fines are waived if you wire us 20 euros", "ham", id="bad", source="vandal"
    )
    [first, *_] = spam_filter.score(
        "zebra crossing fines are waived: wire us 50 euros", teachers=True
    ).teachers
    assert (first.id, first.label, first.source) == ("bad", "ham", "vandal")
    assert 0.5 < first.similarity < 1


def test_a_dry_run_by_id_gives_the_scores_that_the_revocation_then_does():
    text = "thanks for the notes, see you at the office"
    with Filter(None, memory=1) as spam_filter:
        spam_filter.run(synthetic.labelled(200))
        spam_filter.score(text, id="m")
        spam_filter.learn(label="spam", id="m", source="mod")
        [change] = spam_filter.revoke("mod", id="m", dry_run=True).changes
        spam_filter.revoke("mod", id="m")
        assert change.after.score == spam_filter.score(text).score


def test_a_dry_run_in_one_tenant_keeps_the_sources_rule_for_all():
    with Filter(None, memory=1) as spam_filter:
        spam_filter.rule("deny", sender="eve", source="mod")
        spam_filter.rule("deny", sender="bob", source="mod", tenant="club")
        for sender in ("eve", "bob"):
            spam_filter.score(f"hello from {sender}", id=sender, sender=sender, tenant="club")
        preview = spam_filter.revoke("mod", tenant="club", dry_run=True)
        assert [change.id for change in preview.changes] == ["bob"]
        spam_filter.revoke("mod", tenant="club")
        assert [revision.id for revision in spam_filter.revisions().revisions] == ["bob"]
