"""Keep this process's model equal to the label log."""

import dataclasses
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from streamnb.data.answers import Receipt, Revocation
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.ledger.entries import Entry, Erase, Expire, Lapse
from streamnb.ledger.ledger import Outcome
from streamnb.storage.wave_rows import WaveRow
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.topics import Topics
from streamnb_consumers.log import bases, log_records
from streamnb_consumers.log.log_records import MAX_ITEMS, Batch
from streamnb_consumers.routing import routes
from streamnb_consumers.workers.worker import Context, Worker

_log = logging.getLogger(__name__)
CURSOR = "labels"
"""The cursor that holds the next offset to apply."""
OTHER_MODEL = "labels/other-model"
"""Set in a shadow's file whose model settings are not the log's."""
ERASED = "labels/erased"
"""The cursor that holds the last offset at which the log may have text that must leave it."""


def _may_drop_text(entry: Entry) -> bool:
    """Whether the log must be shortened after it. A new pseudo-label may push out the oldest one."""
    return isinstance(entry, Erase | Lapse) or log_records.is_pseudo_label(entry)


class Applied(NamedTuple):
    """What became of a batch."""

    offset: int
    outcomes: list[Outcome]


class Follower(Worker):
    """The only thread that teaches the Engine. It also sets up the topics for the other workers."""

    topics: Topics
    """Known once `connected` is set."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.connected = threading.Event()
        self.caught_up = threading.Event()
        """Set for good once the model holds all that the log held at the start."""
        self.offset = self.engine.cursor(CURSOR) or 0
        """The next record to apply."""
        self.start, self.end = 0, self.offset
        """The log's first offset and its end, when last seen."""
        self.taught_at = self.engine.position
        """Verdicts from before this position of the model may have missed a person's label or a rule."""
        self.on_parked: Callable[[str], None] = lambda id: None
        self.on_wave: Callable[[WaveRow], None] = lambda wave: None
        self._last_cause = 0
        """The latest cause of revisions that this file had at the log's last `revised` mark."""
        self.appending = threading.RLock()
        """Held by a thread of this process from appending a batch until it has been applied."""
        self._expected: dict[str, Future[Any]] = {}
        if self.replica.label_log is None and (
            self.engine.position or self.engine.awaited or self.engine.accounts.used
        ):
            raise StreamnbError(
                f"{self.engine.path} was taught, or given accounts, without Kafka, so it cannot follow "
                "a label log. Copy it to the log with streamnb publish, then serve with a new --db."
            )

    @property
    def lag(self) -> int:
        return max(0, self.end - self.offset)

    @contextmanager
    def expecting(self, tickets: Sequence[str]) -> Iterator[list[Future[Any]]]:
        """Futures of what the log brings for these tickets: an entry's outcome, or a batch `Applied`."""
        futures = [self._expected.setdefault(ticket, Future()) for ticket in tickets]
        try:
            yield futures
        finally:
            for ticket in tickets:
                del self._expected[ticket]

    def work(self) -> None:
        admin = self.admin
        if self.replica.job:  # a long job was interrupted after its batch was stored
            self.engine.apply([])
        self.offset = self.engine.cursor(CURSOR) or 0
        target = self._open(admin)
        reader = self.opened.enter_context(Reader(self.settings, self.topics.labels.name))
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
        self.topics = self.topics.confirm(admin) if self.connected.is_set() else self._prepare(admin)
        log = self.topics.labels
        if warning := topics.check_log(admin, log):
            _log.warning(warning)
        [self.start], [self.end] = admin.starts(log), admin.ends(log)
        if self.start > self.offset:
            self._adopt_base()
        if self.end < self.offset:
            raise StreamnbError(
                f"{log.name} is truncated: it ends at offset {self.end}, and this file has applied it up to "
                f"{self.offset}. Use streamnb publish to copy this file's labels to a new --prefix."
            )
        if self.end == 0:
            self.replica.follow(log.id)
        self.connected.set()
        return self.end

    def _prepare(self, admin: Admin) -> Topics:
        if self.engine.cursor(OTHER_MODEL):
            path = self.engine.path
            raise StreamnbError(
                f"{path} is a shadow's, with other model settings than the log's. Use a new --db."
            )
        found = topics.prepare(admin, self.settings, self.replica.label_log)
        topics.check_limits(admin, found)
        if pipeline := self.settings.pipeline:
            routes.prepare(admin, self.settings, pipeline, self.engine.hold)
        return found

    def _adopt_base(self) -> None:
        """Start from the log's base, since the records that this file needs next have been deleted."""
        log, start = self.topics.labels, self.start
        with Reader(self.settings, log.name) as reader:
            if (found := bases.find(reader, start, self.end)) is None:
                raise StreamnbError(
                    f"{log.name} is truncated: it starts at offset {start}, and this file needs it from "
                    f"{self.offset}. Run streamnb shorten while a labeler is up, which gives the log a new "
                    "start. Or take a snapshot of a running replica, and restore that to a new --db."
                )
            offset, head = found
            self._require_model(head.settings)
            self.replica.follow(self.topics.labels.id)
            self.replica.adopt(head, bases.pieces(reader, offset, self.end), {CURSOR: offset})
        self.offset = offset
        for id in list(self.engine.awaited):
            self.on_parked(id)

    def _follow(self, records: list[Incoming]) -> None:
        """Apply small batches together, and leave scoring half the time for as long as labels pour in."""
        self.end = max(self.end, records[-1].offset + 1)
        group: dict[int, Batch] = {}
        for record in records:
            group[record.offset] = self._read(record)
            if record is records[-1] or sum(len(batch.entries) for batch in group.values()) >= MAX_ITEMS:
                begun = time.monotonic()
                self._apply(group)
                self.metrics.label_delay.observe(max(0, time.time() - record.timestamp / 1000))
                group = {}
                is_scoring = begun - self.context.scored_at < 1
                if self.halt.wait(min(time.monotonic() - begun, 1) if is_scoring else 0):
                    return

    def _read(self, record: Incoming) -> Batch:
        try:
            batch = log_records.decode(record.value, Batch, f"offset {record.offset} of {record.topic}")
        except InputError as error:
            # Every replica skips the same record, so they still agree.
            _log.error("skipped a record of the label log: %s", error, extra={"offset": record.offset})
            return Batch(version=log_records.FORMAT_VERSION, entries=[])
        if record.offset == 0 and batch.settings is not None:
            self._require_model(batch.settings)
        for entry in batch.entries:
            entry.legacy = batch.version < 3
        return batch

    def _require_model(self, settings: ModelSettings) -> None:
        for name, value in dataclasses.asdict(settings).items():
            if (own := getattr(self.engine.model_settings, name)) != value:
                option, path = f"--{name} {value}", self.engine.path
                if isinstance(value, bool):
                    option = f"--{name}" if value else f"without --{name}"
                raise StreamnbError(
                    f"the model of {self.topics.labels.name} has {name} = {value}, and {path} has {own}. "
                    f"Replicas must agree: serve with a new --db, {option}."
                )

    def _apply(self, group: dict[int, Batch]) -> None:
        """The parts of a base hold no entries, so a replica that follows the log passes over them."""
        self.replica.follow(self.topics.labels.id)
        cursors, erased = {CURSOR: max(group) + 1}, 0
        for offset, batch in group.items():
            # A base that was taken before an erasure may still be written after it.
            late = batch.base and batch.base.offset <= (erased or self.engine.cursor(ERASED) or 0)
            if late or any(map(_may_drop_text, batch.entries)):
                cursors[ERASED] = erased = offset
        for wave in (wave for batch in group.values() for wave in batch.waves):
            self.replica.adopt_wave(wave)
            self.on_wave(wave)
        entries = [entry for batch in group.values() for entry in batch.entries]
        outcomes = self.engine.apply(entries, cursors)
        self.offset = cursors[CURSOR]
        if not all(map(log_records.is_pseudo_label, entries)):
            self.taught_at = self.engine.position
        for entry, outcome in zip(entries, outcomes, strict=True):
            if isinstance(outcome, Receipt) and outcome.result == "parked":
                self.on_parked(outcome.id)
            elif isinstance(outcome, Revocation) and outcome.removed:
                self.replica.note_revocation(outcome.model)
            elif isinstance(entry, Expire) and isinstance(outcome, list) and outcome:
                _log.warning("parked labels expired, since no message came", extra={"labels": len(outcome)})
        for offset, batch in group.items():
            own, outcomes = outcomes[: len(batch.entries)], outcomes[len(batch.entries) :]
            self._answer(batch.ticket, Applied(offset, own))
            for index, outcome in enumerate(own if batch.tickets else ()):
                self._answer(batch.tickets.get(index), outcome)
            for ticket, reason in batch.refusals.items():
                self._answer(ticket, UnavailableError(reason))
        if any(batch.revised for batch in group.values()):
            # Only the causes from before the previous mark go. This process may have read more of `index`
            # than the active labeler, and so have causes which that has not seen.
            self._last_cause = self.replica.drop_causes(self._last_cause)

    def _answer(self, ticket: str | None, result: Outcome | Applied | UnavailableError) -> None:
        future = self._expected.get(ticket or "")
        if future is not None and not future.done():
            future.set_result(result)
