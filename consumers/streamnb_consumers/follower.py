"""Keep this process's model equal to the label log."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from streamnb.engine.learner import Outcome
from streamnb.engine.log import Expire
from streamnb.errors import InputError, StreamnbError
from streamnb.records import Receipt
from streamnb_consumers import batches, topics
from streamnb_consumers.batches import MAX_ITEMS, Batch
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Incoming, Reader
from streamnb_consumers.topics import Topics
from streamnb_consumers.worker import Context, Worker

_log = logging.getLogger(__name__)
_NOTE = "label_log"
_CURSOR = "labels"


class Follower(Worker):
    """The only thread that teaches the Engine. It also sets up the topics for the other workers."""

    topics: Topics
    """Known once `connected` is set."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.connected = threading.Event()
        self.caught_up = threading.Event()
        """Set for good once the model holds all that the log held at the start."""
        self.offset = self.engine.cursor(_CURSOR) or 0
        """The next record to apply."""
        self.end = self.offset
        """The end of the log, when last seen."""
        self.scored_at = 0.0
        """When this process last scored, by the monotonic clock."""
        self.on_parked: Callable[[str], None] = lambda id: None
        self._log_id = self.engine.note(_NOTE)
        self._expected: dict[str, Future[Any]] = {}
        if self._log_id is None and (self.engine.position or self.engine.parked_ids()):
            raise StreamnbError(
                f"{self.engine.database.path} was taught without Kafka, so it cannot follow a label log. "
                "Copy its labels to the log with streamnb publish, then serve with a new --db."
            )

    @property
    def lag(self) -> int:
        return max(0, self.end - self.offset)

    @contextmanager
    def expecting(self, tickets: Sequence[str]) -> Iterator[list[Future[Any]]]:
        """Futures of what the log brings for these tickets: an entry's outcome, or those of a batch."""
        futures = [self._expected.setdefault(ticket, Future()) for ticket in tickets]
        try:
            yield futures
        finally:
            for ticket in tickets:
                del self._expected[ticket]

    def work(self) -> None:
        with Admin(self.settings) as admin:
            target = self._open(admin)
            with Reader(self.settings, self.topics.labels.name) as reader:
                reader.start_at({0: self.offset})
                while not self.halt.is_set():
                    if self.offset >= target:
                        self.resumed()
                        if not self.caught_up.is_set():
                            _log.info("caught up with the label log", extra={"model": self.engine.position})
                            self.caught_up.set()
                    if records := reader.poll(MAX_ITEMS):
                        self.topics.confirm(admin)
                        self._follow(records)

    def _open(self, admin: Admin) -> int:
        """Make sure that the log goes on where this file ends, and return the log's end."""
        if self.connected.is_set():
            self.topics = self.topics.confirm(admin)
        else:
            self.topics = topics.prepare(admin, self.settings, self._log_id)
            topics.check_limits(admin, self.topics)
        log = self.topics.labels
        if warning := topics.check_log(admin, log):
            _log.warning(warning)
        [start], [self.end] = admin.starts(log), admin.ends(log)
        if start > self.offset:
            raise StreamnbError(
                f"{log.name} is truncated: it starts at offset {start}, and this file needs it from "
                f"{self.offset}. Take a snapshot of a running replica, and restore that to a new --db."
            )
        if self.end < self.offset:
            raise StreamnbError(
                f"{log.name} is truncated: it ends at offset {self.end}, and this file has applied it up to "
                f"{self.offset}. Use streamnb publish to copy this file's labels to a new --prefix."
            )
        if self.end == 0:
            self._bind()
        self.connected.set()
        return self.end

    def _bind(self) -> None:
        """From here on the file follows this log, and no other."""
        if self._log_id is None:
            self.engine.set_note(_NOTE, self.topics.labels.id)
            self._log_id = self.topics.labels.id

    def _follow(self, records: list[Incoming]) -> None:
        """Apply small batches together, and leave scoring half the time for as long as labels pour in."""
        self.end = max(self.end, records[-1].offset + 1)
        group: list[Batch] = []
        for record in records:
            group.append(self._read(record))
            if record is records[-1] or sum(len(batch.entries) for batch in group) >= MAX_ITEMS:
                begun = time.monotonic()
                self._apply(group, record.offset + 1)
                self.metrics.label_delay.observe(max(0, time.time() - record.timestamp / 1000))
                group = []
                if self.halt.wait(min(time.monotonic() - begun, 1) if begun - self.scored_at < 1 else 0):
                    return

    def _read(self, record: Incoming) -> Batch:
        try:
            batch = batches.decode(record.value, Batch, f"offset {record.offset} of {record.topic}")
        except InputError as error:
            # Every replica skips the same record, so they still agree.
            _log.error("skipped a record of the label log: %s", error, extra={"offset": record.offset})
            return Batch(version=batches.FORMAT_VERSION, entries=[])
        if record.offset == 0 and batch.settings is not None:
            for name, value in dataclasses.asdict(batch.settings).items():
                if (own := getattr(self.engine.model_settings, name)) != value:
                    option = f"--{name} {value}"
                    if isinstance(value, bool):
                        option = f"--{name}" if value else f"without --{name}"
                    raise StreamnbError(
                        f"the model of {record.topic} has {name} = {value}, and {self.engine.database.path} "
                        f"has {own}. Replicas must agree: serve with a new --db, {option}."
                    )
        return batch

    def _apply(self, group: list[Batch], offset: int) -> None:
        self._bind()
        entries = [entry for batch in group for entry in batch.entries]
        outcomes = self.engine.apply(entries, {_CURSOR: offset})
        self.offset = offset
        for entry, outcome in zip(entries, outcomes, strict=True):
            if isinstance(outcome, Receipt) and outcome.result == "parked":
                self.on_parked(outcome.id)
            elif isinstance(entry, Expire) and isinstance(outcome, list) and outcome:
                _log.warning("parked labels expired, since no message came", extra={"labels": len(outcome)})
        for batch in group:
            own, outcomes = outcomes[: len(batch.entries)], outcomes[len(batch.entries) :]
            self._answer(batch.ticket, own)
            for index, outcome in enumerate(own if batch.tickets else ()):
                self._answer(batch.tickets.get(index), outcome)

    def _answer(self, ticket: str | None, result: Outcome | list[Outcome]) -> None:
        future = self._expected.get(ticket or "")
        if future is not None and not future.done():
            future.set_result(result)
