"""The one writer. Every entry of the label log, local or from Kafka, is applied here."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import TypeGuard

import msgspec

from streamnb.batching import batched
from streamnb.engine import clock, jobs
from streamnb.engine.autopilot import Autopilot
from streamnb.engine.store import Backlog, Store
from streamnb.errors import UnavailableError
from streamnb.ledger.entries import AUTOPILOT, Arrival, Entry, Label, Ruling
from streamnb.ledger.ledger import Outcome
from streamnb.records import Receipt
from streamnb.settings import Settings
from streamnb.storage.revisions import Cause
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory, resolve

_AT_ONCE = 100
"""How many entries are applied under one hold of the model, which is the longest that scoring waits."""


class Writer:
    """A thread that needs several locks takes them in this order:

    1. `Writer.lock`, through a transaction of labels or a whole long job;
    2. `Store.copying`;
    3. `Database.write_lock`, through each transaction;
    4. `State.held`, never through a commit;
    5. the lock of `Memory`'s buffer, or that of the `Autopilot`.

    Scoring waits only for the last two, and status none that a long job keeps.
    """

    def __init__(self, store: Store, memory: Memory, settings: Settings, autopilot: Autopilot | None) -> None:
        self._store, self._memory, self._settings, self._autopilot = store, memory, settings, autopilot
        self.lock = threading.RLock()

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
                if self._memory.unsaved:
                    self._memory.save_in(tables, clock.now())
                yield tables

    def teach_itself(self, tables: Tables | None = None) -> None:
        """Learn the labels that the autopilot has chosen, unless another thread has the writer.

        No receipt depends on them, so they need not survive a power cut, or a full disk.
        """
        if self._autopilot is None or not self._autopilot.waiting:
            return
        if tables is not None:
            self.apply_in(tables, self._autopilot.take(lambda ids: self._memory.recall(ids, tables)), False)
        elif not self._store.backlog.entries and self.lock.acquire(blocking=False):
            try:
                with suppress(UnavailableError), self.transaction(durable=False) as own:
                    self.teach_itself(own)
            finally:
                self.lock.release()

    def _work_off(self) -> list[Outcome]:
        store = self._store
        outcomes: list[Outcome] = []
        while entries := store.backlog.entries:
            if jobs.is_job(entries[0]):
                outcomes.append(jobs.run(store, self._memory, entries[0]))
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
        replica, heeded = self._store.label_log is not None, self._autopilot.heed if self._autopilot else None
        stored = bool(tables.recent.last())
        for some in batched(entries, _AT_ONCE):
            remembering = stored or self._memory.has_added
            some = self._resolved(tables, some, replica) if remembering else some
            revising = remembering and bool(self._settings.remember)
            with self._store.ledger(tables, some, self._settings.base_rate, heeded, revising) as ledger:
                ledger.rescore = rescore
                done = ledger.apply(some)
            for entry, outcome in zip(some, done, strict=True) if revising else ():
                _note_rule(tables, entry, outcome)
            outcomes += done if replica else (self._unless_seen(tables, outcome) for outcome in done)
        return outcomes

    def _resolved(self, tables: Tables, entries: list[Entry], replica: bool) -> list[Entry]:
        labels = [entry for entry in entries if _is_given(entry)]
        remembered = self._memory.recall({label.id for label in labels}, tables)
        if not remembered:
            return entries
        if replica:  # it may be catching up, and remember texts that came after these labels
            labels = [x for x in labels if x.id in remembered and remembered[x.id].time <= x.time]
        resolved, revised = resolve(labels, remembered)
        self._memory.revise(revised, tables)
        # Replicas remember different messages, so they take labels as the labeler resolved them.
        rest = iter(resolved)
        return entries if replica else [next(rest) if _is_given(e) else e for e in entries]

    def _unless_seen(self, tables: Tables, outcome: Outcome) -> Outcome:
        """Another thread may have scored a message too late to be found, and too early to see its label."""
        if isinstance(outcome, Receipt) and outcome.result == "parked":
            seen = self._memory.recall([outcome.id], tables).get(outcome.id)
            if seen is not None and seen.document is not None:
                arrival = Arrival(id=seen.id, document=seen.document, tenant=seen.tenant, sent=seen.sent)
                [receipts] = self.apply_in(tables, [arrival])
                return receipts[-1] if isinstance(receipts, list) and receipts else outcome
        return outcome


def _note_rule(tables: Tables, entry: Entry, outcome: Outcome) -> None:
    """A tenant's thresholds hold from now on, and revise nothing."""
    if isinstance(entry, Ruling) and isinstance(outcome, Receipt) and entry.id != "thresholds":
        rule, reason = entry.rule, f"a rule was {'removed' if entry.rule.action == 'remove' else 'made'}"
        if outcome.result not in ("unchanged", "refused"):
            detail = msgspec.json.encode(rule)
            tables.causes.add(Cause("rule", outcome.model, reason, detail, None, rule.tenant, rule.sender))


def _is_given(entry: Entry) -> TypeGuard[Label]:
    """The autopilot's labels come with the remembered message already."""
    return isinstance(entry, Label) and (entry.source != AUTOPILOT or entry.document is None)
