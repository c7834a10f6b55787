"""Remember what every scorer has seen, from `index`: the messages by id, the review queue and the waves."""

import threading
import time
from collections.abc import Iterable, Sequence

from streamnb.data.batching import batched
from streamnb.data.durations import HOUR
from streamnb.intake import clock
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.labeler.wave_counter import WaveCounter
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import format2, index
from streamnb_consumers.wire.index import Page, Scored
from streamnb_consumers.workers.replica_worker import ReplicaWorker
from streamnb_consumers.workers.worker import Worker

TRAILING_SECONDS = 0.25
"""A scorer writes to `index` right after its verdicts and routes. This allows for a busy machine."""
_WAIT_SECONDS = 5
"""How long labels wait for an index that lags."""
_BATCH = 2000
"""Pages in one poll."""
_FEW_MESSAGES, _GATHER_SECONDS = 1000, 0.1
"""After a batch of few messages it pauses, since large ones cost far less for each. A waiter ends that."""
_BEGUN = "index/begun"
"""The cursor that holds the offset of the first revisions which are begun and not yet written."""


class Indexer(ReplicaWorker):
    """Runs on standbys too, so that any of them can take over at once.

    Messages are stored in one transaction with their offset. Reading them again after a restart would
    undo their revisions, and then repeat those in the feed.
    """

    def __init__(self, follower: Follower, *, has_scorer: bool) -> None:
        super().__init__(follower)
        self._has_scorer = has_scorer
        self._position = -1
        """All of `index` before this offset is stored."""
        self._progress = threading.Condition()
        self._hurry = threading.Event()
        self._candidates: set[str] = set()
        """Ids whose parked label and message may both be here. Whichever comes second adds the id."""
        self.waves = WaveCounter(follower)
        self.begun: dict[int, Page] = {}
        """By offset, the pages whose revisions are under way, or were when their labeler was cut off."""
        follower.on_parked, follower.on_wave = self._candidates.add, self.waves.on_logged

    def work(self) -> None:
        self.replica.save()  # it raises while the disk is full, so that no batch piles up in memory
        topic = self.topics.index
        reader = self.opened.enter_context(Reader(self.settings, topic.name))
        [start], [end] = self.admin.starts(topic), self.admin.ends(topic)
        if (saved := self.engine.cursor(topic.stream(0))) is None:
            self._read_format2()
            saved = min(self._first_remembered(reader, start, end), self._first_held())
            self._store([], [], saved)
        if saved < start:
            self.offset_gone(topic, 0, saved, start)
        saved = min(max(saved, start), end)
        if (first := self.engine.cursor(_BEGUN)) is not None:
            for record in reader.read({0: range(max(first, start), saved)}):
                self._track_begun(record.offset, index.read(record))
        self._follow(reader, saved)

    def _first_remembered(self, reader: Reader, start: int, end: int) -> int:
        """The offset of the last `--remember` messages. A new file would only forget the earlier ones."""
        first, messages = end, 0
        while first > start and messages < self.engine.settings.remember:
            first, last = max(start, first - max(16, (end - first) // 4)), first
            messages += sum(len(index.read(one).scored) for one in reader.read({0: range(first, last)}))
        return first

    def _first_held(self) -> int:
        """The offset of the oldest message that may still be held, and so is owed a revision."""
        since = clock.now() - self.engine.hold - HOUR  # some may be overdue
        return self.admin.offsets_at(self.topics.index, max(since, 0))[0]

    def _read_format2(self) -> None:
        verdicts, settings = self.topics.verdicts, self.engine.settings
        with Reader(self.settings, verdicts.name) as reader:
            for at, kept in enumerate(self.admin.offsets(verdicts)):
                saved = self.engine.cursor(verdicts.stream(at))
                first = kept.stop - 2 * settings.remember if saved is None else saved  # half may be receipts
                records = reader.read({at: range(max(first, kept.start), kept.stop)})
                for pages in batched(format2.pages(records, settings.autopilot), _BATCH):
                    self._index([(None, page) for page in pages], None)

    def _follow(self, reader: Reader, offset: int) -> None:
        reader.start_at({0: offset})
        self._advance(offset)
        while not self.halt.is_set():
            records = reader.poll(_BATCH)
            pages = [(record.offset, index.read(record)) for record in records]
            if records:
                self._index(pages, records[-1].offset + 1)
                self.metrics.index_delay.observe(max(0, time.time() - records[0].timestamp / 1000))
            self._advance(reader.positions().get(0, self._position))
            self.resumed()
            if records and sum(len(page.scored) for _, page in pages) < _FEW_MESSAGES:
                self._hurry.wait(_GATHER_SECONDS)

    def _index(self, pages: Iterable[tuple[int | None, Page]], end: int | None) -> None:
        """Store pages in as few transactions as keeps their order. Those of format 2 have no offsets."""
        scored: list[Scored] = []
        for offset, page in pages:
            scored += page.scored
            if offset is not None:
                self._track_begun(offset, page)
            if page.revised or page.abandoned:
                # The cursor stays before this page. Storing the latest revisions twice changes no action.
                self._store(scored, page.tombstones, offset)
                self.replica.store_revisions(page.revised, page.abandoned)
                scored = []
            elif page.tombstones and offset is not None:
                self._store(scored, page.tombstones, offset + 1)
                scored = []
        self._store(scored, [], end)

    def _track_begun(self, offset: int, page: Page) -> None:
        if page.begun:
            self.begun = self.begun | {offset: page}
        if page.ended:
            self.begun = {at: one for at, one in self.begun.items() if one.begun_id not in page.ended}

    def _store(self, scored: Sequence[Scored], tombstones: Sequence[int], offset: int | None) -> None:
        late_waves = self.waves.count(scored)
        messages = [seen for seen, _ in scored]
        cursors = {self.topics.index.stream(0): offset, _BEGUN: min(self.begun, default=None)}
        self.replica.remember(messages, late_waves, tombstones, cursors)
        if awaited := self.engine.awaited:
            self._candidates.update([seen.id for seen in messages if seen.id in awaited])
        if messages:
            self.replica.observe(messages, mirror=not self._has_scorer)

    def _advance(self, position: int) -> None:
        with self._progress:
            self._position = position
            self._progress.notify_all()

    # For the other workers' threads

    def catch_up(self, admin: Admin) -> None:
        """Wait, for some seconds at most, until all that is on `index` now has been stored."""
        self._reaches(*admin.ends(self.topics.index), seconds=_WAIT_SECONDS)

    def await_all(self, worker: Worker) -> None:
        """Have a worker wait, however long it takes, until all that is on `index` now has been stored."""
        [end] = worker.admin.ends(self.topics.index)
        if not self._reaches(end, seconds=0.5):  # a worker that is stopping still finishes its batch
            worker.wait_until(lambda: self._reaches(end, seconds=0.5), pause=0)

    def _reaches(self, end: int, *, seconds: float) -> bool:
        self._hurry.set()
        with self._progress:
            reached = self._progress.wait_for(lambda: self._position >= end, seconds)
        self._hurry.clear()
        return reached

    def take_candidates(self) -> list[str]:
        """The ids that have been parked, or scored while parked, since the last call."""
        return [self._candidates.pop() for _ in range(len(self._candidates))]
