"""Tell the scorers of waves, through the label log, and the users of revisions."""

import secrets
import time
from collections.abc import Callable, Sequence

from streamnb.errors import UnavailableError
from streamnb.storage.remembered import Change, Remembered
from streamnb_consumers.labeler.fetcher import Fetcher
from streamnb_consumers.labeler.indexer import Indexer
from streamnb_consumers.labeler.mover import Mover
from streamnb_consumers.log.appender import Appender
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch, packed
from streamnb_consumers.wire import answers, index

_TICK_SECONDS = 0.2
_MARK_SECONDS = 10
"""How often standbys are told that the revisions so far are out. One that takes over checks the rest."""


class Announcer(Appender):
    """It works only in the active labeler, and in a thread of its own, so that no label waits for it.

    A cause is a label, rule, wave or revocation that may change earlier verdicts. For each cause, and for
    each hold that is over:

    1. Note its revisions on `index`, as begun.
    2. Put the revised records on their new routes.
    3. Write the revisions to `verdicts`.
    4. Note them on `index`, as written. Every labeler stores them from there, this one included.
    5. Drop the cause.

    Standbys keep the same causes, so whoever takes over writes the revisions that are still missing. It
    might decide otherwise than its predecessor, so it also finishes whatever that has begun. It keeps
    looking for such work, since a frozen labeler may begin some when it wakes.
    """

    def __init__(self, follower: Follower, indexer: Indexer, in_charge: Callable[[], bool]) -> None:
        super().__init__(follower)
        self._indexer, self._in_charge = indexer, in_charge
        self._unmarked_since: float | None = None
        self._unfinished: Sequence[Change] = ()
        """The revisions that `_send` has begun and not ended."""

    def work(self) -> None:
        if self._unfinished:  # another labeler may have ended these before this one moved their records
            self._begin(self._unfinished, index.Page(FORMAT_VERSION))
            self._unfinished = ()
        waves = self._indexer.waves
        if not self._in_charge():
            waves.due()  # discarded, since the active labeler announces them
            self.resumed()
            self.halt.wait(_TICK_SECONDS)
            return
        self._fetcher = Fetcher(self)
        self._mover = Mover(self, self._indexer, self._fetcher)
        self._indexer.await_all(self)  # so as not to repeat revisions that are written
        while self._in_charge() and not self.halt.is_set():
            if self._indexer.begun:
                self._finish_begun()
            for rows in packed(waves.due()):
                self.append_and_apply(Batch(version=FORMAT_VERSION, entries=[], waves=rows))
            self._settle_displaced()
            busy = self.replica.revise(_TICK_SECONDS, self)
            self._mark(busy)
            self.resumed()
            if not busy:
                waves.new_wave.wait(_TICK_SECONDS)

    def _finish_begun(self) -> None:
        """Send the revisions that any labeler has left between steps 1 and 4.

        One whose message has changed since is abandoned, which takes the record off the route it was for.
        """
        self._indexer.await_all(self)
        pages, changes, abandoned = self._indexer.begun.values(), [], []
        begun = {(v.id, v.tenant, v.action): (r, v) for page in pages for r, v in page.begun}
        with self.engine.query() as tables:
            for revised, verdict in begun.values():
                for seen in tables.recent.named(verdict.id, verdict.tenant):
                    if revised.follows(seen):
                        changes.append(Change(seen, revised, verdict))
                    else:
                        abandoned.append(revised)
        ended = [page.begun_id for page in pages]
        self._send(changes, index.Page(FORMAT_VERSION, abandoned=abandoned, ended=ended))

    def _settle_displaced(self) -> None:
        with self.engine.query() as tables:
            displaced = tables.record_keys.displaced()
        if displaced:
            repeats = [(seen, was) for _, was, at, seen in displaced if seen and seen.location == at]
            self.replica.restate({seen.number: was for seen, was in repeats if was != seen.action}, self)
            self._mover.withdraw(displaced[-1].number)
            self.replica.drop_displaced(displaced[-1].number)

    def _mark(self, busy: bool) -> None:
        """Note in the log that all revisions so far are written, some seconds after the first of them."""
        if self._unmarked_since is None:
            self._unmarked_since = time.monotonic() if busy else None
        elif time.monotonic() - self._unmarked_since > _MARK_SECONDS:
            with self.follower.appending:  # so that no label comes between the check and the mark
                with self.engine.query() as tables:
                    pending = tables.causes.last()
                if not pending:
                    self.append_and_apply(Batch(version=FORMAT_VERSION, entries=[], revised=True))
                    self._unmarked_since = None

    def fetch(self, messages: Sequence[Remembered]) -> None:
        """With `send`, this makes it the `Outlet` that the Engine calls while it revises."""
        self._fetcher.fetch(messages)

    def send(self, changes: Sequence[Change]) -> None:
        self._send(changes, index.Page(FORMAT_VERSION))

    def _send(self, changes: Sequence[Change], first: index.Page) -> None:
        """Steps 1 to 4. Step 1 writes the page `first`, with these revisions added."""
        if not self._in_charge():  # a sweep can go on for long after this labeler has lost charge
            raise UnavailableError("this labeler is no longer active")
        topics, deliver = self.topics, self.producer.deliver
        self._unfinished = changes
        begun_id = self._begin(changes, first)
        revised = [change.revised for change in self._mover.move(changes)]
        deliver(answers.write(topics, one.revision) for one in revised)
        deliver(index.write(topics.index, index.Page(FORMAT_VERSION, revised=revised, ended=[begun_id])))
        self._unfinished = ()
        self._indexer.await_all(self)

    def _begin(self, changes: Sequence[Change], page: index.Page) -> str:
        page.begun = [(change.revised, change.verdict) for change in changes]
        page.begun_id = secrets.token_urlsafe(6)
        self.producer.deliver(index.write(self.topics.index, page))
        return page.begun_id
