"""What the machine reviewer's labels decide. All messages are synthetic."""

import pytest

from streamnb import InputError
from streamnb.ledger.entries import REVIEWER
from tests.filters import hams, is_sound, trained
from tests.synthetic import OTHER

TEXT = "The depot has a parcel for you, and would like to hear today when it may be brought round"
HOLDS_ALL = {"accept_below": 0, "reject_above": 1}


def revised(spam_filter):
    return [(r.id, r.action, r.decided_by) for r in spam_filter.revisions(0).revisions]


@pytest.mark.parametrize(("label", "action"), [("spam", "reject"), ("ham", "accept")])
def test_it_decides_its_own_message_and_no_copy(label, action):
    with trained(**HOLDS_ALL) as spam_filter:
        spam_filter.run({"id": id, "text": TEXT} for id in ("asked", "copy"))
        spam_filter.learn(label=label, id="asked", source=REVIEWER, auto=True)
        assert revised(spam_filter) == [("asked", action, "reviewer")]
        assert spam_filter.score(TEXT, id="later").action == "review"
        assert is_sound(spam_filter)


@pytest.mark.parametrize("label", ["spam", "ham"])
def test_a_moderator_outranks_it(label):
    with trained(**HOLDS_ALL) as spam_filter:
        spam_filter.score(TEXT, id="asked")
        spam_filter.learn(label=label, id="asked", source=REVIEWER, auto=True)
        spam_filter.learn(label=OTHER[label], id="asked", source="mod")
        assert spam_filter.learn(label=label, id="asked", source=REVIEWER, auto=True).result == "refused"
        assert revised(spam_filter)[-1] == ("asked", "accept" if label == "spam" else "reject", "label")


def test_revoking_it_holds_the_message_again_and_unlearns_it():
    with trained(**HOLDS_ALL) as spam_filter:
        clean = spam_filter.status().digest
        spam_filter.score(TEXT, id="asked")
        spam_filter.learn(label="spam", id="asked", source=REVIEWER, auto=True)
        assert spam_filter.status().digest != clean
        revised(spam_filter)
        spam_filter.revoke(REVIEWER)
        assert [action for _, action, _ in revised(spam_filter)] == ["reject", "review"]
        assert spam_filter.status().digest == clean


def test_no_person_may_use_its_source():
    with trained() as spam_filter, pytest.raises(InputError, match="reserved"):
        spam_filter.learn(TEXT, "ham", source=REVIEWER)


def test_a_moderator_who_agrees_takes_its_place():
    with trained(**HOLDS_ALL) as spam_filter:
        spam_filter.score(TEXT, id="asked")
        spam_filter.learn(label="spam", id="asked", source=REVIEWER, auto=True)
        spam_filter.learn(label="spam", id="asked", source="mod")
        assert spam_filter.score(TEXT, id="later").decided_by == "copy"


@pytest.mark.parametrize("first", [True, False])
def test_no_appeal_silences_it(first):
    with trained(**HOLDS_ALL) as spam_filter:
        spam_filter.score(TEXT, id="asked")
        answer = {"id": "asked", "label": "spam", "source": REVIEWER, "auto": True}
        appeal = {"id": "asked", "label": "ham", "source": "user:eve", "report": True}
        spam_filter.run([answer, appeal] if first else [appeal, answer])
        assert revised(spam_filter) == [("asked", "reject", "reviewer")]
        assert is_sound(spam_filter)


def test_its_labels_push_out_no_persons():
    with trained(window=50, **HOLDS_ALL) as spam_filter:
        spam_filter.run(hams(80, source=REVIEWER, auto=True))
        assert spam_filter.status().labels == {"ham": 100, "spam": 50}
