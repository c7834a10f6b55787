"""Route a corpus in a foreign schema through the faults of kafka_faults, and check every byte.

python -m benchmarks.kafka_routing_faults CORPUS.jsonl[.xz] [--messages N] [--seed 1] [--faults 8]

The corpus is repeated up to --messages. Beside it go a few records that cannot be scored, and labels by id
on a mapped feedback topic.
"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path

from benchmarks.kafka_rig import FAULTS, Rig, rounds_of
from benchmarks.streams import read_corpus
from tests.kafka.foreign import added_to, comment, route_checks
from tests.kafka.pipeline import split

KEYS = 500
BAD_EVERY, LABEL_EVERY = 1000, 20


def workload(records, field, count):
    """Pairs of a topic and the client's arguments."""
    for number in range(count):
        record, id = records[number % len(records)], f"e{number}"
        common = {"key": f"user{number % KEYS}", "headers": [("traceparent", id), ("flag", None)]}
        yield "comments", {"value": comment(id, record[field], label=1), **common}
        if number % BAD_EVERY == 0:
            yield "comments", {"value": b"\x0a\x04" + id.encode(), **common}
        if number % LABEL_EVERY == 0:
            yield "decisions", {"key": id, "value": json.dumps({"decision": record["label"]})}


def disordered(sent, routed):
    """How many records first appear on their route after a later one of their key. A repeat that was
    scored by a later model may take another route, and has no place in the order there."""
    offsets = {record.value: record.offset for record in sent}
    routes = Counter(value for records in routed.values() for value in {record.value for record in records})
    found = 0
    for records in routed.values():
        last = {}
        for key, value in dict.fromkeys((r.key, r.value) for r in records if routes[r.value] == 1):
            found += offsets[value] < last.get(key, -1)
            last[key] = offsets[value]
    return found


def run(folder, records, count, seed, faults):
    chance, field = random.Random(seed), "text" if "text" in records[0] else "raw_b64"
    pairs = list(workload(records, field, count))
    labels = sum(kind == "decisions" for kind, _ in pairs)
    with Rig(folder, chance, routes=True) as rig:
        file = rig.describe(f'id = "event"\n{field} = "payload.body"', 'id = "$key"\nlabel = "decision"')
        rig.start(*file, "--remember", 2 * count)
        for fault, share in zip(chain(*rounds_of(chance, faults)), split(pairs, faults), strict=True):
            rig.step(fault, share)
        statuses = rig.settled()
        rig.stop()
        sent, routed = rig.pipeline.records("comments"), rig.foreign.routed()
    first = {action: [r for r in records if added_to(r) == 2] for action, records in routed.items()}
    values = [record.value for records in first.values() for record in records]
    return {
        "messages": count,
        "labels": labels,
        "faults": faults,
        "routed": {action: len(records) for action, records in routed.items()},
        "revised": sum(map(len, routed.values())) - len(values),
        "repeats": len(values) - len(set(values)),
        "checks": {
            "all were sent": len(sent) == len(pairs) - labels,
            **route_checks(sent, routed),
            "each key is in order": not disordered(sent, first),
            "every label counts once": {status.model for status in statuses} == {labels},
            "all digests agree": len({status.digest for status in statuses}) == 1,
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--messages", type=int, help="by default the corpus once")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=len(FAULTS))
    given = parser.parse_args()
    records = read_corpus(given.corpus)
    with tempfile.TemporaryDirectory() as folder:
        result = run(folder, records, given.messages or len(records), given.seed, given.faults)
    print(json.dumps(result, indent=2))
    sys.exit(not all(result["checks"].values()))


if __name__ == "__main__":
    main()
