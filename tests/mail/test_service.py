"""The systemd unit, and the process that it starts with the guide's options: in use, neglected and loaded."""

import email
import os
import re
import resource
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from streamnb import Filter
from streamnb.cli.supervision import raise_file_limit
from streamnb.mail.parser import mail_id
from tests.command import STREAMNB, lines, streamnb
from tests.kafka.pipeline import eventually
from tests.mail.guide import ROOT, USER, options_in, recipe, reserved_port
from tests.mail.mails import FORGED, HAM, SPAM, crlf, letter
from tests.mail.serving import served
from tests.mail.test_milter import conversation, offer, replies
from tests.mail.test_spamc import client
from tests.mail.test_spamd import ask, request
from tests.programs import require

UNIT = (ROOT / "examples/mail/streamnb.service").read_text()
INSTALLED = "/opt/streamnb/bin/streamnb"
LARGE = crlf(HAM + b"a line of a long attachment\n" * (40 * 2**20 // 29))


@pytest.fixture(scope="module")
def server(trained_file, tmp_path_factory):
    """It has 1,024 descriptors, and has told a stand-in for systemd that it is ready."""
    folder = tmp_path_factory.mktemp("unit")
    shutil.copy(trained_file, folder / "mail.db")
    arguments = re.search(f"^ExecStart={INSTALLED} (.*)", UNIT, re.M)[1].replace(
        "/var/lib/streamnb", str(folder)
    )
    options = options_in(recipe("/etc/default/streamnb", 0, 0))
    del options["STREAMNB_TRIAL"]
    environment = os.environ | options | {"STREAMNB_HTTP": "0", "NOTIFY_SOCKET": str(folder / "notify")}
    command = [require("prlimit"), "--nofile=1024", *STREAMNB, *arguments.split()]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(environment["NOTIFY_SOCKET"])
        systemd.settimeout(60)
        with served(command, folder / "log", env=environment) as running:
            assert systemd.recv(100) == b"READY=1"
            yield running
    assert running.process.returncode == 0
    assert sorted(path.name for path in folder.iterdir()) == ["log", "mail.db", "notify"]


def score(server, raw):
    url, headers = f"{server.facts['http']}/v1/score", {"Content-Type": "message/rfc822"}
    return httpx.post(url, content=raw, headers=headers, timeout=120, trust_env=False, verify=False)


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "streamnb.service"
    unit.write_text(UNIT.replace(INSTALLED, sys.executable))
    done = subprocess.run([require("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    # The exposure is out of 100. A service with no sandbox has 96.
    command = [require("systemd-analyze"), "security", "--offline=true", "--threshold=15", unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_each_front_end_logs_one_line_for_a_verdict_and_no_text(server):
    before = len(server.lines("verdict"))
    client(server.facts["spamd"])("-u", "ann", mail=SPAM)
    replies(server.facts["milter"], b"".join([offer(), *conversation()]))
    subprocess.run([*STREAMNB, "filter", "--db", server.facts["db"]], input=SPAM, capture_output=True)
    score(server, SPAM)
    logged = server.lines("verdict")[before:]
    assert [(line["via"], line.get("tenant")) for line in logged] == [
        ("spamd", "ann"),
        ("milter", None),
        ("filter", None),
        ("http", None),
    ]
    assert {(line["id"], line["score"] > 0) for line in logged} == {(mail_id(SPAM), True)}
    named = {"time", "level", "logger", "message", "via", "id", "action", "score", "bytes", "tenant"}
    assert set().union(*logged) == named | {"decided_by"}


def test_sighup_is_logged_and_ends_nothing(server):
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.lines("SIGHUP was ignored"))
    assert score(server, HAM).json()["label"] == "ham"


def test_a_sigterm_that_reaches_another_thread_stops_it(tmp_path):
    """Linux may give a signal to any thread, and prefers the one whose id it was sent to."""
    command = [*STREAMNB, "serve", "--db", tmp_path / "a.db", "--http", "0", "--memory", "1"]
    with served(command, tmp_path / "log") as server:
        process = server.process
        eventually(lambda: "running" not in Path(f"/proc/{process.pid}/status").read_text())
        threads = {int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir()}
        os.kill(min(threads - {process.pid}), signal.SIGTERM)
        assert process.wait(30) == 0


def test_learn_goes_through_it(server, tmp_path):
    db = server.facts["db"]
    (tmp_path / "junk").mkdir()
    for number in range(3):
        (tmp_path / f"junk/{number}.eml").write_bytes(letter("spam", 1000 + number))
    [first] = streamnb("learn", "--db", db, "--label", "spam", tmp_path / "junk").records
    [again] = streamnb("learn", "--db", db, "--label", "spam", tmp_path / "junk").records
    assert (first["learned"], again["learned"], again["unchanged"]) == (3, 0, 3)
    status = httpx.get(f"{server.facts['http']}/v1/status", trust_env=False, verify=False).json()
    assert status["labels"]["spam"] == again["labels"]["spam"] >= 153
    refused = streamnb("learn", "--db", db, "--multiclass", "-", input=lines([]), status=2)
    assert b"was created with multiclass = False" in refused.stderr


def test_a_backup_is_restored_for_the_services_own_user(server, tmp_path):
    home, calls = tmp_path / "streamnb", tmp_path / "calls"
    home.mkdir()
    for name in ("mail.db", "mail.db-wal"):
        (home / name).write_text("damaged")
    stand_ins = f'streamnb() {{ {shlex.join(STREAMNB)} "$@"; }}\nsystemctl() {{ echo "$@" >> {calls}; }}\n'
    steps = re.sub("/var/(lib|backups)", str(tmp_path), recipe("Back up") + recipe("Restore"))
    command = ["sh", "-ec", stand_ins + steps.replace(" streamnb: ", f" {USER.pw_name}: ")]
    subprocess.run(command, env=os.environ | {"STREAMNB_DB": server.facts["db"]}, check=True)
    assert calls.read_text() == "stop streamnb\nstart streamnb\n"
    assert {path.stat().st_uid for path in (home, *home.iterdir())} == {USER.pw_uid}
    assert home.stat().st_mode & 0o777 == 0o700
    with Filter(home / "mail.db") as restored:
        assert restored.score(SPAM).label == "spam"


def test_filter_goes_through_it_without_loading_the_model_or_typer(server):
    command = [sys.executable, "-X", "importtime", *STREAMNB[1:], "filter", "--db", server.facts["db"]]
    done = subprocess.run(command, input=FORGED + HAM, capture_output=True, check=True)
    marks = email.message_from_bytes(done.stdout.removesuffix(HAM))
    assert (marks["X-Spam-Flag"], marks["X-Streamnb-Id"], marks["Subject"]) == (None, mail_id(HAM), None)
    assert (
        b"streamnb.servers.local.client" in done.stderr,
        b"typer" in done.stderr or b"numpy" in done.stderr,
    ) == (True, False)


def test_idle_connections_stop_nothing_and_fill_no_log(server):
    raise_file_limit()
    before = len(server.lines())
    with ExitStack() as idle:
        for _ in range(1100):
            idle.enter_context(server.connect("http"))
        assert score(server, SPAM).json()["label"] == "spam"
        assert client(server.facts["spamd"])("-y", mail=HAM) == b"STREAMNB_ACCEPT"
        assert replies(server.facts["milter"], b"".join([offer(), *conversation()])).endswith(b"iic")
    complaints = [line["message"] for line in server.lines()[before:] if line["level"] != "info"]
    assert complaints == ["HTTP is at its limit of 409 connections, so silent ones are dropped"] * 10


def test_large_mails_take_turns_and_their_memory_is_given_back(server):
    spamc = client(server.facts["spamd"])
    before = server.memory("VmRSS")
    server.reset_peak()
    with ThreadPoolExecutor(6) as clients:
        marked = [clients.submit(lambda: spamc(mail=LARGE).endswith(LARGE)) for _ in range(3)]
        scored = [clients.submit(lambda: score(server, LARGE).status_code) for _ in range(3)]
    assert [one.result() for one in marked + scored] == [True] * 3 + [200] * 3
    assert server.memory("VmHWM") - before < 5 * len(LARGE)
    eventually(lambda: server.memory("VmRSS") - before < len(LARGE) // 2, 10)


def test_without_memory_it_answers_503_and_recovers(server):
    spamc, pid = client(server.facts["spamd"]), server.process.pid
    assert score(server, HAM).status_code == 200
    usual = resource.prlimit(pid, resource.RLIMIT_DATA)
    resource.prlimit(pid, resource.RLIMIT_DATA, (server.memory("VmData") + len(LARGE) * 3 // 4, usual[1]))
    try:
        refused = score(server, LARGE)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert "out of memory" in refused.json()["error"]
        reply = ask(server.facts["spamd"], request("CHECK", LARGE))
        assert reply == b"SPAMD/1.1 75 EX_TEMPFAIL the server is out of memory\r\n"
        assert (score(server, HAM).status_code, spamc("-y", mail=HAM)) == (200, b"STREAMNB_ACCEPT")
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, usual)
    assert score(server, LARGE).status_code == 200


def test_a_replica_without_its_broker_refuses_mail_servers(db, tmp_path):
    with reserved_port() as no_broker:
        options = ["--kafka", f"127.0.0.1:{no_broker}", "--spamd", "0", "--milter", "0", "--memory", "1"]
        with served([*STREAMNB, "serve", "--db", db, *options], tmp_path / "log") as replica:
            for name in ("spamd", "milter"):
                assert replica.lines(f"{name} will listen once")
                with pytest.raises(ConnectionRefusedError):
                    replica.connect(name)
            replica.process.kill()


HELD_REVOKE = """
import os, time
from streamnb.cli.main import main
from streamnb.engine import jobs
from streamnb.servers.http import connection_limits

def held(*arguments, relearn=jobs.relearn):
    while not os.path.exists("go on"):
        time.sleep(0.01)
    return relearn(*arguments)

jobs.relearn, connection_limits.GRACE_SECONDS = held, 0
main()
"""


def test_sigterm_during_a_long_revocation_still_answers_it(trained_file, db, tmp_path):
    shutil.copy(trained_file, db)
    command = [sys.executable, "-c", HELD_REVOKE, "serve", "--db", db, "--http", "0"]
    with served(command, tmp_path / "log", cwd=tmp_path) as server, ThreadPoolExecutor() as clients:
        try:
            stalled = server.connect("http")
            stalled.sendall(b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
            url, body = f"{server.facts['http']}/v1/revoke", {"source": "default"}
            revoked = clients.submit(httpx.post, url, json=body, timeout=120, trust_env=False, verify=False)
            eventually(lambda: server.lines("revocation started"))
            server.process.terminate()
            with stalled:
                assert stalled.recv(100) == b""  # so the grace is over
        finally:
            (tmp_path / "go on").touch()
        assert (revoked.result().status_code, revoked.result().json()["removed"]) == (200, 300)
        assert server.process.wait(120) == 0
    assert {line["level"] for line in server.lines()} == {"info"}
