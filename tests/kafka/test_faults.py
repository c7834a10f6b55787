"""Crashes, and a full disk."""

import json
import random
import resource
import signal
import time

import pytest

from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.member import Member
from streamnb_consumers.client.producer import Producer
from tests.kafka.embedded import embedded_digest
from tests.kafka.foreign import Foreign
from tests.kafka.pipeline import MEMORY, eventually, split
from tests.synthetic import OTHER, labelled, unlabelled


def with_corrections(count):
    """Every fifth label is first given wrongly, so that learning any stretch twice changes the digest."""
    records = []
    for number, record in enumerate(labelled(count)):
        records += [record | {"label": OTHER[record["label"]]}, record] if number % 5 == 0 else [record]
    return records


def test_kill_9_while_learning_loses_no_acknowledged_label_and_counts_none_twice(pipeline):
    chance = random.Random(1)
    records = with_corrections(5000)
    receipts = pipeline.watch()
    pipeline.settings = pipeline.changed(session_seconds=2)  # each restart waits for the last one's to end
    served = pipeline.serve("a", "--memory", MEMORY, "--checkpoint-labels", 700)
    for part in split(records, 4):
        pipeline.send("messages", part, partition=0)
        known = len(receipts.records)
        eventually(lambda known=known: receipts.glance() > known)
        time.sleep(chance.uniform(0, 0.3))
        served.stop()
        assert served.status().model >= max(receipt["model"] for receipt in receipts.poll())
        served.start()
    eventually(lambda: pipeline.lag("messages", "scorers") == 0 and pipeline.lag("feedback", "labelers") == 0)
    assert served.stop(signal.SIGTERM) == 0
    assert (served.status().model, served.status().digest) == (len(records), embedded_digest(records))
    assert {receipt["id"] for receipt in receipts.poll()} == {record["id"] for record in records}


@pytest.mark.parametrize(
    ("topic", "after"),
    [("verdicts", "verdict"), ("index", None), ("feedback", None), ("labels", None), ("verdicts", "receipt")],
    ids=["verdicts", "index", "forwarding", "appending", "receipts"],
)
def test_a_failure_after_each_step_repeats_the_batch_harmlessly(pipeline, monkeypatch, topic, after):
    deliver, struck = Producer._deliver, []

    def deliver_then_fail_once(producer, outgoing):
        refused = deliver(producer, outgoing)
        first = outgoing[0]
        if not struck and first.topic == pipeline.topic(topic) and (after or "").encode() in first.value:
            struck.append(first)
            raise BrokerError("the acknowledgement was lost")
        return refused

    monkeypatch.setattr(Producer, "_deliver", deliver_then_fail_once)
    records = with_corrections(50)
    pipeline.send("messages", [{"id": "q", "text": "hello"}, *records], partition=0)
    service = pipeline.replica()
    eventually(lambda: pipeline.lag("messages", "scorers") == 0 and pipeline.lag("feedback", "labelers") == 0)
    assert struck
    assert (service.status().model, service.status().digest) == (len(records), embedded_digest(records))
    assert {answer["id"] for answer in pipeline.watch().poll()} == {
        "q",
        *(record["id"] for record in records),
    }


def test_offsets_are_not_committed_for_verdicts_that_were_not_written(pipeline, monkeypatch):
    attempts, commits = [], []

    def refuse(producer, outgoing):
        attempts.append(outgoing)
        raise BrokerError("no acknowledgement")

    monkeypatch.setattr(Producer, "_deliver", refuse)
    monkeypatch.setattr(
        Member, "commit_offsets", lambda member, offsets: commits.extend(member._finished | offsets)
    )
    pipeline.send("messages", [{"id": "q", "text": "hello"}])
    with pipeline.running(role="scorer"):
        eventually(lambda: len(attempts) >= 2)
    assert not commits


def test_a_scorer_that_joins_or_stops_in_mid_stream_repeats_no_verdict(pipeline):
    messages = unlabelled(labelled(40_000))
    Foreign(pipeline, kind="messages").send({"value": json.dumps(m), "key": m["id"]} for m in messages)
    verdicts = pipeline.watch()
    served = pipeline.serve("a", "--memory", MEMORY)
    eventually(verdicts.glance)
    pipeline.replica("b", "scorer")
    assert served.stop(signal.SIGTERM) == 0
    eventually(lambda: pipeline.lag("messages", "scorers") == 0)
    assert sorted(verdict["id"] for verdict in verdicts.poll()) == sorted(m["id"] for m in messages)


@pytest.mark.skipif(
    not hasattr(resource, "prlimit"), reason="limits another process's files, as only Linux can"
)
def test_with_the_disk_full_learning_stops_and_a_standby_takes_over_and_scoring_goes_on(pipeline):
    labels = labelled(600)
    verdicts = pipeline.watch()
    full = pipeline.serve("full", "--memory", MEMORY)
    pipeline.send("feedback", labels[:100])
    verdicts.wait("receipt", 100)
    unlimited = resource.prlimit(full.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(full.process.pid, resource.RLIMIT_FSIZE, (60_000, unlimited[1]))

    pipeline.send("feedback", labels[100:])
    eventually(lambda: full.logged("stopped learning: cannot write to"))
    pipeline.send("messages", [{"id": "q", "text": "hello"}])
    assert verdicts.wait("verdict")[0]["model"] == 100
    assert len(verdicts.of("receipt")) == 100
    standby = pipeline.replica("standby", "labeler")
    eventually(lambda: standby.engine.position == 600)

    resource.prlimit(full.process.pid, resource.RLIMIT_FSIZE, unlimited)
    eventually(lambda: full.status().digest == embedded_digest(labels))
