"""The figures of a finished replay, as `eval` prints them."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.evaluation import measures
from streamnb.evaluation.loop_figures import LoopFigures
from streamnb.evaluation.measures import percent, percent_true
from streamnb.evaluation.prequential import ACTIONS, NO_CLASS, Replay
from streamnb.readers.refusals import Reason

_PERCENTAGES = {"roca": "1-roca%"} | {
    name: f"{name}%"
    for name in (
        *("error", "accuracy", "ece", "review", "ham_rejected", "spam_accepted", "budget", "ham_lost"),
        *("spam_missed", "precision", "recall", "macro_f1", "in_top", "accuracy_unreviewed"),
    )
}
_CONFIDENCES = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_ACCEPT, _REVIEW, _REJECT = (ACTIONS.index(action) for action in ("accept", "review", "reject"))


class _Figures(msgspec.Struct, kw_only=True, rename=_PERCENTAGES):
    pass


class Budget(_Figures):
    """The threshold for a share of ham that may be lost, and its effect on a ready filter's verdicts."""

    budget: float
    reject_above: float
    ham_lost: float | None
    spam_missed: float | None
    """The spam that is not rejected, including what goes to review."""


class Confidence(_Figures):
    """What a value of `--min-confidence` would have done."""

    min_confidence: float
    review: float | None
    accuracy_unreviewed: float | None


class BaselineFigures(_Figures):
    name: str
    roca: float | None
    accuracy: float | None


class ClassFigures(_Figures):
    precision: float | None
    recall: float | None


class Evaluation(_Figures, kw_only=True, tag_field="type", tag="evaluation"):
    loop: LoopFigures | None = None
    """With --autopilot. The other figures come from a run in which every message is labelled."""
    messages: int
    labels: dict[str, int]
    accuracy: float | None
    """Of the likeliest class, whatever the action."""
    ece: float
    review: float | None
    confusion: dict[str, dict[str, int]]
    """For each true class, how often each class was the likeliest."""
    baseline: BaselineFigures | None
    delay: int
    shuffled: bool
    unready: int
    """How many verdicts came before the filter had enough labels."""
    repeats: int
    refused: int
    reasons: list[Reason]
    warnings: list[str]


class SpamEvaluation(Evaluation, kw_only=True):
    roca: float | None
    error: float | None
    ham_rejected: float | None
    spam_accepted: float | None
    actions: dict[str, dict[str, int]]
    """For each true class, how often each action was taken."""
    thresholds: list[Budget]


class ClassesEvaluation(Evaluation, kw_only=True):
    macro_f1: float
    in_top: float | None
    """How often the true class was among those that the verdict lists."""
    accuracy_unreviewed: float | None
    classes: dict[str, ClassFigures]
    confidences: list[Confidence]


def evaluation(
    replay: Replay, budgets: Sequence[float], shuffled: bool
) -> SpamEvaluation | ClassesEvaluation:
    """The replay must have at least one message."""
    results = replay.results
    truth, predicted, action, probability = (
        results.truth,
        results.predicted,
        results.action,
        results.probability,
    )
    right = truth == predicted
    names = list(replay.classes)
    counts = np.bincount(truth, minlength=len(names))
    confusion = {name: dict.fromkeys(() if replay.multiclass else names, 0) for name in sorted(names)}
    for (true, guess), count in Counter(zip(truth, predicted, strict=True)).most_common():
        if guess != NO_CLASS:
            confusion[names[true]][names[guess]] = count
    common = Evaluation(
        messages=len(truth),
        labels=dict(sorted(zip(names, counts.tolist(), strict=True))),
        accuracy=percent_true(right),
        ece=measures.calibration_error(probability, right if replay.multiclass else truth == 1),
        review=percent_true(action == _REVIEW),
        confusion=confusion,
        baseline=_baseline(replay),
        delay=replay.delay,
        shuffled=shuffled,
        unready=int(np.sum(~results.ready)),
        repeats=replay.repeats,
        refused=replay.refusals.count,
        reasons=replay.refusals.reasons(),
        warnings=_warnings(replay),
    )
    if replay.multiclass:
        hits = np.bincount(truth[right], minlength=len(names))
        guesses = np.bincount(predicted[predicted != NO_CLASS], minlength=len(names))
        return ClassesEvaluation(
            **msgspec.structs.asdict(common),
            macro_f1=round(100 * float(np.mean(2 * hits / (counts + guesses))), 4),
            in_top=percent_true(results.listed),
            accuracy_unreviewed=percent_true(right[action != _REVIEW]),
            classes={
                name: ClassFigures(percent(hits[i], guesses[i]), percent(hits[i], counts[i]))
                for name, i in sorted(replay.classes.items())
            },
            confidences=[
                _confidence(replay, at) for at in sorted({*_CONFIDENCES, replay.settings.min_confidence})
            ],
        )
    spam = truth == 1
    # Until it is ready, the filter rejects nothing whatever the threshold.
    hams, spams = probability[results.ready & ~spam], probability[results.ready & spam]
    return SpamEvaluation(
        **msgspec.structs.asdict(common),
        roca=measures.area_above_roc(spam, results.score),
        error=percent_true(~right),
        ham_rejected=percent_true(action[~spam] == _REJECT),
        spam_accepted=percent_true(action[spam] == _ACCEPT),
        actions={
            name: dict(zip(ACTIONS, np.bincount(action[truth == i], minlength=3).tolist(), strict=True))
            for i, name in enumerate(names)
        },
        thresholds=[
            _budget(b, hams, spams, replay.settings.accept_below)
            for b in sorted(set(budgets))
            if len(hams) and len(spams)
        ],
    )


def _budget(budget: float, ham: measures.Floats, spam: measures.Floats, accept_below: float) -> Budget:
    threshold = max(measures.threshold_for(budget, ham, spam), accept_below)  # a lower one is refused
    return Budget(budget, threshold, percent_true(ham > threshold), percent_true(spam <= threshold))


def _confidence(replay: Replay, at: float) -> Confidence:
    """A class named spam is decided by `--reject-above`, so its verdicts stay as they were."""
    results = replay.results
    is_spam = results.predicted == replay.classes.get("spam", len(replay.classes))
    decided = np.where(is_spam, results.action != _REVIEW, results.ready & (results.probability >= at))
    return Confidence(at, percent_true(~decided), percent_true((results.truth == results.predicted)[decided]))


def _baseline(replay: Replay) -> BaselineFigures | None:
    if replay.baseline is None:
        return None
    results = replay.results
    roca = None if replay.multiclass else measures.area_above_roc(results.truth == 1, results.baseline_score)
    return BaselineFigures(
        replay.baseline.name, roca, percent_true(results.truth == results.baseline_predicted)
    )


def _warnings(replay: Replay) -> list[str]:
    warnings = []
    truth, unready = replay.results.truth, np.sum(~replay.results.ready)
    if truth.min() == truth.max():
        warnings.append("All messages have one label, so these figures say nothing about the filter.")
    elif measures.sorted_by_class(truth):
        warnings.append(
            "The messages are sorted by class, as no live stream is, so these figures mean little. "
            "Use --shuffle."
        )
    if 2 * unready > len(truth):
        warnings.append(f"{unready:,} of {len(truth):,} verdicts came before the filter had enough labels.")
    if 20 * replay.repeats > len(truth):
        warnings.append(f"{replay.repeats:,} messages repeat an earlier one, which makes them easy to judge.")
    return warnings
