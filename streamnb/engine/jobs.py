"""The long jobs: revoking a source, rebuilding, and erasing.

Each is in the backlog before it begins, and works in short transactions. So it needs little disk space,
holds up neither scoring nor status, and after a crash goes on to the same result.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeGuard

from streamnb.data.answers import Erasure, Revocation
from streamnb.data.batching import batched
from streamnb.engine import erasing
from streamnb.engine.store import ROWS_AT_ONCE, Backlog, Store, is_outdated
from streamnb.errors import UnavailableError
from streamnb.features.sketch import hash_all
from streamnb.intake import clock
from streamnb.layers.relearning import Relearning
from streamnb.layers.state import State
from streamnb.ledger.entries import Entry, Erase, Rebuild, Revoke
from streamnb.ledger.events import events_of
from streamnb.ledger.ledger import Outcome
from streamnb.ledger.rules_in_force import Rules
from streamnb.storage.revisions import Cause
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory

Job = Revoke | Rebuild | Erase

_log = logging.getLogger("streamnb")
_READER_SECONDS = 5


def is_job(entry: Entry) -> TypeGuard[Job]:
    return isinstance(entry, (Rebuild, Erase)) or (isinstance(entry, Revoke) and entry.relearns)


def require_room(store: Store, *, rewriting: bool = False) -> None:
    """Call this before a job enters the log: from then on, no later label can pass it."""
    if lacking := store.database.lacking_room(rewriting=rewriting):
        folder, needed, free = lacking
        raise UnavailableError(
            f"this needs about {needed / 2**20:,.0f} MiB of free space in {folder}, and there is "
            f"{free / 2**20:,.0f}. Nothing was changed, and labels are still taken."
        )


@contextmanager
def logged(job: str, **details: object) -> Iterator[None]:
    _log.info("%s started", job, extra=details)
    begun = time.monotonic()
    try:
        yield
    except BaseException as error:
        _log.warning("%s was interrupted: %s", job, str(error) or type(error).__name__, extra=details)
        raise
    _log.info("%s finished", job, extra={**details, "seconds": round(time.monotonic() - begun, 2)})


def run(store: Store, memory: Memory, job: Job) -> Outcome:
    """Do the first entry of the backlog, and take it off."""
    if not store.state.progress.copy().advance(job.origin):
        _finish(store, job)
        return None
    if isinstance(job, Erase):
        with logged("erasure"):  # without a name, which would stay in the log
            return _erase(store, memory, job)
    with logged("revocation", source=job.source) if isinstance(job, Revoke) else logged("rebuild"):
        return relearn(store, job)


def _finish(store: Store, job: Job, conclude: Callable[[Tables], int | None] | None = None) -> None:
    """Take the job off the backlog, in one commit with its last step.

    `conclude` is that step, and returns how many rules it deleted.
    """
    with store.transaction() as tables, store.state.held(writer=True) as progress:
        if conclude and conclude(tables):
            progress.position += 1
            store.state.rules = Rules(tables.rules)
        progress.advance(job.origin)
        store.backlog = Backlog(store.backlog.entries[1:])


def relearn(store: Store, job: Revoke | Rebuild) -> Revocation | None:
    """The steps:

    1. Take a checkpoint. Readers, and a recovery, go by it alone until step 4.
    2. Note in the backlog where relearning starts, edit the ledger, and delete the lessons from there on.
    3. Learn those labels on a second model, storing their lessons.
    4. Store that model as the checkpoint, and take the job off the backlog.
    """
    resumed = store.backlog.first is not None
    with store.frozen() as (tables, progress, dump):
        plan = Relearning(tables.ledger, job, store.state.settings, progress, store.backlog.first)
        idle = isinstance(job, Revoke) and not plan.removed and not resumed
        fresh = None if idle else plan.rewind(tables, dump if plan.keeps_most() and not resumed else None)
    del dump
    if not resumed:
        if not idle:
            store.checkpoint()
        with store.transaction() as tables:
            parked = store.parking(tables).take(job.parked) if isinstance(job, Revoke) else []
            rules = tables.rules.count(job.selection) if isinstance(job, Revoke) else 0
            cause = Cause("revocation", plan.first_removed, "a source was revoked", last=tables.recent.last())
            if rules:
                tables.causes.add(cause._replace(kind="rules", position=progress.position + 1))
            if plan.removed:
                tables.causes.add(cause)
                tables.meta.write(revoked=clock.now())  # the dashboard's alarms start afresh from here
            # A job that is idle may begin again after a crash, with its parked labels gone.
            removed = max(plan.removed + len(parked) + rules, store.backlog.counts[0])
            counts = (removed, plan.restored, plan.guesses)
            store.backlog = Backlog(store.backlog.entries, None if idle else plan.first, counts)
    removed, restored, *guesses = store.backlog.counts

    def outcome() -> Revocation | None:
        if isinstance(job, Rebuild):
            return None
        return Revocation(job.source, removed, restored, store.position, False, autopilot=sum(guesses))

    def conclude(tables: Tables) -> int:
        tables.trail.add(events_of(job, outcome()))
        return tables.rules.delete(job.selection) if isinstance(job, Revoke) else 0

    if fresh is None:
        _finish(store, job, conclude)
    else:
        _replace_lessons(store, plan, fresh)
        fresh.progress.position += 1
        fresh.progress.advance(job.origin)
        store.adopt(fresh, Backlog(store.backlog.entries[1:]), conclude)
    return outcome()


def _replace_lessons(store: Store, plan: Relearning, fresh: State) -> None:
    database = store.database
    for some in batched(plan.changes.values(), ROWS_AT_ONCE // 2):
        with database.transaction(durable=False) as tables:
            for position, stands in (change for group in some for change in group.items()):
                if stands is None:
                    tables.ledger.delete(position)
                else:
                    tables.ledger.set_stands(position, stands)
    deleted = 1
    while deleted:
        with database.transaction(durable=False) as tables:
            deleted = tables.lessons.delete_from(plan.first, ROWS_AT_ONCE)
    for positions in plan.batches():
        with database.reading() as tables:
            lessons = plan.learn(fresh, tables, positions)
        with database.transaction(durable=False) as tables:
            for lesson in lessons:
                tables.lessons.insert(lesson)


def upgrade(store: Store) -> None:
    """If the file has older features, learn its ledger afresh. An interrupted upgrade starts again."""
    with store.database.reading() as tables:
        if not is_outdated(tables):
            return
        positions = tables.ledger.positions()
    with logged("upgrade", labels=len(positions)):
        for some in batched(positions, ROWS_AT_ONCE):
            with store.database.transaction(durable=False) as tables:
                rows = tables.ledger.at(some).values()
                for row, hashed in zip(rows, hash_all([row.document for row in rows]), strict=True):
                    tables.ledger.set_sketch(row.position, hashed.sketch)
        with store.database.reading() as tables:
            plan = Relearning(tables.ledger, Rebuild(), store.state.settings, store.state.progress)
            fresh = plan.rewind(tables, None)
        _replace_lessons(store, plan, fresh)
        store.adopt(fresh, store.backlog)


def _erase(store: Store, memory: Memory, job: Erase) -> Erasure:
    erased = erasing.erase(store, memory, job)
    store.checkpoint()  # the last one holds what the labels taught, and its amendments hold their text
    with store.transaction() as tables:
        tables.meta.write(traces=True)
        store.traces = True
    _finish(store, job, lambda tables: tables.trail.add(events_of(job, erased)))
    if not any(isinstance(entry, Erase) for entry in store.backlog.entries):
        try:
            remove_traces(store)
        except UnavailableError as error:  # later labels must not wait for that
            _log.warning("erased text may stay in the file's unused bytes for now: %s", error)
    return erased


def remove_traces(store: Store) -> None:
    """The last step of an erasure. The caller holds the writer's lock."""
    require_room(store, rewriting=True)
    store.overwrite(_READER_SECONDS)
