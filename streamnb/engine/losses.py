"""Estimate how much spam was delivered, and how many good messages were rejected.

Reviews show how likely spam is at some scores, and the verdicts are counted by score. Many curves from
score to probability are drawn and weighed by how well they fit the reviews. Their spread gives the 95%
intervals. Only verdicts that a score decided are covered, and holds that ran out.
"""

from collections.abc import Collection
from functools import cache

import numpy as np
from numpy.typing import NDArray

from streamnb.data.durations import HOUR
from streamnb.data.status import Count, Losses
from streamnb.intake.clock import moment
from streamnb.storage.scores import FARTHEST, Scores

FEWEST_REVIEWS = 20
MOST_REVIEWS = 100
"""No curve is exactly right, so any number of reviews counts as fewer than this."""
MIDDLE = 2.5
"""The standard deviation of the score at which spam is as likely as not."""
STEEPNESS, SURE_MISTAKES, SLIPS = (0.5, 2.5), (0.0001, 0.1), (0.005, 0.15)
"""The ranges of the curve's slope, and of the shares of good messages among the highest scores and of wrong
reviews."""
_CURVES, _DRAWS = 10_000, 2000

Floats = NDArray[np.float32]


@cache
def _curves() -> tuple[Floats, Floats, Floats]:
    """For each curve and whole score: how likely spam is; and the log-likelihoods of both answers."""
    chance = np.random.default_rng(0)
    steepness, mistakes, slips = (
        np.exp(chance.uniform(np.log(low), np.log(high), (_CURVES, 1)))
        for low, high in (STEEPNESS, SURE_MISTAKES, SLIPS)
    )
    over = np.arange(-FARTHEST, FARTHEST + 1) - chance.normal(0, MIDDLE, (_CURVES, 1))
    spam = ((1 - mistakes) / (1 + np.exp(-steepness * over))).astype(np.float32)
    said = (slips + (1 - 2 * slips) * spam).astype(np.float32)
    return spam, np.log(said), np.log1p(-said)


def losses(scores: Scores, since: int, tenants: Collection[str] | None = None) -> Losses:
    """From the start of the hour that `since` is in."""
    since -= since % HOUR
    verdicts, labels = scores.verdicts(since, tenants), scores.labels(since, tenants)
    spams, hams = labels["review", "spam"], labels["review", "ham"]
    if (reviews := int(spams.sum() + hams.sum())) < FEWEST_REVIEWS:
        return Losses(moment(since), reviews, None, None)
    spam, said_spam, said_ham = _curves()
    fit = np.einsum("cs,s->c", said_spam, spams) + np.einsum("cs,s->c", said_ham, hams)
    weights, chance = np.exp((fit - fit.max()) / (1 + reviews / MOST_REVIEWS)), np.random.default_rng(0)
    drawn = spam[chance.choice(_CURVES, _DRAWS, p=weights / weights.sum())]

    def count(action: str, label: str, shares: Floats) -> Count:
        """It is no less than the mistakes that moderators have corrected."""
        mistakes = chance.binomial(verdicts[action], shares).sum(axis=1).clip(labels[action, label].sum())
        return Count(*np.quantile(mistakes, [0.5, 0.025, 0.975], method="nearest").tolist())

    return Losses(moment(since), reviews, count("accept", "spam", drawn), count("reject", "ham", 1 - drawn))
