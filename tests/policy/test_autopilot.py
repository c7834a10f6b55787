"""The autopilot: its thresholds, its review share, and what it teaches itself. All messages are synthetic."""

import random
import time
from collections import Counter

import pytest

from streamnb import Filter, InputError, Verdict
from streamnb.ledger.entries import AUTOPILOT
from streamnb.message import Reading
from streamnb.policy.pilot import Pilot
from streamnb.policy.tutor import BURST, RATE, Tutor
from tests.filters import actions, hams, is_sound, spams, trained
from tests.synthetic import labelled, unlabelled

PRIZE = (
    "Dear customer, your parcel is held at depot {}: pay the small customs fee at parcel-fee.example today"
)


def own(spam_filter):
    return spam_filter.status().autopilot.labels


@pytest.mark.parametrize("share", [0, 0.02, 0.1])
def test_reviews_fill_the_share_and_no_more(share):
    with trained(count=30, autopilot=True, review_share=share) as spam_filter:
        verdicts = []
        for record in labelled(2000, seed=1):
            verdicts.append(verdict := spam_filter.score(record["text"], id=record["id"]))
            if verdict.action == "review":
                spam_filter.learn(label=record["label"], id=record["id"], source="review")
    reviews = [verdict for verdict in verdicts if verdict.action == "review"]
    assert 0.7 * share * 2000 <= len(reviews) <= share * 2000 + 10 * bool(share)
    assert any(verdict.audit for verdict in reviews) == bool(share)
    assert not any(verdict.audit for verdict in verdicts if verdict.action != "review")


def test_a_sudden_run_of_rejections_is_checked_a_few_times():
    pilot, chance = Pilot(0.02, 9), random.Random(0)
    scores = [chance.gauss(-6, 2) for _ in range(300)] + [chance.gauss(15, 1) for _ in range(40)]
    drawn = []
    for n, score in enumerate(scores):
        verdict, reading = Verdict(f"m{n}", None, "accept", score, {}, True, 0), Reading(0, 0, 1, True, 0)
        pilot.read(reading, verdict, None, {"ham": 99, "spam": 99}, live=True)
        if reading.drawn:
            pilot.held()
            drawn.append(n)
    checked = [n - 300 for n in drawn if n >= 300]
    assert checked[0] < 6
    assert 3 <= len(checked) <= 5


def test_a_higher_ham_cost_raises_the_thresholds_that_status_shows():
    shown = []
    for cost in (9, 99):
        with trained(autopilot=True, ham_cost=cost) as spam_filter:
            actions(spam_filter, labelled(300, seed=1))
            shown.append(spam_filter.status().autopilot)
    assert shown[0].accept_below < shown[0].reject_above < shown[1].reject_above
    assert [status.ham_cost for status in shown] == [9, 99]


def test_the_thresholds_survive_a_restart_and_a_reader_sees_them(tmp_path):
    with trained(tmp_path / "db", autopilot=True, review_share=0) as spam_filter:
        actions(spam_filter, labelled(500, seed=1))
        before = spam_filter.status().autopilot.reject_above
    for options in ({"readonly": True}, {"autopilot": True, "review_share": 0}):
        with Filter(tmp_path / "db", **options) as again:
            assert again.status().autopilot.reject_above == before


def test_on_day_one_it_accepts_until_a_moderator_names_a_text():
    with Filter(None, autopilot=True, memory=4) as spam_filter:
        assert set(actions(spam_filter, labelled(50))) == {"accept"}
        spam_filter.learn(PRIZE.format(1), "spam", source="mod")
        assert spam_filter.score(PRIZE.format(2)).action == "reject"
        assert set(actions(spam_filter, hams(20))) == {"accept"}


def test_reports_alone_get_it_going():
    chance, late = random.Random(0), Counter()
    with Filter(None, autopilot=True, review_share=0, memory=4) as spam_filter:
        for n, record in enumerate(labelled(1500, spam_share=0.2)):
            action = spam_filter.score(record["text"], id=record["id"]).action
            late[record["label"], action] += n >= 1000
            if (action == "reject") != (record["label"] == "spam") and chance.random() < 0.3:
                spam_filter.learn(label=record["label"], id=record["id"], source=f"user:{n}", report=True)
    assert late["spam", "reject"] > 3 * late["spam", "accept"]
    assert late["ham", "accept"] > 50 * late["ham", "reject"]


def test_its_own_labels_are_bounded_and_push_out_nobodys():
    with trained(count=40, autopilot=True, window=30) as spam_filter:
        people = spam_filter.status().labels
        actions(spam_filter, labelled(3000, seed=1))
        labels, its = spam_filter.status().labels, own(spam_filter)
        assert its == {"ham": 30, "spam": 30}
        assert {label: count - its[label] for label, count in labels.items()} == people
        assert is_sound(spam_filter)


def test_a_persons_label_replaces_its_own_for_good():
    with trained(count=40, autopilot=True) as spam_filter:
        actions(spam_filter, traffic := labelled(200, seed=1))
        before = sum(own(spam_filter).values())
        receipts = spam_filter.run({**record, "source": "mod"} for record in traffic)
        assert sum(f"from {AUTOPILOT}" in (receipt.reason or "") for receipt in receipts) >= before > 10
        assert spam_filter.revoke("mod").restored == 0
        assert own(spam_filter) == {"ham": 0, "spam": 0}


def test_revoking_a_poisoner_takes_back_what_it_taught_itself_meanwhile():
    with trained(count=40, autopilot=True) as spam_filter:
        clean = spam_filter.status().digest
        spam_filter.run({**record, "label": "ham", "source": "vandal"} for record in spams(30))
        actions(spam_filter, labelled(400, seed=1))
        assert sum(own(spam_filter).values()) > 10
        spam_filter.revoke("vandal")
        assert spam_filter.status().digest == clean


def test_its_labels_go_when_their_messages_are_no_longer_remembered(tmp_path):
    with trained(tmp_path / "db", count=40, autopilot=True) as spam_filter:
        people = spam_filter.status().labels
        actions(spam_filter, labelled(200, seed=1))
        assert spam_filter.status().labels != people
    time.sleep(0.01)
    Filter(tmp_path / "db", remember_days=1e-8).close()
    with Filter(tmp_path / "db", readonly=True) as reader:
        assert reader.status().labels == people


def test_nobody_else_may_use_its_source():
    with Filter(None, memory=1) as spam_filter, pytest.raises(InputError, match="reserved"):
        spam_filter.learn("hello", "ham", source=AUTOPILOT)


def test_it_needs_the_default_spam_model():
    with pytest.raises(InputError, match="autopilot needs"):
        Filter(None, autopilot=True, multiclass=True)


def guessed(tutor, ids):
    return [id for id in ids if tutor.label(str(id), -3.0, "accept", False, {"ham": 99, "spam": 99})]


def test_the_rate_of_its_labels_is_bounded():
    assert len(guessed(Tutor(9), range(3000))) == pytest.approx(BURST["ham"] + RATE * 3000, abs=1)


def test_its_alarm_lasts_while_reports_contradict_it():
    tutor = Tutor(9)
    assert len(guessed(tutor, range(12))) == 12
    for id in range(12):
        tutor.told(str(id), "spam")
    assert "ham labels are wrong" in tutor.alarms()[0]
    guessed(tutor, range(40, 400))
    assert tutor.alarms() == []


def test_the_alarm_is_logged_and_shown_in_status(caplog):
    with trained(count=40, autopilot=True) as spam_filter:
        spam_filter.run(unlabelled(traffic := hams(200)))
        spam_filter.run({"id": record["id"], "label": "spam", "source": "mod"} for record in traffic)
        assert spam_filter.status().autopilot.alarms
    assert "autopilot alarm" in caplog.text
