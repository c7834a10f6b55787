"""The CPU costs behind the sizing table and, for texts, the time from a label to its revisions.
It needs Linux.

python -m benchmarks.kafka_sizing CORPUS.jsonl[.xz]... [--messages N] [--labels N]

It runs under autopilot, and every message has a sender. The model learns the first half of a corpus, and
scores the second half over and over, each time an hour later so that the repeats form no waves. They are
near-copies all the same, which each label has judged again.
"""

import argparse
import json
import random
import signal
import statistics
import tempfile
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path
from string import ascii_lowercase

from benchmarks.kafka_corpus import without
from benchmarks.kafka_speed import PARTITIONS, cpu_seconds, drain, serve
from benchmarks.streams import read_corpus
from tests.kafka.broker import some_broker
from tests.kafka.pipeline import Pipeline, eventually
from tests.traffic.copies import START, copies

WAVES, COPIES = 5, 200
SPARE = 100
"""The last records are neither learned nor scored. The waves are made of them."""


def traffic(records, count):
    for number in range(count):
        hours, index = divmod(number, len(records))
        record = {"id": f"m{number}", "time": (START + timedelta(hours=hours)).isoformat()}
        yield records[index] | record | ({"sender": f"s{number % 5000}"} if "text" in records[index] else {})


def idle_cpu(served):
    """Its CPU seconds so far, once it has nothing left to do."""
    pid = served.process.pid
    while True:
        before = cpu_seconds(pid)
        time.sleep(1)
        if cpu_seconds(pid) - before < 0.06:
            return before


def revision_seconds(pipeline, good):
    """From sending a spam label on one of 200 held copies until the last of their revisions is read.

    Each wave is a good message of the corpus with a link of its own, so that only its label rejects it.
    That label is then forgotten, or the model would learn to reject the next wave for its link.
    """
    answers, chance, seconds = pipeline.watch(), random.Random(1), []
    answers.consumer.seek_to_end()
    answers.poll()
    for number, text in enumerate(good[:WAVES]):
        name = "".join(chance.choices(ascii_lowercase, k=8))
        wave = copies(COPIES, text=f"{text} {name}.example", prefix=name)
        pipeline.send("messages", wave)
        answers.wait("verdict", COPIES * (number + 1))
        time.sleep(1)

        def standing(wave=wave):
            actions = {answer["id"]: answer["action"] for answer in answers.poll() if "action" in answer}
            return Counter(actions[copy["id"]] for copy in wave if actions[copy["id"]] != "reject")

        assert standing().total() == COPIES, "the wave was rejected without a label"
        begun = time.monotonic()
        pipeline.send("feedback", [{"id": wave[-1]["id"], "label": "spam"}])
        eventually(lambda: not standing(), what=standing)
        seconds.append(time.monotonic() - begun)
        pipeline.send("feedback", [{"id": wave[-1]["id"], "forget": True}])
        eventually(lambda: standing().total() == COPIES, what=standing)
    return seconds


def measure(pipeline, records, count, labels):
    count = count or min(20_000, round(50e6 * len(records) / len(json.dumps(records))))
    labels = labels or count // 20
    known, unknown, spare = (
        records[: len(records) // 2],
        records[len(records) // 2 : -SPARE],
        records[-SPARE:],
    )
    options = ("--autopilot", "--remember", 2 * count)
    labeler = serve(pipeline, "labeler", "--role", "labeler", *options)
    pipeline.send("feedback", known)
    eventually(lambda: pipeline.lag("feedback", "labelers") == 0, 600)
    labeler_cpu = idle_cpu(labeler)
    labeler.process.send_signal(signal.SIGSTOP)  # so that the two do not share a core
    pipeline.send("messages", traffic(without(unknown, "label"), count))
    scorer = serve(pipeline, "scorer", "--role", "scorer", *options)
    _, scoring = drain(pipeline, scorer.process.pid, "verdicts", count)
    labeler.process.send_signal(signal.SIGCONT)
    indexed, scored = idle_cpu(labeler), idle_cpu(scorer)
    chosen = random.Random(1).sample(range(count), labels)
    pipeline.send("feedback", [{"id": f"m{n}", "label": unknown[n % len(unknown)]["label"]} for n in chosen])
    eventually(lambda: time.sleep(0.5) or pipeline.lag("feedback", "labelers") == 0, 600)
    labelled, applied = idle_cpu(labeler), idle_cpu(scorer)
    result = {
        "messages": count,
        "scorer_cpu_us_per_message": round(scoring),
        "labeler_cpu_us_per_verdict": round(1e6 * (indexed - labeler_cpu) / count),
        "replica_cpu_us_per_label": round(1e6 * (applied - scored) / labels),
        "labeler_cpu_us_per_label": round(1e6 * (labelled - indexed) / labels),
    }
    if good := [r["text"] for r in spare if r["label"] == "ham" and len(r.get("text", "").split()) >= 20]:
        seconds = revision_seconds(pipeline, good)
        result["label_to_last_revision_ms_median"] = round(1000 * statistics.median(seconds))
        result["label_to_last_revision_ms_max"] = round(1000 * max(seconds))
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--messages", type=int, help="by default 20,000 or 50 MB, whichever is less")
    parser.add_argument("--labels", type=int, help="by default one for every 20 messages")
    given = parser.parse_args()
    with some_broker() as servers:
        for corpus in given.corpora:
            with (
                tempfile.TemporaryDirectory() as folder,
                Pipeline(servers, folder, partitions=PARTITIONS, session_seconds=300) as pipeline,
            ):
                result = measure(pipeline.create(), read_corpus(corpus), given.messages, given.labels)
            print(json.dumps({"corpus": corpus.name, **result}, indent=2), flush=True)


if __name__ == "__main__":
    main()
