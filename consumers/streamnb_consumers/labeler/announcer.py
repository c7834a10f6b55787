"""Tell the scorers of waves, through the label log, and the users of revisions, on `verdicts`."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from streamnb.storage.recent import Remembered
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.labeler.fetcher import Fetcher
from streamnb_consumers.labeler.indexer import Indexer
from streamnb_consumers.log.appender import Appender
from streamnb_consumers.log.batches import FORMAT_VERSION, Batch, packed
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import answers
from streamnb_consumers.worker import Context, Worker

_TICK_SECONDS = 0.2
_INDEX_SECONDS = 5
"""How long it waits for the index on taking over, so as not to repeat revisions that are written."""
_MARK_SECONDS = 10
"""How often standbys are told that the revisions so far are out. One that takes over checks the rest."""


class Announcer(Worker):
    """It works only in the active labeler, and in a thread of its own, so that no label waits for it.

    A cause is a label, rule, wave or revocation that may change earlier verdicts. For each, and for
    each hold that is over:

    1. Write its revisions to `verdicts`.
    2. Store the new actions, and drop the cause.

    Standbys keep the same causes, and learn the new actions from `verdicts`. So after a crash at any step,
    whoever goes on writes the revisions that are still missing, and perhaps a few again.
    """

    def __init__(
        self, context: Context, follower: Follower, indexer: Indexer, in_charge: Callable[[], bool]
    ) -> None:
        super().__init__(context)
        self._follower, self._indexer, self._in_charge = follower, indexer, in_charge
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
        topics, waves = self._follower.topics, self._indexer.waves
        with ExitStack() as opened:
            admin = opened.enter_context(Admin(self.settings))
            self._producer = opened.enter_context(Producer(self.settings, self.halt))
            messages = opened.enter_context(Reader(self.settings, topics.messages.name, sparse=True))
            self._fetcher = Fetcher(self._follower, admin, messages)
            log = Appender(self._follower, admin, self._producer, self.halt)
            self._indexer.reaches(admin.ends(topics.verdicts), _INDEX_SECONDS)
            while self._in_charge() and not self.halt.is_set():
                for rows in packed(waves.due()):
                    log.apply(Batch(version=FORMAT_VERSION, entries=[], waves=rows))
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
            with self._follower.appending:  # so that no label comes between the check and the mark
                with self.engine.query() as tables:
                    pending = tables.causes.last()
                if not pending:
                    log.apply(Batch(version=FORMAT_VERSION, entries=[], revised=True))
                    self._unmarked_since = None

    def fetch(self, messages: Sequence[Remembered]) -> None:
        """With `send`, this is the `Outlet` that the Engine's revisions call."""
        self._fetcher.fetch(messages)

    def send(self, changes: Sequence) -> None:
        revisions = [change.revised for change in changes]
        topics, writer = self._follower.topics, self._indexer.writer
        self._producer.deliver(answers.write_revision(topics, revised, writer) for revised in revisions)
