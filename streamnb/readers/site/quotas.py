"""How many mails of one class each mailbox and folder gives, so that no mailbox dominates."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median_low

_TIMES_THE_MEDIAN = 3
_LOWEST_CAP = 100
"""Without it, a site of nearly empty mailboxes would learn too little from its one full mailbox."""


def quotas(mailboxes: Sequence[Sequence[int]], window: int) -> list[list[int]]:
    """Of the mails that each folder of each mailbox has, how many to take.

    More than the `window` in all would push the first mailboxes out of the model again.
    """
    totals = list(map(sum, mailboxes))
    cap = max(_LOWEST_CAP, _TIMES_THE_MEDIAN * median_low([total for total in totals if total] or [0]))
    capped = _scaled([min(total, cap) for total in totals], window)
    return [_scaled(folders, most) for folders, most in zip(mailboxes, capped, strict=True)]


def _scaled(counts: Sequence[int], most: int) -> list[int]:
    """Reduced in proportion, if they add up to more. Rounding the running sums keeps the total exact."""
    if (total := sum(counts)) <= most:
        return list(counts)
    return [(b * most // total) - (a * most // total) for a, b in pairwise(accumulate(counts, initial=0))]
