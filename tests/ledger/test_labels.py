"""What a label does, given the labels that came before it."""

import time

import pytest

from streamnb import Filter, InputError
from streamnb.ledger import parking
from streamnb.ledger.ledger import Ledger
from streamnb.ledger.ranks import MAX_ROWS
from tests import synthetic

TEXT = "claim your prize before midnight"


def test_label_relabel_repeat_and_forget_leave_no_trace(spam_filter):
    spam_filter.run(synthetic.labelled(100))
    before = spam_filter.status()
    results = [spam_filter.learn(TEXT, label, id="x").result for label in ("spam", "ham", "ham")]
    assert spam_filter.status().labels["ham"] == before.labels["ham"] + 1
    assert spam_filter.status().digest != before.digest
    results += [spam_filter.forget("x").result, spam_filter.forget("x").result]
    assert results == ["learned", "relabelled", "unchanged", "forgotten", "unchanged"]
    assert (spam_filter.status().digest, spam_filter.status().labels) == (before.digest, before.labels)


def test_a_repeated_label_counts_once_across_restarts_and_the_file_does_not_grow(db):
    seen = []
    for _ in range(3):
        with Filter(db, memory=1) as spam_filter:
            spam_filter.run([{"text": TEXT, "label": "spam"}] * 50)
            status = spam_filter.status()
        seen.append((status.labels, status.model, status.digest, db.stat().st_size))
    assert seen[0] == seen[1] == seen[2]
    assert seen[0][:2] == ({"ham": 0, "spam": 1}, 1)


def test_a_new_text_or_weight_under_the_same_id_replaces_the_old(spam_filter):
    spam_filter.learn("first", "spam", id="x")
    assert spam_filter.learn(TEXT, "spam", id="x").result == "relabelled"
    assert spam_filter.learn(label="spam", id="x", weight=3).result == "relabelled"
    with Filter(None, memory=4) as direct:
        direct.learn(TEXT, "spam", weight=3)
        assert direct.status().digest == spam_filter.status().digest


def test_a_person_outranks_auto_labels(spam_filter):
    assert spam_filter.learn(TEXT, "spam", id="x", auto=True).result == "learned"
    assert spam_filter.learn(label="ham", id="x").result == "relabelled"
    again = spam_filter.learn(TEXT, "spam", id="x", auto=True)
    assert (again.result, again.label) == ("refused", "ham")
    assert "outranks" in again.reason
    assert spam_filter.run([{"id": "x", "forget": True, "auto": True}])[0].result == "refused"
    assert spam_filter.status().labels == {"ham": 1, "spam": 0}


def test_a_person_who_confirms_an_auto_label_protects_it(spam_filter):
    spam_filter.learn(TEXT, "spam", id="x", auto=True)
    assert spam_filter.learn(label="spam", id="x").result == "unchanged"
    assert spam_filter.learn(label="ham", id="x", auto=True).result == "refused"


def test_a_receipt_gives_the_scores_that_verdicts_give(spam_filter):
    spam_filter.run(synthetic.labelled(100))
    before = spam_filter.score(TEXT, id="x")
    receipt = spam_filter.learn(label="ham", id="x")
    assert (receipt.score_before, receipt.score_after) == (before.score, spam_filter.score(TEXT).score)
    assert receipt.score_after < receipt.score_before
    assert receipt.model == before.model + 1


def test_a_label_by_id_finds_a_message_scored_before_a_restart(db):
    with Filter(db, memory=4) as first:
        first.score(TEXT, id="x")
    with Filter(db) as second, Filter(None, memory=4) as direct:
        assert second.learn(label="spam", id="x").result == "learned"
        direct.learn(TEXT, "spam")
        assert second.status().digest == direct.status().digest


@pytest.mark.parametrize(
    ("remember", "results"), [(0, ["parked"] * 3), (2, ["parked", "learned", "learned"])]
)
def test_the_memory_of_messages_is_bounded_by_count(db, remember, results):
    with Filter(db, memory=1, remember=remember, autopilot=True) as spam_filter:  # it holds nothing at first
        for id in "abc":
            spam_filter.run([{"id": id, "text": f"secret-{id}"}])
        assert [spam_filter.learn(label="ham", id=id).result for id in "abc"] == results
    assert b"secret-a" not in db.read_bytes()


def test_the_memory_of_messages_is_bounded_by_age(db):
    with Filter(db, memory=1, remember_days=0.05 / 86_400, autopilot=True) as spam_filter:
        spam_filter.run([{"id": "old", "text": TEXT}])
        time.sleep(0.06)
        spam_filter.run([{"id": "new", "text": TEXT}])
        assert spam_filter.learn(label="ham", id="old").result == "parked"


@pytest.mark.parametrize("in_a_stream", [False, True])
def test_a_parked_label_survives_a_restart_and_is_applied_when_its_message_comes(db, in_a_stream):
    with Filter(db, memory=1) as first:
        assert [first.learn(label="spam", id="x").result for _ in range(2)] == ["parked", "parked"]
        assert first.status().parked == 1
    with Filter(db) as second:
        verdict = second.run([{"id": "x", "text": TEXT}])[0] if in_a_stream else second.score(TEXT, id="x")
        assert [receipt.result for receipt in verdict.feedback] == ["learned"]
        assert (second.status().parked, second.status().labels["spam"]) == (0, 1)


def test_the_expiry_of_a_parked_label_is_reported(db, caplog):
    with Filter(db, memory=1, park_hours=0.01 / 3600) as spam_filter:
        spam_filter.learn(label="spam", id="late", source="mod-1")
        deadline = time.monotonic() + 30
        while "expired" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.05)
        assert (spam_filter.status().parked, spam_filter.status().expired) == (0, 1)
    assert "'late'" in caplog.text
    assert "mod-1" in caplog.text


def test_a_label_that_races_its_message_is_not_left_parked(spam_filter, monkeypatch):
    park = Ledger._park

    def park_just_after_the_message(self, entry):
        spam_filter.score(TEXT, id="x")
        return park(self, entry)

    monkeypatch.setattr(Ledger, "_park", park_just_after_the_message)
    assert spam_filter.learn(label="spam", id="x").result == "learned"
    assert spam_filter.status().parked == 0


def test_a_label_by_id_means_the_text_that_came_last(spam_filter):
    spam_filter.score("harmless", id="x")
    spam_filter.learn(TEXT, "spam", id="x")
    assert spam_filter.learn(label="spam", id="x").result == "unchanged"
    spam_filter.score("edited once more", id="x")
    assert spam_filter.learn(label="spam", id="x").result == "learned"
    assert [label.document.text for label in spam_filter._engine.labels()] == [TEXT, "edited once more"]


def test_parking_is_bounded(spam_filter, monkeypatch):
    monkeypatch.setattr(parking, "MAX_PARKED", 2)
    assert [spam_filter.learn(label="ham", id=id).result for id in "abc"] == ["parked", "parked", "refused"]
    assert spam_filter.forget("a").result == "forgotten"
    assert spam_filter.learn(label="ham", id="c").result == "parked"


def test_a_source_that_keeps_changing_its_mind_cannot_flush_out_another(spam_filter):
    spam_filter.learn(TEXT, "spam", id="x", source="good")
    before = spam_filter.status().digest
    spam_filter.run([{"id": "x", "label": label, "source": "bad"} for label in ["ham", "spam"] * 50])
    assert spam_filter.revoke("bad").removed == MAX_ROWS - 1
    assert spam_filter.status().digest == before


def test_the_window_ages_each_class_by_itself(db):
    with Filter(db, memory=1, window=20) as spam_filter:
        spam_filter.run(synthetic.labelled(15, spam_share=0, prefix="h"))
        spam_filter.run(synthetic.labelled(200, spam_share=1, prefix="s"))
        assert spam_filter.status().labels == {"ham": 15, "spam": 20}
        assert [spam_filter.forget(id).result for id in ("s179", "s180")] == ["unchanged", "forgotten"]
        assert spam_filter.verify().ok


def test_the_file_levels_off_under_endlessly_new_words(db):
    sizes = []
    for round in range(12):
        with Filter(db, memory=1, window=200) as spam_filter:
            spam_filter.run(
                {"text": " ".join(f"w{round}x{n}y{k}" for k in range(20)), "label": n % 2} for n in range(500)
            )
        sizes.append(db.stat().st_size)
    assert sizes[-1] <= 1.1 * sizes[5]  # twice the labels


def test_scoring_changes_nothing(spam_filter):
    spam_filter.run(synthetic.labelled(100))
    before = spam_filter.status()
    spam_filter.run(synthetic.unlabelled(synthetic.labelled(10_000, seed=1, prefix="new")))
    checked = spam_filter.verify()
    assert (checked.digest, checked.model) == (before.digest, before.model)


def test_forgotten_text_is_gone_from_the_disk_after_a_checkpoint(db):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.learn("my secret diagnosis " * 300, "ham", id="x")
    assert b"secret diagnosis" in db.read_bytes()
    with Filter(db) as spam_filter:
        spam_filter.forget("x")
    assert [path.name for path in db.parent.iterdir()] == [db.name]
    assert b"secret diagnosis" not in db.read_bytes()


@pytest.mark.parametrize(
    ("given", "label"), [("SPAM", "spam"), (" Ham ", "ham"), (1, "spam"), ("0", "ham"), (True, "spam")]
)
def test_spellings_of_the_two_classes(spam_filter, given, label):
    assert spam_filter.learn(TEXT, given).label == label


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": "x", "label": "spma"}, "'spma' is neither spam nor ham: translate it with --label-map"),
        ({"text": "x", "label": "ham", "weight": 0}, "weight must be a whole number"),
        ({"text": "x", "label": "ham", "weight": 1.5}, "weight must be a whole number"),
        ({"text": "x", "label": "ham", "weight": float("nan")}, "weight must be a whole number"),
        ({"text": "x", "label": "ham", "weight": 2**70}, "weight must be a whole number"),
        ({"text": "x", "label": "ham", "forget": True}, "both a label and forget"),
        ({"text": "x", "raw_b64": "eA=="}, "both text and raw_b64"),
        ({"label": "ham"}, "neither an id nor any text"),
        ({"id": "x"}, "no text"),
        ({"id": "x" * 513, "text": "x"}, "id must have 1 to 512 characters"),
        ({"id": "\ud83d", "text": "x"}, "surrogate"),
        ({"text": 5}, "Expected `str | null`, got `int` - at `$.text`"),
        ({"features": {str(n): "x" * 500 for n in range(200)}}, "limit of 64,000 characters"),
        ({"features": {"age": float("inf")}}, "'age' is infinite"),
    ],
)
def test_a_bad_record_is_named_and_the_rest_go_on(spam_filter, record, cause):
    failure, receipt = spam_filter.run([record, {"text": TEXT, "label": "spam"}])
    assert cause in failure.error
    assert (receipt.result, receipt.model) == ("learned", 1)


def test_the_single_calls_raise_for_bad_input(spam_filter):
    with pytest.raises(InputError, match="neither spam nor ham"):
        spam_filter.learn(TEXT, "junk")
    with pytest.raises(InputError, match="needs a label"):
        spam_filter.learn(TEXT)


def test_derived_ids_tell_apart_texts_that_differ_only_in_the_part_that_is_cut(spam_filter):
    one, same, other = (spam_filter.score(f"{'a ' * 5000}{word}{' b' * 5000}").id for word in "xxy")
    assert one == same != other
