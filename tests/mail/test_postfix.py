"""The milter, and spamass-milter, in a real Postfix."""

import email
import logging
import shutil
import smtplib
from contextlib import ExitStack

import pytest

from streamnb.data.records import Record
from streamnb.mail.parser import mail_id
from streamnb.servers import spool
from streamnb.servers.milter import MilterServer, milter_server
from streamnb.servers.spamd import SpamdServer
from tests.kafka.pipeline import eventually
from tests.mail.guide import check_marks, recipe, remembered, reserved_port, running, shared_folder
from tests.mail.mails import FORGED, HAM, SPAM, newsletter
from tests.mail.postfix import postfix
from tests.programs import require


@pytest.fixture(scope="module")
def site(milter_port):
    with (
        shared_folder() as folder,
        postfix(folder, recipe("/etc/postfix/main.cf", milter=milter_port)) as made,
    ):
        yield made


@pytest.fixture
def milter(service, milter_port):
    """Start the milter with these options, until the test ends."""
    with ExitStack() as started:
        yield lambda **options: started.enter_context(MilterServer(service, str(milter_port), **options))


def marks(copy):
    names = ("x-spam-", "x-streamnb-")
    return [pair for pair in email.message_from_bytes(copy).items() if pair[0].lower().startswith(names)]


def test_spam_is_marked_and_ham_is_not(site, milter, service):
    milter()
    check_marks(site, service)


def test_forged_marks_go_however_they_are_spelled_and_the_rest_stays(site, milter):
    milter()
    forged = b"x-spam-flag: NO\nX-SPAM-FLAG : NO\nX-Spam-Report: a\n\tb\nX-Streamnb-Rule:\nX-Spam-Flag: NO\n"
    copy = site.receive(forged + SPAM)
    assert copy.endswith(SPAM)
    own = ["X-Streamnb-Id", "X-Streamnb-Action", "X-Streamnb-Decided-By", "X-Streamnb-Score"]
    assert [name for name, _ in marks(copy)] == ["X-Spam-Flag", "X-Spam-Status", "X-Spam-Level", *own]
    assert marks(copy)[0] == ("X-Spam-Flag", "YES")


def test_an_earlier_filters_flag_stays_and_refuses_nothing(site, milter):
    milter(reject=True)
    found = marks(site.receive(b"X-Spam-Flag: NO\nx-spam-flag: Yes\nX-Spam-Flag: NO\n" + HAM))
    assert [pair for pair in found if pair[0].lower() == "x-spam-flag"] == [("x-spam-flag", "Yes")]
    assert dict(found)["X-Streamnb-Action"] == "accept"


def test_spam_can_be_refused_and_the_session_goes_on(site, milter):
    milter(reject=True)
    with site.connect() as client:
        with pytest.raises(smtplib.SMTPDataError, match=rf"550.*5\.7\.1 .*{mail_id(SPAM)}"):
            site.receive(FORGED + SPAM, client=client)
        client.mail("someone@example.org"), client.rcpt("cleo@example.test"), client.rset()
        assert dict(marks(site.receive(HAM, client=client)))["X-Streamnb-Id"] == mail_id(HAM)


def test_the_envelope_is_evidence_and_the_verdict_is_logged_without_text(site, milter, service, caplog):
    milter()
    with caplog.at_level(logging.INFO, "streamnb"):
        copy = site.receive(SPAM)
    headers = remembered(service, copy).document.headers.splitlines()
    assert headers[:2] == [
        "return-path: <sender@example.org>",
        "received: from client.example.test (unknown [127.0.0.1]) by mx.example.test for <bob@example.test>",
    ]
    [line] = [vars(record) for record in caplog.records if record.msg == "verdict"]
    assert (line["id"], line["action"], line["tenant"]) == (mail_id(SPAM), "reject", "bob@example.test")
    assert f" id {line['queue_id']}".encode() in copy
    assert email.message_from_bytes(SPAM)["Subject"] not in repr(line)


def test_the_only_recipient_is_the_tenant(site, milter, service):
    milter()
    service.label([Record(raw=newsletter(n), label="spam", tenant="ann@example.test") for n in range(3)])
    ann, bob = "Ann+news@example.test", "bob@example.test"
    copies = [site.receive(newsletter(9), to) for to in ([ann], [bob], [ann, bob])]
    assert [dict(marks(copy))["X-Streamnb-Action"] for copy in copies] == ["reject", "accept", "accept"]


def test_a_trial_leaves_the_other_filters_marks(site, milter):
    milter(trial=True)
    found = marks(site.receive(b"X-Spam-Status: No, score=1.0\nX-Streamnb-Action: accept\n" + SPAM))
    assert [name for name, _ in found[:4]] == [
        "X-Streamnb-Id",
        "X-Streamnb-Action",
        "X-Streamnb-Decided-By",
        "X-Streamnb-Score",
    ]
    assert (found[1][1], found[4:]) == ("reject", [("X-Spam-Status", "No, score=1.0")])


def test_a_mail_over_the_size_limit_is_marked_by_its_start(site, milter, monkeypatch):
    monkeypatch.setattr(milter_server, "MAX_MESSAGE_BYTES", 200_000)
    milter()
    copy = site.receive(HAM + HAM.partition(b"\n\n")[2] * 1000)
    assert dict(marks(copy))["X-Streamnb-Limit"] == "mail size of 64 MiB"


def test_mail_that_cannot_be_judged_goes_through_without_forged_marks(site, milter, service, monkeypatch):
    milter(reject=True)
    with monkeypatch.context() as broken:
        broken.setattr(service, "judge", lambda *_: 1 / 0)
        assert marks(site.receive(FORGED + SPAM)) == []
    monkeypatch.setattr(spool, "MAX_BYTES", {"memory": 0, "disk": 0})
    assert marks(site.receive(FORGED + SPAM + SPAM * 300)) == []
    assert dict(marks(site.receive(HAM)))["X-Streamnb-Action"] == "accept"


def test_mail_is_delivered_when_the_milter_has_stopped(site, service, milter_port):
    with MilterServer(service, str(milter_port), reject=True):
        client = site.connect()
        assert marks(site.receive(HAM, client=client))
    with client:
        assert marks(site.receive(SPAM, client=client)) == []
    assert marks(site.receive(SPAM)) == []


def test_spamass_milter(folder, service):
    path = folder / "queue/spamass/spamass.sock"
    path.parent.mkdir(parents=True)
    with ExitStack() as started:
        port = started.enter_context(reserved_port())
        site = started.enter_context(postfix(folder, recipe("/etc/postfix/main.cf, with spamass-milter")))
        options = recipe("/etc/default/spamass-milter", port).split('"')[1].split()
        process = started.enter_context(
            running(require("spamass-milter"), "-p", path, *options, "--retry-sleep=0")
        )
        started.callback(process.kill)  # it takes seconds to notice a gentler signal
        eventually(path.exists)
        shutil.chown(path, "postfix")
        assert marks(site.receive(SPAM)) == []
        with SpamdServer(service, str(port)):
            check_marks(site, service)
