"""Count waves over the verdicts of all scorers, each of which sees only its share of the copies."""

import threading
import time
from collections.abc import Sequence

import numpy as np

from streamnb.data.answers import Wave
from streamnb.storage.wave_rows import MAX_WAVES, WaveRow
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire.index import Scored

_GROWTH = 1.25
"""Scorers hear of a wave again once it is this much larger, so a large one costs the log few records."""
_SOONEST_SECONDS, _LATEST_SECONDS = 1, 300
"""The least and the most time between two notes on a wave that goes on. Without further notes, a scorer
that gets none of its copies would take it for ended."""


class WaveCounter:
    """The indexer calls `count`. A standby counts too, and takes the ids that the active labeler gave."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._replica = follower, follower.replica
        self._lock = threading.Lock()
        self._noted: dict[str, tuple[int, float]] = {}
        """For the latest waves in the log, the copies that their last note stated, and when it came."""
        self._changed: dict[str, bool] = {}
        """The waves that have had a copy since their last note, and whether a scorer missed one."""
        self.news = threading.Event()
        """Set when there is a wave of which no scorer has been told."""

    def count(self, scored: Sequence[Scored]) -> None:
        """Give the messages their waves, and remember them."""
        missed = self._mark(scored) if not self._follower.engine.model_settings.multiclass else ()
        self._replica.remember([seen for seen, _ in scored], missed)

    def _mark(self, scored: Sequence[Scored]) -> set[str]:
        """Returns the waves that a scorer did not know of, or whose labels it may not have known."""
        copies = [one for one in scored if one[0].sender and one[0].sketch]
        found = {index: wave for index, wave in enumerate(self._replica.count_copies(copies)) if wave}
        ids = self._ids([(wave, copies[index][0].wave) for index, wave in found.items()])
        missed = set()
        with self._lock:
            for index, wave in found.items():
                seen, id = copies[index][0], ids.get(wave.id, wave.id)
                if seen.wave is None or seen.model < self._follower.taught_at:
                    missed.add(id)
                self._changed[id] = self._changed.get(id, False) or seen.wave != id
                seen.wave, seen.audit = id, False
                if id not in self._noted:
                    self.news.set()
        return missed

    def _ids(self, marks: Sequence[tuple[Wave, str | None]]) -> dict[str, str]:
        """A wave takes the id that verdicts gave its copies, until the log has named it."""
        ids: dict[str, str] = {}
        for wave, given in marks:
            burst = self._replica.burst(wave.id)
            if not burst or burst.id != wave.id or wave.id in self._noted:
                continue
            if given and not self._replica.burst(given) and (burst.founders or given in self._noted):
                self._replica.rename_wave(wave.id, given)
                ids[wave.id] = given
        return ids

    def noted(self, wave: WaveRow) -> None:
        """The follower calls this for each note on a wave in the log."""
        with self._lock:
            self._noted.pop(wave.id, None)
            self._noted[wave.id] = wave.copies, time.monotonic()
            if len(self._noted) > MAX_WAVES:
                del self._noted[next(iter(self._noted))]

    def due(self) -> list[WaveRow]:
        """The waves that scorers should hear of now."""
        rows = []
        with self._lock:
            self.news.clear()
            for id, missed in list(self._changed.items()):
                burst, (copies, at) = self._replica.burst(id), self._noted.get(id, (0, -np.inf))
                pause = (
                    _SOONEST_SECONDS
                    if missed or (burst and burst.copies >= _GROWTH * copies)
                    else _LATEST_SECONDS
                )
                if burst is None or time.monotonic() - at >= pause:
                    del self._changed[id]
                    rows += [burst.row()] if burst and burst.id == id else []
        return rows
