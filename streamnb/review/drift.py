"""Where the rate in a series of zeros and ones has changed, by river's ADWIN."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_VALUES = 64
"""ADWIN looks for a change after every 32 values, and needs two such runs to compare."""
_SURE = 20
"""The gain at which `_likeliest_change` is believed. Chance reaches it about once in a thousand series."""


class Stretch(NamedTuple):
    """A run of the series in which the rate holds."""

    start: int
    length: int
    rate: float

    @property
    def low(self) -> float:
        return interval(self.rate, self.length)[0]

    @property
    def high(self) -> float:
        return interval(self.rate, self.length)[1]


def interval(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share seen in some trials."""
    if not trials:
        return 0.0, 1.0
    spread = 1.96**2 / trials
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + sign * margin) / (1 + spread) for sign in (-1, 1))
    return max(low, 0.0) if share else 0.0, min(high, 1.0)


def stretches(values: Sequence[int]) -> list[Stretch]:
    """The series, cut at each change. It must not be empty."""
    from river.drift import ADWIN  # this loads SciPy, which a process that only scores need not wait for

    series, detector, cuts = np.array(values, np.int64), ADWIN(), [0]
    for end, value in enumerate(values, 1):
        detector.update(value)
        if detector.drift_detected:
            cuts.append(cuts[-1] + _likeliest_change(series[cuts[-1] : end])[0])  # ADWIN reports it late
    # ADWIN is slow where ones are rare: it takes 800 values to see a rate of 5% fall to nothing.
    if len(present := series[cuts[-1] :]) >= MIN_VALUES and (change := _likeliest_change(present))[1] > _SURE:
        cuts.append(cuts[-1] + change[0])
    return [Stretch(a, b - a, float(series[a:b].mean())) for a, b in pairwise([*cuts, len(series)])]


def _likeliest_change(values: NDArray[np.int64]) -> tuple[int, float]:
    """The place at which two rates fit best, and twice the log-likelihood that they gain over one."""

    def fit(ones: NDArray[np.int64], length: NDArray[np.int64]) -> NDArray[np.float64]:
        counts = np.stack([ones, length - ones])
        likelihood: NDArray[np.float64] = (counts * np.log(counts.clip(1) / length)).sum(axis=0)
        return likelihood

    ones, lengths = np.cumsum(values), np.arange(1, len(values) + 1)
    split = fit(ones[:-1], lengths[:-1]) + fit(ones[-1] - ones[:-1], lengths[-1] - lengths[:-1])
    return int(split.argmax()) + 1, 2 * float(split.max() - fit(ones[-1:], lengths[-1:])[0])
