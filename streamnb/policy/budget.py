"""The moderators' time: reviews are earned by the message or by the hour, and spent by the look."""

from typing import NamedTuple

BURST, DEBT = 20, 100
"""How many unused reviews of a share can be saved up, and how many looks over a budget are made up for."""
SAVED_DAYS = 0.25
"""The same for a number a day: enough to carry a quiet night's reviews into the morning."""
HEAD_START = 5
"""It starts with so many, since the first labels teach most."""
_DAY = 86_400_000
_MESSAGES = 3000
"""A number a day becomes a share of about this many messages."""


class Allowance(NamedTuple):
    share: float
    per_day: float | None
    """If there is one, the share does not count."""


class Budget:
    """That of one process, which may see only a `part` of the service's traffic."""

    def __init__(self, allowance: Allowance, part: float = 1.0, spare: float | None = None) -> None:
        self.allowance, self.part = allowance, part
        share, per_day = allowance
        self._most = (
            BURST * bool(share) if per_day is None else per_day and max(SAVED_DAYS * per_day * part, 2)
        )
        start = HEAD_START * (1 if per_day is None else part)
        self.spare = min(start if spare is None else spare, self._most)
        self.share = share if per_day is None else 0.02 * bool(per_day)
        """Of the traffic, as it has been lately."""
        self._messages = 100
        self._time: int | None = None

    def earn(self, time: int) -> None:
        """For one message. Its time may be a little out of order, or far off."""
        earned = self.share
        if self.allowance.per_day is not None:
            if self._time is None or time < self._time - _DAY:
                self._time = time
            earned = self.allowance.per_day * self.part * min(max(time - self._time, 0) / _DAY, 1)
            self._time, self._messages = max(time, self._time), min(self._messages + 1, _MESSAGES)
            self.share += (earned - self.share) / self._messages
        self.spare = min(self.spare + earned, self._most)

    def spend(self, looks: float = 1) -> None:
        self.spare = max(self.spare - looks, -DEBT)

    @property
    def wanted(self) -> float:
        """The share of the traffic to review now: more while reviews are spare."""
        return self._most and self.share * (0.5 + 2 * max(self.spare, 0) / self._most)
