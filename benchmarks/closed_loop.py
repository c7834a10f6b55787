"""The loop of `eval --autopilot` under several kinds of feedback, with autopilot and with fixed thresholds.

Each line has the geometric mean of the corpora's costs, and the worst of their other figures.
"""

import argparse
import dataclasses
import json
import statistics

import msgspec

from benchmarks.streams import read_corpus
from streamnb.engine.engine import Engine
from streamnb.evaluation.examples import Example
from streamnb.evaluation.loop import Loop, People
from streamnb.evaluation.loop_figures import loop_figures
from streamnb.records import Record
from streamnb.settings import Settings

REGIMES = {
    "moderated": (People(0.02), 9),
    "few reports": (People(0.02, reported=0.05), 9),
    "trolls": (People(0.02, trolled=0.02), 9),
    "no moderators": (People(0), 9),
    "day one": (People(0, known=0), 9),
    "ham cost 99": (People(0.02), 99),
}


def examples(path, count):
    """The last messages of a corpus: the first may be all of one class."""
    records = msgspec.convert(read_corpus(path)[-count:], list[Record])
    with Engine(None) as engine:
        pairs = zip(engine.parser.messages(records), engine.parser.labels(records), strict=True)
        return [Example(message, label, "", None) for message, label in pairs]


def play(stream, people, ham_cost):
    piloted = Settings(autopilot=True, review_share=people.review_share, ham_cost=ham_cost)
    with Engine(None, piloted) as one, Engine(None, dataclasses.replace(piloted, autopilot=False)) as other:
        loops = Loop(one, people), Loop(other, people)
        for loop in loops:
            for example in stream:
                loop.add(example)
        return loop_figures(*loops)


def summary(outcomes):
    return {
        "cost%": round(statistics.geometric_mean(outcome.cost for outcome in outcomes), 1),
        "worst_cost%": round(max(outcome.cost for outcome in outcomes), 1),
        "worst_ham_lost%": round(max(outcome.ham_lost for outcome in outcomes), 2),
        "worst_review%": round(max(outcome.review for outcome in outcomes), 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--messages", type=int, default=5000)
    arguments = parser.parse_args()
    streams = [examples(path, arguments.messages) for path in arguments.corpora]
    for name, regime in REGIMES.items():
        played = [play(stream, *regime) for stream in streams]
        found = {kind: summary([getattr(p, kind) for p in played]) for kind in ("autopilot", "fixed")}
        print(json.dumps({"regime": name, **found}), flush=True)


if __name__ == "__main__":
    main()
