"""Tell the scorers of waves, through the label log, and the users of revisions."""

import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from streamnb.data.answers import Verdict
from streamnb.storage.remembered import Change, Remembered, Revised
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

    Standbys keep the same causes. After a crash, whoever goes on first finishes what was begun, since it
    might now decide otherwise. It then writes the revisions that are still missing.
    """

    def __init__(self, follower: Follower, indexer: Indexer, in_charge: Callable[[], bool]) -> None:
        super().__init__(follower)
        self._indexer, self._in_charge = indexer, in_charge
        self._page = index.Page(FORMAT_VERSION, writer=secrets.token_urlsafe(6))
        self._unmarked_since: float | None = None

    def work(self) -> None:
        waves = self._indexer.waves
        if not self._in_charge():
            waves.due()  # discarded, since the active labeler announces them
            self.resumed()
            self.halt.wait(_TICK_SECONDS)
            return
        self._fetcher = Fetcher(self)
        self._mover = Mover(self, self._indexer, self._fetcher)
        self._indexer.await_all(self)  # so as not to repeat revisions that are written
        if begun := self._indexer.begun:
            self.send(self._unfinished(chain.from_iterable(begun.values())))
        while self._in_charge() and not self.halt.is_set():
            for rows in packed(waves.due()):
                self.append_and_apply(Batch(version=FORMAT_VERSION, entries=[], waves=rows))
            with self.engine.query() as tables:
                displaced = tables.record_keys.displaced()
            if displaced:
                self.replica.settle_repeats(displaced, self)
                self._mover.withdraw(displaced[-1].number)
                self.replica.drop_displaced(displaced[-1].number)
            busy = self.replica.revise(_TICK_SECONDS, self)
            self._mark(busy)
            self.resumed()
            if not busy:
                waves.new_wave.wait(_TICK_SECONDS)

    def _unfinished(self, begun: Iterable[tuple[Revised, Verdict]]) -> list[Change]:
        """Those of these revisions whose messages still have the action that they were to change."""
        with self.engine.query() as tables:
            return [
                Change(seen, revised, verdict)
                for revised, verdict in begun
                for seen in tables.recent.where("id = ? AND tenant IS ?", verdict.id, verdict.tenant)
                if seen.action == revised.revision.was and seen.version == revised.revision.version
            ]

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
        """Steps 1 to 4."""
        topics, deliver = self.topics, self.producer.deliver
        begun = [(change.revised, change.verdict) for change in changes]
        deliver(index.write(topics.index, replace(self._page, begun=begun)))
        revised = [change.revised for change in self._mover.move(changes)]
        deliver(answers.write(topics, one.revision) for one in revised)
        deliver(index.write(topics.index, replace(self._page, revised=revised)))
        self._indexer.await_all(self)
