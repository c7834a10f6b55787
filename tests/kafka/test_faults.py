"""Crashes, a broker that is down, and a full disk."""

import random
import resource
import signal
import threading
import time

import pytest

from benchmarks import kafka_faults
from streamnb.errors import UnavailableError
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.consumer import Member
from streamnb_consumers.client.producer import Producer
from tests.kafka.broker import Cluster
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.pipeline import MEMORY, Pipeline, eventually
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
    served = pipeline.serve("a", "--memory", MEMORY, "--checkpoint-labels", 700)
    for part in kafka_faults.split(records, 4):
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
    [("verdicts", "verdict"), ("feedback", None), ("labels", None), ("verdicts", "receipt")],
    ids=["verdicts", "forwarding", "appending", "receipts"],
)
def test_a_failure_after_each_step_repeats_the_batch_harmlessly(pipeline, monkeypatch, topic, after):
    deliver, struck = Producer._deliver, []

    def deliver_then_fail_once(producer, outgoing):
        deliver(producer, outgoing)
        first = outgoing[0]
        if not struck and first.topic == pipeline.topic(topic) and (after or "").encode() in first.value:
            struck.append(first)
            raise BrokerError("the acknowledgement was lost")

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
    monkeypatch.setattr(Member, "commit_offsets", lambda member, offsets: commits.append(offsets))
    pipeline.send("messages", [{"id": "q", "text": "hello"}])
    with pipeline.running(role="scorer"):
        eventually(lambda: len(attempts) >= 2)
    assert not commits


def test_a_scorer_that_joins_or_stops_in_mid_stream_repeats_no_verdict(pipeline):
    messages = unlabelled(labelled(40_000))
    pipeline.send("messages", messages)
    verdicts = pipeline.watch()
    served = pipeline.serve("a", "--memory", MEMORY)
    eventually(verdicts.glance)
    pipeline.replica("b", "scorer")
    assert served.stop(signal.SIGTERM) == 0
    eventually(lambda: pipeline.lag("messages", "scorers") == 0)
    assert sorted(verdict["id"] for verdict in verdicts.poll()) == sorted(m["id"] for m in messages)


def test_with_the_broker_down_scoring_goes_on_and_the_consumers_resume(tmp_path):
    labels = labelled(101)
    with Cluster() as cluster, Pipeline(cluster.servers, tmp_path) as pipeline:
        service = pipeline.replica(kafka=pipeline.settings.model_copy(update={"label_seconds": 3}))
        pipeline.send("feedback", labels[:100])
        eventually(lambda: service.engine.position == 100)
        cluster.stop(how=signal.SIGTERM)

        [verdict] = service.score(as_records([{"id": "meanwhile", "text": "win a cash prize"}]))
        assert (verdict.label, verdict.model, service.problem()) == ("spam", 100, None)
        with pytest.raises(UnavailableError):
            service.label(as_records(labels[100:]))
        threads = threading.active_count()
        with pipeline.running("late", ready=False) as late:
            eventually(lambda: "cannot reach Kafka" in late.problem())
            with pytest.raises(UnavailableError, match="cannot reach Kafka"):
                late.label(as_records(labels[100:]))
        eventually(lambda: threading.active_count() <= threads)
        eventually(lambda: service.registry.get_sample_value("streamnb_kafka_up") == 0)
        late = pipeline.replica("late", "scorer", ready=False)

        cluster.start()
        cluster.wait()
        pipeline.send("messages", [{"id": "afterwards", "text": "hello"}])
        pipeline.send("feedback", [labels[100], {"id": "meanwhile", "label": "spam"}])
        pipeline.watch().wait("verdict", id="afterwards")
        eventually(
            lambda: sum(service.status().labels.values()) == 102 and not service.status().kafka["trouble"]
        )
        eventually(lambda: late.status().digest == service.status().digest)
        assert late.problem() is None and late.error is None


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


def test_the_fault_run_in_short(tmp_path):
    result = kafka_faults.run(tmp_path, seed=1, messages=7000, labels=1400, rounds=1)
    assert all(result["checks"].values()), result
