"""Count waves over the verdicts of all scorers, each of which sees only its share of the copies."""

import threading
import time
from collections.abc import Sequence
from math import inf

from streamnb.data.answers import Wave
from streamnb.storage.wave_rows import MAX_WAVES, WaveRow
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire.index import Scored

_GROWTH = 1.25
"""A wave is logged again once it is this much larger, so a large wave costs the log few records."""
_SOONEST_SECONDS, _LATEST_SECONDS = 1, 300
"""The least and the most time between two log records on a growing wave. Without further records, a scorer
that gets none of its copies would take the wave for ended."""


class WaveCounter:
    """The indexer calls `count`. A standby counts too, and takes the ids that the active labeler gave."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._replica = follower, follower.replica
        self._lock = threading.Lock()
        self._logged: dict[str, tuple[int, float]] = {}
        """For the latest waves in the log, how many copies their last record stated, and when that came."""
        self._changed: dict[str, bool] = {}
        """The waves that have had a copy since they were last logged, and whether a scorer missed one."""
        self.new_wave = threading.Event()
        """Set when there is a wave of which no scorer has been told."""

    def count(self, scored: Sequence[Scored]) -> set[str]:
        """Give the messages their waves. Returns the waves whose new copies must be decided again, because
        their scorer did not know of the wave, or may not have known of its labels."""
        copies = [one for one in scored if one[0].sender and one[0].sketch]
        if not copies or self._follower.engine.model_settings.multiclass:
            return set()
        found = {index: wave for index, wave in enumerate(self._replica.count_copies(copies)) if wave}
        ids = self._adopt_ids([(wave, copies[index][0].wave) for index, wave in found.items()])
        missed = set()
        with self._lock:
            for index, wave in found.items():
                seen, id = copies[index][0], ids.get(wave.id, wave.id)
                if seen.wave is None or seen.model < self._follower.taught_at:
                    missed.add(id)
                self._changed[id] = self._changed.get(id, False) or seen.wave != id
                seen.wave, seen.audit = id, False
                if id not in self._logged:
                    self.new_wave.set()
        return missed

    def _adopt_ids(self, marks: Sequence[tuple[Wave, str | None]]) -> dict[str, str]:
        """Until it is logged, a wave takes the id that a scorer gave its copies. Returns old to new."""
        ids: dict[str, str] = {}
        for wave, given in marks:
            burst = self._replica.burst(wave.id)
            if not burst or burst.id != wave.id or wave.id in self._logged:
                continue
            if given and not self._replica.burst(given) and (burst.founders or given in self._logged):
                self._replica.rename_wave(wave.id, given)
                ids[wave.id] = given
        return ids

    def on_logged(self, wave: WaveRow) -> None:
        """The follower calls this for each wave that it reads in the log."""
        with self._lock:
            self._logged.pop(wave.id, None)
            self._logged[wave.id] = wave.copies, time.monotonic()
            if len(self._logged) > MAX_WAVES:
                del self._logged[next(iter(self._logged))]

    def due(self) -> list[WaveRow]:
        """The waves to write to the log now, for the scorers."""
        rows = []
        with self._lock:
            self.new_wave.clear()
            for id, missed in list(self._changed.items()):
                burst, (copies, at) = self._replica.burst(id), self._logged.get(id, (0, -inf))
                grown = burst and burst.copies >= _GROWTH * copies
                pause = _SOONEST_SECONDS if missed or grown else _LATEST_SECONDS
                if burst is None or time.monotonic() - at >= pause:
                    del self._changed[id]
                    rows += [burst.row()] if burst and burst.id == id else []
        return rows
