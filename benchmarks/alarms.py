"""Whom the dashboard's alarms name, before and after a source sends 300 wrong labels, and once revoked.

Three honest sources label the stream throughout, and a fourth reports only the filter's mistakes. The
vandal is `new`, or has `turned` after honest labels of its own. It flips `all` labels, or calls `spam` ham.
"""

import argparse
import json
import random
from itertools import product

import msgspec

from benchmarks.streams import OTHER, read_corpus, unlabelled
from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from streamnb.intake.parsing import revocation
from streamnb.review.dashboard import dashboard
from streamnb.service.embedded import Service

POISON, STRETCH = 300, 400


def trial(records, vandal, flips, seed):
    chance = random.Random(seed)
    records = chance.sample(records, len(records))
    targets = chance.sample([r for r in records if flips == "all" or r["label"] == "spam"], POISON)
    used = {r["id"] for r in targets}
    stream = [r for r in records if r["id"] not in used][:3000]
    with Engine(None, model={"memory": 16}) as engine, Service(engine) as service:

        def live(some, sources):
            for start in range(0, len(some), 50):
                run = some[start : start + 50]
                verdicts = service.score([as_record(unlabelled(r)) for r in run])
                wrong = [v.ready and v.label != r["label"] for v, r in zip(verdicts, run, strict=True)]
                service.label(
                    [
                        Record(
                            id=r["id"], label=r["label"], source="users" if bad else chance.choice(sources)
                        )
                        for r, bad in zip(run, wrong, strict=True)
                    ]
                )

        def alarms():
            return sorted(alarm.source or alarm.signal for alarm in dashboard(engine, 24).alarms)

        honest = ["ana", "bob", "cy"]
        live(stream[: -2 * STRETCH], honest + ["vandal"] * (vandal == "turned"))
        found = {"vandal": vandal, "flips": flips, "seed": seed, "before": alarms()}
        service.label([as_record(r | {"label": OTHER[r["label"]], "source": "vandal"}) for r in targets])
        service.score([as_record(unlabelled(r)) for r in stream[-2 * STRETCH : -STRETCH]])
        found["poisoned"] = alarms()
        live(stream[-STRETCH:], honest)
        found["later"] = alarms()
        service.order(revocation("vandal"))
        return found | {"revoked": alarms()}


def as_record(fields):
    return msgspec.convert(fields, Record)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    records = read_corpus(options.corpus)
    for case in product(("new", "turned"), ("all", "spam"), range(options.seeds)):
        print(json.dumps(trial(records, *case)), flush=True)


if __name__ == "__main__":
    main()
