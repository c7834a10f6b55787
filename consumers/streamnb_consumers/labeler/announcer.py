"""Tell the scorers of waves, through the label log, and the users of revisions."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from streamnb.storage.recent import Change, Remembered
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.labeler.fetcher import Fetcher
from streamnb_consumers.labeler.indexer import Indexer
from streamnb_consumers.labeler.mover import Mover
from streamnb_consumers.log.appender import Appender
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch, packed
from streamnb_consumers.wire import answers, index
from streamnb_consumers.workers.group_worker import GroupWorker
from streamnb_consumers.workers.worker import Context

_TICK_SECONDS = 0.2
_MARK_SECONDS = 10
"""How often standbys are told that the revisions so far are out. One that takes over checks the rest."""


class Announcer(GroupWorker):
    """It works only in the active labeler, and in a thread of its own, so that no label waits for it.

    A cause is a label, rule, wave or revocation that may change earlier verdicts. For each, and for
    each hold that is over:

    1. Note its revisions on `index`, as begun.
    2. Put the revised records on their new routes.
    3. Write the revisions to `verdicts`.
    4. Note them on `index`, as written.
    5. Store the new actions, and drop the cause.

    Standbys keep the same causes. After a crash, whoever goes on first finishes what was begun, since it
    might now decide otherwise. It then writes the revisions that are still missing.
    """

    def __init__(
        self, context: Context, follower: Follower, indexer: Indexer, in_charge: Callable[[], bool]
    ) -> None:
        super().__init__(context, follower)
        self._indexer, self._in_charge = indexer, in_charge
        self._unmarked_since: float | None = None

    def work(self) -> None:
        waves = self._indexer.waves
        while not self.halt.is_set():
            if self._in_charge():
                self._announce()
            else:
                waves.due()  # discarded, since the active labeler announces them
                self.resumed()
                self.halt.wait(_TICK_SECONDS)

    def _announce(self) -> None:
        waves = self._indexer.waves
        with ExitStack() as opened:
            admin = opened.enter_context(Admin(self.settings))
            self._producer = opened.enter_context(Producer(self.settings, self.halt))
            self._fetcher = opened.enter_context(Fetcher(self.follower, admin))
            self._mover = Mover(self._indexer, admin, self._producer, self._fetcher)
            log = Appender(self.follower, admin, self._producer, self.halt)
            self._indexer.await_all(admin)  # so as not to repeat revisions that are written
            if begun := self._indexer.begun:
                self.send(changes := self.replica.unfinished(begun))
                self.replica.hear([change.revised for change in changes])
            while self._in_charge() and not self.halt.is_set():
                for rows in packed(waves.due()):
                    log.apply(Batch(version=FORMAT_VERSION, entries=[], waves=rows))
                if displaced := self.replica.displaced():
                    self._mover.withdraw(displaced)
                    self.replica.restate(displaced, self)
                    self.replica.drop_displaced(displaced[-1].number)
                busy = self.replica.revise(_TICK_SECONDS, self)
                self._mark(log, busy)
                self.resumed()
                if not busy:
                    waves.news.wait(_TICK_SECONDS)

    def _mark(self, log: Appender, busy: bool) -> None:
        """Note in the log that all revisions so far are written, some seconds after the first of them."""
        if self._unmarked_since is None:
            self._unmarked_since = time.monotonic() if busy else None
        elif time.monotonic() - self._unmarked_since > _MARK_SECONDS:
            with self.follower.appending:  # so that no label comes between the check and the mark
                with self.engine.query() as tables:
                    pending = tables.causes.last()
                if not pending:
                    log.apply(Batch(version=FORMAT_VERSION, entries=[], revised=True))
                    self._unmarked_since = None

    def fetch(self, messages: Sequence[Remembered]) -> None:
        """With `send`, this is the `Outlet` that the Engine's revisions call."""
        self._fetcher.fetch(messages)

    def send(self, changes: Sequence[Change]) -> None:
        topics, producer = self.follower.topics, self._producer
        page = index.Page(FORMAT_VERSION, writer=self._indexer.writer)
        producer.deliver(
            index.write(topics.index, replace(page, begun=[(c.revised, c.verdict) for c in changes]))
        )
        changes, letters = self._mover.move(changes)
        self.set_aside(producer, letters)
        producer.deliver(answers.write(topics, change.revised.revision) for change in changes)
        producer.deliver(index.write(topics.index, replace(page, revised=[c.revised for c in changes])))
