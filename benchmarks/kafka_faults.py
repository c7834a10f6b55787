"""Break a three-broker pipeline in every way, and check that nothing is lost or counted twice.

python -m benchmarks.kafka_faults [--seed 1] [--messages 100000] [--labels 20000] [--faults 16] [--routes]

It runs with autopilot, tenants, reports, rules and waves. Twice in the first half of each round of faults,
an operator revokes, erases or rebuilds, and shortens the label log. Those relearn the model, which would
hide a replica that had strayed, so digests are compared at the end of every round. The last records come
after the faults: the autopilot labels only while a labeler is in charge, which a short run may not have had.

With --routes the messages come in a foreign schema and are routed, and some labels come on a mapped topic.
The input and its routes are compacted, and moderators release and pull records throughout.
The seed fixes the records and the faults; where each fault lands is up to the scheduler.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.kafka_rig import Rig, rounds_of
from benchmarks.kafka_workload import SECRET, upkeep, workload
from streamnb.engine.engine import Engine
from streamnb.ledger.entries import AUTOPILOT
from streamnb_consumers.cluster import one_off
from tests.kafka.foreign import FIELDS, comment, compacted, route_checks
from tests.kafka.pipeline import split

UPKEEP_STEPS = (0, 3)


def for_client(kind, record, routes):
    key = record.get("sender") or record.get("id", "rule")
    if routes and kind == "messages":
        value = comment(record["id"], record["text"], author=record["sender"], room=record.get("tenant"))
        return "comments", {"key": record["id"], "value": value, "headers": [("traceparent", record["id"])]}
    return kind, {"key": key, "value": json.dumps(record)}


def give_orders(pipeline, numbers):
    labels, items = upkeep(next(numbers))
    pipeline.send("feedback", labels)
    pipeline.request(items)


def agreed(statuses):
    """The run ends at the first difference, so that the files still show it."""
    assert len({status.digest for status in statuses}) == 1, f"the digests differ: {statuses}"
    return statuses[0]


def run(folder, seed, messages, labels, faults, routes=False):
    chance = random.Random(seed)
    load = workload(chance, messages, labels, "decisions" if routes else "messages")
    shares = iter(split([for_client(*pair, routes) for pair in load.pairs], faults + 1))
    rounds = rounds_of(chance, faults)
    with Rig(folder, chance, routes, compacted=routes) as rig:
        options = ("--autopilot", "--remember", 2 * messages, "--checkpoint-seconds", 5)
        if routes:
            feedback = "".join(f'{name} = "{name}"\n' for name in ("id", "label", "source", "report"))
            options += rig.describe(FIELDS + 'sender = "author"\ntenant = "room"\n', feedback)
        rig.start(*options)
        pipeline = rig.pipeline
        orders = partial(give_orders, pipeline, count())
        for one_round in rounds:
            for step, fault in enumerate(one_round):
                rig.step(fault, next(shares), orders if step in UPKEEP_STEPS else lambda: None)
            agreed(rig.settled(parked=True))
        rig.feed(next(shares))
        agreed(rig.settled())
        seconds = time.monotonic() - rig.begun

        one_off.shorten(pipeline.settings)
        rig.add_scorer()
        own = sum(agreed(rig.settled()).autopilot.labels.values())
        rig.await_revisions()
        rig.stop()
        answers, letters = pipeline.watch().poll(), pipeline.records("dead-letters")
        actions = {answer["id"]: answer["action"] for answer in answers if "action" in answer}
        routed = rig.foreign.routed() if routes else {}
        checks = route_checks(pipeline.records("comments"), routed) if routes else {}
        kept = [record.value for record in pipeline.records("labels")]
    kept += [path.read_bytes() for path in pipeline.folder.glob("*.db*")]
    verdicts = Counter(answer["id"] for answer in answers if answer["type"] == "verdict")
    receipts = [answer for answer in answers if answer["type"] == "receipt"]
    revisions = [answer for answer in answers if answer["type"] == "revision"]
    releases = sum(revision["action"] == "accept" for revision in revisions)
    pulls = sum(revision["was"] == "accept" for revision in revisions)
    wrong = {"every message ends with the action that its moderator chose": undecided(actions, load)}
    wrong |= misrouted(routed, actions, revisions) if routes else {}
    checks |= {name: not ids for name, ids in wrong.items()} | {
        "there were releases and pulls": releases > 0 and pulls > 0,
        "no dead letters": not letters,
        "every message has a verdict": len(verdicts) == messages + len(load.copies),
        "every label has a receipt": {receipt["id"] for receipt in receipts} >= load.rows.keys(),
        "the autopilot gave labels": own > 0,
        "erased text is in no file, and not in the log": not any(SECRET.encode() in data for data in kept),
    }
    for replica in rig.replicas:
        for name, passed in ledger_checks(replica.db, load).items():
            checks[name] = checks.get(name, True) and passed
    return {
        "seed": seed,
        "messages": messages,
        "labels": labels,
        "faults": faults,
        "seconds": round(seconds),
        "times_that_all_digests_agreed": len(rounds) + 2,
        "autopilot_labels": own,
        "shortenings": sum(replica.logged("label log finished") for replica in rig.labelers),
        "bases_adopted": sum(replica.logged("adoption of a base finished") for replica in rig.replicas),
        "duplicate_verdicts": sum(verdicts.values()) - len(verdicts),
        "revisions": len(revisions),
        "releases": releases,
        "pulls": pulls,
        "repeats_left_on_a_second_route": sum(len(compacted(found)) for found in routed.values())
        - len(actions)
        if routes
        else 0,
        "wrong": {name: ids[:20] for name, ids in wrong.items() if ids},
        "redelivered_labels": sum("delivered before" in r.get("reason", "") for r in receipts),
        "checks": checks,
    }


def undecided(actions, load):
    """One copy of each wave is labelled spam, which decides them all."""
    chosen = {id: rows[-1][0] for id, rows in load.rows.items() if not rows[-1][2]}
    chosen |= dict.fromkeys(load.copies, "spam")
    return [
        id for id, label in chosen.items() if actions.get(id) != ("reject" if label == "spam" else "accept")
    ]


def misrouted(routed, actions, revisions):
    """For each check, the ids that fail it once the routes are compacted."""
    holds = {action: {key.decode() for key in compacted(records)} for action, records in routed.items()}
    left = {revision["id"]: revision["was"] for revision in revisions}
    return {
        "every record is on the route of its last action": [
            id for id in actions if id not in holds[actions[id]]
        ],
        "a revised record has left its earlier route": [
            id for id, was in left.items() if was != actions[id] and id in holds[was]
        ],
    }


def ledger_checks(db, load):
    rows = defaultdict(list)
    with Engine(db, readonly=True) as engine:
        for label in engine.labels(reserve=True):
            if label.source != AUTOPILOT:
                rows[label.id].append((label.label, label.tenant, label.report))
        rules = {(ruling.rule.tenant, ruling.rule.host): ruling.rule.action for ruling in engine.rules()}
        return {
            "every label counts once, in order and for its tenant": rows == load.rows,
            "the last rule for each host is in force": rules == load.rules,
            "the tables are the sum of the ledger": engine.verify().ok,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("seed", 1), ("messages", 100_000), ("labels", 20_000), ("faults", 16)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--routes", action="store_true")
    parser.add_argument("--keep", metavar="FOLDER", help="put the replicas' files and logs in this folder")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        (kept := Path(options.pop("keep") or folder)).mkdir(parents=True, exist_ok=True)
        result = run(kept, **options)
    print(json.dumps(result, indent=2))
    sys.exit(not all(result["checks"].values()))


if __name__ == "__main__":
    main()
