"""End users' reports are evidence. All messages are synthetic."""

import pytest

from tests.filters import actions, hams, is_sound, spams, trained

NOTE = "thanks for the notes, see you at the office tomorrow and then coffee in the garden"
NEWS = "zorblat quintessa vexillum morphic drelling skivvy plenum {}"


def report(spam_filter, text, user, label="spam", id=None, **fields):
    return spam_filter.learn(text, label, id=id or f"by-{user}", source=f"user:{user}", report=True, **fields)


@pytest.fixture(params=[False, True], ids=["fixed", "autopilot"])
def spam_filter(request):
    with trained(autopilot=request.param) as spam_filter:
        yield spam_filter
        assert is_sound(spam_filter)


def test_a_report_never_overrules_a_moderator(spam_filter):
    spam_filter.learn(NOTE, "ham", id="m", source="mod")
    digest = spam_filter.status().digest
    receipts = [report(spam_filter, NOTE, user, id="m") for user in range(5)]
    assert {(receipt.result, receipt.label) for receipt in receipts} == {("refused", "ham")}
    assert spam_filter.status().digest == digest


@pytest.mark.parametrize("text", [NOTE, NEWS.format(1)], ids=["sure ham", "unknown words"])
def test_one_reporter_cannot_get_a_text_rejected_however_often(spam_filter, text):
    spam_filter.learn(text + " again", "ham", source="mod")
    for n in range(20):
        report(spam_filter, text, "troll", id=f"copy{n}", weight=1000)
    assert spam_filter.score(text).action != "reject"


def test_the_effect_grows_with_distinct_reporters_and_receipts_say_so(spam_filter):
    scores, reasons = [spam_filter.score(NOTE).score], []
    for user in range(6):
        reasons.append(report(spam_filter, NOTE, user).reason)
        scores.append(spam_filter.score(NOTE).score)
    assert scores == sorted(scores)
    assert spam_filter.score(NOTE).action == "reject"
    assert "one reporter" in reasons[0]
    assert "learned, on the word of 3 reporters" in reasons[2]


def test_a_reporter_whom_moderators_contradict_loses_their_voice(spam_filter):
    for record in hams(3):
        report(spam_filter, record["text"], "troll", id=record["id"])
        spam_filter.learn(label="ham", id=record["id"], source="mod")
    assert "teaches nothing" in report(spam_filter, NEWS.format(1), "troll").reason
    assert "was learned" in report(spam_filter, NEWS.format(2), "newcomer").reason


def test_a_reporter_takes_back_only_their_own_report(spam_filter):
    report(spam_filter, NEWS.format(1), "ann", id="m")
    digest = spam_filter.status().digest
    report(spam_filter, NEWS.format(1), "bob", id="m")
    [receipt] = spam_filter.run([{"id": "m", "forget": True, "report": True, "source": "user:bob"}])
    assert (receipt.result, receipt.label) == ("forgotten", "spam")
    assert spam_filter.status().digest == digest


@pytest.mark.parametrize("field", [{}, {"features": {"channel": "lobby"}}, {"subject": "chat message"}])
def test_a_thousand_spam_reports_and_no_ham_do_no_harm(spam_filter, field):
    before = actions(spam_filter, hams(300), **field).count("accept")
    reports = spams(1000, report=True, **field)
    spam_filter.run({**record, "source": f"user:{n % 200}"} for n, record in enumerate(reports))
    assert actions(spam_filter, hams(300, prefix="later"), **field).count("accept") >= 0.85 * before > 200
