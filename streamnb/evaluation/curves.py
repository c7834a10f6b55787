"""The report's charts, drawn from a replay."""

import math

import numpy as np

from streamnb.evaluation import measures
from streamnb.evaluation.chart import Axis, Chart, round_ticks
from streamnb.evaluation.figures import Evaluation, SpamEvaluation
from streamnb.evaluation.loop import Run
from streamnb.evaluation.loop_figures import LoopFigures, Outcome, duration
from streamnb.evaluation.prequential import Replay

_PERCENT = (0, 20, 40, 60, 80, 100)


def charts(replay: Replay, figures: Evaluation) -> list[str]:
    roc = [_roc(replay, figures)] if isinstance(figures, SpamEvaluation) and figures.roca is not None else []
    return [*roc, _learning(replay), _calibration(replay)]


def _decades(title: str, messages: int) -> Axis:
    """Down to the power of ten just under one message's share."""
    lowest = min(0, math.ceil(math.log10(100 / messages)) - 1)
    return Axis(title, [10.0**power for power in range(lowest, 3)], logarithmic=True)


def _roc(replay: Replay, figures: SpamEvaluation) -> str:
    results = replay.results
    spam = results.truth == 1
    x, y = _decades("Ham lost", figures.labels["ham"]), _decades("Spam not rejected", figures.labels["spam"])
    chart = Chart("ROC curve", x, y)
    chart.line(*measures.roc_curve(spam, results.score), "ours", "streamnb")
    if replay.baseline:
        chart.line(*measures.roc_curve(spam, results.baseline_score), "theirs", "river")
    over = results.probability > replay.settings.reject_above
    lost, passed = 100 * float(over[~spam].mean()), 100 * float((~over[spam]).mean())
    tip = f"{lost:.2f}% of ham lost, {passed:.2f}% of spam not rejected"
    chart.dot(lost, passed, tip, name=f"reject above {replay.settings.reject_above:g}")
    return chart.html("Lower left is better. The scales are logarithmic, with zero drawn on the edge.")


def _learning(replay: Replay) -> str:
    results = replay.results
    curves = {("ours", "streamnb"): measures.learning_curve(results.truth != results.predicted)}
    if replay.baseline:
        curves["theirs", "river"] = measures.learning_curve(results.truth != results.baseline_predicted)
    top = max(1, *(errors.max() for _, errors in curves.values()))
    x = Axis("Messages seen", round_ticks(max(6, replay.messages)), unit="")
    chart = Chart("Learning curve", x, Axis("Errors", round_ticks(top)))
    for (style, name), curve in curves.items():
        chart.line(*curve, style, name)
    window = measures.learning_window(replay.messages)
    return chart.html(f"How often the likeliest class was wrong, over the latest {window:,} messages.")


def _calibration(replay: Replay) -> str:
    results = replay.results
    came_true = results.truth == (results.predicted if replay.multiclass else 1)
    stated, true, counts = measures.calibration(results.probability, came_true)
    what, was = ("the likeliest class", "right") if replay.multiclass else ("spam", "spam")
    chart = Chart(
        "Calibration", Axis(f"Probability of {what}", _PERCENT), Axis(f"Share that was {was}", _PERCENT)
    )
    chart.line(100 * stated, 100 * true, "ours", "streamnb")
    chart.line((0, 100), (0, 100), "ideal", "ideal")
    for p, share, count in zip(stated, true, counts, strict=True):
        tip = f"{count:,} messages: predicted {p:.1%}, and {share:.1%} were {was}"
        chart.dot(100 * p, 100 * share, tip, radius=4 + 6 * math.sqrt(count / counts.sum()))
    return chart.html("On the diagonal, probabilities mean what they say. A larger dot has more messages.")


def loop_charts(figures: LoopFigures, autopilot: Run, fixed: Run) -> list[str]:
    window = 1 / 3  # a shorter one would hold too few spams
    ends = np.linspace(window, 1, 41).tolist()
    outcomes = {
        line: {end * figures.days: Outcome.of(run, figures.ham_cost, end - window, end) for end in ends}
        for line, run in ((("ours", "autopilot"), autopilot), (("theirs", "fixed thresholds"), fixed))
    }
    found = []
    for measure, title in (("cost", "Cost"), ("ham_lost", "Ham lost"), ("review", "Sent to review")):
        curves = {
            line: {day: y for day, outcome in by_day.items() if (y := getattr(outcome, measure)) is not None}
            for line, by_day in outcomes.items()
        }
        top = max([0.5, *(value for curve in curves.values() for value in curve.values())])
        days = Axis("Days", round_ticks(figures.days), unit="")
        chart = Chart(f"{title} over time", days, Axis(title, round_ticks(top)))
        for (style, name), curve in curves.items():
            chart.line(curve.keys(), curve.values(), style, name)
        found.append(chart.html(f"Each point covers the {duration(window * figures.days)} before it."))
    return found
