"""The autopilot: its thresholds, its review share, and what it teaches itself. All messages are synthetic."""

import random
import time
from collections import Counter

import pytest

from streamnb import Filter, InputError, Verdict
from streamnb.data.message import Reading
from streamnb.ledger.entries import AUTOPILOT
from streamnb.policy.adaptive_thresholds import AdaptiveThresholds
from streamnb.policy.budget import Allowance, Saved
from streamnb.policy.line import Line
from streamnb.policy.mailboxes import Mailboxes
from streamnb.policy.pseudo_labels import BURST, PER_SPAM_LABEL, RATE, Labels, PseudoLabeler
from tests.filters import actions, hams, is_sound, spams, trained
from tests.synthetic import OTHER, labelled, unlabelled

PRIZE = (
    "Dear customer, your parcel is held at depot {}: pay the small customs fee at parcel-fee.example today"
)
TAUGHT = Labels.of(ham=99, spam=99, own_spam=0)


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


def test_a_sudden_run_of_rejections_is_checked_a_few_times(monkeypatch):
    monkeypatch.setattr("streamnb.policy.adaptive_thresholds.AUDIT", 0)
    pilot, chance = (
        AdaptiveThresholds(Allowance(0.02, None), 9, Line((), (), 99), Mailboxes(), Saved(15)),
        random.Random(0),
    )
    terms = pilot.terms(None, None, live=True)
    scores = [chance.gauss(-6, 2) for _ in range(300)] + [chance.gauss(15, 1) for _ in range(40)]
    drawn = []
    for n, score in enumerate(scores):
        verdict, reading = Verdict(f"m{n}", None, "accept", score, {}, True, 0), Reading(0, 0, 1, True, 0)
        pilot.read(reading, verdict, terms, TAUGHT, time=0)
        if reading.drawn:
            pilot.held(terms.budget, None)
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


def test_the_rate_of_its_labels_is_bounded():
    tutor = PseudoLabeler()
    admitted = sum(tutor.admits("ham", TAUGHT, 0, None) for _ in range(3000))
    assert admitted == pytest.approx(BURST["ham"] + RATE * 3000, abs=1)


def test_it_teaches_itself_no_more_spam_than_people_have_vouched_for():
    with Filter(None, autopilot=True, review_share=0, memory=4) as spam_filter:
        spam_filter.run([*hams(100, source="mod"), *spams(12, source="mod")])
        actions(spam_filter, labelled(3000, seed=1))
        assert own(spam_filter)["spam"] == 12 * PER_SPAM_LABEL


def misled(path=None):
    """An import with its classes swapped, and moderators who answer truly."""
    spam_filter = Filter(path, autopilot=True, memory=4)
    spam_filter.run(
        {**r, "label": OTHER[r["label"]], "source": "import"} for r in labelled(1500, prefix="known")
    )
    lost = []
    for record in hams(400):
        lost.append((action := spam_filter.score(record["text"], id=record["id"]).action) == "reject")
        if action == "review":
            spam_filter.learn(label="ham", id=record["id"], source="review")
    return spam_filter, lost


def test_it_stops_rejecting_what_reviews_show_to_be_good_and_says_so(caplog):
    spam_filter, lost = misled()
    with spam_filter:
        assert any(lost[:10]) and sum(lost[100:]) <= 3
        assert "raised its line" in spam_filter.status().autopilot.alarms[0]
        assert "autopilot alarm" in caplog.text
        spam_filter.revoke("review")
        assert spam_filter.status().autopilot.alarms == []


def test_the_alarm_ends_when_another_process_revokes_its_cause(tmp_path):
    misled(tmp_path / "db")[0].close()
    with Filter(tmp_path / "db") as without_autopilot:
        assert without_autopilot.status().autopilot.alarms
        without_autopilot.revoke("review")
        assert without_autopilot.status().autopilot.alarms == []


def test_complaints_are_kept_across_a_restart(tmp_path):
    with trained(tmp_path / "db", autopilot=True, review_share=0) as spam_filter:
        verdicts = spam_filter.run(unlabelled(spams(10)))
        spam_filter.run({"id": v.id, "label": "ham", "source": "mod"} for v in verdicts)
        actions(spam_filter, labelled(100, seed=1))
        before = spam_filter.status().autopilot
    with Filter(tmp_path / "db", autopilot=True, review_share=0) as again:
        assert again.status().autopilot.reject_above == pytest.approx(before.reject_above, abs=0.02)
        assert again._engine._autopilot.adaptive.line.checks


def test_strangers_cannot_raise_the_line():
    with trained(count=1000, autopilot=True, review_share=0) as spam_filter:
        actions(spam_filter, traffic := labelled(600, seed=1))
        before = spam_filter.status().autopilot.reject_above
        spam_filter.run(
            {"id": r["id"], "label": "ham", "report": True, "source": f"user:{r['id']}"} for r in traffic
        )
        assert spam_filter.status().autopilot.reject_above == before


def test_a_tenant_cannot_raise_the_line_by_what_its_own_layer_rejects():
    with trained(count=200, autopilot=True, review_share=0) as spam_filter:
        spam_filter.run(r | {"label": "spam"} for r in hams(60, prefix="lie", tenant="club", source="club"))
        verdicts = spam_filter.run(r | {"tenant": "club"} for r in unlabelled(hams(60, seed=9)))
        rejected = [v for v in verdicts if v.action == "reject" and v.decided_by == "score"]
        spam_filter.run({"id": v.id, "label": "ham", "source": "club"} for v in rejected)
        assert len(rejected) > 5 and spam_filter._engine._autopilot.adaptive.line.checks == []
