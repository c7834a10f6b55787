"""End users' reports are evidence. All messages are synthetic."""

import pytest

from streamnb import Filter
from tests.filters import actions, hams, is_sound, spams, trained
from tests.synthetic import labelled, unlabelled
from tests.traffic.copies import copies, earn_tenure, moves

NOTE = "thanks for the notes, see you at the office tomorrow and then coffee in the garden"
DOUBTFUL = "please call back today about the train ticket offer for the next week with our office credit"
PRIZE = "urgent winner claim your free cash prize bonus voucher now"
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


def test_a_crowd_holds_a_text_that_the_model_is_sure_of_and_never_rejects_it(spam_filter):
    before, verdicts, reasons = spam_filter.score(NOTE).score, [], []
    for user in range(30):
        reasons.append(report(spam_filter, NOTE, user).reason)
        verdicts.append(spam_filter.score(NOTE))
    assert [(v.action, v.decided_by) for v in verdicts] == [("accept", "score")] * 2 + [
        ("review", "report")
    ] * 28
    assert {verdict.score for verdict in verdicts} == {before}
    assert "one reporter" in reasons[0]
    assert "3 reporters hold this text" in reasons[2]


def test_reports_teach_where_the_model_is_in_doubt_and_hold_what_they_name(spam_filter):
    before, *_ = [report(spam_filter, DOUBTFUL, user).score_before for user in range(30)]
    after = spam_filter.score(DOUBTFUL)
    assert after.score > before + 2
    assert (after.action, after.decided_by) == ("review", "report")


@pytest.mark.parametrize("source", ["bot", "user:BOT", "user:puppet"])
def test_an_appeal_by_the_sender_or_a_stranger_waits_for_a_moderator(spam_filter, source):
    before = spam_filter.score(PRIZE, id="m", sender="bot")
    assert (
        "waits for a moderator" in spam_filter.learn(label="ham", id="m", source=source, report=True).reason
    )
    assert (before.action, spam_filter.score(PRIZE, id="m", sender="bot").score) == ("reject", before.score)
    assert spam_filter.revisions().revisions == []
    spam_filter.learn(label="ham", id="m", source="mod")
    assert moves(spam_filter.revisions().revisions) == {"m": ("reject", "accept")}


def test_a_regular_corrects_a_sure_verdict_without_a_moderator_but_not_one_of_their_own(spam_filter):
    earn_tenure(spam_filter, ["ann"])
    spam_filter.run({"id": sender, "text": PRIZE, "sender": sender} for sender in ("ann", "bob"))
    own, other = (
        spam_filter.learn(label="ham", id=id, source="user:ann", report=True) for id in ("ann", "bob")
    )
    assert own.score_after == own.score_before
    assert other.score_after < other.score_before - 10


def test_a_regular_turns_only_a_few_sure_verdicts_and_none_for_another_tenant():
    with trained(count=1000) as spam_filter:
        earn_tenure(spam_filter, ["ann"])
        sure = [r["text"] for r in spams(60) if spam_filter.score(r["text"]).score > 8]
        before = spam_filter.score(sure[0], tenant="choir").score
        receipts = [report(spam_filter, text, "ann", "ham", id=text, tenant="chess") for text in sure]
        assert [r.score_after < r.score_before for r in receipts] == [True] * 3 + [False] * (len(sure) - 3)
        assert spam_filter.score(sure[0], tenant="choir").score == before


def test_reports_that_teach_nothing_do_not_make_the_model_ready():
    with Filter(None, memory=4) as spam_filter:
        spam_filter.run(spams(50))
        spam_filter.run(hams(20, sender="bot", source="user:bot", report=True))
        assert not spam_filter.score(NOTE).ready
        spam_filter.run(hams(10, prefix="real"))
        assert spam_filter.score(NOTE).ready


def test_reports_do_not_make_a_moderators_label_a_repeat():
    with trained() as spam_filter:
        before, *_ = [report(spam_filter, DOUBTFUL, user).score_before for user in range(12)]
        spam_filter.learn(DOUBTFUL, "spam", id="checked")
        spam_filter.run({"id": f"by-{user}", "forget": True} for user in range(12))
        assert spam_filter.score(DOUBTFUL).score > before + 2


def test_a_flood_of_reports_does_not_push_out_an_owners():
    with trained(window=300) as spam_filter:
        spam_filter.learn(NOTE, "spam", id="junked", tenant="ann", source="ann", report=True)
        spam_filter.run(spams(400, report=True, source="troll"))
        assert spam_filter.score(NOTE, tenant="ann").decided_by == "copy"


def test_reports_have_a_window_of_their_own():
    with trained(window=300) as spam_filter:
        digest = spam_filter.status().digest
        spam_filter.run(spams(400, report=True, source="troll"))
        spam_filter.revoke("troll")
        assert spam_filter.status().digest == digest


@pytest.mark.parametrize("said", [{}, {"report": True}], ids=["labels", "reports"])
@pytest.mark.parametrize("spam_filter", [False], indirect=True)
def test_many_labels_on_one_text_teach_as_much_as_a_few(spam_filter, said):
    wave, others = (
        copies(300, DOUBTFUL + " at view-up.example", label="spam", **said),
        unlabelled(labelled(200, 3)),
    )
    scores = []
    for some in (wave[:30], wave[30:]):
        spam_filter.run(record | {"source": record["id"]} for record in some)
        scores.append([spam_filter.score(record["text"]).score for record in others])
    assert scores[1] == pytest.approx(scores[0], abs=0.5)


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
