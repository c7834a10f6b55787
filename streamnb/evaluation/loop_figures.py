"""What the closed loop cost with autopilot and with fixed thresholds: as figures, a table and charts."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.evaluation.chart import Axis, Chart, round_ticks
from streamnb.evaluation.loop import HELD, LOST, MISSED, Loop

_MEASURES = {
    "cost": (
        "Cost",
        "Delivered spam, plus the ham cost for each lost ham, over all spam. No filter is 100%.",
    ),
    "ham_lost": ("Ham lost", "The share of ham that was rejected."),
    "spam_delivered": ("Spam delivered", "It includes reviews for which the moderators had no time."),
    "review": ("Sent to review", "The share of all messages."),
}
_POINTS = 100


class Outcome(msgspec.Struct, rename=lambda name: f"{name}%"):
    cost: float | None
    ham_lost: float | None
    spam_delivered: float | None
    review: float | None


class LoopFigures(msgspec.Struct):
    autopilot: Outcome
    fixed: Outcome
    ham_cost: float
    review_share: float
    reported: float
    known: int

    def rows(self) -> list[list[str]]:
        """A header, and a row for each filter."""
        shown = [
            [name, *("n/a" if value is None else f"{value:.2f}%" for value in msgspec.structs.astuple(its))]
            for name, its in (("Autopilot", self.autopilot), ("Fixed thresholds", self.fixed))
        ]
        return [["Filter", *(title for title, _ in _MEASURES.values())], *shown]

    def note(self) -> str:
        return (
            f"The people are simulated. The first {self.known:,} messages came with their labels. Then "
            f"moderators had time for {100 * self.review_share:g}% of the traffic, and users reported "
            f"{100 * self.reported:g}% of the mistakes. Cost is delivered spam plus {self.ham_cost:g} times "
            "lost ham, over all spam."
        )


def _counts(loop: Loop) -> dict[str, NDArray[np.float64]]:
    """For each measure, what each message adds to its numerator and to its denominator."""
    fates, spam = np.array(loop.fates, np.int8), np.array(loop.spam, bool)
    missed, lost, held = (fates & bit != 0 for bit in (MISSED, LOST, HELD))
    pairs = (missed + loop.engine.settings.ham_cost * lost, spam), (lost, ~spam), (missed, spam)
    return dict(zip(_MEASURES, np.array([*pairs, (held, np.ones_like(held))], np.float64), strict=True))


def _outcome(loop: Loop) -> Outcome:
    totals = (counts.sum(axis=1).tolist() for counts in _counts(loop).values())
    return Outcome(*(round(100 * part / whole, 4) if whole else None for part, whole in totals))


def loop_figures(autopilot: Loop, fixed: Loop) -> LoopFigures:
    people, ham_cost = autopilot.people, autopilot.engine.settings.ham_cost
    outcomes = _outcome(autopilot), _outcome(fixed)
    return LoopFigures(*outcomes, ham_cost, people.review_share, people.reported, people.known)


def loop_charts(autopilot: Loop, fixed: Loop) -> list[str]:
    messages = len(autopilot.fates)
    window = max(messages // 5, 1)
    ends = np.unique(np.linspace(window, messages, _POINTS).astype(int))
    counts = {("ours", "autopilot"): _counts(autopilot), ("theirs", "fixed thresholds"): _counts(fixed)}
    charts = []
    for measure in ("cost", "ham_lost", "review"):
        curves = {}
        for line, its in counts.items():
            sums = np.pad(its[measure].cumsum(axis=1), ((0, 0), (1, 0)))
            part, whole = sums[:, ends] - sums[:, ends - window]
            curves[line] = ends[whole > 0], 100 * part[whole > 0] / whole[whole > 0]
        title, meaning = _MEASURES[measure]
        top = max(float(values.max(initial=0.5)) for _, values in curves.values())
        x = Axis("Messages seen", round_ticks(max(6, messages)), unit="")
        chart = Chart(f"{title} over time", x, Axis(title, round_ticks(top)))
        for (style, name), curve in curves.items():
            chart.line(*curve, style, name)
        charts.append(chart.html(f"{meaning} Each point covers the latest {window:,} messages."))
    return charts
