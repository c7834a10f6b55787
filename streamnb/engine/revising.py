"""Work out which remembered messages a change gives another action, and keep the feed of those revisions.

The writer only notes each cause, in the same commit as the change. The work is done here in short steps, by
whoever wants revisions, so it holds up neither labels nor scoring, and a crash loses none.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Protocol

import msgspec

from streamnb.batching import batched
from streamnb.document import Document
from streamnb.engine import clock
from streamnb.engine.scoring import Scoring
from streamnb.engine.store import Store
from streamnb.errors import InputError
from streamnb.features.sketch import SKETCH_BYTES
from streamnb.ledger.entries import subject
from streamnb.ledger.progress import Progress
from streamnb.message import Message
from streamnb.policy.rules import Rulebook
from streamnb.records import Action, Revision, Revisions, Rule
from streamnb.storage.ledger import Stated
from streamnb.storage.recent import Sighting
from streamnb.storage.revisions import Cause, Change
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory

NEAR_COPY = 0.4
"""Lower than a wave's likeness, since two copies may each be edited. The model has the last word anyway."""
MAX_COPIES = 10_000
"""One label reaches this many of its latest near-copies, and as many of each wave that it is on."""
_CAUSES_AT_ONCE, _MESSAGES_AT_ONCE, _SWEPT_AT_ONCE = 100, 500, 2000
_OUTDATED, _NO_COPIES = "the revision before this one was out of date", bytes(SKETCH_BYTES)
_LATE_SECONDS = 60
"""For this long, a cause also reaches verdicts that were given before it and are remembered only now."""


class Outlet(Protocol):
    """How a replica's revisions reach Kafka."""

    def fetch(self, sightings: Sequence[Sighting]) -> None:
        """Fill in the documents of messages that are remembered only by their location."""

    def send(self, changes: Sequence[Change]) -> None:
        """Return once they are delivered. Only then are they stored here, so a crash loses none."""


class Reviser:
    def __init__(self, store: Store, memory: Memory, scoring: Scoring) -> None:
        self._store, self._memory, self._scoring = store, memory, scoring
        self._lock = threading.Lock()
        self._done: deque[tuple[float, int, Cause]] = deque(maxlen=10 * _CAUSES_AT_ONCE)
        self._checked = 0

    def after(self, cursor: int, limit: int, seconds: float = math.inf) -> Revisions:
        """A page of the feed, once pending causes have had up to about this long."""
        self.work(seconds)
        with self._store.database.reading() as tables:
            if not 0 <= cursor <= (end := tables.revisions.end()):
                raise InputError(f"the cursor {cursor} is not one of this file, whose feed ends at {end}")
            return tables.revisions.after(cursor, limit)

    def work(self, seconds: float = math.inf, outlet: Outlet | None = None) -> bool:
        """Returns whether there was any. Raises `UnavailableError` if the disk refuses; the causes then stay.

        Of all replicas, only the one with an `outlet` works. The others `hear` of the results.
        """
        deadline, worked = time.monotonic() + seconds, False
        if self._store.label_log and outlet is None:
            return False
        if not self._store.database.readonly and self._lock.acquire(timeout=min(seconds, 3600)):
            try:
                self._memory.try_save(clock.now(), min(seconds, 3600))
                self._repeat_for_late()
                while self._step(outlet):
                    worked = True
                    if time.monotonic() >= deadline:
                        break
            finally:
                self._lock.release()
        return worked

    def pending(self) -> bool:
        with self._store.database.reading() as tables:
            return bool(tables.causes.last())

    def hear(self, changes: Sequence[Change]) -> None:
        """Store what another replica has sent, for the messages that are remembered here."""
        with self._store.database.transaction(durable=False) as tables:
            self._memory.save_in(tables, clock.now())
            for change in changes:
                for number, seen in tables.recent.where("id = ?", change.revision.id).items():
                    if seen.action != change.revision.action:
                        _store_change(tables, number, seen, change)
                        if change.model < seen.model:  # a labeler that was frozen sent it late
                            tables.causes.add(Cause("label", seen.model, _OUTDATED, _NO_COPIES, seen.id))

    def _repeat_for_late(self) -> None:
        while self._done and self._done[0][0] < time.monotonic() - _LATE_SECONDS:
            self._done.popleft()
        with self._store.database.reading() as tables:
            model, last = tables.recent.oldest_model(self._checked) if self._done else (None, None)
            last = last or tables.recent.last()
        if late := [cause for _, position, cause in self._done if model is not None and model < position]:
            with self._store.database.transaction(durable=False) as tables:
                for cause in late:
                    tables.causes.add(cause._replace(above=max(self._checked, 1), below=last + 1))
        self._checked = last

    def _step(self, outlet: Outlet | None) -> bool:
        """Labels and waves go before the long sweeps. Returns whether there was anything to do."""
        store, below = self._store, 0
        with store.database.reading() as tables:
            # The file is ahead of the model for a moment after each commit, and throughout a long job.
            if store.backlog.entries or tables.meta.read("progress", Progress).position > store.position:
                return False
            if causes := tables.causes.oldest(_CAUSES_AT_ONCE, sweeps=False):
                reasons = self._near(tables, list(causes.values()))
            elif causes := tables.causes.oldest(_CAUSES_AT_ONCE, sweeps=True):
                reasons, below = _swept(tables, list(causes.values()))
            else:
                return False
        for numbers in batched(sorted(reasons, reverse=True), _MESSAGES_AT_ONCE):
            self._revise({number: reasons[number] for number in numbers}, outlet)
        with store.database.transaction(durable=False) as tables:
            tables.causes.advance(causes, below)
        for cause in causes.values():
            if not below and not cause.above and cause.kind != "wave":
                position = store.position if cause.kind == "revocation" else cause.position
                self._done.append((time.monotonic(), position, cause))
        return True

    def _near(self, tables: Tables, causes: Sequence[Cause]) -> dict[int, Cause]:
        """The messages that labels and waves concern, by number, each with the latest of those."""
        found: dict[int, Cause] = {}
        widest_last = sorted((cause for cause in causes if cause.kind == "wave"), key=lambda c: -c.above)
        waves = {cause.detail.decode(): cause for cause in widest_last}
        above = {wave: cause.above for wave, cause in waves.items()}
        for cause in (cause for cause in causes if cause.kind == "label"):
            near = self._memory.sketches(tables).near(cause.detail, NEAR_COPY, cause.above)
            found |= dict.fromkeys([*list(near)[-MAX_COPIES:], *tables.recent.numbers(id=cause.id)], cause)
        for numbers in batched(sorted(found), _SWEPT_AT_ONCE):
            for wave, number in tables.recent.waves_of(numbers):
                waves[wave], above[wave] = found[number], 0
        for wave, cause in waves.items():
            copies = tables.recent.numbers(wave=wave, limit=MAX_COPIES)
            found = {number: cause for number in copies if number > above[wave]} | found
        return found

    def _revise(self, causes: Mapping[int, Cause], outlet: Outlet | None) -> None:
        with self._store.database.reading() as tables:
            found = tables.recent.at(causes)
            # A verdict that came after a label has taken it into account already.
            found = {n: seen for n, seen in found.items() if seen.wave or _precedes(seen, causes[n])}
            labels: dict[str, list[Stated]] = {}
            for label in tables.ledger.stated(ids=[seen.id for seen in found.values()]):
                labels.setdefault(label.id, []).append(label)
        missing = {number: seen for number, seen in found.items() if seen.document is None}
        if outlet and missing:
            outlet.fetch(list(missing.values()))
        found = {number: seen for number, seen in reversed(found.items()) if seen.document}
        verdicts = self._scoring.verdicts(self._store.state, [seen.message() for seen in found.values()])
        changes = {}
        for (number, seen), verdict in zip(found.items(), verdicts, strict=True):
            action, reason = _respecting(labels.get(seen.id, ()), seen, verdict.action)
            if action != seen.action:
                revision = Revision(
                    seen.id, seen.action, action, reason or causes[number].reason, seen.tenant
                )
                shown = seen.document if action == "review" and number in missing else None
                changes[number] = Change(revision, verdict.model, shown)
        if changes:
            if outlet:
                outlet.send(list(changes.values()))
            with self._store.database.transaction(durable=not self._store.temporary) as tables:
                for number, change in changes.items():
                    _store_change(tables, number, found[number], change)


def _store_change(tables: Tables, number: int, seen: Sighting, change: Change) -> None:
    if tables.recent.set_action(number, change.revision.action, change.model):
        tables.revisions.add(change.revision, seen.sender, clock.now())
        if change.document:
            tables.recent.revise(msgspec.structs.replace(seen, document=change.document))


def _precedes(seen: Sighting, cause: Cause) -> bool:
    return cause.kind != "label" or seen.model < cause.position


def _swept(tables: Tables, causes: Sequence[Cause]) -> tuple[dict[int, Cause], int]:
    """Those of the next messages that rules or revocations concern, and the number at which to go on."""
    some = tables.recent.before(max(cause.below for cause in causes), _SWEPT_AT_ONCE)
    by_rule = {_matching(cause): cause for cause in causes if cause.kind == "rule"}
    book = Rulebook({(rule.tenant, subject(rule)): rule for rule in by_rule})
    revocation = min((c for c in causes if c.kind == "revocation"), key=lambda c: c.position, default=None)
    found = {}
    for number, seen in some.items():
        if by_rule and (rule := book.deciding(_outline(seen))):
            found[number] = by_rule[rule]
        elif revocation and seen.model >= revocation.position:  # it was judged while a revoked label stood
            found[number] = revocation
    below = min(some) if len(some) == _SWEPT_AT_ONCE else 0
    return found, below if below > min(cause.above for cause in causes) else 0


def _matching(cause: Cause) -> Rule:
    """A rule that acts on every message that the cause's rule may act on, or has acted on."""
    return msgspec.structs.replace(msgspec.json.decode(cause.detail, type=Rule), action="deny")


def _outline(seen: Sighting) -> Message:
    """Of a message that is remembered without its document, only the sender is known."""
    return Message(seen.id, seen.document or Document(sender=seen.sender or ""), seen.tenant)


def _respecting(labels: Sequence[Stated], seen: Sighting, action: Action) -> tuple[Action, str | None]:
    """A moderator's label on the message itself decides it, and nothing is revised against a report."""
    own = [label for label in labels if not label.auto and label.tenant in (None, seen.tenant)]
    if given := max((x for x in own if not x.report), key=lambda x: x.tenant is not None, default=None):
        return "reject" if given.label == "spam" else "accept", "a person labelled it"
    opposed = any((report.label == "spam") == (action == "accept") for report in own)
    return seen.action if opposed else action, None
