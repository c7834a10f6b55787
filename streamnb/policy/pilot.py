"""The autopilot's thresholds: it rejects over a line, and spends the review share on what lies nearest."""

import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np

from streamnb.message import Reading
from streamnb.models.odds import probability
from streamnb.policy.line import Line, shift
from streamnb.policy.surge import Surge
from streamnb.records import Verdict

DECIDES_FROM = 3
"""The model decides once it has this many labels of each class, the autopilot's own included."""
EXPLORES_FROM = 30
"""With this much ham and too little spam, it has a notion of what is unusual."""
REVIEW_BELOW = 0.5
"""The middle of the review band lies this far under the line: missed spam teaches the most."""
BURST, DEBT = 20, 100
"""How many unused reviews can be saved up, and how many of the guards' holds are made up for."""
HEAD_START = 300
"""It starts with the reviews of this many messages, since the first labels teach most."""
AUDIT = 0.1
"""The part of the review share that is drawn at random."""
PATIENCE = 20
"""After this many reviews with no moderator's label, nobody is taken to be looking, and spam is not held."""
_LOWEST_CUT = -1.0
"""Whatever the ham cost, a text that is far likelier good is not rejected."""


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

    def see(self, score: float) -> None:
        if self.line.see(score):
            self._draw()

    def read(
        self,
        reading: Reading,
        verdict: Verdict,
        ham_cost: float | None,
        labels: Mapping[str, int],
        live: bool,
    ) -> None:
        """Give the reading its line, and say whether it is drawn for review. A tenant may have a `ham_cost`.

        Of the `live` traffic no more is drawn than the share allows. Any other changes nothing here.
        """
        score, cut = verdict.score, self._cut if ham_cost is None else self._cut_at(ham_cost)
        reading.ready = labels.get("ham", 0) >= DECIDES_FROM <= labels.get("spam", 0)
        reading.reject_above = probability(cut) if reading.ready else 1.0
        reading.accept_below = math.nextafter(reading.reject_above, 2)
        if not reading.ready:
            reading.passage = False
            reading.drawn = "score" if live and self._is_unusual(score, labels) else None
        elif reading.unfamiliar:  # its score means little, so it is accepted unless it is in the sample
            reading.reject_above, reading.accept_below = 1.0, math.nextafter(1.0, 2)
            reading.drawn = "unfamiliar" if live and self._is_sampled(verdict, cut) else None
        elif live:
            reading.drawn = self._drawn(verdict, cut)
        elif self._is_near(score, cut):
            reading.drawn = "score"

    def held(self) -> None:
        """A message of the live traffic goes to review. A guard's holds are made up for by drawing fewer."""
        self._spare = max(self._spare - 1, -DEBT)
        self._unanswered += 1

    def _drawn(self, verdict: Verdict, cut: float) -> Literal["score", "audit"] | None:
        self.see(score := verdict.score)
        self._earn()
        surging = self._surge.see(score > cut)
        if self._spare < 1 or (score > cut and self._unanswered >= PATIENCE):
            return None
        if surging:
            self._surge.checked()
        # Drawn by id, so that the sample is blind to the verdict.
        if zlib.crc32(verdict.id.encode()) < AUDIT * self._share * 2**32:
            return "audit"
        return "score" if surging or self._is_near(score, cut) else None

    def _is_sampled(self, verdict: Verdict, cut: float) -> bool:
        """Of unfamiliar text it takes what would be rejected or nearly so, and a little of the rest."""
        self._earn()
        at_random = zlib.crc32(verdict.id.encode()) < self._share * 2**32
        return self._spare >= 1 and (at_random or verdict.score > cut or self._is_near(verdict.score, cut))

    def _is_near(self, score: float, cut: float) -> bool:
        return abs(score - cut + REVIEW_BELOW) < self._width

    def _is_unusual(self, score: float, labels: Mapping[str, int]) -> bool:
        """While it knows ham but too little spam to decide, it reviews what looks least like that ham."""
        if labels.get("ham", 0) < EXPLORES_FROM:
            return False
        self.see(score)
        self._earn()
        scores = self.line.sorted
        return self._spare >= 1 and bool(
            len(scores) - scores.searchsorted(score) < self._wanted() * len(scores)
        )

    def _earn(self) -> None:
        self._spare = min(BURST, self._spare + self._share)

    def _wanted(self) -> float:
        """The share of the traffic to review now: more while reviews are spare."""
        return self._share * (0.5 + 2 * max(self._spare, 0) / BURST)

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
