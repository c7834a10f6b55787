"""The moderators' time: a budget of reviews, which grows with each message or with the clock."""

from typing import NamedTuple

from streamnb.data.durations import DAY

BURST, DEBT = 20, 100
"""For a budget that is a share: how many unused reviews are saved up, and how many may be owed."""
SAVED_DAYS = 0.25
"""For a number a day: how much is saved up, which carries a quiet night's reviews into the morning. At most
one day's reviews may be owed."""
HEAD_START = 5
"""The reviews that a new budget has, since the first labels teach most."""
_MESSAGES = 3000
"""A number a day is turned into a share of the traffic over about this many messages."""
_FIRST_SHARE, _FIRST_MESSAGES = 0.02, 100
"""The share to expect at first, and how many messages that guess is worth."""
_BEHIND = 1000
"""After so many messages in a row that are over a day behind, it was the latest time that was wrong."""


class Allowance(NamedTuple):
    share: float
    per_day: float | None
    """If this is set, `share` does not count."""


class Saved(NamedTuple):
    """What outlasts a restart, or a change of the allowance or of the part."""

    spare: float
    """The unused reviews, scaled up to the whole traffic."""
    time: int | None = None
    share: float | None = None
    """The share of the traffic that a number a day has come to."""


class Budget:
    """The budget of one process, which may see only a `part` of the service's traffic."""

    def __init__(self, allowance: Allowance, part: float = 1.0, saved: Saved | None = None) -> None:
        self.allowance, self.part = allowance, part
        (share, per_day), (spare, self._time, lately) = allowance, saved or Saved(HEAD_START)
        self._most: float = BURST * bool(share)
        self._debt: float = DEBT
        if per_day is not None:
            self._most, self._debt = per_day and max(SAVED_DAYS * per_day * part, 2), per_day * part
            share = per_day and (lately or _FIRST_SHARE)
        self.spare = min(spare * part, self._most)
        self.share = share
        """The share of the recent traffic that can be reviewed."""
        self._messages, self._behind = _FIRST_MESSAGES, 0

    def saved(self) -> Saved:
        return Saved(self.spare / self.part, self._time, self.share if self.allowance.per_day else None)

    def earn(self, time: int) -> None:
        """For one message. Its time may be out of order, or far off."""
        earned = self.share
        if self.allowance.per_day is not None:
            last = time if self._time is None else self._time
            self._behind = self._behind + 1 if time < last - DAY else 0
            self._time = time if self._behind >= _BEHIND else max(time, last)
            earned = self.allowance.per_day * self.part * min(max(time - last, 0) / DAY, 1)
            self._messages = min(self._messages + 1, _MESSAGES)
            self.share += (earned - self.share) / self._messages
        self.spare = min(self.spare + earned, self._most)

    def spend(self, reviews: float = 1) -> None:
        self.spare = max(self.spare - reviews, -self._debt)

    @property
    def wanted(self) -> float:
        """The share of the traffic to review now: more while reviews are spare."""
        return self._most and self.share * (0.5 + 2 * max(self.spare, 0) / self._most)
