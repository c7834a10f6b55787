"""The example that feeds a pipeline, and spamd on a replica, against a real broker."""

import socket
import subprocess
import sys

from streamnb.mail.parser import mail_id
from streamnb.servers.spamd import SpamdServer
from tests.kafka.conftest import bare, pipeline  # noqa: F401
from tests.kafka.pipeline import eventually
from tests.mail.guide import ROOT
from tests.mail.mails import HAM, SPAM
from tests.mail.test_spamd import LEARN, ask, request


def publish(raw, *options):
    command = [sys.executable, ROOT / "examples/mail/mail_to_kafka.py", *options]
    return subprocess.run(command, input=raw, timeout=120).returncode


def test_mail_is_scored_and_taught_through_kafka(pipeline):  # noqa: F811
    service, verdicts = pipeline.replica(), pipeline.watch()
    large = HAM + b"more words\n" * 300_000
    assert publish(large, *pipeline.options) == 0
    assert verdicts.wait("verdict", id=mail_id(large))
    assert publish(HAM, *pipeline.options, "--id", "4Xk2", "--label", "ham", "--source", "ann") == 0
    eventually(lambda: service.engine.position == 1)
    with SpamdServer(service, "0", allow_tell=True) as spamd:
        assert b"DidSet: local" in ask(spamd.address, request("TELL", SPAM, *LEARN, "User: bob"))
    eventually(lambda: service.engine.position == 2)
    labels = [(row.id, row.label, row.source) for row in service.engine.labels()]
    assert labels == [("4Xk2", "ham", "ann"), (mail_id(SPAM), "spam", "bob")]


def test_without_a_broker_the_mail_server_is_told_to_retry():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert publish(HAM, "--kafka", f"127.0.0.1:{closed.getsockname()[1]}", "--timeout", "1") == 75
