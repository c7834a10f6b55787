"""The autopilot's thresholds: it rejects over a *line*, and spends the reviews on the nearest scores."""

import math
import zlib
from typing import Literal, NamedTuple

import numpy as np

from streamnb.data.answers import Verdict
from streamnb.data.message import Reading
from streamnb.data.records import Rule
from streamnb.models.odds import probability
from streamnb.policy import pseudo_labels
from streamnb.policy.budget import Allowance, Budget, Saved
from streamnb.policy.line import Line, shift
from streamnb.policy.mailboxes import Mailboxes
from streamnb.policy.pseudo_labels import Labels
from streamnb.policy.surge import Surge

REVIEW_BELOW = 0.9
"""The middle of the review band lies this far under the line, where a look saves as much on either side."""
AUDIT = 0.05
"""This share of the reviews is drawn at random from all messages, and as many from the rejected ones."""
PATIENCE = 20
"""After this many reviews with no answer, nobody is taken to be looking, and spam is not held."""
_LOWEST_CUT = -1.0
"""Whatever the ham cost, a text that is far likelier good is not rejected."""
_FEWEST = 25
"""With fewer scores, the review band reaches 1 to either side."""
_WAVES = 10_000


class Terms(NamedTuple):
    """What holds for one tenant's messages."""

    ham_cost: float
    budget: Budget


class _Cut:
    """The line at one ham cost, and how the recent scores lie around it."""

    def __init__(self, line: Line, ham_cost: float) -> None:
        self.at = max(_LOWEST_CUT, line.at + shift(ham_cost))
        self.probability, self.middle = probability(self.at), self.at - REVIEW_BELOW
        self.over = (np.count_nonzero(line.scores > self.at) + 1) / (len(line.scores) + 1)
        """The share of the traffic that is over the line."""
        self._distances = (
            np.sort(np.abs(line.scores - self.middle)) if len(line.scores) >= _FEWEST else np.ones(1)
        )

    def width(self, budget: Budget) -> float:
        """The review band holds the share of recent scores that there is time for."""
        count, wanted = len(self._distances), budget.wanted
        return wanted and self._distances.item(min(int(wanted * count), count - 1))

    def is_near(self, score: float, budget: Budget) -> bool:
        return abs(score - self.middle) < self.width(budget)


class AdaptiveThresholds:
    """Each scoring process has its own, which sees only that process's traffic."""

    def __init__(
        self,
        allowance: Allowance,
        ham_cost: float,
        line: Line,
        mailboxes: Mailboxes,
        saved: Saved | None = None,
    ) -> None:
        self._allowance, self._ham_cost, self.line, self.mailboxes = allowance, ham_cost, line, mailboxes
        self.part = 1.0
        """This process's share of the service's traffic."""
        self.unanswered = 0
        """How many messages it has held since a review was last answered."""
        self._budgets: dict[str | None, Budget] = {}
        self._saved = saved
        self._waves: set[str] = set()
        self._surge = Surge()
        self._cuts: dict[float, _Cut] = {}

    def terms(self, limits: Rule | None, reviews: Rule | None, *, live: bool) -> Terms:
        """By the rules that set a tenant's thresholds and its moderators' time, or else by the settings.

        Unless it is `live` this changes nothing, since the rules may be those of a dry run.
        """
        whose = reviews.tenant if reviews else None
        allowance = (
            Allowance(reviews.review_share or 0.0, reviews.reviews_per_day) if reviews else self._allowance
        )
        budget = self._budgets.get(whose)
        if not budget or (budget.allowance, budget.part) != (allowance, self.part):
            budget = Budget(
                allowance, self.part, budget.saved() if budget else None if whose else self._saved
            )
            if live:
                self._budgets[whose] = budget
        return Terms((limits and limits.ham_cost) or self._ham_cost, budget)

    def see(self, score: float, labels: Labels) -> None:
        if self.line.see(score, labels.given_spam):
            self._cuts = {}

    def settle(self) -> None:
        """The line's checks have changed."""
        self.line.settle()
        self._cuts = {}

    def read(
        self,
        reading: Reading,
        verdict: Verdict,
        terms: Terms,
        labels: Labels,
        time: int | None,
        returning: bool = False,
    ) -> None:
        """Fill in the reading: its thresholds, whether it is drawn for review, and a label to guess.

        Only live traffic has a `time`. It alone spends the review budget and moves the line. `returning` is
        as in a `Message`.
        """
        score, cut, budget = verdict.score, self._cut(terms.ham_cost), terms.budget
        reading.ready, reading.passage = labels.ready, reading.passage and labels.ready
        # The score of unfamiliar text means little, so it is accepted unless it is in the sample.
        decides = labels.ready and not reading.unfamiliar
        reading.reject_above = cut.probability if decides else 1.0
        reading.accept_below = math.nextafter(reading.reject_above, 2)
        if time is None:
            reading.drawn = "score" if decides and cut.is_near(score, budget) else None
            return
        budget.earn(time)
        watched = self.mailboxes.see(verdict.tenant, decides and score > cut.at)
        if labels.ready and not decides:
            drawn = _draw_of(verdict) < budget.share or score > cut.at or cut.is_near(score, budget)
            reading.drawn = "unfamiliar" if drawn and budget.spare >= 1 else None
        elif labels.spam or labels.ham >= pseudo_labels.FIRST_HAM:
            # With less ham, the model has no notion of what is unusual.
            if decides or labels.ham >= pseudo_labels.FIRST_HAM:
                reading.drawn = self._drawn(verdict, cut, budget, decides and score > cut.at)
            if not reading.skewed:
                share = self.mailboxes.spam_share
                reading.guess = pseudo_labels.guess(
                    score, reading, returning, watched, self.line, labels, share
                )
                self.see(score, labels)

    def held(self, budget: Budget, wave: str | None) -> None:
        """Pay for a live message that goes to review, whatever held it. Fewer are then drawn by score.

        A whole wave takes one review, and each process that sees the wave pays its share of that.
        """
        if wave is None:
            budget.spend()
            self.unanswered += 1
        elif wave not in self._waves:
            if len(self._waves) >= _WAVES:
                self._waves.clear()
            self._waves.add(wave)
            budget.spend(self.part)

    def _drawn(
        self, verdict: Verdict, cut: _Cut, budget: Budget, over: bool
    ) -> Literal["score", "audit"] | None:
        surging = self._surge.see(over)
        if budget.spare < 1 or (over and self.unanswered >= PATIENCE):
            return None
        if surging:
            self._surge.checked()
        if (draw := _draw_of(verdict)) < AUDIT * budget.share:
            return "audit"
        sampled = over and draw * cut.over < AUDIT * budget.share
        return "score" if surging or sampled or cut.is_near(verdict.score, budget) else None

    def thresholds(self, terms: Terms) -> tuple[float, float]:
        """The log-odds under which it accepts, and over which it rejects."""
        cut = self._cut(terms.ham_cost)
        width = cut.width(terms.budget)
        return (cut.middle - width, max(cut.middle + width, cut.at)) if width else (cut.at, cut.at)

    def _cut(self, ham_cost: float) -> _Cut:
        cuts = self._cuts
        return cuts.get(ham_cost) or cuts.setdefault(ham_cost, _Cut(self.line, ham_cost))


def _draw_of(verdict: Verdict) -> float:
    """From 0 to 1, by id, so that a sample is blind to the verdict."""
    return zlib.crc32(verdict.id.encode()) / 2**32
