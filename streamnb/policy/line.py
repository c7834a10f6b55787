"""Where spam starts, judged from the scores of recent traffic alone. All scores are log-odds of spam.

A model with few labels is unsure of its ham, and then a high score means less. So the line follows the upper
edge of the bulk of ham: the nearer that comes to 0, the further above 0 the line goes.
"""

import math
from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

WINDOW, REFRESH = 500, 25
"""The line is drawn from this many scores, and again after this many more."""
EDGE_QUANTILE = 0.8
EDGE_PRIOR, EDGE_PRIOR_SCORES = -3.0, 10
"""The edge of a young model, and how many scores that guess is worth."""
LINE_AT, LINE_SLOPE = 4.5, 0.6
USUAL_COST = 9
COST_GAIN = 1.5
"""Scores are too sure in the tail of ham, so a cost moves the line further than Bayes' rule would."""


def shift(ham_cost: float) -> float:
    """What a ham cost adds to the line."""
    return COST_GAIN * math.log(ham_cost / USUAL_COST)


class Line:
    def __init__(self, scores: Iterable[float] = ()) -> None:
        self.scores = array("d", scores)
        self._fresh = 0
        self._draw()

    def see(self, score: float) -> bool:
        """Returns whether the line was drawn again."""
        self.scores.append(score)
        self._fresh += 1
        if self._fresh < REFRESH:
            return False
        self._draw()
        return True

    def _draw(self) -> None:
        del self.scores[:-WINDOW]
        self._fresh = 0
        self.sorted: NDArray[np.float64] = np.sort(self.scores)
        ham = int(self.sorted.searchsorted(0.0))
        edge = self.sorted.item(int(EDGE_QUANTILE * ham)) if ham else 0.0
        edge = (ham * edge + EDGE_PRIOR_SCORES * EDGE_PRIOR) / (ham + EDGE_PRIOR_SCORES)
        self.at = max(0.0, LINE_AT + LINE_SLOPE * edge)
        """At the usual ham cost."""
