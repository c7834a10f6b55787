"""The autopilot's actions: reject over a line, and spend the review share on what lies nearest to it."""

import zlib
from collections.abc import Iterable

import numpy as np

from streamnb.models.spam.guards import REVIEW_FLOOR
from streamnb.policy.line import Line, shift
from streamnb.policy.surge import Surge
from streamnb.records import Action, Verdict

DECIDES_FROM = 3
"""The model decides once it has this many labels of each class, the autopilot's own included."""
EXPLORES_FROM = 30
"""With this much ham and too little spam, it has a notion of what is unusual."""
REVIEW_BELOW = 0.5
"""The middle of the review band lies this far under the line: missed spam teaches the most."""
BURST = 20
"""How many unused reviews can be saved up."""
HEAD_START = 300
"""It starts with the reviews of this many messages, since the first labels teach most."""
AUDIT = 0.1
"""The part of the review share that is drawn at random."""
PATIENCE = 20
"""After this many reviews with no moderator's label, nobody is taken to be looking, and spam is not held."""
_LOWEST_CUT = REVIEW_FLOOR + 0.2
"""Whatever the ham cost, a text that one reporter alone calls spam is not rejected."""


class Pilot:
    """It belongs to one scoring process, and sees only that one's traffic."""

    def __init__(self, review_share: float, ham_cost: float, scores: Iterable[float] = ()) -> None:
        self._share, self._ham_cost = review_share, ham_cost
        self.line = Line(scores)
        self._spare = min(BURST / 2, HEAD_START * review_share)
        self._unanswered = 0
        self._surge = Surge()
        self._draw()

    def moderated(self) -> None:
        """A moderator has given a label."""
        self._unanswered = 0

    def action(self, score: float, ham_cost: float | None = None) -> Action:
        """What the thresholds alone give. It changes nothing. A tenant may have a `ham_cost` of its own."""
        cut = self._cut if ham_cost is None else self._cut_at(ham_cost)
        if abs(score - cut + REVIEW_BELOW) < self._width:
            return "review"
        return "reject" if score > cut else "accept"

    def see(self, score: float) -> None:
        if self.line.see(score):
            self._draw()

    def decide(self, verdict: Verdict, ham_cost: float | None = None) -> None:
        """Set the action for a message of the live traffic. No more go to review than the share allows."""
        self._earn(score := verdict.score)
        cut = self._cut if ham_cost is None else self._cut_at(ham_cost)
        verdict.action = "reject" if score > cut else "accept"
        surging = self._surge.see(score > cut)
        if self._spare < 1 or (score > cut and self._unanswered >= PATIENCE):
            return
        # Drawn by id, so that the sample is blind to the verdict.
        verdict.audit = zlib.crc32(verdict.id.encode()) < AUDIT * self._share * 2**32
        if surging:
            self._surge.checked()
        if verdict.audit or surging or abs(score - cut + REVIEW_BELOW) < self._width:
            verdict.action = "review"
            self._spare -= 1
            self._unanswered += 1

    def explore(self, verdict: Verdict) -> None:
        """While it knows ham but too little spam to decide: review what looks least like that ham."""
        self._earn(verdict.score)
        scores = self.line.sorted
        higher = len(scores) - scores.searchsorted(verdict.score)
        verdict.action = "accept"
        if self._spare >= 1 and higher < self._wanted() * len(scores):
            verdict.action = "review"
            self._spare -= 1

    def _earn(self, score: float) -> None:
        self.see(score)
        self._spare = min(BURST, self._spare + self._share)

    def _wanted(self) -> float:
        """The share of the traffic to review now: more while reviews are spare."""
        return self._share * (0.5 + 2 * self._spare / BURST)

    @property
    def thresholds(self) -> tuple[float, float]:
        """The log-odds under which it accepts, and over which it rejects."""
        middle = self._cut - REVIEW_BELOW
        return (
            (middle - self._width, max(middle + self._width, self._cut)) if self._share else (self._cut,) * 2
        )

    def _cut_at(self, ham_cost: float) -> float:
        return max(_LOWEST_CUT, self.line.at + shift(ham_cost))

    def _draw(self) -> None:
        """The band holds the share of recent scores that there is time for."""
        self._cut = self._cut_at(self._ham_cost)
        self._width = 1.0 if self._share else 0.0
        if self._share and len(self.line.sorted):
            distances = np.sort(np.abs(self.line.sorted - (self._cut - REVIEW_BELOW)))
            self._width = distances.item(min(int(self._wanted() * len(distances)), len(distances) - 1))
