"""Count waves over the verdicts of all scorers, each of which sees only its share of the copies."""

import threading
import time
from collections.abc import Iterable, Sequence

import numpy as np

from streamnb.engine import clock
from streamnb.features.sketch import SKETCH_BYTES, as_sketches, hash_together, sketch
from streamnb.message import Message
from streamnb.records import Wave
from streamnb.storage.recent import Sighting
from streamnb.storage.revisions import Cause
from streamnb.storage.waves import WaveRow
from streamnb.traffic.waves import MAX_WAVES
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire.answers import Heard

_LARGEST_SAMPLE = 32 * SKETCH_BYTES
"""Of the sketches by which a scorer knows a wave's copies. It bounds the size of a note in the log."""
_GROWTH = 1.25
"""Scorers hear of a wave again once it is this much larger, so a large one costs the log few records."""
_SOONEST_SECONDS, _LATEST_SECONDS = 1, 300
"""The least and the most time between two notes on a wave that goes on. Without further notes, a scorer
that gets none of its copies would take it for ended."""


class WaveCounter:
    """The indexer calls `count`. A standby counts too, and takes the ids that the active labeler gave."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._engine, self._waves = follower, follower.engine, follower.engine.memory.waves
        self._lock = threading.Lock()
        self._noted: dict[str, tuple[int, float]] = {}
        """For the latest waves in the log, the copies that their last note stated, and when it came."""
        self._changed: dict[str, bool] = {}
        """The waves that have had a copy since their last note, and whether a scorer missed one."""
        self.news = threading.Event()
        """Set when there is a wave of which no scorer has been told."""

    def count(self, heard: Sequence[Heard]) -> None:
        """Give the sightings their sketches and waves, and remember them."""
        missed = self._mark(heard) if not self._engine.model_settings.multiclass else {}
        memory = self._engine.memory
        memory.add([one.seen for one in heard])
        if missed:  # their scorers did not know of the wave, or of a label that may decide it
            with self._engine.store.database.transaction(durable=False) as tables:
                memory.save_in(tables, clock.now())
                for wave, first in missed.items():
                    above = min(tables.recent.numbers(id=first), default=1) - 1
                    tables.causes.add(Cause.of_wave(wave)._replace(above=above))

    def _mark(self, heard: Sequence[Heard]) -> dict[str, str]:
        """Returns, for each wave, the id of the first copy whose verdict may be out of date."""
        carried = [(seen, seen.document) for seen, _ in heard if seen.document]
        made = hash_together([document for _, document in carried]).sketches if carried else ()
        for (seen, _), one in zip(carried, made, strict=True):
            seen.sketch = one.tobytes()
        copies = [
            (s, Message(s.id, document, s.tenant, s.time if s.sent is None else s.sent))
            for s, outline in heard
            if s.sender and s.sketch and (document := s.document or outline)
        ]
        sketches = np.array(as_sketches(b"".join(seen.sketch or b"" for seen, _ in copies)))
        found = self._waves.see([message for _, message in copies], sketches, clock.now())
        ids = self._ids([(wave, copies[index][0].wave) for index, wave in found.items()])
        missed: dict[str, str] = {}
        with self._lock:
            for index, wave in found.items():
                seen, id = copies[index][0], ids.get(wave.id, wave.id)
                if seen.wave is None or seen.model < self._follower.taught_at:
                    missed.setdefault(id, seen.id)
                self._changed[id] = self._changed.get(id, False) or seen.wave != id
                seen.wave, seen.by_model, seen.audit = id, False, False
                if id not in self._noted:
                    self.news.set()
        return missed

    def _ids(self, marks: Sequence[tuple[Wave, str | None]]) -> dict[str, str]:
        """A wave takes the id that verdicts gave its copies, until the log has named it."""
        ids: dict[str, str] = {}
        for wave, given in marks:
            burst = self._waves.bursts.get(wave.id)
            if not burst or burst.id != wave.id or wave.id in self._noted:
                continue
            if given and given not in self._waves.bursts and (burst.founders or given in self._noted):
                self._engine.memory.rename_wave(wave.id, given, clock.now())
                ids[wave.id] = given
        return ids

    def with_copies(self, copies: Iterable[Sighting]) -> list[WaveRow]:
        """Add these messages to the samples of their waves, and return the waves that changed.

        A ham label on a copy releases its wave. A scorer remembers no messages, so it can tell that the
        labelled one is a copy only if it is in the sample.
        """
        bursts = {}
        for seen in copies:
            burst = self._waves.bursts.get(seen.wave or "")
            own = seen.sketch or (sketch(seen.document) if burst and seen.document else None)
            if burst and own and own not in burst.sample:
                burst.sample = burst.sample[: _LARGEST_SAMPLE - SKETCH_BYTES] + own
                bursts[burst.id] = burst
        return [burst.row() for burst in bursts.values()]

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
                burst, (copies, at) = self._waves.bursts.get(id), self._noted.get(id, (0, -np.inf))
                pause = (
                    _SOONEST_SECONDS
                    if missed or (burst and burst.copies >= _GROWTH * copies)
                    else _LATEST_SECONDS
                )
                if burst is None or time.monotonic() - at >= pause:
                    del self._changed[id]
                    rows += [burst.row()] if burst and burst.id == id else []
        return rows
