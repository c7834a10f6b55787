"""The arithmetic of evaluation, on arrays with one entry for each message."""

import math
from decimal import ROUND_CEILING, Decimal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Counts = NDArray[np.int64]

_BINS = 10


def percent(part: float, whole: float) -> float | None:
    return round(100 * float(part / whole), 4) if whole else None


def percent_true(flags: Flags) -> float | None:
    return percent(flags.sum(), len(flags))


def area_above_roc(spam: Flags, scores: Floats) -> float | None:
    """(1-ROCA)%: of all pairs of a ham and a spam, the share in the wrong order. A tie counts half."""
    hams, spams = np.sort(scores[~spam]), scores[spam]
    if not len(hams) or not len(spams):
        return None
    right = np.searchsorted(hams, spams, "left").sum() + np.searchsorted(hams, spams, "right").sum()
    return round(100 * (1 - int(right) / (2 * len(hams) * len(spams))), 4)


def roc_curve(spam: Flags, scores: Floats) -> tuple[Floats, Floats]:
    """Ham lost and spam missed, in percent, at every threshold from the highest down."""
    thresholds = np.append(np.unique(scores)[::-1], -np.inf)
    hams, spams = np.sort(scores[~spam]), np.sort(scores[spam])
    lost = 1 - np.searchsorted(hams, thresholds, "right") / len(hams)
    return 100 * lost, 100 * np.searchsorted(spams, thresholds, "right") / len(spams)


def threshold_for(budget: float, ham: Floats, spam: Floats) -> float:
    """The threshold that rejects the most spam, and at most `budget` percent of the ham.

    It has as few digits as will do, so that it can be typed.
    """
    allowed = math.floor(Decimal(str(budget)) * len(ham) / 100)
    lowest = float(np.sort(ham)[-1 - allowed]) if allowed < len(ham) else 0.0
    next_spam = float(spam[spam > lowest].min(initial=np.inf))
    for digits in range(1, 17):
        rounded = float(Decimal(str(lowest)).quantize(Decimal(10) ** -digits, ROUND_CEILING))
        if rounded < next_spam:
            return rounded
    return lowest


def calibration(probabilities: Floats, came_true: Flags) -> tuple[Floats, Floats, Counts]:
    """For each tenth of the range that has messages: their mean probability, true share and number."""
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    said, true = (np.bincount(bins, values)[used] / counts[used] for values in (probabilities, came_true))
    return said, true, counts[used]


def calibration_error(probabilities: Floats, came_true: Flags) -> float:
    said, true, counts = calibration(probabilities, came_true)
    return round(100 * float(np.average(np.abs(said - true), weights=counts)), 4)


def learning_window(messages: int) -> int:
    return max(20, messages // 10)


def learning_curve(wrong: Flags, points: int = 200) -> tuple[Counts, Floats]:
    """At intervals, the percentage of errors in the latest window of messages."""
    window = learning_window(len(wrong))
    ends = np.unique(np.linspace(min(len(wrong), window // 4), len(wrong), points).astype(np.int64))
    starts = np.maximum(ends - window, 0)
    totals = np.append(0, np.cumsum(wrong))
    return ends, 100 * (totals[ends] - totals[starts]) / (ends - starts)


def sorted_by_class(truth: Counts) -> bool:
    """Whether the class changes far less often from one message to the next than in a mixed stream."""
    counts = np.bincount(truth)
    fewest = np.count_nonzero(counts) - 1
    by_chance = len(truth) - float((counts.astype(float) ** 2).sum()) / len(truth)
    changes = np.count_nonzero(np.diff(truth))
    return bool(fewest and (changes < by_chance / 20 or changes == fewest <= by_chance / 3))
