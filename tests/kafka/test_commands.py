"""send, tail, publish, and the --kafka form of status, revoke and rebuild."""

import socket

import pytest

from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError
from streamnb.ledger.entries import Revoke
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.log import publishing
from tests.command import lines, streamnb
from tests.engines import process
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.pipeline import MEMORY, eventually
from tests.synthetic import OTHER, labelled


def test_send_puts_files_on_the_topics_and_tail_shows_the_answers(bare):
    mail = bare.folder / "one.eml"
    mail.write_bytes(b"From: a@example.com\nSubject: hello\n\nlunch tomorrow?\n")
    labels = labelled(30)
    stream = lines([*labels, {"id": "typo", "text": "x", "label": "spma"}]) + b"oops\n"
    error, sent = streamnb("send", "-", mail, *bare.options, input=stream, status=1).records
    assert "line 32" in error["error"]
    assert sent == {"type": "sent", "messages": 1, "labels": 31, "errors": 1}

    service = bare.replica()
    answers = streamnb("tail", "--from-start", "--count", 31, *bare.options).records
    assert sorted(answer["type"] for answer in answers) == ["receipt"] * 30 + ["verdict"]
    [letter] = streamnb("tail", "--dead-letters", "--from-start", "--count", 1, *bare.options).records
    assert (letter["id"], letter["offset"]) == ("typo", 30)
    assert service.status().digest == embedded_digest(labels)


def test_status_revoke_and_rebuild_work_on_the_whole_cluster(pipeline):
    service = pipeline.replica()
    good = labelled(50)
    service.label(as_records(labelled(5, seed=1, prefix="p", source="mallory") + good))
    [revocation] = streamnb("revoke", "--source", "mallory", "--since", "1h", *pipeline.options).records
    assert (revocation["removed"], revocation["model"]) == (5, 56)
    assert streamnb("rebuild", *pipeline.options).records[0]["model"] == 57

    def digests():
        [status] = streamnb("status", *pipeline.options).records
        return [replica["digest"] for replica in status["replicas"]]

    eventually(lambda: digests() == [embedded_digest(good)])


def test_publish_moves_an_embedded_model_to_kafka_with_what_a_revocation_would_restore(bare):
    good = labelled(450)
    flipped = [{"id": r["id"], "label": OTHER[r["label"]], "source": "mallory"} for r in good[:10]]
    with Engine(bare.folder / "own.db", model={"memory": MEMORY}) as engine:
        process(engine, as_records(good + flipped))
    [published] = streamnb("publish", "--db", bare.folder / "own.db", *bare.options).records
    [rebuilt] = streamnb("rebuild", "--db", bare.folder / "own.db").records

    assert "memory = 4" in bare.refusal("large", model={"memory": 8})
    service = bare.replica()
    assert (service.status().labels, service.status().digest) == (published["labels"], rebuilt["digest"])
    assert service.order(Revoke(source="mallory")).restored == 10
    again = streamnb("publish", "--db", bare.folder / "own.db", *bare.options, status=2)
    assert b"is not empty" in again.stderr


def test_an_interrupted_publish_is_completed_by_running_it_again(bare, monkeypatch):
    deliver = Producer.deliver

    def deliver_then_fail(producer, records):
        deliver(producer, records)
        raise BrokerError("the acknowledgement was lost")

    with Engine(None, model={"memory": MEMORY}) as engine, Engine(None, model={"memory": MEMORY}) as other:
        process(engine, as_records(labelled(500)))
        with monkeypatch.context() as patch, pytest.raises(BrokerError):
            patch.setattr(Producer, "deliver", deliver_then_fail)
            publishing.publish(engine, bare.settings)
        with pytest.raises(StreamnbError, match="not empty"):
            publishing.publish(other, bare.settings)
        publishing.publish(engine, bare.settings)
        assert bare.replica().status().digest == engine.status().digest


def test_a_wrong_prefix_or_address_is_one_line(bare):
    assert b"Check --prefix" in streamnb("tail", *bare.options, status=2).stderr
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        [line] = streamnb("tail", "--kafka", address, status=2).stderr.decode().splitlines()
    assert f"cannot reach Kafka at {address}" in line
