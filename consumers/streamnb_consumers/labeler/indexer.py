"""Remember what every scorer has seen, from `verdicts`: the id index, the review queue and the waves."""

import secrets
import threading
import time
from itertools import chain

from streamnb.storage.recent import Revised
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Incoming, Reader
from streamnb_consumers.labeler.tutoring import Tutoring
from streamnb_consumers.labeler.waves import WaveCounter
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import answers
from streamnb_consumers.worker import Context, Worker

_BATCH = 2000
_SAVE_SECONDS = 1.0
"""After a crash, the verdicts of this long are read again."""
_GATHER_SECONDS = 0.1
"""The pause after a small batch. Large ones cost far less for each verdict. A waiting label ends it."""


class Indexer(Worker):
    """Runs on standbys too, so that any of them can take over at once."""

    def __init__(self, context: Context, follower: Follower, tutoring: Tutoring | None) -> None:
        super().__init__(context)
        self._follower, self._tutoring = follower, tutoring
        self._positions: dict[int, int] = {}
        self._progress = threading.Condition()
        self._hurry = threading.Event()
        self._candidates: set[str] = set()
        """Ids whose parked label and message may both be here. Whichever comes second adds the id."""
        self.waves = WaveCounter(follower)
        self.writer = secrets.token_urlsafe(6)
        """Marks the revisions that this process writes, so that it skips them on `verdicts`."""
        follower.on_parked, follower.on_wave = self._candidates.add, self.waves.noted

    def work(self) -> None:
        if not self.wait_until(self._follower.connected.is_set):
            return
        topic = self._follower.topics.verdicts
        with Admin(self.settings) as admin:
            starts, ends = admin.starts(topic), admin.ends(topic)
        saved = {}
        for partition, (start, end) in enumerate(zip(starts, ends, strict=True)):
            offset = self.engine.cursor(topic.stream(partition))
            # A new index skips what it would forget again. Up to half of the records may be receipts.
            offset = end - 2 * self.engine.settings.remember if offset is None else offset
            saved[partition] = min(max(offset, start), end)
        saved_at = time.monotonic()
        with Reader(self.settings, topic.name) as reader:
            reader.start_at(saved)
            self._advance(saved)
            while not self.halt.is_set() and topic == self._follower.topics.verdicts:
                records = reader.poll(_BATCH)
                self._index(records)
                self._advance(self._positions | reader.positions())
                unsaved = sum(self._positions.values()) - sum(saved.values())
                if unsaved >= _BATCH or (unsaved and time.monotonic() - saved_at > _SAVE_SECONDS):
                    saved, saved_at = self._positions, time.monotonic()
                    self.replica.save({topic.stream(at): offset for at, offset in saved.items()})
                self.resumed()
                if 0 < len(records) < _BATCH // 2:
                    self._hurry.wait(_GATHER_SECONDS)

    def _index(self, records: list[Incoming]) -> None:
        heard, piloted = [], self._tutoring is not None
        revised: dict[tuple[str, str | None], list[Revised]] = {}
        for record in records:
            if one := answers.read_verdict(record, piloted):
                heard.append(one)
                revised.pop((one.seen.id, one.seen.tenant), None)  # it was scored again
            elif change := answers.read_revision(record, self.writer):
                revised.setdefault((change.revision.id, change.revision.tenant), []).append(change)
        if heard:
            self.waves.count(heard)
            messages, awaited = [one.seen for one in heard], self.engine.awaited
            self._candidates.update([seen.id for seen in messages if seen.id in awaited])
            if self._tutoring:
                self._tutoring.observe(messages)
        if revised:
            self.replica.hear(list(chain.from_iterable(revised.values())))

    def _advance(self, positions: dict[int, int]) -> None:
        with self._progress:
            self._positions = positions
            self._progress.notify_all()

    def reaches(self, ends: list[int], seconds: float) -> bool:
        """Wait until the index holds the verdicts before these offsets."""
        self._hurry.set()
        with self._progress:
            reached = self._progress.wait_for(
                lambda: all(self._positions.get(at, -1) >= end for at, end in enumerate(ends)), seconds
            )
        self._hurry.clear()
        return reached

    def take_candidates(self) -> list[str]:
        """The ids that have been parked, or seen while parked, since the last call."""
        return [self._candidates.pop() for _ in range(len(self._candidates))]
