"""The simulation of `eval --autopilot` in several regimes, with autopilot and with fixed thresholds.

Each line has the geometric mean of the corpora's costs, and the worst of their other figures.
"""

import argparse
import json
import math
import statistics
import zlib
from contextlib import nullcontext
from itertools import pairwise
from typing import NamedTuple

import msgspec

from benchmarks.streams import read_corpus
from streamnb.data.answers import Verdict
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.evaluation.loop import People, play
from streamnb.evaluation.loop_figures import Outcome
from streamnb.evaluation.schedule import Scenario, schedule
from streamnb.ledger.entries import Label


class Regime(NamedTuple):
    review_share: float
    people: People = People()
    spam_share: float | None = 0.01
    known: int = 220
    days: int = 30
    ham_cost: float = 9
    last: int = 0
    """It takes only so many messages from the end of a corpus, or all."""


def much_spam(review_share, known=100, ham_cost=9, **people):
    """A corpus's own share of spam, and users who report more."""
    people = People(**{"reported": 0.3, "slips": 0.001, **people})
    return Regime(review_share, people, spam_share=None, known=known, ham_cost=ham_cost, last=5000)


REGIMES = {
    "usual": Regime(0.002),
    "day one": Regime(0.002, known=0),
    "no moderators": Regime(0),
    "machine reviewer": Regime(0.002, People(machine=True, wrong=0.1)),
    "machine reviewer, 2% reviewed": Regime(0.02, People(machine=True, wrong=0.1)),
    "ninety days": Regime(0.002, days=90),
    "much spam": much_spam(0.02),
    "much spam, few reports": much_spam(0.02, reported=0.05),
    "much spam, trolls": much_spam(0.02, trolled=0.02),
    "much spam, no moderators": much_spam(0),
    "much spam, day one": much_spam(0, known=0),
    "much spam, ham cost 99": much_spam(0.02, ham_cost=99),
}


def read_labels(path):
    with Engine(None) as engine:
        return engine.parser.labels(msgspec.convert(read_corpus(path), list[Record]))


class Wabbit:
    """Vowpal Wabbit in the place of an Engine. It learns every label, rejects where that pays by its own
    probability, and holds what is likelier spam than not."""

    def __init__(self, settings):
        import vowpalwabbit

        self.settings = settings
        self._model = vowpalwabbit.Workspace(loss_function="logistic", b=22, learning_rate=2, quiet=True)

    def answer(self, items):
        return list(map(self._answer, items))

    def _answer(self, item):
        text = f"{item.document.subject} {item.document.text}".lower()
        words = text.split()
        runs = (text[at : at + 4] for at in range(len(text) - 3))
        pieces = {*(f"w{word}" for word in words), *map(" ".join, pairwise(words)), *runs}
        features = "| " + " ".join(f"f{zlib.crc32(piece.encode())}" for piece in sorted(pieces))
        if isinstance(item, Label):
            return self._model.learn(f"{1 if item.label == 'spam' else -1} {features}")
        odds = self._model.predict(features)
        action = "reject" if odds > math.log(self.settings.ham_cost) else "review" if odds > 0 else "accept"
        return Verdict(item.id, None, action, odds, {}, True, 0)


def run(labels, regime, kind, seed):
    scenario = Scenario(spam_share=regime.spam_share, known=regime.known, days=regime.days, seed=seed)
    settings = Settings(
        autopilot=kind == "autopilot", review_share=regime.review_share, ham_cost=regime.ham_cost
    )
    with nullcontext(Wabbit(settings)) if kind == "vw" else Engine(None, settings) as engine:
        return play(engine, schedule(labels[-regime.last :], scenario), regime.people)


def mean(costs):
    """A cost under 1 counts as 1, or one perfect run would make the mean 0."""
    costs = [max(cost, 1) for cost in costs if cost is not None]
    return round(statistics.geometric_mean(costs), 1) if costs else None


def summary(runs, ham_cost):
    outcomes = [Outcome.of(each, ham_cost) for each in runs]
    return {
        "cost%": mean(outcome.cost for outcome in outcomes),
        "first_third_cost%": mean(Outcome.of(each, ham_cost, end=1 / 3).cost for each in runs),
        "last_third_cost%": mean(outcome.late_cost for outcome in outcomes),
        **{
            f"worst_{name}%": round(max(getattr(outcome, name) or 0 for outcome in outcomes), 2)
            for name in ("cost", "ham_lost", "review")
        },
        "fewest_spams": min(outcome.counts["spam"] for outcome in outcomes),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--regime", action="append", choices=REGIMES, help="Only this one. Repeatable.")
    parser.add_argument("--seeds", type=int, default=1, help="Runs for each corpus.")
    parser.add_argument(
        "--vw", action="store_true", help="Run Vowpal Wabbit too. Install vowpalwabbit first."
    )
    arguments = parser.parse_args()
    corpora = [read_labels(path) for path in arguments.corpora]
    for name in arguments.regime or REGIMES:
        regime, line = REGIMES[name], {"regime": name}
        for kind in ("autopilot", "fixed", *["vw"] * arguments.vw):
            runs = [run(labels, regime, kind, seed) for labels in corpora for seed in range(arguments.seeds)]
            line[kind] = summary(runs, regime.ham_cost)
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
