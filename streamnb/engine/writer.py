"""The one writer. Every entry of the label log, local or from Kafka, is applied here."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from streamnb.data.answers import Receipt
from streamnb.data.batching import batched
from streamnb.data.settings import Settings
from streamnb.engine import jobs, resolving
from streamnb.engine.autopilot import Autopilot
from streamnb.engine.store import Backlog, Store
from streamnb.errors import UnavailableError
from streamnb.features.hashed_text import with_hashed_text
from streamnb.layers.teaching import Teaching
from streamnb.ledger.entries import (
    AUTOPILOT,
    REVIEWER,
    AccountChange,
    Arrival,
    Delete,
    Entry,
    Forget,
    Label,
    Ruling,
)
from streamnb.ledger.ledger import Outcome
from streamnb.ledger.ranks import moderates
from streamnb.storage.revisions import NEAR_COPY, Cause
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory, deletion_key, erasure_key

_AT_ONCE = 100
"""How many entries are applied under one hold of the model, which is the longest that scoring waits."""
_IMPORTED_AT_ONCE = 1000
"""The same for an import outside a server, which keeps no scoring waiting. It saves a tenth of the time."""
_ON_A_MESSAGE = (Label, Forget, Delete)


class Writer:
    """A thread that needs several locks takes them in this order:

    1. `Writer.lock`, held throughout a transaction of labels or a whole long job;
    2. `Store.checkpointing`;
    3. `Database.write_lock`, held throughout each transaction;
    4. `State.held`, never held during a commit;
    5. the lock of `Memory`'s buffer, or that of the `Autopilot`.

    Scoring waits only for the last two, and status for no lock that a long job keeps.
    """

    def __init__(self, store: Store, memory: Memory, settings: Settings, autopilot: Autopilot | None) -> None:
        self._store, self._memory, self._settings, self._autopilot = store, memory, settings, autopilot
        self.lock = threading.RLock()
        self.serving = False
        """In a server, the upkeep thread teaches the autopilot's labels. Otherwise the caller that scores
        does."""

    def apply(
        self, entries: Sequence[Entry], cursors: Mapping[str, int | None], *, rescore: bool
    ) -> list[Outcome]:
        """One transaction makes the entries durable and moves the cursors. Long jobs then run in turn."""
        with self.lock:
            with self.transaction() as tables:
                outcomes = self._until_job(tables, entries, rescore)
                tables.meta.move_cursors(cursors)
            with self._store.writing():
                return outcomes + self._work_off()

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Tables]:
        """It first finishes any job that a crash or a full disk interrupted."""
        with self.lock, self._store.writing():
            self._work_off()
            with self._store.transaction(durable=durable) as tables:
                yield tables

    def teach_itself(self, tables: Tables | None = None) -> None:
        """Learn the labels that the autopilot has chosen, unless another thread has the writer.

        No receipt depends on them, so they need not survive a power cut, or a full disk.
        """
        if self._autopilot is None or not self._autopilot.waiting:
            return
        if tables is not None:
            self._memory.flush(tables)
            for some in batched(self._autopilot.take(tables), _AT_ONCE):
                self._teach(tables, some, False)
        elif not self._store.backlog.entries and self.lock.acquire(blocking=False):
            try:
                with suppress(UnavailableError), self.transaction(durable=False) as own:
                    self.teach_itself(own)
            finally:
                self.lock.release()

    def _work_off(self) -> list[Outcome]:
        """Apply the backlog: long jobs, and the entries that came after them."""
        store = self._store
        outcomes: list[Outcome] = []
        while entries := store.backlog.entries:
            if jobs.is_job(entries[0]):
                outcomes.append(jobs.run(store, self._memory, entries[0]))
                if self._autopilot:
                    self._autopilot.recheck()
            else:
                with store.transaction() as tables:
                    outcomes += self._until_job(tables, entries, True)
        return outcomes

    def _until_job(self, tables: Tables, entries: Sequence[Entry], rescore: bool) -> list[Outcome]:
        short = list(takewhile(lambda entry: not jobs.is_job(entry), entries))
        if len(short) < len(entries) or self._store.backlog.entries:
            self._store.backlog = Backlog(list(entries[len(short) :]))
        return self.apply_in(tables, short, rescore)

    def apply_in(self, tables: Tables, entries: Sequence[Entry], rescore: bool = True) -> list[Outcome]:
        """Apply entries that are no long jobs, inside a `transaction`."""
        outcomes: list[Outcome] = []
        if self._store.label_log:  # the labeler has resolved them
            self._memory.flush(tables)
            for some in batched(entries, _AT_ONCE):
                outcomes += self._teach(tables, some, rescore)
            return outcomes
        by_id = {e.id for e in entries if isinstance(e, _ON_A_MESSAGE) and not getattr(e, "document", None)}
        size = _AT_ONCE if rescore or self.serving else _IMPORTED_AT_ONCE
        for run in resolving.runs(entries, size, tables.ledger.known(by_id) if by_id else None):
            resolved = self.resolve(tables, run)
            done = self._teach(tables, resolved, rescore)
            outcomes += (self._unless_seen(tables, outcome) for outcome in done)
        return outcomes

    def resolve(self, tables: Tables, entries: Sequence[Entry]) -> list[Entry]:
        self._memory.flush(tables)
        return resolving.resolve(tables, entries, self._memory.tenure, trusts=bool(self._settings.trust))

    def _teach(self, tables: Tables, entries: Sequence[Entry], rescore: bool) -> list[Outcome]:
        entries = list(map(_without_text, entries)) if self._settings.hash_text else entries
        with self._store.teaching(tables, entries) as teaching:
            outcomes = teaching.apply(self._settings.base_rate, rescore)
            if self._autopilot:
                self._autopilot.note_labels(teaching)
        for entry, outcome in zip(entries, outcomes, strict=True):
            if isinstance(entry, Delete) and outcome:
                tables.recent.delete(entry.id, entry.tenant, entry.time)
                if entry.by and entry.by.role == "scorer":
                    self._memory.note_erasure(tables, deletion_key(entry.id), entry.time)
                if self._store.label_log:
                    self._memory.note_erasure(tables, erasure_key(entry.id, None, entry.tenant), entry.time)
            elif isinstance(entry, AccountChange):
                tables.after_commit.append(
                    partial(setattr, self._store, "accounts", tables.accounts.directory())
                )
        if (last := tables.recent.last()) or self._memory.follows:  # Kafka may bring the messages later
            for cause in (*_of_labels(teaching), *_of_rules(entries, outcomes)):
                tables.causes.add(cause._replace(last=last))
        return outcomes

    def _unless_seen(self, tables: Tables, outcome: Outcome) -> Outcome:
        """Look again for the message of a label that was parked.

        Another thread may have scored it too late for the label to find it, and too early to see the label.
        """
        if isinstance(outcome, Receipt) and outcome.result == "parked" and self._memory.flush(tables):
            arrivals = [Arrival.of(s, s.document) for s in tables.recent.of(outcome.id) if s.document]
            for receipts in self._teach(tables, arrivals, True):
                outcome = receipts[-1] if isinstance(receipts, list) and receipts else outcome
        return outcome


def _without_text(entry: Entry) -> Entry:
    """Only a person's label that brings its text keeps it."""
    if isinstance(entry, Arrival | Label) and entry.document and (isinstance(entry, Arrival) or entry.auto):
        return replace(
            entry,
            document=with_hashed_text(entry.document),
            version=entry.version or entry.document.version(),
        )
    return entry


def _of_labels(teaching: Teaching) -> Iterator[Cause]:
    """The causes for revisions.

    The autopilot's labels revise nothing, and neither does a report that was not believed. The machine
    reviewer's labels revise only their own message.
    """
    for kind, row, _ in teaching.changes:
        about = row.label == "spam", row.sketch, row.id, row.version, row.wave
        if row.source == AUTOPILOT:
            continue
        if row.source == REVIEWER:
            about = *about[:1], b"", row.id, row.version, None
        if kind == "removed":
            yield Cause("undo", row.position, "a label on it or on a near-copy was taken back", *about)
        elif kind == "restored" or (
            kind == "added" and (row.position in teaching.believed or moderates(row))
        ):
            reason = f"{NEAR_COPY} was {'reported as' if row.report else 'labelled'} {row.label}"
            yield Cause("label", row.position, reason, *about)


def _of_rules(entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> list[Cause]:
    """Only the last rule is a cause, since one pass over the messages serves them all. Thresholds revise
    nothing."""
    causes = [
        Cause("rules", outcome.model, f"a rule was {'removed' if entry.rule.action == 'remove' else 'made'}")
        for entry, outcome in zip(entries, outcomes, strict=True)
        if isinstance(entry, Ruling) and entry.id != "thresholds"
        if isinstance(outcome, Receipt) and outcome.result not in ("unchanged", "refused")
    ]
    return causes[-1:]
