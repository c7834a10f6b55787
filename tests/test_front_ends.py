"""One mail gets one id and one score, whichever way it comes in."""

import base64
import email
import subprocess

import httpx
import pytest

from streamnb import Filter
from streamnb.servers.http import HttpServer
from streamnb.servers.spamd import SpamdServer
from tests import programs
from tests.command import lines, streamnb
from tests.kafka.pipeline import MEMORY, Pipeline, eventually
from tests.mail.mails import letter


def test_python_cli_http_spamd_and_kafka_agree(kafka_servers, tmp_path, db):
    spamc = programs.require("spamc")
    labels = [
        {"raw_b64": base64.b64encode(letter(label, n)).decode(), "label": label}
        for n in range(30)
        for label in ("spam", "ham")
    ]
    (path := tmp_path / "mail.eml").write_bytes(mail := letter("spam", 1000))
    with Filter(db, memory=MEMORY) as spam_filter:
        spam_filter.run(labels)
        expected = spam_filter.score(mail)
    assert expected.ready
    assert expected.score > 1

    verdicts = streamnb("score", "--db", db, path).records
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        service = pipeline.create().replica()
        pipeline.send("feedback", labels)
        eventually(lambda: service.engine.position == len(labels))
        pipeline.send("messages", [mail], headers=[("content-type", b"message/rfc822")])
        verdicts += pipeline.watch().wait("verdict")
        with HttpServer(service, "0") as http, SpamdServer(service, "0") as spamd:
            url, raw = f"http://{http.address}/v1/score", {"Content-Type": "message/rfc822"}
            verdicts.append(httpx.post(url, content=mail, headers=raw, trust_env=False, timeout=60).json())
            host, port = spamd.address.split(":")
            marked = email.message_from_bytes(
                subprocess.check_output([spamc, "-d", host, "-p", port], input=mail)
            )

    assert [(v["id"], v["score"]) for v in verdicts] == [(expected.id, expected.score)] * 3
    assert marked["X-Streamnb-Id"] == expected.id
    assert float(marked["X-Streamnb-Score"]) == pytest.approx(expected.score, abs=0.005)


def test_send_carries_an_edit_and_a_deletion_as_run_does(kafka_servers, tmp_path, db):
    texts = [{"id": "1", "tenant": "ann", "text": text} for text in ("see you on sunday", "cheap pills")]
    deletion = {"id": "1", "tenant": "ann", "deleted": True}
    options = ("--db", db, "--memory", MEMORY, "--revisions")
    *_, edit, _, ended = streamnb("run", *options, "-", input=lines([*texts, deletion])).records
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        pipeline.create().replica()
        answers = pipeline.watch()
        streamnb("send", "-", *pipeline.options, input=lines(texts))
        assert answers.wait("verdict", 2)[-1]["version"] == edit["version"]
        streamnb("send", "-", "--label", "spam", *pipeline.options, input=lines([deletion]))
        assert answers.wait("receipt")[0]["result"] == "deleted"
        assert answers.wait("revision")[0].items() >= ended.items()
