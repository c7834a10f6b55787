"""A trial learns from the filter that is already there, and leaves that filter's flag alone."""

import pytest

from streamnb import Filter
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.intake.parsing import erasure, revocation
from streamnb.ledger.entries import OTHER_FILTER
from streamnb.mail.marks import mark
from streamnb.servers import judging
from streamnb.servers.judging import Judge
from streamnb.servers.milter import MilterServer
from tests.command import streamnb
from tests.mail.mails import HAM, SPAM, blatant, letter
from tests.mail.test_milter import conversation, offer, replies

JUNK, FINE = b"X-Acme-Verdict: Junk\n", b"x-acme-verdict:\n fine\n"


@pytest.fixture
def settings(monkeypatch):
    monkeypatch.setattr(judging, "DELIVERY_SECONDS", 0)
    return Settings(spam_header="X-Acme-Verdict: junk")


def deliver(service, raw, tenant="ann", trial=True):
    Judge(service, "spamd", trial).marks(raw, len(raw), tenant)
    service.finish_deferred()


def labels(service):
    return [(row.label, row.source, row.tenant) for row in service.engine.labels() if row.source != "default"]


def score(service, raw):
    return service.engine.score([service.engine.parser.message(Record(raw=raw))])[0].score


@pytest.mark.parametrize(
    ("raw", "trial", "expected"),
    [
        (JUNK + HAM, True, ["spam"]),
        (FINE + HAM, True, ["ham"]),
        (HAM + JUNK, True, []),
        (JUNK + FINE + HAM, True, []),
        (JUNK + b"X-Padding: %s\n" % (b"a" * 990) * 100 + FINE + HAM, True, []),
        (b"X-Spam-Flag: YES\n" + HAM, True, []),
        (JUNK + HAM, False, []),
    ],
    ids=["spam", "ham", "in the body", "forged", "forged far above", "not named", "no trial"],
)
def test_only_the_one_named_header_of_a_trial_teaches(service, raw, trial, expected):
    deliver(service, raw, trial=trial)
    assert labels(service) == [(label, OTHER_FILTER, "ann") for label in expected]


def test_its_marks_are_no_features(service):
    marked, plain = (
        service.engine.parser.message(Record(raw=raw)).document
        for raw in (JUNK + b"X-Acme-Score: 9\n" + HAM, HAM)
    )
    assert marked == plain


def test_a_move_outranks_it_until_that_is_revoked(service):
    deliver(service, JUNK + HAM)
    digest = service.status().digest
    service.label([Record(raw=JUNK + HAM, label="ham", source="ann", tenant="ann", report=True)])
    assert labels(service) == [("ham", "ann", "ann")]
    service.order(revocation("ann"))
    assert (labels(service), service.status().digest) == ([("spam", OTHER_FILTER, "ann")], digest)


def test_a_delivered_mail_has_its_recipients_labels_and_not_the_milters(service, monkeypatch):
    waiting = []
    monkeypatch.setattr(service, "defer", lambda write, seconds: waiting.append(write))
    for tenant in (None, "ann", "bob"):
        deliver(service, JUNK + SPAM, tenant)
    with service.engine.query(current=True):
        pass
    for write in waiting:
        write()
    assert labels(service) == [("spam", OTHER_FILTER, name) for name in ("ann", "bob")]


def test_an_erasure_waits_for_labels_that_are_under_way(service, monkeypatch):
    monkeypatch.setattr(judging, "DELIVERY_SECONDS", 0.5)
    Judge(service, "spamd", True).marks(JUNK + HAM, len(JUNK + HAM), "ann")
    service.order(erasure(tenant="ann"))
    service.finish_deferred()
    assert labels(service) == []


def test_sure_spam_that_it_passes_teaches_nothing_until_the_sender_is_passed_again(service):
    first, second, probe = (blatant("spam", n, "news@shop.example") for n in range(3))
    before = score(service, probe)
    deliver(service, FINE + blatant("spam", 9))
    deliver(service, FINE + first)
    assert score(service, probe) == before
    deliver(service, FINE + second)
    assert 0 < score(service, probe) < before
    assert service.engine.verify().ok


def test_a_machines_label_on_a_text_is_not_weighed(service):
    text = blatant("spam", 1).partition(b"\n\n")[2].decode()
    [receipt] = service.label([Record(text=text, label="ham", source="bot", auto=True)])
    assert receipt.score_after < receipt.score_before - 10


def test_without_a_trial_the_option_is_refused(db):
    done = streamnb("serve", "--db", db, "--spam-header", "X-Spam: Yes", status=2)
    assert b"--trial" in done.stderr


OURS = b"X-Spam-Flag: YES\nX-Spam-Status: Yes, score=6.7 required=5.0 tests=STREAMNB_REJECT autolearn=no\n"
EARLIER = b"X-Spam-Flag: YES\n"


@pytest.mark.parametrize(
    ("marks", "kept"),
    [
        (EARLIER, 1),
        (OURS, 0),
        (OURS + EARLIER, 1),
        (EARLIER + b"X-Spam-Status: Yes, score=9 tests=BAYES_99\n", 1),
        (EARLIER + b"X-Spam-Status: No, score=1.0 required=5.0 tests=STREAMNB_ACCEPT\n", 1),
    ],
)
def test_an_earlier_filters_flag_stays_and_our_own_goes(service, marks, kept):
    assert mark(marks + HAM, {})[0].count(b"X-Spam-") == kept
    with MilterServer(service, "0") as server:
        kinds = replies(server.address, b"".join([offer(), *conversation(*marks.splitlines())]))
    assert kinds.count(b"m") == marks.count(b"\n") - kept


def test_what_it_has_taught_is_guarded_against_one_users_taste():
    with Filter(None, memory=4) as spam_filter:
        spam_filter.run(
            {
                "raw_b64": letter(label, n),
                "label": label,
                "source": OTHER_FILTER,
                "auto": True,
                "tenant": "bob",
            }
            for n in range(150)
            for label in ("spam", "ham")
        )
        receipt = spam_filter.learn(blatant("ham", 1), "spam", source="ann", tenant="ann", report=True)
    assert receipt.reason == "only its tenant learned it"
