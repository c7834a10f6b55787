"""The autopilot's own labels on Kafka: chosen from the verdicts of all scorers, and given by one labeler."""

import threading
import time
from collections.abc import Sequence

from streamnb.ledger.entries import Label, Lapse
from streamnb.ledger.standing import AUTOPILOT_WINDOW
from streamnb.storage.recent import Fetch, Remembered
from streamnb_consumers.log.follower import Follower

PER_SECOND, BURST = 50, 2 * AUTOPILOT_WINDOW
"""Every replica learns each label, and the log keeps it for up to a day. This rate renews both windows in
about three minutes, so a higher one would cost more and teach nothing more."""


class SelfTraining:
    """A standby watches the traffic too, so that it has the thresholds and alarms when it takes over."""

    def __init__(self, follower: Follower, *, scores: bool) -> None:
        """`scores` says whether this process has a scorer, and so thresholds of its own to show."""
        self._follower, self._scores = follower, scores
        self._lock = threading.Lock()
        self._revoked_at = 0
        self._allowed, self._allowed_at = float(BURST), time.monotonic()

    def observe(self, messages: Sequence[Remembered]) -> None:
        with self._lock:
            self._heed_revocation()
            self._follower.replica.observe(messages, self._revoked_at, mirror=not self._scores)

    def take(self, fetch: Fetch) -> list[Label | Lapse]:
        """The labels to append. Those past the rate are dropped before their text is fetched."""
        with self._lock:
            self._heed_revocation()
        now = time.monotonic()
        allowed = min(BURST, self._allowed + (now - self._allowed_at) * PER_SECOND)
        labels = self._follower.replica.guesses(int(allowed), fetch)
        self._allowed, self._allowed_at = allowed - len(labels), now
        return labels

    def _heed_revocation(self) -> None:
        """Verdicts from before a revocation rest on what was revoked, and must not teach it again."""
        if self._follower.revoked_at != self._revoked_at:
            self._revoked_at = self._follower.revoked_at
            self._follower.replica.discard_guesses()
