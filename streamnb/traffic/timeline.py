"""How old a stored time is, on a clock that may be set forward or back."""

from typing import NamedTuple

import msgspec

from streamnb.data.durations import Span

_JUMP = 1000
"""The clock has jumped if it is this many milliseconds off the time that has passed."""
_KEPT_JUMPS = 100


class Instant(NamedTuple):
    """What the machine's two clocks said at one moment."""

    wall: int
    steady: int
    """The monotonic clock. It is never set, but starts afresh with each boot."""
    boot: str


class Jump(NamedTuple):
    before: int
    after: int
    unwatched: int
    """It happened up to this long before it was noticed."""


class Timeline(msgspec.Struct):
    """What a file knows of the clock. It is kept there, so that a jump between two runs is seen too."""

    last: Instant
    jumps: list[Jump] = []

    def advance(self, now: Instant) -> None:
        """Across a reboot only a jump back can be told from time that has passed."""
        same_boot = now.boot == self.last.boot and now.steady >= self.last.steady
        passed = now.steady - self.last.steady if same_boot else max(now.wall - self.last.wall, 0)
        if abs(now.wall - self.last.wall - passed) > _JUMP:
            self.jumps = [*self.jumps, Jump(self.last.wall + passed, now.wall, passed)][-_KEPT_JUMPS:]
        self.last = now

    def within(self, period: int) -> Span:
        """The clock read nothing outside these times during the last period. So a time outside is older."""
        first = last = time = self.last.wall
        left = period
        for before, after, unwatched in reversed(self.jumps):
            if time - after >= left:
                break
            first, last, left, time = (
                min(first, after - unwatched),
                max(last, before),
                left - (time - after),
                before,
            )
        return min(first, time - left), last
