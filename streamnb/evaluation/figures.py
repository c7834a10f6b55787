"""The figures of a finished trial, as `eval` prints them."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.evaluation import measures
from streamnb.evaluation.loop_figures import LoopFigures
from streamnb.evaluation.measures import percent
from streamnb.evaluation.prequential import ACTIONS, NO_CLASS, Trial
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
    """The threshold for a share of ham that may be lost, and what it would have done once ready."""

    budget: float
    reject_above: float
    ham_lost: float | None
    spam_missed: float | None
    """All that is not rejected, so review too."""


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


def evaluation(trial: Trial, budgets: Sequence[float], shuffled: bool) -> SpamEvaluation | ClassesEvaluation:
    """The trial must have at least one message."""
    truth, predicted, action = (np.array(column) for column in (trial.truth, trial.predicted, trial.action))
    probability, right = np.array(trial.probability), truth == predicted
    names = list(trial.classes)
    counts = np.bincount(truth, minlength=len(names))
    confusion = {name: dict.fromkeys(() if trial.multiclass else names, 0) for name in sorted(names)}
    for (true, said), count in Counter(zip(trial.truth, trial.predicted, strict=True)).most_common():
        if said != NO_CLASS:
            confusion[names[true]][names[said]] = count
    common = Evaluation(
        messages=len(truth),
        labels=dict(sorted(zip(names, counts.tolist(), strict=True))),
        accuracy=percent(right),
        ece=measures.calibration_error(probability, right if trial.multiclass else truth == 1),
        review=percent(action == _REVIEW),
        confusion=confusion,
        baseline=_baseline(trial),
        delay=trial.delay,
        shuffled=shuffled,
        unready=trial.ready.count(False),
        repeats=trial.repeats,
        refused=trial.refusals.count,
        reasons=trial.refusals.reasons(),
        warnings=_warnings(trial),
    )
    if trial.multiclass:
        hits = np.bincount(truth[right], minlength=len(names))
        guesses = np.bincount(predicted[predicted != NO_CLASS], minlength=len(names))
        return ClassesEvaluation(
            **msgspec.structs.asdict(common),
            macro_f1=round(100 * float(np.mean(2 * hits / (counts + guesses))), 4),
            in_top=percent(np.array(trial.listed, bool)),
            accuracy_unreviewed=percent(right[action != _REVIEW]),
            classes={
                name: ClassFigures(_share(hits[i], guesses[i]), _share(hits[i], counts[i]))
                for name, i in sorted(trial.classes.items())
            },
            confidences=[
                _confidence(trial, at) for at in sorted({*_CONFIDENCES, trial.settings.min_confidence})
            ],
        )
    spam = truth == 1
    # Until it is ready, the filter rejects nothing whatever the threshold.
    ready = np.array(trial.ready, bool)
    hams, spams = probability[ready & ~spam], probability[ready & spam]
    return SpamEvaluation(
        **msgspec.structs.asdict(common),
        roca=measures.area_above_roc(spam, np.array(trial.score)),
        error=percent(~right),
        ham_rejected=percent(action[~spam] == _REJECT),
        spam_accepted=percent(action[spam] == _ACCEPT),
        actions={
            name: dict(zip(ACTIONS, np.bincount(action[truth == i], minlength=3).tolist(), strict=True))
            for i, name in enumerate(names)
        },
        thresholds=[
            _budget(b, hams, spams, trial.settings.accept_below)
            for b in sorted(set(budgets))
            if len(hams) and len(spams)
        ],
    )


def _share(part: int, whole: int) -> float | None:
    return round(100 * float(part / whole), 4) if whole else None


def _budget(budget: float, ham: measures.Floats, spam: measures.Floats, accept_below: float) -> Budget:
    threshold = max(measures.threshold_for(budget, ham, spam), accept_below)  # a lower one is refused
    return Budget(budget, threshold, percent(ham > threshold), percent(spam <= threshold))


def _confidence(trial: Trial, at: float) -> Confidence:
    """A class named spam is decided by `--reject-above`, so its verdicts stay as they were."""
    predicted = np.array(trial.predicted)
    sure = np.array(trial.ready, bool) & (np.array(trial.probability) >= at)
    is_spam = predicted == trial.classes.get("spam", len(trial.classes))
    decided = np.where(is_spam, np.array(trial.action) != _REVIEW, sure)
    return Confidence(at, percent(~decided), percent((np.array(trial.truth) == predicted)[decided]))


def _baseline(trial: Trial) -> BaselineFigures | None:
    if trial.baseline is None:
        return None
    truth = np.array(trial.truth)
    roca = None if trial.multiclass else measures.area_above_roc(truth == 1, np.array(trial.baseline_score))
    return BaselineFigures(trial.baseline.name, roca, percent(truth == np.array(trial.baseline_predicted)))


def _warnings(trial: Trial) -> list[str]:
    warnings = []
    truth = np.array(trial.truth, np.int64)
    if truth.min() == truth.max():
        warnings.append("All messages have one label, so these figures say nothing about the filter.")
    elif measures.sorted_by_class(truth):
        warnings.append(
            "The messages are sorted by class, as no live stream is, so these figures mean little. "
            "Use --shuffle."
        )
    unready = trial.ready.count(False)
    if 2 * unready > len(truth):
        warnings.append(f"{unready:,} of {len(truth):,} verdicts came before the filter had enough labels.")
    if 20 * trial.repeats > len(truth):
        warnings.append(f"{trial.repeats:,} messages repeat an earlier one, which makes them easy to judge.")
    return warnings
