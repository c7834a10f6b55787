"""SpamAssassin's own client against the server. Debian builds it without zlib, so `-z` is not here."""

import email
import signal
import subprocess

import pytest

from streamnb.records import Record
from streamnb.text.mail import mail_id
from tests.command import STREAMNB
from tests.kafka.pipeline import eventually
from tests.mail.mails import HAM, SPAM, crlf, nested
from tests.programs import require


def run_spamc(*options, mail=b""):
    return subprocess.run([require("spamc"), *options], input=mail, capture_output=True, timeout=60)


@pytest.fixture
def spamc(port):
    """With -x an error is an exit status, and not the mail passed through."""

    def run(*options, mail=b"", status=0):
        done = run_spamc("-x", "-d", "127.0.0.1", "-p", port, "-s", "67108864", *options, mail=mail)
        assert done.returncode == status, done
        return done.stdout

    return run


def test_ping(spamc):
    assert spamc("-K") == b"SPAMD/1.5 0\n"


def test_check(spamc):
    spam, required = map(float, spamc("-c", mail=SPAM, status=1).split(b"/"))
    ham, _ = map(float, spamc("-c", mail=HAM).split(b"/"))
    assert ham < required == 5.0 <= spam


def test_symbols(spamc):
    assert (spamc("-y", mail=SPAM), spamc("-y", mail=HAM)) == (b"STREAMNB_REJECT", b"STREAMNB_ACCEPT")


def test_reports(spamc):
    _, status, *clues = spamc("-R", mail=SPAM).decode().splitlines()
    assert status.startswith("Yes, ")
    assert status.endswith(f"id={mail_id(SPAM)}")
    assert len(clues) > 3
    assert spamc("-r", mail=SPAM) == spamc("-R", mail=SPAM)
    assert b"No, " in spamc("-R", mail=HAM)
    assert spamc("-r", mail=HAM) == b""


@pytest.mark.parametrize("options", [[], ["--headers"]])
@pytest.mark.parametrize("raw", [SPAM + b"\xff\r\r no line end", crlf(SPAM)], ids=["lf", "crlf"])
def test_process_and_headers_add_the_verdict_and_change_nothing(spamc, service, options, raw):
    marked = spamc(*options, mail=raw)
    [verdict] = service.score([Record(raw=raw)])
    message = email.message_from_bytes(marked)
    assert marked.endswith(raw)
    assert message["X-Spam-Flag"] == "YES"
    assert (message["X-Streamnb-Id"], float(message["X-Streamnb-Score"])) == (verdict.id, verdict.score)


def test_a_large_mail(spamc):
    raw = HAM + HAM.partition(b"\n\n")[2] * 20_000
    assert spamc(mail=raw).endswith(raw)


def test_learn_the_delivered_copy_then_correct_and_forget_it(spamc, service, taught):
    before = service.status().digest
    delivered = crlf(b"Received: from elsewhere\n" + spamc(mail=HAM))
    assert b"successfully" in spamc("-L", "spam", "-u", "ann", mail=delivered)
    assert b"already" in spamc("-L", "spam", "-u", "ann", mail=delivered)
    assert taught() == [(mail_id(HAM), "spam", "ann")]
    assert b"successfully" in spamc("-L", "ham", "-u", "ann", mail=HAM)
    assert taught() == [(mail_id(HAM), "ham", "ann")]
    assert b"successfully" in spamc("-L", "forget", mail=delivered)
    assert b"already" in spamc("-L", "forget", mail=delivered)
    assert (taught(), service.status().digest) == ([], before)


def test_a_label_by_the_id_in_the_header(spamc, service):
    id = email.message_from_bytes(spamc(mail=HAM))["X-Streamnb-Id"]
    assert service.label([Record(id=id, label="spam")])[0].result == "learned"


def test_a_mail_past_a_limit_is_passed_through(port):
    assert run_spamc("-d", "127.0.0.1", "-p", port, mail=nested(40)).stdout == nested(40)


def test_the_serve_command_on_a_unix_socket(trained_file, tmp_path):
    db, path = tmp_path / "copy.db", tmp_path / "spamd"
    db.write_bytes(trained_file.read_bytes())
    with subprocess.Popen([*STREAMNB, "serve", "--db", db, "--spamd", path]) as server:
        try:
            eventually(path.exists)
            assert run_spamc("-x", "-U", path, "-y", mail=SPAM).stdout == b"STREAMNB_REJECT"
            assert run_spamc("-x", "-U", path, "-L", "ham", mail=SPAM).returncode != 0
        finally:
            server.send_signal(signal.SIGTERM)
    assert (server.returncode, path.exists()) == (0, False)
