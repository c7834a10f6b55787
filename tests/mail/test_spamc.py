"""SpamAssassin's own client against the server. Debian builds it without zlib, so `-z` is not here."""

import email
import math
import signal
import subprocess

import pytest

from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.mail.parser import mail_id
from streamnb.servers.spamd import SpamdServer
from streamnb.service.embedded import Service
from tests.command import STREAMNB
from tests.kafka.pipeline import eventually
from tests.mail.mails import HAM, SPAM, crlf, letter, nested, newsletter, vouched
from tests.programs import require

TELL_FAILED = 74  # spamc gives this for any error in reply to -L


def run_spamc(*options, mail=b""):
    return subprocess.run([require("spamc"), *options], input=mail, capture_output=True, timeout=120)


def client(address):
    """With -x an error is an exit status, and not the mail passed through."""
    server = ["-x", "-d", "127.0.0.1", "-p", address.rpartition(":")[2], "-s", "268435456"]

    def run(*options, mail=b"", status=0):
        done = run_spamc(*server, *options, mail=mail)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


def marks(raw):
    return email.message_from_bytes(raw[:4096])


def points(spamc, raw, *options):
    return float(spamc("-R", *options, mail=raw).split(b"/")[0])


@pytest.fixture
def spamc(port):
    return client(port)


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
    assert (message["X-Streamnb-Id"], message["X-Streamnb-Score"]) == (verdict.id, f"{verdict.score:.2f}")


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


def test_a_mail_past_a_limit_is_marked(spamc):
    assert "32 levels" in email.message_from_bytes(spamc(mail=nested(40)))["X-Streamnb-Limit"]


def test_a_mail_over_the_size_limit_is_marked_by_its_start_and_can_be_taught(spamc, taught):
    raw = HAM.ljust(65 * 2**20) + b"the end"
    marked = spamc(mail=b"X-Spam-Status: No, forged\n" + raw)
    found = marks(marked)
    assert (found["X-Streamnb-Limit"], found["X-Streamnb-Action"]) == ("mail size of 64 MiB", "review")
    assert (marked.endswith(raw), len(found.get_all("X-Spam-Status"))) == (True, 1)
    assert b"successfully" in spamc("-L", "spam", "-u", "ann", mail=marked)
    assert [label for _, label, _ in taught()] == ["spam"]


def test_a_users_report_changes_only_that_users_verdicts(serve, service):
    spamc = client(serve(tell_reports=True, user_tenant=True).address)
    for issue in range(3):
        assert b"successfully" in spamc("-L", "spam", "-u", "ann", mail=newsletter(issue))
    assert spamc("-y", "-u", "ann", mail=newsletter(9)) == b"STREAMNB_REJECT"
    assert spamc("-y", "-u", "bob", mail=newsletter(9)) == b"STREAMNB_ACCEPT"
    given = [(row.source, row.tenant, row.report) for row in service.engine.labels() if row.tenant]
    assert given == [("ann", "ann", True)] * 3

    assert b"already" in spamc("-L", "forget", "-u", "bob", mail=newsletter(0))
    for issue in range(3):
        assert b"successfully" in spamc("-L", "forget", "-u", "ann", mail=newsletter(issue))
    assert spamc("-y", "-u", "ann", mail=newsletter(9)) == b"STREAMNB_ACCEPT"


def test_the_user_is_no_tenant_unless_asked(spamc, service):
    spamc("-L", "spam", "-u", "ann", mail=HAM)
    assert [(row.tenant, row.report) for row in service.engine.labels() if row.source == "ann"] == [
        (None, False)
    ]


def test_a_report_neither_overrules_a_moderator_nor_rejects_good_mail(serve, service, taught):
    spamc = client(serve(tell_reports=True).address)
    service.label([Record(raw=SPAM, label="spam", source="mod")])
    spamc("-L", "ham", "-u", "ann", mail=SPAM)
    spamc("-L", "forget", "-u", "ann", mail=SPAM)
    assert taught() == [(mail_id(SPAM), "spam", "mod")]
    for user, action in (("ann", b"ACCEPT"), ("bob", b"ACCEPT"), ("cleo", b"REVIEW")):
        spamc("-L", "spam", "-u", user, mail=HAM)
        assert spamc("-y", mail=HAM) == b"STREAMNB_" + action


@pytest.mark.parametrize("settings", [Settings(label_rate=1)])
def test_a_user_past_the_label_rate_is_told_to_come_back(spamc, taught):
    spamc("-L", "spam", "-u", "ann", mail=SPAM)
    spamc("-L", "ham", "-u", "ann", mail=HAM, status=TELL_FAILED)
    spamc("-L", "ham", "-u", "bob", mail=HAM)
    assert [source for _, _, source in taught()] == ["ann", "bob"]


@pytest.mark.parametrize("settings", [Settings(trust=["mx.example.test"], autopilot=on) for on in (0, 1)])
def test_a_rule_sets_the_points_and_is_named(serve, service):
    spamc = client(serve(user_tenant=True).address)
    rules = [
        {"action": "deny", "sender": "ann@example.org", "tenant": "bob"},
        {"action": "allow", "sender": "offers@example.org"},
    ]
    service.label([Record(rule=rule) for rule in rules])
    assert spamc("-c", "-u", "bob", mail=HAM, status=1) == b"99.9/5.0\n"
    denied = marks(spamc("-u", "bob", mail=HAM))
    name = "deny,sender:ann@example.org,tenant:bob"
    assert (denied["X-Spam-Flag"], denied["X-Streamnb-Rule"]) == ("YES", name)
    assert f" decided-by=rule rule={name} " in denied["X-Spam-Status"]
    assert denied["X-Streamnb-Decided-By"] == "rule"
    assert marks(spamc("-u", "cleo", mail=HAM))["X-Streamnb-Rule"] is None
    assert spamc("-c", mail=vouched(SPAM)) == b"-99.9/5.0\n"
    assert spamc("-y", mail=vouched(SPAM, "elsewhere.example")) == b"STREAMNB_REJECT"


def test_a_moderators_label_sets_the_points_and_is_named(spamc):
    spamc("-L", "ham", mail=SPAM)
    assert spamc("-c", mail=SPAM) == b"-99.9/5.0\n"
    assert marks(spamc(mail=SPAM))["X-Streamnb-Decided-By"] == "label"
    assert b"\nDecided by label: " in spamc("-R", mail=SPAM)


@pytest.mark.parametrize("settings", [Settings(autopilot=True, review_share=0, reject_above=1)])
def test_under_autopilot_the_points_are_counted_from_its_line(spamc, service):
    line = service.engine.line
    for raw, flag in ((SPAM, "YES"), (HAM, None)):
        found = marks(spamc(mail=raw))
        expected = math.floor(10 * (5 + float(found["X-Streamnb-Score"]) - line)) / 10
        assert found["X-Spam-Flag"] == flag
        assert f" score={expected} required=5.0 " in found["X-Spam-Status"]


def test_on_day_one_what_is_rejected_reaches_the_threshold():
    with (
        Engine(None, Settings(autopilot=True), model={"memory": 1}) as engine,
        SpamdServer(Service(engine), "0", allow_tell=True) as server,
    ):
        spamc = client(server.address)
        assert spamc("-c", mail=SPAM) == b"0.0/5.0\n"
        spamc("-L", "spam", mail=SPAM)
        assert spamc("-c", mail=SPAM + b"again\n", status=1) == b"5.0/5.0\n"
        assert spamc("-c", mail=letter("ham")) == b"0.0/5.0\n"


def test_a_trial_leaves_the_other_filters_marks_and_calls_nothing_spam(serve):
    spamc = client(serve(trial=True).address)
    theirs = b"X-Spam-Status: No, score=1.0 required=5.0\nX-Spam-Level: *\n"
    marked = spamc("-E", mail=b"X-Streamnb-Action: accept\n" + theirs + SPAM)
    assert marked.endswith(theirs + SPAM)
    added = marks(marked[: -len(theirs + SPAM)])
    assert added.keys() == ["X-Streamnb-Id", "X-Streamnb-Action", "X-Streamnb-Decided-By", "X-Streamnb-Score"]
    assert (added["X-Streamnb-Action"], spamc("-c", mail=SPAM)) == ("reject", b"0.0/5.0\n")


def test_spamc_passes_over_a_server_that_is_not_ready(service, serve, monkeypatch):
    unready = Service(service.engine)
    monkeypatch.setattr(unready, "problem", lambda: "it is catching up")
    with SpamdServer(unready, "127.0.0.2:0", trial=True) as first:
        port = first.address.rpartition(":")[2]
        serve(f"127.0.0.3:{port}")

        def check():
            return run_spamc("-d", "127.0.0.2,127.0.0.3", "-p", port, "--retry-sleep=0", "-c", mail=SPAM)

        assert check().returncode == 1
        monkeypatch.undo()
        eventually(lambda: check().stdout == b"0.0/5.0\n")  # which only the first, in its trial, says
        monkeypatch.setattr(unready, "problem", lambda: "it has fallen behind")
        eventually(lambda: check().returncode == 1)


def test_the_serve_command_on_a_unix_socket(trained_file, tmp_path):
    db, path = tmp_path / "copy.db", tmp_path / "spamd"
    db.write_bytes(trained_file.read_bytes())
    with subprocess.Popen([*STREAMNB, "serve", "--db", db, "--spamd", path]) as server:
        try:
            eventually(lambda: run_spamc("-U", path, "--connect-retries=1", "-K").returncode == 0)
            assert run_spamc("-x", "-U", path, "-y", mail=SPAM).stdout == b"STREAMNB_REJECT"
            assert run_spamc("-x", "-U", path, "-L", "ham", mail=SPAM).returncode != 0
        finally:
            server.send_signal(signal.SIGTERM)
    assert (server.returncode, path.exists()) == (0, False)
