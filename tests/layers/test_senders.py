"""A sender's record. All messages are synthetic."""

from datetime import timedelta

import pytest

from streamnb import Filter
from streamnb.traffic import tenure
from tests.filters import hams, is_sound, spams, trained
from tests.traffic.copies import START, earn_tenure

TEXT = "please call me back next week about this"


def lead(spam_filter, **fields):
    """What bob's record adds to his next message."""
    clues = spam_filter.score(TEXT, sender="Bob <BOB@x.example>", explain=True, **fields).clues
    return sum(clue.contribution for clue in clues if "sender's earlier" in clue.text)


def test_labels_on_a_senders_messages_count_on_the_next_and_go_exactly(tmp_path):
    with trained(tmp_path / "db") as spam_filter:
        digest, leads = spam_filter.status().digest, [lead(spam_filter)]
        for record in spams(3, sender="bob@x.example", source="mod"):
            spam_filter.run([record])
            leads.append(lead(spam_filter))
        assert leads == pytest.approx([0, 2, 3, 3.6])
        his, anothers = (
            spam_filter.score(TEXT, sender=name).score for name in ("bob@x.example", "eve@x.example")
        )
        assert his > anothers + 3
        assert is_sound(spam_filter)
    with Filter(tmp_path / "db") as again:
        assert lead(again) == pytest.approx(3.6)
        again.revoke("mod")
        assert again.status().digest == digest


def test_good_labels_count_less_and_machines_labels_not_at_all():
    with trained() as spam_filter:
        spam_filter.run(spams(3, sender="bob@x.example", auto=True))
        assert lead(spam_filter) == 0
        spam_filter.run(hams(30, sender="bob@x.example"))
        assert -1.5 < lead(spam_filter) < -1


def test_a_tenants_labels_count_only_for_that_tenant():
    with trained() as spam_filter:
        spam_filter.run(spams(1, sender="bob@x.example", tenant="ann"))
        assert [lead(spam_filter, tenant=tenant) for tenant in ("ann", "eve", None)] == [2, 0, 0]


def test_a_bad_record_holds_but_does_not_reject():
    with trained() as spam_filter:
        spam_filter.run(spams(30, sender="guest"))
        texts = [r["text"] for r in spams(300, 3) if -1 < spam_filter.score(r["text"]).score < 1]
        verdicts = [spam_filter.score(text, sender="guest") for text in texts]
        assert {v.action for v in verdicts} == {"review"}
        assert "sender" in {v.decided_by for v in verdicts}


def credit(spam_filter, sender="ann"):
    clues = spam_filter.score(TEXT, sender=sender, explain=True).clues
    return sum(clue.contribution for clue in clues if "tenure" in clue.text)


def test_tenure_takes_time_outlasts_a_restart_and_ends_with_a_spam_label_or_an_erasure(db):
    with trained(db) as spam_filter:
        digest = spam_filter.status().digest
        earn_tenure(spam_filter, ["ann", "bob"])
        spam_filter.run(
            {"text": r["text"], "sender": "hasty", "time": START + timedelta(seconds=n)}
            for n, r in enumerate(hams(50))
        )
        assert spam_filter.status().digest == digest
    with Filter(db) as again:
        assert [credit(again, sender) for sender in ("ann", "bob", "hasty")] == [-2, -2, 0]
        again.run(spams(1, sender="ann", report=True, source="troll"))
        assert credit(again) == -2
        again.run(spams(1, sender="ann", source="mod"))
        assert credit(again) == 0
        again.revoke("mod")
        again.erase(sender="bob")
        assert [credit(again, sender) for sender in ("ann", "bob")] == [-2, 0]


def test_new_accounts_push_out_no_regular(monkeypatch):
    monkeypatch.setattr(tenure, "MAX_SENDERS", 100)
    kept = tenure.Tenure(records := {})
    kept.earn((1, n * tenure.GAP) for n in range(3))
    kept.earn((account, 10**9) for account in range(2, 1000))
    assert (kept.has(1), len(records) <= 100) == (True, True)
