"""Mark the verdicts of waves, and decide them by the labels that the ledger has on their text."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache

from streamnb.engine import clock
from streamnb.engine.store import Store
from streamnb.features.sketch import SKETCH_BYTES, Sketches, hash_together
from streamnb.ledger.entries import AUTOPILOT
from streamnb.message import Message
from streamnb.policy.waves import Labels, wave_action
from streamnb.records import Verdict, Wave
from streamnb.settings import Settings
from streamnb.storage.tables import Tables
from streamnb.storage.waves import WaveRow
from streamnb.traffic.memory import Memory
from streamnb.traffic.similarity import Latest
from streamnb.traffic.waves import ALIKE, MAX_WAVES, Waves

LATEST_LABELS = 20_000
"""A wave is decided by the near-copies among this many labels. The model has learned the earlier ones."""
_NEAREST_LABELS = 500
_SAME = 0.85
"""A ham label releases a wave only if it is on one of its copies, or this like one, since spammers edit
good texts."""


@dataclass
class _Known:
    """What was last found out about one wave."""

    sample: bytes
    near: dict[int, float] = field(default_factory=dict)
    """The likeness of labels, by position, as far as they have been `compared`."""
    compared: int = 0
    version: object = None
    labels: Labels = field(default_factory=dict)


class WaveWatch:
    def __init__(self, store: Store, memory: Memory, settings: Settings) -> None:
        self._store, self._memory = store, memory
        self.counter = memory.waves
        """What counts the live traffic. On Kafka that is not the memory's, which counts all verdicts."""
        self._hold = settings.hold_waves or settings.autopilot
        self._seeing, self._deciding = threading.Lock(), threading.Lock()
        self._state: object = None
        self._position = -1
        self._labels = Latest(LATEST_LABELS)
        self._known: dict[str, _Known] = {}

    def see(self, messages: Sequence[Message], sketches: Sketches | None) -> dict[int, Wave]:
        """Count messages of the live traffic, and give each its sketch and wave. It reads no file."""
        if sketches is None:
            if self._store.state.settings.multiclass or not any(m.document.sender for m in messages):
                return {}
            sketches = hash_together([message.document for message in messages]).sketches
        for message, sketch in zip(messages, sketches.view(f"V{SKETCH_BYTES}").ravel().tolist(), strict=True):
            message.sketch = sketch
        with self._seeing:
            waves = self.counter.see(messages, sketches, clock.now())
        for index, wave in waves.items():
            messages[index].wave = wave.id
        return waves

    def decide(
        self,
        messages: Sequence[Message],
        verdicts: Sequence[Verdict],
        seen: Mapping[int, Wave],
        own: Tables | None,
    ) -> None:
        """Set the wave and the action of those that are in one. The writer gives its `own` tables."""
        with self._deciding, ExitStack() as opened:
            tables = cache(lambda: own or opened.enter_context(self._store.database.reading()))
            version = self._version(tables, own is not None)
            for index, (message, verdict) in enumerate(zip(messages, verdicts, strict=True)):
                waves = self.counter if index in seen else self._memory.waves
                if message.wave and (row := _row(message.wave, waves, tables)):
                    verdict.wave = seen.get(index) or Wave(row.id, row.copies, row.senders)
                    labels = self._labels_on(row, version, tables)
                    verdict.action = wave_action(verdict, message.tenant, labels, self._hold)

    def _version(self, tables: Callable[[], Tables], writer: bool) -> object:
        """It changes when a label comes or goes, except for the autopilot's."""
        state = self._store.state
        progress = state.progress if writer else state.committed
        if state is not self._state:  # after a rollback, positions are used again
            self._state, self._position, self._labels, self._known = state, -1, Latest(LATEST_LABELS), {}
        if progress.position != self._position:
            more = tables().ledger.sketches(self._labels.last, LATEST_LABELS, AUTOPILOT)
            self._position, self._labels = progress.position, self._labels.extended(more)
        return self._labels.last, {name: n - progress.own.get(name, 0) for name, n in progress.labels.items()}

    def _labels_on(self, wave: WaveRow, version: object, tables: Callable[[], Tables]) -> Labels:
        known = self._known.get(wave.id)
        if known is None or known.sample != wave.sample:
            if len(self._known) >= MAX_WAVES:
                self._known.clear()
            known = self._known[wave.id] = _Known(wave.sample)
        if known.version != version:
            for sketch in _sketches(wave.sample) if known.compared < self._labels.last else ():
                for position, share in self._labels.near(sketch, ALIKE, known.compared).items():
                    known.near[position] = max(share, known.near.get(position, 0))
            known.near = dict(sorted(known.near.items())[-_NEAREST_LABELS:])
            known.labels = self._standing(wave.id, known.near, tables()) if known.near else {}
            known.compared, known.version = self._labels.last, version
        return known.labels

    def _standing(self, wave: str, near: Mapping[int, float], tables: Tables) -> Labels:
        """Reports decide no wave: the model weighs them."""
        given = [row for row in tables.ledger.stated(positions=near) if not row.auto and not row.report]
        doubtful = {row.id for row in given if row.label == "ham" and near[row.position] < _SAME}
        doubtful -= {seen.id for seen in self._memory.recall(doubtful, tables).values() if seen.wave == wave}
        return {row.tenant: row.label for row in given if row.label == "spam" or row.id not in doubtful}


def _row(id: str, waves: Waves, tables: Callable[[], Tables]) -> WaveRow | None:
    burst = waves.bursts.get(id)
    return burst.row() if burst else tables().waves.find(id)


def _sketches(sample: bytes) -> Iterator[bytes]:
    return (sample[at : at + SKETCH_BYTES] for at in range(0, len(sample), SKETCH_BYTES))
