"""Remember what every scorer has seen, from `index`: the messages by id, the review queue and the waves."""

import secrets
import threading
import time
from collections.abc import Iterable

from streamnb.data.answers import Verdict
from streamnb.data.batching import batched
from streamnb.intake import clock
from streamnb.storage.recent import Revised
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.labeler.self_training import SelfTraining
from streamnb_consumers.labeler.wave_counter import WaveCounter
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import format2, index
from streamnb_consumers.wire.index import Page, Scored
from streamnb_consumers.workers.group_worker import GroupWorker
from streamnb_consumers.workers.worker import Context

TRAILING_SECONDS = 0.25
"""A scorer writes to `index` right after its verdicts and routes. This allows for a busy machine."""
_WAIT_SECONDS = 5
"""How long labels wait for an index that lags."""
_BATCH = 2000
"""Pages in one poll, and messages between two saves."""
_SAVE_SECONDS = 1.0
"""After a crash, the verdicts of this long are read again."""
_GATHER_SECONDS = 0.1
"""The pause after a small batch. Large ones cost far less for each verdict. A waiting label ends it."""


class Indexer(GroupWorker):
    """Runs on standbys too, so that any of them can take over at once."""

    def __init__(self, context: Context, follower: Follower, tutoring: SelfTraining | None) -> None:
        super().__init__(context, follower)
        self._self_training = tutoring
        self._position = -1
        self._progress = threading.Condition()
        self._hurry = threading.Event()
        self._candidates: set[str] = set()
        """Ids whose parked label and message may both be here. Whichever comes second adds the id."""
        self.waves = WaveCounter(follower)
        self.writer = secrets.token_urlsafe(6)
        """Marks the revisions that this process writes, so that it skips them on `index`."""
        self.begun: list[tuple[Revised, Verdict]] = []
        """Revisions that are under way, or were when their labeler stopped."""
        follower.on_parked, follower.on_wave = self._candidates.add, self.waves.noted

    def work(self) -> None:
        if not self.wait_until(self.follower.connected.is_set):
            return
        topic = self.follower.topics.index
        with Admin(self.settings) as admin, Reader(self.settings, topic.name) as reader:
            [start], [end] = admin.starts(topic), admin.ends(topic)
            if (saved := self.engine.cursor(topic.stream(0))) is None:
                self._read_format2(admin, self.follower.topics.verdicts)
                saved = min(self._first_needed(reader, start, end), self._first_held(admin, topic, end))
                self.replica.save({topic.stream(0): saved})
            if saved < start:
                self.jumped(topic, 0, saved, start)
            self._follow(reader, topic, min(max(saved, start), end))

    def _first_needed(self, reader: Reader, start: int, end: int) -> int:
        """A new file passes over what it would only forget again."""
        first, messages = end, 0
        while first > start and messages < self.engine.settings.remember:
            first, last = max(start, first - max(16, (end - first) // 4)), first
            messages += sum(len(index.read(one).scored) for one in reader.between({0: first}, {0: last}))
        return first

    def _first_held(self, admin: Admin, topic: Topic, end: int) -> int:
        """Only a labeler can take a record off the review route, so there it must know every hold."""
        if not self.settings.has_routes:
            return end
        since = clock.now() - round((self.replica.hold_hours + 1) * 3_600_000)  # some may be overdue
        return admin.offsets_at(topic, max(since, 0))[0]

    def _read_format2(self, admin: Admin, verdicts: Topic) -> None:
        with Reader(self.settings, verdicts.name) as reader:
            for at, (start, end) in enumerate(zip(admin.starts(verdicts), admin.ends(verdicts), strict=True)):
                saved = self.engine.cursor(verdicts.stream(at))
                # Up to half of the records may be receipts.
                first = end - 2 * self.engine.settings.remember if saved is None else saved
                records = reader.between({at: max(first, start)}, {at: end})
                for pages in batched(format2.pages(records, self._self_training is not None), _BATCH):
                    self._index(pages)

    def _follow(self, reader: Reader, topic: Topic, saved: int) -> None:
        reader.start_at({0: saved})
        self._advance(saved)
        unsaved, saved_at = 0, time.monotonic()
        while not self.halt.is_set():
            records = reader.poll(_BATCH)
            count = self._index(map(index.read, records))
            self._advance(reader.positions().get(0, self._position))
            if records:
                self.metrics.index_delay.observe(max(0, time.time() - records[0].timestamp / 1000))
            unsaved += count
            due = unsaved >= _BATCH or time.monotonic() - saved_at > _SAVE_SECONDS
            if due and saved < self._position and not self.begun:  # a restart must read those again
                saved, unsaved, saved_at = self._position, 0, time.monotonic()
                self.replica.save({topic.stream(0): saved})
            self.resumed()
            if records and count < _BATCH // 2:
                self._hurry.wait(_GATHER_SECONDS)

    def _index(self, pages: Iterable[Page]) -> int:
        """Returns how many messages they had."""
        scored: list[Scored] = []
        count = 0
        for page in pages:
            scored += page.scored
            count += len(page.scored)
            if page.writer:
                self.begun = self.begun + page.begun if page.begun else []
            if page.tombstones or (page.revised and page.writer != self.writer):
                self._remember(scored)
                self.replica.note_tombstones(page.tombstones)
                self.replica.hear(page.revised)
                scored = []
        self._remember(scored)
        return count

    def _remember(self, scored: list[Scored]) -> None:
        if scored:
            self.waves.count(scored)
            messages, awaited = [seen for seen, _ in scored], self.engine.awaited
            self._candidates.update([seen.id for seen in messages if seen.id in awaited] if awaited else ())
            if self._self_training:
                self._self_training.observe(messages)

    def _advance(self, position: int) -> None:
        with self._progress:
            self._position = position
            self._progress.notify_all()

    def catch_up(self, admin: Admin) -> None:
        """Wait, for some seconds at most, until all that scorers have told of so far is remembered."""
        self.reaches(*admin.ends(self.follower.topics.index), seconds=_WAIT_SECONDS)

    def await_all(self, admin: Admin) -> None:
        """The same, however long it takes."""
        [end] = admin.ends(self.follower.topics.index)
        if not self.wait_until(lambda: self.reaches(end, seconds=0.5), pause=0):
            raise BrokerError("it is stopping")

    def reaches(self, end: int, *, seconds: float) -> bool:
        self._hurry.set()
        with self._progress:
            reached = self._progress.wait_for(lambda: self._position >= end, seconds)
        self._hurry.clear()
        return reached

    def take_candidates(self) -> list[str]:
        """The ids that have been parked, or seen while parked, since the last call."""
        return [self._candidates.pop() for _ in range(len(self._candidates))]
