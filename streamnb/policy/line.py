"""The *line*: the autopilot's reject threshold. All scores are log-odds of spam.

The traffic says where the line should lie: some way over the bulk of ham, where the scores have stopped
thinning out. What people say of the messages near it or over it then moves it, as far as they show need.
"""

import math
from collections.abc import Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

WINDOW, LATEST, REFRESH = 3000, 500, 100
"""How many scores are kept; from how many of the latest the bulk of ham is found; and, once there are many,
after how many new ones the line is drawn again."""
EDGE_QUANTILE = 0.95
EDGE_PRIOR, EDGE_PRIOR_SCORES = -2.5, 10
"""The upper edge of a young model's ham, and how many scores that guess is worth."""
LINE_AT, LINE_SLOPE, YOUTH = 3.6, 0.5, 6.0
"""The first guess of the line is `LINE_AT + LINE_SLOPE * edge`, plus `YOUTH` divided by the number of spam
labels, so that a young model rejects less."""
LEEWAY = 0.85
"""How far a guess of the line is expected to be off."""
THINNING, THIN_BELOW = 1.6, 0.6
"""How strongly the line avoids a place with many scores, and how far under itself it counts them."""
STEEPNESS, SLIPS = 0.85, 0.02
"""The true log-odds rise by this much for each point of score. This share of people's labels is wrong."""
CHECKS_HALF_LIFE = 30
"""A check weighs half after this many more, since the model that it checked has changed."""
UNASKED, UNASKED_HALF_LIFE = 0.3, 35
"""People speak up about mistakes only. So a label that came unasked weighs less, and half of that once this
many more messages have been over the line."""
DISTRUST = 3.0
"""With the line lifted by this much, the model's own notion of spam no longer counts."""
USUAL_COST = 9
COST_GAIN, FAR_GAIN = 0.33, 0.05
"""Near the line good messages thin out quickly, so a cost moves it less than Bayes' rule would. Far over it
they hardly do."""

_STEP, _LOWEST, _HIGHEST = 0.2, -5, 40
_GRID = np.arange(_LOWEST, _HIGHEST, _STEP)
"""The places that the line can take. At the top the probability is 1, and nothing is rejected."""
_OVER = _STEP * np.arange(1 - len(_GRID), len(_GRID))
_NEARNESS = np.exp(-0.5 * (_OVER + THIN_BELOW) ** 2)
_IS_SPAM = SLIPS + (1 - 2 * SLIPS) / (1 + np.exp(-STEEPNESS * _OVER) / USUAL_COST)
_SURPRISE = {True: -np.log(_IS_SPAM), False: -np.log(1 - _IS_SPAM)}
_FORGOTTEN = 0.02


class Check(msgspec.Struct, array_like=True, gc=False):
    """A label on a message that was drawn for review, or else was rejected."""

    position: int
    score: float
    spam: bool
    asked: bool
    weight: float


def shift(ham_cost: float) -> float:
    """What a ham cost adds to the line."""
    by_bayes = math.log(ham_cost / USUAL_COST)
    return by_bayes * (COST_GAIN + FAR_GAIN * abs(by_bayes))


class Line:
    def __init__(self, scores: Iterable[float], checks: Iterable[Check], spam_labels: int) -> None:
        self.scores: Floats = np.fromiter(scores, float)
        self.checks = list(checks)
        self._fresh: list[float] = []
        self.usual = 0.0
        """Where the traffic alone would put the line."""
        self._draw(spam_labels)

    def see(self, score: float, spam_labels: int) -> bool:
        """Returns whether the line was drawn again. `spam_labels` leaves out the autopilot's own."""
        self._fresh.append(score)
        if due := len(self._fresh) >= min(5 + len(self.scores) // 30, REFRESH):
            self._draw(spam_labels)
        return due

    def quantile(self, share: float) -> float:
        """A quantile of the latest scores."""
        return self._latest.item(int(share * len(self._latest))) if len(self._latest) else math.inf

    def seen(self) -> list[float]:
        return [*self.scores.tolist(), *(round(score, 2) for score in self._fresh[:])]

    def add(self, position: int, score: float, spam: bool, asked: bool) -> None:
        """Add a check. It counts from the next `settle`."""
        new = Check(position, score, spam, asked, 1.0 if asked else UNASKED)
        for check in self.checks:
            check.weight *= 0.5 ** (new.weight / CHECKS_HALF_LIFE)
        self.checks = [*(check for check in self.checks if check.weight > _FORGOTTEN), new]

    def _draw(self, spam_labels: int) -> None:
        fresh, self._fresh = np.round(self._fresh, 2), []
        self.scores = np.concatenate([self.scores, fresh])[-WINDOW:]
        self._latest = latest = np.sort(self.scores[-LATEST:])
        ham = int(latest.searchsorted(0.0))
        edge = latest.item(int(EDGE_QUANTILE * ham)) if ham else 0.0
        self.edge = (ham * edge + EDGE_PRIOR_SCORES * EDGE_PRIOR) / (ham + EDGE_PRIOR_SCORES)
        fading = 0.5 ** (int(np.count_nonzero(fresh > self.usual)) / UNASKED_HALF_LIFE)
        for check in (check for check in self.checks if not check.asked):
            check.weight *= fading
        guess = LINE_AT + LINE_SLOPE * self.edge + YOUTH / (1 + spam_labels)
        crowd = np.log1p(_summed_effect(self.scores[self.scores > _LOWEST], None, _NEARNESS))
        self.usual = _best(0.5 * ((_GRID - guess) / LEEWAY) ** 2 + THINNING * crowd)
        self.settle()

    def settle(self) -> None:
        """Weigh the checks. Far from the usual line a further step costs little, so a few good messages among
        sure rejections lift it over them, unless other checks show that rejecting pays."""
        doubt = 2 * np.log1p(((_GRID - self.usual) / LEEWAY) ** 2 / 3)
        for spam, surprise in _SURPRISE.items():
            if own := [(check.score, check.weight) for check in self.checks if check.spam == spam]:
                scores, weights = np.array(own).T
                doubt = doubt + _summed_effect(scores, weights, surprise)
        self.at = _best(doubt)
        """The line at the usual ham cost."""

    def alarms(self) -> list[str]:
        if self.at < self.usual + DISTRUST:
            return []
        return [
            "people have found too many good messages among its highest scores for rejecting those to pay, "
            "so it has raised its line: under that it holds what there is time for, and accepts the rest"
        ]


def _summed_effect(scores: Floats, weights: Floats | None, effect: Floats) -> Floats:
    """For each place of the line, the summed effect of these scores, by how far each is over it."""
    places = np.rint((scores.clip(_LOWEST, _HIGHEST - 6) - _LOWEST) / _STEP).astype(int)
    return np.correlate(effect, np.bincount(places, weights, len(_GRID)), "valid")[::-1]


def _best(costs: Floats) -> float:
    """The place of the least cost, but never under even odds."""
    return max(0.0, round(_GRID.item(costs.argmin()), 1))
