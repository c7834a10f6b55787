"""Throughput, latency and idle cost of Kafka mode, with the broker on the same machine.
It needs Linux and kcat.

python -m benchmarks.kafka_speed CORPUS.jsonl[.xz] [--routes] [--messages N]

The model learns the first half of the corpus, and scores the second half over and over. With --routes the
messages are in a foreign schema, and the scorer writes each to its route as well as giving a verdict.
STREAMNB_TEST_KAFKA names a broker to use instead of starting one.
"""

import argparse
import json
import multiprocessing
import os
import signal
import statistics
import subprocess
import tempfile
import time
from bisect import bisect_left
from itertools import chain
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.kafka_corpus import without
from benchmarks.streams import read_corpus
from streamnb_consumers.client.admin import Admin
from tests.command import STREAMNB
from tests.kafka.broker import some_broker
from tests.kafka.foreign import Foreign
from tests.kafka.pipeline import Pipeline, eventually
from tests.programs import require

PARTITIONS = 6
ANSWER = json.dumps({"type": "verdict", "padding": "x" * 150}).encode()


def serve(pipeline, name, *options):
    """The real command, and not the tests' quicker fork."""
    return pipeline.serve(name, *options, program=STREAMNB)


def bare_loop(servers, source, target, copying):
    """The library alone, tuned for speed. It decodes nothing: it copies each record to another topic, or
    else answers it with a constant."""
    common = {"bootstrap_servers": servers, "metrics_enabled": False}
    reading = {"auto_offset_reset": "earliest", "enable_auto_commit": False, "max_poll_records": 2000}
    consumer = KafkaConsumer(source, group_id=f"{source}-{os.getpid()}", **reading, **common)
    producer = KafkaProducer(batch_size=2**18, linger_ms=1000, **common)
    while True:
        if polled := consumer.poll(500):
            for r in chain.from_iterable(polled.values()):
                if copying:
                    producer.send(target, r.value, r.key, r.headers, r.partition, r.timestamp)
                else:
                    producer.send(target, ANSWER, r.key, partition=r.partition)
            producer.flush()
            consumer.commit()


def message(bodies, id):
    """An id is a letter and the message's number."""
    return b'{"id": "%s", %s' % (id.encode(), bodies[int(id[1:]) % len(bodies)])


def partitions_of(pipeline, kind):
    return [TopicPartition(pipeline.topic(kind), number) for number in range(PARTITIONS)]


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


def throughput(pipeline, count, repeats, copying, options):
    """The two take turns on the same backlog."""
    pipeline.admin.create_topics(
        {pipeline.topic("bare"): {"num_partitions": PARTITIONS}}, wait_for_metadata=True
    )
    bare, ours = [], []
    for repeat in range(repeats):
        topics = (pipeline.topic("messages"), pipeline.topic("bare"))
        loop = multiprocessing.get_context("spawn").Process(
            target=bare_loop, args=(pipeline.servers, *topics, copying)
        )
        loop.start()
        try:
            bare.append(drain(pipeline, loop.pid, "bare", count))
        finally:
            loop.kill()
        if repeat:
            pipeline.admin.delete_groups([pipeline.topic("scorers")])
        scorer = serve(pipeline, "scorer", "--role", "scorer", *options)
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


def offer(pipeline, bodies, rate, total, labels):
    """Send messages at a steady rate, and a label each second. Returns the start, and each label's time.

    The messages go through kcat, since a producer in Python would take a third of a core from the test.
    """
    command = [require("kcat"), "-P", "-b", pipeline.settings.servers, "-t", pipeline.topic("messages")]
    labelled_at, sent = {}, 0
    with subprocess.Popen([*command, "-X", "linger.ms=2"], stdin=subprocess.PIPE) as kcat:
        time.sleep(3)  # for kcat to connect, and the scorer to join its group
        begun = time.time()
        while sent < total:
            due = min(total, int((time.time() - begun) * rate))
            kcat.stdin.write(b"".join(message(bodies, f"t{n}") + b"\n" for n in range(sent, due)))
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
    reader.assign(partitions := partitions_of(pipeline, "verdicts"))
    for partition, end in reader.end_offsets(partitions).items():
        reader.seek(partition, end)
    total = round(rate * seconds)
    begun, labelled_at = offer(pipeline, bodies, rate, total, labels)
    time.sleep(0.5)  # asking for the lag would delay the last verdicts
    eventually(lambda: pipeline.lag("messages", "scorers") == pipeline.lag("feedback", "labelers") == 0)

    verdicts, receipts = [], {}
    while polled := reader.poll(1000, 5000):
        for record in chain.from_iterable(polled.values()):
            answer, at = json.loads(record.value), record.timestamp / 1000
            if answer["type"] == "verdict":
                verdicts.append((answer["model"], at, at - begun - int(answer["id"][1:]) / rate))
            elif answer["type"] == "receipt":
                receipts[answer["id"]] = max(receipts.get(answer["id"], (0, 0)), (at, answer["model"]))
    verdicts.sort()
    effects = [  # a label that took until after the last verdict counts until its receipt
        max(at, verdicts[min(bisect_left(verdicts, (model,)), len(verdicts) - 1)][1]) - labelled_at[id]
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
    served = serve(pipeline, "idle", "--http", "127.0.0.1:0")
    eventually(lambda: served.logged("labeler is active"), 300)
    time.sleep(3)
    cpu = cpu_seconds(served.process.pid)
    time.sleep(10)
    return {"idle_percent_of_a_core": round((cpu_seconds(served.process.pid) - cpu) * 100 / 10, 1)}


def measure(pipeline, records, given):
    known, unknown = records[: len(records) // 2], records[len(records) // 2 :]
    field = "text" if "text" in records[0] else "raw_b64"
    contents = without(unknown, "id", "label")
    foreign, options = Foreign(pipeline, PARTITIONS, "messages"), ()
    foreign.create("verdicts", PARTITIONS, message_timestamp_type="LogAppendTime")
    if given.routes:
        contents = [{"kind": "posted", "payload": {"body": record[field]}} for record in unknown]
        foreign.describe(f'id = "id"\n{field} = "payload.body"')
        options = ("--pipeline", foreign.file)
    bodies = [json.dumps(content).encode()[1:] for content in contents]
    count = given.messages or min(100_000, round(200e6 / statistics.mean(map(len, bodies))))
    pipeline.create().send("feedback", known)
    labeler = serve(pipeline, "labeler", "--role", "labeler", *options)
    foreign.send({"value": message(bodies, f"m{n}"), "key": f"m{n}"} for n in range(count))
    eventually(lambda: time.sleep(0.5) or pipeline.lag("feedback", "labelers") == 0, 600)
    labeler.stop(signal.SIGTERM)

    result = {"messages": count, **throughput(pipeline, count, given.repeats, given.routes, options)}
    result["load_per_second"] = load = result["scorer_per_second"] // 2
    # The labeler would otherwise index all those verdicts first.
    pipeline.admin.delete_records(dict.fromkeys(partitions_of(pipeline, "verdicts"), -1))
    scorer = serve(pipeline, "scorer", "--role", "scorer", *options)
    labeler.restart()
    eventually(lambda: labeler.logged("is active") > 1 and scorer.logged("caught up") > given.repeats, 300)
    result["with_a_labeler_and_labels"] = latency(pipeline, bodies, load, given.seconds)
    labeler.stop(signal.SIGTERM)
    result["scorer_alone"] = latency(pipeline, bodies, load, given.seconds, labels=False)
    scorer.stop(signal.SIGTERM)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--routes", action="store_true")
    parser.add_argument("--messages", type=int, help="by default 100,000 or 200 MB, whichever is less")
    parser.add_argument("--repeats", type=int, default=3, help="of the throughput runs")
    parser.add_argument("--seconds", type=int, default=15, help="of each latency run")
    given = parser.parse_args()
    with some_broker() as servers, tempfile.TemporaryDirectory() as folder:
        with Pipeline(servers, folder, partitions=PARTITIONS, session_seconds=10) as pipeline:
            result = measure(pipeline, read_corpus(given.corpus), given)
        if not given.routes:
            with Pipeline(servers, folder) as pipeline:
                result |= idle(pipeline)
    print(json.dumps({"corpus": given.corpus.name, "routes": given.routes, **result}, indent=2))


if __name__ == "__main__":
    main()
