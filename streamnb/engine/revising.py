"""Decide remembered messages again, when something has changed or their hold is over, and keep the feed.

The writer only notes each cause, in the same commit as the change. The work is done here, by whoever wants
revisions, so it holds up neither labels nor scoring, and a crash loses none.

A message is scored again only for a label on a text like it, and keeps that reading only while the label
stands. All else is decided on the reading that it had. So taking anything back restores the earlier action.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec.structs import replace

from streamnb.data.answers import Action, Revision
from streamnb.data.batching import batched
from streamnb.data.message import Reading
from streamnb.engine.scoring import Scoring
from streamnb.engine.store import Store
from streamnb.intake import clock
from streamnb.ledger.progress import Progress
from streamnb.policy.policy import Past
from streamnb.storage.remembered import Change, Remembered, Revised
from streamnb.storage.revisions import DECIDED_TWICE, NEAR_COPY, Cause
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory
from streamnb.traffic.reach import Reach

_CAUSES_AT_ONCE, _MESSAGES_AT_ONCE = 50_000, 500
_MAX_READINGS = 8
"""How many readings a message keeps besides its verdict's. So many labels can be taken back exactly."""
_LATE_SECONDS = 60
"""For this long, a cause also reaches verdicts that were given before it and are remembered only now."""
_SENDING_SECONDS = 1
"""How long a reader on a replica waits for revisions that Kafka may already show, and the file does not."""
_SEVERITY = {"accept": 0, "review": 1, "reject": 2}
_REASONS = {
    "label": "a person labelled it",
    "reviewer": "the machine reviewer labelled it",
    "deleted": "its author deleted it",
}
_RESTATED = Cause("check", 0, DECIDED_TWICE)
_DUE = Cause("check", 0, "no moderator decided it in time")


Watcher = Callable[[Revision, float, bool], None]
"""Gets a revision, the seconds since its cause, and whether that was a hold which nobody decided."""


class Outlet(Protocol):
    """How a replica's revisions reach Kafka."""

    def fetch(self, messages: Sequence[Remembered]) -> None: ...

    def send(self, changes: Sequence[Change]) -> None:
        """Return once they are delivered, and have come back to `store_sent`."""


class Reviser:
    def __init__(self, store: Store, memory: Memory, scoring: Scoring) -> None:
        self._store, self._memory, self._scoring = store, memory, scoring
        self.reach = Reach()
        self._lock = threading.Lock()
        self._done: deque[tuple[float, int, Cause]] = deque()
        self._checked = 0
        self._handled_to = store.position
        """The position in the label log up to which causes may have been handled here."""
        self.on_revision: Watcher = lambda revision, delay, timed_out: None

    def work(self, seconds: float = math.inf, outlet: Outlet | None = None) -> bool:
        """Returns whether there was any. Raises `UnavailableError` if the disk refuses; the causes then stay.

        Of all replicas, only the one with an `outlet` works. The others get its results by `store_sent`.
        """
        deadline, worked = time.monotonic() + seconds, False
        idle = self._store.database.readonly or (self._memory.follows and outlet is None)
        if self._lock.acquire(timeout=min(seconds, _SENDING_SECONDS if idle else 3600)):
            try:
                if not idle:
                    self._memory.try_save(min(seconds, 3600))
                    self._repeat_for_late()
                    while (not worked or time.monotonic() < deadline) and self._step(outlet):
                        worked = True
            finally:
                self._lock.release()
        return worked

    def is_urgent(self) -> bool:
        """Whether there is work that cannot wait until somebody asks for revisions."""
        with self._store.database.reading() as tables:
            return self._memory.crowded or bool(self._memory.overdue(tables))

    def store_sent(self, sent: Sequence[Revised], abandoned: Sequence[Revised]) -> None:
        """Store what any labeler has sent, for the messages that are remembered here.

        A revision that does not follow from the stored verdict has crossed a repeat, an edit or another
        revision. Whichever of the two actions is not kept, its route may still have the record.
        """
        with self._store.database.transaction(durable=False) as tables:
            self._memory.flush(tables)
            for revised in sent:
                r = revised.revision
                for seen in tables.recent.named(r.id, r.tenant):
                    kept = r.version in ("", seen.version) and self._keep(tables, seen, revised)
                    if not (kept and revised.follows(seen)):
                        tables.record_keys.displace(seen, seen.action if kept else r.action, clock.now())
                    if kept and revised.model < max(seen.decided_at, self._handled_to):  # it was sent late
                        reason = "the revision before this one was out of date"
                        tables.causes.add(Cause("check", 0, reason, id=r.id, version=seen.version))
            for r in (revised.revision for revised in abandoned):
                for seen in tables.recent.named(r.id, r.tenant):
                    tables.record_keys.displace(seen, r.action, clock.now())

    def restate(self, earlier: Mapping[int, Action], outlet: Outlet) -> None:
        """Decide again the messages that were decided twice, given the `earlier` actions that they had.

        Either action may be the last that Kafka shows, so each gets a revision even if nothing changes.
        """
        with self._lock:
            self._revise(dict.fromkeys(earlier, _RESTATED), outlet, earlier)

    def _repeat_for_late(self) -> None:
        while self._done and self._done[0][0] < time.monotonic() - _LATE_SECONDS:
            self._done.popleft()
        with self._store.database.reading() as tables:
            last, model = tables.recent.last(), tables.recent.oldest_model(self._checked) if self._done else 0
        if late := [cause for _, position, cause in self._done if model is not None and model < position]:
            with self._store.database.transaction(durable=False) as tables:
                for cause in late:
                    tables.causes.add(cause._replace(above=self._checked, last=last))
                tables.causes.drop_ids()  # an erasure may have come since
        self._checked = last

    def _step(self, outlet: Outlet | None) -> bool:
        """Some of each kind of work, so that none holds up another. Returns whether there was any."""
        store = self._store
        with store.database.reading() as tables:
            # The file is ahead of the model for a moment after each commit, and throughout a long job.
            if store.backlog.entries or tables.meta.read("progress", Progress).position > store.position:
                return False
            self._handled_to = store.position
            causes = tables.causes.oldest(_CAUSES_AT_ONCE, sweeps=False)
            reached = self.reach.near(tables, causes.values())
            sweep = self.reach.sweep(tables, self._scoring.rules(store.state))
            overdue = self._memory.overdue(tables)
        for found in (*reached, sweep.found, {n: _DUE for n, action in overdue if action == "review"}):
            for numbers in batched(sorted(found), _MESSAGES_AT_ONCE):
                self._revise({number: found[number] for number in numbers}, outlet)
        causes |= self.reach.advance(sweep)
        if causes or overdue:
            with store.database.transaction(durable=False) as tables:
                tables.causes.done(causes)
                tables.recent.end_holds(number for number, _ in overdue)
        for cause in (cause for cause in causes.values() if cause.kind != "check" and not cause.above):
            position = store.position if cause.kind in ("undo", "revocation") else cause.position
            self._done.append((time.monotonic(), position, cause))
        return bool(causes or overdue or sweep.below)

    def _revise(
        self, causes: Mapping[int, Cause], outlet: Outlet | None, earlier: Mapping[int, Action] = {}
    ) -> None:
        with self._store.database.reading() as tables:
            found = reversed(tables.recent.at(causes))
            some = [s for s in found if any(_may_move(causes[s.number], s.action, to) for to in _SEVERITY)]
            standing = tables.ledger.present(reading.for_label for seen in some for reading in seen.readings)
        unseen = {seen.number for seen in some if seen.document is None}
        if outlet and unseen:
            outlet.fetch(some)
        for seen in some:
            kept = [r for r in seen.readings if not r.for_label or r.for_label in standing]
            seen.readings = kept if seen.readings else seen.assumed_readings()
        messages, pasts = [seen.message() for seen in some], self._pasts(some, causes)
        verdicts, changed, ruled = self._scoring.verdicts(self._store.state, messages, pasts=pasts), [], []
        for seen, message, verdict in zip(some, messages, verdicts, strict=True):
            cause, action, by = causes[seen.number], verdict.action, verdict.decided_by
            was = earlier.get(seen.number, action) if action == seen.action else seen.action
            if action != was and _may_move(cause, was, action) and message.reading:
                own = cause.kind == "label" and (cause.id, cause.version) == (seen.id, seen.version)
                reason = _REASONS.get(
                    by or "", cause.reason.replace(NEAR_COPY, "it") if own else cause.reason
                )
                revision = Revision(seen.id, was, action, reason, seen.tenant, by, seen.version)
                revision.message_id = message.document.message_id or None
                shown = seen.document if action == "review" and seen.number in unseen else None
                readings = _readings_after(seen.readings, message.reading, cause)
                revised = Revised(revision, verdict.model, shown, readings, seen.time)
                changed.append(Change(seen, revised, verdict))
            elif action == seen.action and by == "rule" != seen.decided_by:  # removing the rule must find it
                ruled.append(seen.number)
        if changed and outlet:
            outlet.send(changed)
        unsent = [] if outlet else changed
        if unsent or ruled:
            with self._store.database.transaction(durable=not self._store.temporary) as tables:
                tables.recent.note_ruled(ruled)
                for seen, revised, _ in unsent:
                    self._keep(tables, seen, revised)
        for seen, revised, _ in changed:
            cause = causes[seen.number]
            self.on_revision(revised.revision, self._delay(seen, cause), cause is _DUE and not seen.deleted)

    def _delay(self, seen: Remembered, cause: Cause) -> float:
        """Seconds since the cause came, or the hold ended. One that is cut short has no delay."""
        ended = seen.held + self._memory.hold if cause is _DUE and seen.held and not seen.deleted else None
        return max(clock.now() - since, 0) / 1000 if (since := cause.time or ended) else 0

    def _pasts(self, messages: Sequence[Remembered], causes: Mapping[int, Cause]) -> list[Past]:
        first, last = self._memory.within(self._memory.hold)
        overdue = (causes[s.number] is _DUE or not first <= self._start(s) <= last for s in messages)
        return [Past(_reading(s, causes[s.number]), next(overdue), bool(s.deleted)) for s in messages]

    def _start(self, seen: Remembered) -> int:
        """When its hold began, or would begin. It must be over before the message is forgotten."""
        latest = seen.time + self._memory.age - self._memory.hold
        return min(clock.now(), latest) if seen.held is None else seen.held

    def _keep(self, tables: Tables, seen: Remembered, revised: Revised) -> bool:
        held = self._start(seen) if revised.revision.action == "review" else None
        if kept := tables.recent.revise(seen.number, revised, held):
            tables.revisions.add(revised.revision, seen.sender, clock.now())
            if revised.revision.decided_by == "timeout" and (seen.given or seen.action) == "review":
                # Only now is it delivered or lost.
                tables.scores.add([replace(seen, action=revised.revision.action, decided_by="timeout")])
        return kept


def _may_move(cause: Cause, was: str, action: str) -> bool:
    """A spam label only makes actions harsher, and taking it back only milder. For ham it is the reverse."""
    if cause.spam is None:
        return True
    harsher = bool(cause.spam) == (cause.kind == "label")
    return _SEVERITY[action] > _SEVERITY[was] if harsher else _SEVERITY[action] < _SEVERITY[was]


def _reading(seen: Remembered, cause: Cause) -> Reading | None:
    """The reading to decide on, or None if the message is to be scored again.

    That is so for a label that came after the reading, when a label that it rests on has gone, and at the end
    of a hold.
    """
    if not seen.readings:
        return None
    knew = seen.readings[-1].model >= cause.position
    stale = not knew if cause.kind == "label" else knew and cause.kind in ("undo", "revocation")
    due = cause is _DUE and seen.readings[-1].skewed != "retry"  # a retry is only seen live
    return None if (stale or due) and seen.document else seen.readings[-1]


def _readings_after(readings: Sequence[Reading], used: Reading, cause: Cause) -> Sequence[Reading]:
    """A label adds a reading, which goes when the label does. Any other cause replaces the last one."""
    if readings and used is readings[-1]:
        return readings
    if cause.kind == "label":
        later = [*readings[1:], replace(used, for_label=cause.position)]
        return [*readings[:1], *later[-_MAX_READINGS:]]
    return [*readings[:-1], replace(used, for_label=readings[-1].for_label if readings else 0)]
