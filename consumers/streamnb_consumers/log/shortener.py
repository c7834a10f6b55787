"""Shorten the label log, when asked or when it is due, so that erased text leaves it."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack

from streamnb.data.answers import Failure
from streamnb.data.durations import HOUR
from streamnb.engine import jobs
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.intake import clock
from streamnb.ledger.entries import Rebuild
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.log import bases
from streamnb_consumers.log.appender import Appender
from streamnb_consumers.log.follower import CURSOR, ERASED, Follower
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch
from streamnb_consumers.wire import answers

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.2
_CHECK_SECONDS = 60


class Shortener(Appender):
    """It has a thread of its own, so that labels wait for step 1 alone.

    1. Append a rebuild, and take a view of this replica's file just after it.
    2. Append that view as a base.
    3. Delete the records up to the rebuild.

    Nothing is deleted until a complete base follows it. So a crash at any step leaves at worst some parts
    that every replica passes over, and two labelers that shorten at once only write two bases.
    """

    def __init__(self, follower: Follower, in_charge: Callable[[], bool]) -> None:
        """Only the process that is `in_charge` shortens on schedule."""
        super().__init__(follower)
        self._in_charge = in_charge
        self._asked: deque[str | None] = deque()
        self._checked_at = -float("inf")
        periods = filter(None, (self.settings.erase_hours, self.settings.shorten_hours))
        self._check_seconds = min([_CHECK_SECONDS, *(hours * 3600 / 10 for hours in periods)])

    def ask(self, ticket: str | None) -> None:
        self._asked.append(ticket)

    def work(self) -> None:
        self.wait_until(self._has_work, _TICK_SECONDS)
        tickets, self._checked_at = list(self._asked), time.monotonic()
        if tickets or self._is_due():
            answer = self._try_to_shorten()
            self.producer.deliver(answers.write_answer(self.topics, answer, ticket) for ticket in tickets)
            for _ in tickets:
                self._asked.popleft()
        self.resumed()

    def _has_work(self) -> bool:
        waited = time.monotonic() - self._checked_at
        return bool(self._asked) or (self._in_charge() and waited > self._check_seconds)

    def _is_due(self) -> bool:
        """Goes by the age of the log's first record. No erasure is older, so none waits past its limit."""
        erased, log = self.engine.cursor(ERASED), self.topics.labels
        if not self.settings.shorten_hours and (erased is None or erased < self.follower.start):
            return False
        with Admin(self.settings) as admin, Reader(self.settings, log.name, sparse=True) as reader:
            [start], [end] = admin.starts(log), admin.ends(log)
            first = next(reader.pick(0, [start] if start < end else []), None)
        self.follower.start = start
        limits = [self.settings.shorten_hours]
        if erased is not None and erased >= start:
            limits.append(self.settings.erase_hours)
        hours = abs(clock.now() - first.timestamp) / HOUR if first else 0
        return any(limit and hours >= limit for limit in limits)

    def _try_to_shorten(self) -> object:
        """Returns the answer. A refusal, as for a missing right, must not end the labeler."""
        try:
            with jobs.logged("shortening of the label log"):
                answer = self._shorten()
        except StreamnbError as error:
            self.metrics.shortening_failed.set(1)
            if isinstance(error, BrokerError):
                raise
            return Failure(None, f"the label log was not shortened: {error}")
        self.metrics.shortening_failed.set(0)
        return answer

    def _shorten(self) -> dict[str, object]:
        admin, log = self.admin, self.topics.labels
        self.replica.require_room()
        [start] = admin.starts(log)
        admin.delete_before(log, start)  # it deletes nothing, but fails without the permission
        with ExitStack() as viewing:
            with self.follower.appending:
                offset = self.append_and_apply(Batch(version=FORMAT_VERSION, entries=[Rebuild()])).offset + 1
                tables = viewing.enter_context(self.engine.query())
            if tables.meta.get(f"cursor:{CURSOR}") != offset:
                raise UnavailableError("another labeler wrote to it meanwhile. Try again.")
            for batch in bases.parts_of(tables, offset):
                if self.halt.is_set():
                    raise UnavailableError("its labeler was stopped. Try again.")
                self.append(batch)
        admin.delete_before(log, offset)
        self.follower.start = offset
        return {"type": "shortened", "topic": log.name, "deleted": offset - start, "start": offset}
