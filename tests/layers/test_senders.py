"""A sender's record. All messages are synthetic."""

import pytest

from streamnb import Filter
from tests.filters import hams, is_sound, spams, trained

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
