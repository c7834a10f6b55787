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
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace

from streamnb.batching import batched
from streamnb.document import Document
from streamnb.engine import clock
from streamnb.engine.scoring import Scoring
from streamnb.engine.store import Store
from streamnb.features.nearby import Index
from streamnb.features.sketch import as_sketches
from streamnb.layers.precedents import RESEMBLES
from streamnb.ledger.progress import Progress
from streamnb.message import Reading
from streamnb.policy.policy import Past
from streamnb.records import Revision
from streamnb.storage.recent import Remembered
from streamnb.storage.revisions import Cause
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory
from streamnb.traffic.similarity import RememberedSketches

_CAUSES_AT_ONCE, _MESSAGES_AT_ONCE, _SWEPT_AT_ONCE = 50_000, 500, 2000
_MAX_READINGS = 8
"""Of one message: its verdict's and the latest others. Labels can be taken back exactly that far."""
_LATE_SECONDS = 60
"""For this long, a cause also reaches verdicts that were given before it and are remembered only now."""
_SEVERITY = {"accept": 0, "review": 1, "reject": 2}
_REASONS = {
    "label": "a person labelled it",
    "timeout": "no moderator decided it in time",
    "deleted": "its author deleted it",
}
_DUE = Cause("check", 0, _REASONS["timeout"])


class Revised(NamedTuple):
    """A revision, and what a replica stores with it."""

    revision: Revision
    model: int
    document: Document | None = None
    """That of a message which goes to review, if it was remembered without one. The queue must show it."""
    readings: Sequence[Reading] = ()


class Outlet(Protocol):
    """How a replica's revisions reach Kafka."""

    def fetch(self, messages: Sequence[Remembered]) -> None:
        """Fill in the documents of those that are remembered only by their location."""

    def send(self, revisions: Sequence[Revised]) -> None:
        """Return once they are delivered. Only then are they stored here, so a crash loses none."""


class Reviser:
    def __init__(self, store: Store, memory: Memory, scoring: Scoring) -> None:
        self._store, self._memory, self._scoring = store, memory, scoring
        self.sketches = RememberedSketches()
        self._lock = threading.Lock()
        self._sweeping: dict[int, Cause] = {}
        self._swept_to = self._checked = 0
        self._done: deque[tuple[float, int, Cause]] = deque()

    def work(self, seconds: float = math.inf, outlet: Outlet | None = None) -> bool:
        """Returns whether there was any. Raises `UnavailableError` if the disk refuses; the causes then stay.

        Of all replicas, only the one with an `outlet` works. The others `hear` of the results.
        """
        deadline, worked = time.monotonic() + seconds, False
        if self._store.database.readonly or (
            outlet is None and (self._store.label_log or self._memory.follows)
        ):
            return False
        if self._lock.acquire(timeout=min(seconds, 3600)):
            try:
                self._memory.try_save(min(seconds, 3600))
                self._repeat_for_late()
                while self._step(outlet):
                    worked = True
                    if time.monotonic() >= deadline:
                        break
            finally:
                self._lock.release()
        return worked

    def is_urgent(self) -> bool:
        """Whether there is work that cannot wait until somebody asks for revisions."""
        with self._store.database.reading() as tables:
            return self._memory.crowded or bool(self._memory.overdue(tables))

    def hear(self, revisions: Sequence[Revised]) -> None:
        """Store what another replica has sent, for the messages that are remembered here."""
        with self._store.database.transaction(durable=False) as tables:
            self._memory.flush(tables)
            for revised in revisions:
                r = revised.revision
                for seen in tables.recent.where("id = ? AND tenant IS ?", r.id, r.tenant):
                    if r.version in ("", seen.version) and seen.action != r.action:
                        self._keep(tables, seen, revised)
                        if revised.model < seen.model:  # a labeler that was frozen sent it late
                            reason = "the revision before this one was out of date"
                            tables.causes.add(Cause("check", 0, reason, id=r.id, version=seen.version))

    def _repeat_for_late(self) -> None:
        while self._done and self._done[0][0] < time.monotonic() - _LATE_SECONDS:
            self._done.popleft()
        with self._store.database.reading() as tables:
            model, last = (
                tables.recent.oldest_model(self._checked) if self._done else None,
                tables.recent.last(),
            )
        if model is not None and (late := [cause for _, position, cause in self._done if model < position]):
            with self._store.database.transaction(durable=False) as tables:
                for cause in late:
                    tables.causes.add(cause._replace(above=self._checked, last=last))
        self._checked = last

    def _step(self, outlet: Outlet | None) -> bool:
        """Some of each kind of work, so that none holds up another. Returns whether there was any."""
        store = self._store
        with store.database.reading() as tables:
            # The file is ahead of the model for a moment after each commit, and throughout a long job.
            if store.backlog.entries or tables.meta.read("progress", Progress).position > store.position:
                return False
            causes = tables.causes.oldest(_CAUSES_AT_ONCE, sweeps=False)
            kinds = groupby(sorted(causes.values(), key=_kind), _kind)
            concerned = [self._concerned(tables, list(some)) for _, some in kinds]
            swept, below = self._swept(tables)
            overdue = self._memory.overdue(tables)[:_SWEPT_AT_ONCE]
        for found in (*concerned, swept, {number: _DUE for number, action in overdue if action == "review"}):
            for numbers in batched(sorted(found), _MESSAGES_AT_ONCE):
                self._revise({number: found[number] for number in numbers}, outlet)
        self._swept_to = below
        if not below:
            causes, self._sweeping = causes | self._sweeping, {}
        if causes or overdue:
            with store.database.transaction(durable=False) as tables:
                tables.causes.done(causes)
                tables.recent.end_holds(number for number, _ in overdue)
        for cause in (cause for cause in causes.values() if cause.kind != "check" and not cause.above):
            position = store.position if cause.kind in ("undo", "revocation") else cause.position
            self._done.append((time.monotonic(), position, cause))
        return bool(causes or overdue or below)

    def _concerned(self, tables: Tables, causes: list[Cause]) -> dict[int, Cause]:
        """The messages that some labels or waves are on, or that resemble those, by number."""
        if causes[0].kind == "label":  # one that is gone again has changed nothing
            kept = tables.ledger.present([cause.position for cause in causes])
            causes = [cause for cause in causes if cause.position in kept]
        found, above = {}, min((cause.above for cause in causes), default=0)
        if worded := [cause for cause in causes if cause.sketch]:
            (index := Index()).add(np.array(as_sketches(b"".join(cause.sketch or b"" for cause in worded))))
            numbers, sketches = self.sketches.after(tables, above)
            closest = index.closest(sketches, RESEMBLES)
            near = closest >= 0
            found = dict(
                zip(numbers[near].tolist(), map(worded.__getitem__, closest[near].tolist()), strict=True)
            )
        waves = {cause.wave: cause for cause in sorted(causes, key=lambda c: -c.above) if cause.wave}
        members = tables.recent.having("wave", waves, above)
        found |= {number: waves[wave] for wave, _, number in members if number > waves[wave].above}
        own = {(cause.id, cause.version): cause for cause in causes if cause.id}
        for id, version, number in tables.recent.having("id", {id for id, _ in own if id}, above):
            if cause := own.get((id, version)) or own.get((id, None)):
                found[number] = cause
        return found

    def _swept(self, tables: Tables) -> tuple[dict[int, Cause], int]:
        """Those of the next messages that rules or revocations concern, and the number at which to go on.

        One pass, from the latest message back, serves all causes that were waiting when it began.
        """
        if not self._sweeping:
            self._sweeping, self._swept_to = tables.causes.oldest(-1, sweeps=True), tables.recent.last() + 1
        causes = self._sweeping.values()
        above = min((cause.above for cause in causes), default=self._swept_to)
        some = tables.recent.where("number > ? AND number < ?", above, self._swept_to, limit=_SWEPT_AT_ONCE)
        revoked = min((c for c in causes if c.kind == "revocation"), key=lambda c: c.position, default=None)
        ruled = next((cause for cause in reversed(causes) if cause.kind == "rules"), None)
        book, found = self._scoring.rules(self._store.state), {}
        for seen in some:
            if revoked and seen.model >= revoked.position:  # it was decided while something revoked stood
                found[seen.number] = revoked
            elif ruled and book.may_change(seen.message(), seen.action, seen.decided_by):
                found[seen.number] = ruled
        return found, some[-1].number if len(some) == _SWEPT_AT_ONCE else 0

    def _revise(self, causes: Mapping[int, Cause], outlet: Outlet | None) -> None:
        with self._store.database.reading() as tables:
            pairs = [(seen, causes[seen.number]) for seen in reversed(tables.recent.at(causes))]
            pairs = [(s, cause) for s, cause in pairs if any(_leads(cause, s.action, to) for to in _SEVERITY)]
            standing = {0} | tables.ledger.present(
                [r.label for seen, _ in pairs for r in seen.readings if r.label]
            )
        unseen = {seen.number for seen, _ in pairs if seen.document is None}
        if outlet and unseen:
            outlet.fetch([seen for seen, _ in pairs])
        for seen, _ in pairs:
            seen.readings = [reading for reading in seen.readings if reading.label in standing]
        messages, (first, last) = (
            [seen.message() for seen, _ in pairs],
            self._memory.within(self._memory.hold),
        )
        pasts = [
            Past(
                _reading(seen, cause),
                cause is _DUE or not first <= self._start(seen) <= last,
                bool(seen.deleted),
            )
            for seen, cause in pairs
        ]
        verdicts = self._scoring.verdicts(self._store.state, messages, pasts=pasts)
        changed = []
        for (seen, cause), message, verdict in zip(pairs, messages, verdicts, strict=True):
            if verdict.action != seen.action and _leads(cause, seen.action, verdict.action):
                assert message.reading and verdict.decided_by
                reason = _REASONS.get(verdict.decided_by, cause.reason)
                revision = Revision(
                    seen.id,
                    seen.action,
                    verdict.action,
                    reason,
                    seen.tenant,
                    verdict.decided_by,
                    seen.version,
                )
                shown = seen.document if verdict.action == "review" and seen.number in unseen else None
                changed.append(
                    (
                        seen,
                        Revised(revision, verdict.model, shown, _with(seen.readings, message.reading, cause)),
                    )
                )
        if changed:
            if outlet:
                outlet.send([revised for _, revised in changed])
            with self._store.database.transaction(durable=not self._store.temporary) as tables:
                for seen, revised in changed:
                    self._keep(tables, seen, revised)

    def _start(self, seen: Remembered) -> int:
        """When its hold began, or would begin. It must be over before the message is forgotten."""
        latest = seen.time + self._memory.age - self._memory.hold
        return min(clock.now(), latest) if seen.held is None else seen.held

    def _keep(self, tables: Tables, seen: Remembered, revised: Revised) -> None:
        r, given = revised.revision, seen.given or seen.action
        held = self._start(seen) if r.action == "review" else None
        now = replace(seen, action=r.action, decided_by=r.decided_by, given=given, held=held)
        now.model, now.document, now.readings = revised[1:]
        if tables.recent.revise(now):
            tables.revisions.add(r, seen.sender, clock.now())


def _kind(cause: Cause) -> tuple[bool, str, bool]:
    """What was taken back goes first."""
    return cause.kind != "undo", cause.kind, bool(cause.spam)


def _leads(cause: Cause, was: str, action: str) -> bool:
    """A spam label can only make an action harsher, and taking it back only milder. For ham it is the reverse."""
    if cause.spam is None:
        return True
    harsher = bool(cause.spam) == (cause.kind == "label")
    return _SEVERITY[action] > _SEVERITY[was] if harsher else _SEVERITY[action] < _SEVERITY[was]


def _reading(seen: Remembered, cause: Cause) -> Reading | None:
    """The one to go by. None if it is to be read afresh: for a label that it did not know of, or because it
    rests on one that is gone, or to give a hold the best answer that there is."""
    if not seen.readings:
        return None
    reading = seen.readings[-1]
    knew = reading.model >= cause.position
    stale = not knew if cause.kind == "label" else knew and cause.kind in ("undo", "revocation")
    return None if (stale or cause is _DUE) and seen.document else reading


def _with(readings: Sequence[Reading], used: Reading, cause: Cause) -> Sequence[Reading]:
    """The readings to keep after a revision."""
    if readings and used is readings[-1]:
        return readings
    if cause.kind == "label":
        return [*readings[:1], *readings[1:][2 - _MAX_READINGS :], replace(used, label=cause.position)]
    return [*readings[:-1], replace(used, label=readings[-1].label if readings else 0)]
