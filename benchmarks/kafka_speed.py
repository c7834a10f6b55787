"""Throughput, latency and idle cost of Kafka mode, with the broker on the same machine.
It needs Linux and kcat.

python -m benchmarks.kafka_speed CORPUS.jsonl[.xz] [--messages N]

The model learns the first half of the corpus, and scores the second half over and over.
STREAMNB_TEST_KAFKA names a broker to use instead of starting one.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from bisect import bisect_left
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from benchmarks.kafka_corpus import without
from benchmarks.streams import read_corpus
from streamnb_consumers.client.admin import Admin
from tests.kafka.broker import some_broker
from tests.kafka.pipeline import Pipeline, eventually
from tests.programs import require

PARTITIONS = 6
ANSWER = json.dumps({"type": "verdict", "padding": "x" * 150}).encode()
LABELS = 4000


def bare_loop(servers, source, target):
    """The library alone, tuned for speed: it decodes nothing, and answers each record with a constant."""
    consumer = KafkaConsumer(
        source,
        bootstrap_servers=servers,
        group_id=f"{source}-{os.getpid()}",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        max_poll_records=2000,
        metrics_enabled=False,
    )
    producer = KafkaProducer(
        bootstrap_servers=servers, batch_size=2**18, linger_ms=1000, metrics_enabled=False
    )
    while True:
        if polled := consumer.poll(500):
            for records in polled.values():
                for record in records:
                    producer.send(target, ANSWER, record.key, partition=record.partition)
            producer.flush()
            consumer.commit()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drain(pipeline, pid, kind, count):
    """The rate and the CPU cost at which a process that has just started fills a topic, past a warm-up."""
    with Admin(pipeline.settings) as admin:
        topic = admin.topics([pipeline.topic(kind)])[pipeline.topic(kind)]
        start = sum(admin.ends(topic))

        def reach(share):
            written = eventually(lambda: (n := sum(admin.ends(topic)) - start) >= share * count and n, 600)
            return written, time.monotonic(), cpu_seconds(pid)

        written, seconds, cpu = (end - begin for begin, end in zip(reach(0.1), reach(1), strict=True))
    return written / seconds, 1e6 * cpu / written


def throughput(pipeline, count, repeats):
    """The two take turns on the same backlog."""
    pipeline.admin.create_topics(
        {pipeline.topic("bare"): {"num_partitions": PARTITIONS}}, wait_for_metadata=True
    )
    bare, ours = [], []
    for repeat in range(repeats):
        topics = (pipeline.topic("messages"), pipeline.topic("bare"))
        loop = multiprocessing.get_context("spawn").Process(
            target=bare_loop, args=(pipeline.servers, *topics)
        )
        loop.start()
        try:
            bare.append(drain(pipeline, loop.pid, "bare", count))
        finally:
            loop.kill()
        if repeat:
            pipeline.admin.delete_groups([pipeline.topic("scorers")])
        scorer = pipeline.serve("scorer", "--role", "scorer")
        ours.append(drain(pipeline, scorer.process.pid, "verdicts", count))
        scorer.stop(signal.SIGTERM)
    (bare_rate, bare_cpu), (rate, cpu) = (
        map(statistics.median, zip(*runs, strict=True)) for runs in (bare, ours)
    )
    return {
        "bare_per_second": round(bare_rate),
        "scorer_per_second": round(rate),
        "share_of_bare": round(rate / bare_rate, 2),
        "bare_cpu_us": round(bare_cpu),
        "scorer_cpu_us": round(cpu),
    }


def learning(pipeline, scorer, count, labels):
    """Start a labeler, which indexes the verdicts so far, and label messages by id, at random."""
    labeler = pipeline.serve("labeler", "--role", "labeler", "--remember", 10 * count)
    eventually(lambda: labeler.logged("caught up") > 1, 300)
    cpu = cpu_seconds(labeler.process.pid)
    eventually(lambda: labeler.logged("labeler is active") > 1, 600)
    with Admin(pipeline.settings) as admin:
        indexed = sum(admin.ends(admin.topics([pipeline.topic("verdicts")])[pipeline.topic("verdicts")]))
    index_cpu = (cpu_seconds(labeler.process.pid) - cpu) / indexed
    before = time.monotonic(), cpu_seconds(labeler.process.pid), cpu_seconds(scorer.process.pid)
    pipeline.send("feedback", labels)
    eventually(lambda: time.sleep(0.1) or pipeline.lag("feedback", "labelers") == 0, 600)
    after = time.monotonic(), cpu_seconds(labeler.process.pid), cpu_seconds(scorer.process.pid)
    seconds, labeler_cpu, replica_cpu = ((b - a) / len(labels) for a, b in zip(before, after, strict=True))
    return labeler, {
        "index_cpu_us_per_verdict": round(1e6 * index_cpu),
        "labels_by_id_per_second": round(1 / seconds),
        "labeler_cpu_us_per_label": round(1e6 * labeler_cpu),
        "replica_cpu_us_per_label": round(1e6 * replica_cpu),
    }


def offer(pipeline, bodies, rate, total, labels):
    """Send messages at a steady rate, and a label each second. Returns the start, and each label's time.

    The messages go through kcat, since a producer in Python would take a third of a core from the test.
    """
    command = [require("kcat"), "-P", "-b", pipeline.settings.servers, "-t", pipeline.topic("messages")]
    labelled_at, sent = {}, 0
    with subprocess.Popen([*command, "-X", "linger.ms=2"], stdin=subprocess.PIPE) as kcat:
        time.sleep(2)
        begun = time.time()
        while sent < total:
            due = min(total, int((time.time() - begun) * rate))
            kcat.stdin.write(b"".join(message(bodies, "t", n)[0] + b"\n" for n in range(sent, due)))
            kcat.stdin.flush()
            sent = due
            if labels and len(labelled_at) + 1 < min(sent / rate, total / rate - 3):
                labelled_at[id := f"t{sent - round(rate / 2)}"] = time.time()
                label = json.dumps({"id": id, "label": "spam"}).encode()
                pipeline.producer.send(pipeline.topic("feedback"), label)
            time.sleep(0.002)
    return begun, labelled_at


def latency(pipeline, bodies, rate, seconds, labels=True):
    """From when a message was due to be sent until the broker has its verdict; and from when a label
    was sent until the labeler has written its receipt and the scorer a verdict that includes it."""
    reader = pipeline.enter_context(KafkaConsumer(bootstrap_servers=pipeline.servers, metrics_enabled=False))
    reader.assign(partitions := [TopicPartition(pipeline.topic("verdicts"), n) for n in range(PARTITIONS)])
    for partition, end in reader.end_offsets(partitions).items():
        reader.seek(partition, end)
    total = round(rate * seconds)
    begun, labelled_at = offer(pipeline, bodies, rate, total, labels)
    eventually(lambda: pipeline.lag("messages", "scorers") == 0 and pipeline.lag("feedback", "labelers") == 0)

    verdicts, receipts = [], {}
    while polled := reader.poll(2000, 5000):
        for record in (record for records in polled.values() for record in records):
            answer, at = json.loads(record.value), record.timestamp / 1000
            if answer["type"] == "verdict":
                verdicts.append((answer["model"], at, at - begun - int(answer["id"][1:]) / rate))
            else:
                receipts[answer["id"]] = max(receipts.get(answer["id"], (0, 0)), (at, answer["model"]))
    verdicts.sort()
    effects = [
        max(at, verdicts[bisect_left(verdicts, (model,))][1]) - labelled_at[id]
        for id, (at, model) in receipts.items()
    ]
    cuts = statistics.quantiles([1000 * delay for _, _, delay in verdicts], n=100)
    assert len(verdicts) == total and len(effects) == len(labelled_at)
    figures = {"verdict_ms_p50": round(cuts[49], 1), "verdict_ms_p99": round(cuts[98], 1)}
    if labels:
        figures["label_effect_ms_median"] = round(1000 * statistics.median(effects))
        figures["label_effect_ms_max"] = round(1000 * max(effects))
    return figures


def idle(pipeline):
    served = pipeline.serve("idle", "--http", "127.0.0.1:0")
    eventually(lambda: served.logged("labeler is active"), 300)
    time.sleep(5)
    cpu = cpu_seconds(served.process.pid)
    time.sleep(20)
    return {"idle_percent_of_a_core": round((cpu_seconds(served.process.pid) - cpu) * 100 / 20, 1)}


def message(bodies, prefix, number):
    """A value and its key."""
    id = f"{prefix}{number}".encode()
    return b'{"id": "%s", %s' % (id, bodies[number % len(bodies)]), id


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--messages", type=int, help="by default 100,000 or 200 MB, whichever is less")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=30, help="of the latency run")
    options = parser.parse_args()
    records = read_corpus(options.corpus)
    known, unknown = records[: len(records) // 2], records[len(records) // 2 :]
    bodies = [json.dumps(record).encode()[1:] for record in without(unknown, "id", "label")]
    count = options.messages or min(100_000, round(200e6 / statistics.mean(map(len, bodies))))
    chosen = random.Random(1).sample(range(count), min(LABELS, count))
    labels = [{"id": f"m{n}", "label": unknown[n % len(unknown)]["label"]} for n in chosen]
    result = {"corpus": options.corpus.name, "messages": count}
    with (
        some_broker() as servers,
        tempfile.TemporaryDirectory() as folder,
        Pipeline(servers, folder, partitions=PARTITIONS, session_seconds=10) as pipeline,
    ):
        pipeline.create()
        stamped = {"message.timestamp.type": "LogAppendTime"}
        pipeline.admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, pipeline.topic("verdicts"), stamped)]
        )
        labeler = pipeline.serve("labeler", "--role", "labeler")
        pipeline.send("feedback", known)
        for number in range(count):
            pipeline.producer.send(pipeline.topic("messages"), *message(bodies, "m", number))
        pipeline.producer.flush()
        eventually(lambda: pipeline.lag("feedback", "labelers") == 0, 600)
        labeler.stop(signal.SIGTERM)

        result |= throughput(pipeline, count, options.repeats)
        scorer = pipeline.serve("scorer", "--role", "scorer")
        eventually(lambda: scorer.logged("caught up") > options.repeats, 300)
        labeler, figures = learning(pipeline, scorer, count, labels)
        time.sleep(5)
        load = result["scorer_per_second"] // 2
        result |= {**figures, "load_per_second": load}
        result["with_a_labeler_and_labels"] = latency(pipeline, bodies, load, options.seconds)
        labeler.stop(signal.SIGTERM)
        result["scorer_alone"] = latency(pipeline, bodies, load, options.seconds, labels=False)
        scorer.stop(signal.SIGTERM)
        result |= idle(pipeline)
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
