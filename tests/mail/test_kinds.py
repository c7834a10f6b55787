"""Kinds of mail without labels, newsletters and lists, and what mailboxes' owners show of the traffic."""

import math
import shutil
from datetime import UTC, datetime

import pytest

from streamnb import Filter
from streamnb.data.records import Record
from streamnb.ledger.entries import AUTOPILOT
from streamnb.policy.mailboxes import WATCHED, Mailboxes
from streamnb.policy.thresholds import BULK_DOUBT
from tests.mail.mails import blatant, letter, newsletter

SIGNED = b"DKIM-Signature: v=1; d=shop.example\n"
HELD, JUNKED = ("review", "unfamiliar"), ("reject", "score")


@pytest.fixture
def opened(trained_file, db):
    return lambda **settings: Filter(shutil.copy(trained_file, db), review_share=0, **settings)


def fate(spam_filter, raw, **fields):
    verdict = spam_filter.score(raw, **fields)
    return verdict.action, verdict.decided_by


@pytest.mark.parametrize(
    "header", [SIGNED, b"Content-Type: text/html\n", b"List-Id: <a.example>\n", b"Auto-Submitted: yes\n"]
)
@pytest.mark.parametrize("autopilot", [False, True])
def test_a_kind_without_labels_is_not_junked(opened, header, autopilot):
    with opened(autopilot=autopilot) as spam_filter:
        raw = blatant("spam", 1).replace(b"\n\n", b"\n\n<p><b>")
        assert [fate(spam_filter, more + raw) for more in (b"", header)] == [JUNKED, HELD]


@pytest.mark.parametrize(
    ("label", "live", "autopilot", "expected"),
    [
        ("ham", False, True, JUNKED),
        ("spam", True, True, JUNKED),
        ("spam", False, True, HELD),
        ("spam", False, False, JUNKED),
    ],
)
def test_five_labels_cover_a_kind(opened, label, live, autopilot, expected):
    with opened(autopilot=autopilot) as spam_filter:
        for n in range(5):
            assert fate(spam_filter, SIGNED + blatant("spam", n)) == HELD
            raw = SIGNED + letter(label, 500 + n).replace(b"offers@", b"v%d@" % n)
            id = spam_filter.score(raw).id if live else None
            spam_filter.learn(raw, label, id=id, source="mod")
        assert fate(spam_filter, SIGNED + blatant("spam", 8)) == expected
        spam_filter.revoke("mod")
        assert fate(spam_filter, SIGNED + blatant("spam", 9)) == HELD


@pytest.mark.parametrize(
    ("over", "expected"), [(BULK_DOUBT - 0.1, ("review", "bulk")), (BULK_DOUBT + 0.1, JUNKED)]
)
def test_a_newsletter_has_a_bounded_benefit_of_the_doubt(opened, over, expected):
    links = b"".join(b"https://shop.example/%d\n" % n for n in range(10))
    with opened() as spam_filter:
        for n in range(5):
            spam_filter.learn(letter("ham", 500 + n) + links.replace(b"shop", b"club"), "ham")
        odds = spam_filter.score(raw := blatant("spam", 1) + links).score
        spam_filter.rule("thresholds", reject_above=1 / (1 + math.exp(over - odds)))
        assert fate(spam_filter, raw) == expected


def test_one_users_junk_move_leaves_a_regulars_mail_to_the_others(opened):
    def issue(n):
        return b"Authentication-Results: mx; dkim=pass header.d=allotments.example\n" + newsletter(n)

    with opened(trust=["mx"]) as spam_filter:
        spam_filter.learn(
            letter("ham", 500).replace(b"From: ann@example.org\n", issue(0).partition(b"Subject")[0]), "ham"
        )
        first = spam_filter.score(issue(1), tenant="ann")
        receipt = spam_filter.learn(label="spam", id=first.id, tenant="ann", source="ann", report=True)
        assert "only its tenant" in receipt.reason
        assert [fate(spam_filter, issue(2), tenant=name)[0] for name in ("ann", "bob")] == [
            "reject",
            "accept",
        ]


@pytest.mark.parametrize(("tenant", "guesses"), [("ann", 20), (None, 0)])
def test_in_mailboxes_it_learns_good_mail_however_sure(opened, tenant, guesses):
    with opened(autopilot=True) as spam_filter:
        spam_filter.score(blatant("spam", 0), tenant=tenant)
        scores = [
            spam_filter.score(blatant("ham", n, f"u{n}@a.example"), tenant=tenant).score for n in range(20)
        ]
        assert max(scores) < -4.4
        assert spam_filter.status().autopilot.labels["ham"] == guesses


@pytest.mark.parametrize(("tenant", "expected"), [("ann", ["ham"]), ("bob", [])])
def test_held_mail_that_a_reporting_owner_leaves_is_taken_for_good(opened, tenant, expected):
    with opened(autopilot=True) as spam_filter:
        moved = spam_filter.score(blatant("spam", 0), tenant="ann")
        spam_filter.learn(label="spam", id=moved.id, tenant="ann", source="ann", report=True)
        mails = [SIGNED + letter("spam", 600 + n).replace(b"offers@", b"w%d@" % n) for n in range(30)]
        engine = spam_filter._engine
        scores = [v.score for v in engine.score([engine.parser.message(Record(raw=raw)) for raw in mails])]
        doubtful = next(raw for raw, score in zip(mails, scores, strict=True) if engine.line < score < 7)
        for raw in (doubtful, SIGNED + blatant("spam", 1)):
            assert fate(spam_filter, raw, tenant=tenant) == HELD
        assert [
            row.label for row in engine.labels() if row.source == AUTOPILOT and row.id != moved.id
        ] == expected


def test_the_share_of_spam_comes_from_the_mailboxes_whose_owners_report():
    mailboxes = Mailboxes()
    assert (mailboxes.see("ann", True), mailboxes.spam_share) == (False, None)
    for n in range(5000):
        mailboxes.see("bob", True)
        mailboxes.see("ann", n % 10 == 5)
        if n % 10 == 0:
            mailboxes.moved("ann", True, False)
    assert mailboxes.spam_share == pytest.approx(0.2, abs=0.02)
    assert sum(mailboxes.see("ann", False) for _ in range(2 * WATCHED)) == WATCHED - 9


@pytest.mark.parametrize(("earlier", "guesses"), [(0, 1), (3, 0)])
def test_it_does_not_teach_itself_that_a_returning_senders_mail_is_spam(opened, earlier, guesses):
    with opened(autopilot=True) as spam_filter:
        for n in range(earlier):
            time = datetime(2026, 1, 5, n, tzinfo=UTC)
            spam_filter.score(blatant("ham", n, "feed@news.example"), time=time)
        engine = spam_filter._engine
        mails = [
            letter("spam", 600 + n).replace(b"offers@example.org", b"feed@news.example") for n in range(30)
        ]
        scores = [v.score for v in engine.score([engine.parser.message(Record(raw=raw)) for raw in mails])]
        doubtful = next(raw for raw, score in zip(mails, scores, strict=True) if engine.line + 1 < score < 8)
        assert fate(spam_filter, doubtful) == JUNKED
        assert spam_filter.status().autopilot.labels["spam"] == guesses
