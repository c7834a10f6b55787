"""Break a three-broker pipeline in every way, and check that nothing is lost or counted twice.

python -m benchmarks.kafka_faults [--seed 1] [--messages 100000] [--labels 20000] [--rounds 2]

The seed fixes the records and the faults; where each fault lands is up to the scheduler.
"""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from streamnb.engine.engine import Engine
from tests.kafka.broker import Cluster
from tests.kafka.pipeline import Pipeline, eventually
from tests.synthetic import OTHER, labelled

SESSION_SECONDS = 4
STEP_SECONDS = 8
"""Each fault falls in a step, during which its share of the records is sent."""
STEP_SENDS = 40
FAULTS = [
    ("scorer", signal.SIGKILL),
    ("scorer", signal.SIGSTOP),
    ("scorer", signal.SIGTERM),
    ("labeler", signal.SIGKILL),
    ("labeler", signal.SIGSTOP),
    ("broker", signal.SIGKILL),
    ("broker", signal.SIGTERM),
]


def workload(chance, messages, labels):
    """(topic, record) pairs in sending order, and the label that each id must end with.

    Every label has only an id. Some come before their message, and some go by way of `messages`.
    A fifth are corrected at once: a plain repeat would be harmless, but these would then flip twice.
    """
    records = labelled(messages, seed=chance.getrandbits(32))
    timed = []
    for moment, record in enumerate(records):
        repeats = 30 if moment % 4 == 0 else 1  # the labeler must fetch the long ones
        timed.append((moment, "messages", {"id": record["id"], "text": " ".join([record["text"]] * repeats)}))
    corrected = labels // 6
    final = {}
    for number, moment in enumerate(chance.sample(range(messages), labels - corrected)):
        id, label = records[moment]["id"], records[moment]["label"]
        topic, moment = (
            chance.choice(["feedback", "feedback", "messages"]),
            moment + chance.randint(-500, 3000),
        )
        for given in [OTHER[label], label] if number < corrected else [label]:
            timed.append((moment, topic, {"id": id, "label": given}))
        final[id] = label
    return [(topic, record) for _, topic, record in sorted(timed, key=lambda item: item[0])], final


def feed(pipeline, pairs):
    futures = []
    for part in split(pairs, STEP_SENDS):
        for topic, record in part:
            value, key = json.dumps(record).encode(), record["id"].encode()
            futures.append(pipeline.producer.send(pipeline.topic(topic), value, key))
        time.sleep(STEP_SECONDS / STEP_SENDS)
    for future in futures:
        future.get(150)


def split(items, parts):
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]


def is_active(labeler):
    log = labeler.log.read_text()
    return log.rfind("labeler is active") > max(log.rfind("no longer active"), log.rfind("joining Kafka"))


def strike(chance, cluster, scorers, labelers, kind, how):
    node, scorer = chance.choice(cluster.nodes), chance.choice(scorers)
    if kind == "broker":
        cluster.stop(node, how)
        cluster.start(node)
        cluster.wait()
        return
    victim = scorer if kind == "scorer" else max(labelers, key=is_active)
    if how == signal.SIGSTOP:
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + 3)
        victim.process.send_signal(signal.SIGCONT)
    else:
        status = victim.stop(how)
        assert status == (0 if how == signal.SIGTERM else -how), victim.log.read_text()[-2000:]
        victim.restart()


def run(folder, seed, messages, labels, rounds):
    chance = random.Random(seed)
    pairs, final = workload(chance, messages, labels)
    faults = [fault for _ in range(rounds) for fault in chance.sample(FAULTS, len(FAULTS))]
    with (
        Cluster(3) as cluster,
        Pipeline(cluster.servers, folder, partitions=6, session_seconds=SESSION_SECONDS) as pipeline,
        ThreadPoolExecutor(1) as feeder,
    ):
        pipeline.create()
        options = ("--remember", 2 * messages, "--checkpoint-seconds", 5, "--memory", 16)
        scorers = [pipeline.serve(f"scorer{n}", "--role", "scorer", *options) for n in range(3)]
        labelers = [pipeline.serve(f"labeler{n}", "--role", "labeler", *options) for n in range(2)]
        replicas = scorers + labelers
        eventually(lambda: all(replica.logged("caught up") for replica in replicas), 180)
        begun = time.monotonic()
        for (kind, how), share in zip(faults, split(pairs, len(faults)), strict=True):
            feeding = feeder.submit(feed, pipeline, share)
            time.sleep(chance.uniform(0.5, 3))
            print(f"{time.monotonic() - begun:6.1f} s  {how.name} to a {kind}", file=sys.stderr)
            strike(chance, cluster, scorers, labelers, kind, how)
            feeding.result()

        def drained():
            for replica in replicas:
                assert replica.process.poll() is None, replica.log.read_text()[-2000:]
            time.sleep(1)
            if (pipeline.lag("messages", "scorers"), pipeline.lag("feedback", "labelers")) != (0, 0):
                return False
            return all(s.model >= labels and not s.parked for s in (r.status() for r in replicas))

        eventually(drained, 600, what=lambda: [replica.status() for replica in replicas])
        seconds = time.monotonic() - begun
        watcher = pipeline.watch()
        verdicts = Counter(verdict["id"] for verdict in watcher.of("verdict"))
        receipts = watcher.of("receipt")
        dead_letters = len(pipeline.watch("dead-letters").poll())
        for replica in replicas:
            assert replica.stop(signal.SIGTERM) == 0
    statuses = [replica.status() for replica in replicas]
    with Engine(labelers[0].db, readonly=True) as engine:
        standing = {label.id: label.label for label in engine.labels()}
        sound = engine.verify().ok
    return {
        "seed": seed,
        "messages": messages,
        "labels": labels,
        "faults": len(faults),
        "seconds": round(seconds),
        "duplicate_verdicts": sum(verdicts.values()) - len(verdicts),
        "redelivered_labels": sum("delivered before" in r.get("reason", "") for r in receipts),
        "checks": {
            "every message has a verdict": len(verdicts) == messages,
            "every label has a receipt": {receipt["id"] for receipt in receipts} == final.keys(),
            "every label counts once": {status.model for status in statuses} == {labels},
            "the last label of each id stands": standing == final,
            "all digests agree": len({status.digest for status in statuses}) == 1,
            "the tables are the sum of the ledger": sound,
            "no dead letters": dead_letters == 0,
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("seed", 1), ("messages", 100_000), ("labels", 20_000), ("rounds", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--keep", metavar="FOLDER", help="put the replicas' files and logs in this folder")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        result = run(options.pop("keep") or folder, **options)
    print(json.dumps(result, indent=2))
    sys.exit(not all(result["checks"].values()))


if __name__ == "__main__":
    main()
