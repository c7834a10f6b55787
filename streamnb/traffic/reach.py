"""Which remembered messages a change may give another action."""

import threading
from array import array
from bisect import bisect_right
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.data.batching import batched
from streamnb.data.document import Document
from streamnb.features.nearby import RESEMBLES, Index
from streamnb.features.sketch import SKETCH_BYTES, Sketches, as_sketches, hash_all
from streamnb.policy.rulebook import Rulebook
from streamnb.storage.revisions import Cause
from streamnb.storage.tables import Tables

_SWEPT_AT_ONCE = 2000
_ORDER = ("undo", "label", "check")

Found = dict[int, Cause]
"""For the number of each message, the cause that reaches it."""


class Sweep(NamedTuple):
    found: Found
    below: int
    """The number at which to go on, or 0 at the end."""


class Reach:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers, self._sketches, self._limit = array("q"), bytearray(), 0
        self._sweeping: dict[int, Cause] = {}
        self._below = 0

    def sketches(self, tables: Tables, above: int = 0) -> tuple[NDArray[np.int64], Sketches]:
        """The remembered messages' numbers and sketches. Some may be of messages that have gone."""
        with self._lock:
            if afresh := len(self._numbers) >= self._limit:
                self._numbers, self._sketches = array("q"), bytearray()
            for rows in batched(tables.recent.sketches(self._numbers[-1] if self._numbers else 0), 500):
                bare = tables.recent.at([number for number, sketch in rows if not sketch])
                hashed = hash_all([seen.document or Document() for seen in bare]) if bare else []
                made = {seen.number: x.sketch for seen, x in zip(bare, hashed, strict=True)}
                self._numbers.extend(number for number, _ in rows)
                self._sketches += b"".join(sketch or made[number] for number, sketch in rows)
            self._limit = 2 * len(self._numbers) + 1000 if afresh else self._limit
            start = bisect_right(self._numbers, above)
            sketches = np.frombuffer(self._sketches[start * SKETCH_BYTES :], np.uint8)
            return np.array(self._numbers[start:]), sketches.reshape(-1, SKETCH_BYTES)

    def near(self, tables: Tables, causes: Iterable[Cause]) -> list[Found]:
        """For each kind of cause, the messages that it reaches: its own, its wave's, and those like it.

        A label that is gone again reaches nothing.
        """
        kept = tables.ledger.present(cause.position for cause in causes)
        current = sorted((c for c in causes if c.kind != "label" or c.position in kept), key=_kind)
        return [self._near(tables, list(some)) for _, some in groupby(current, _kind)]

    def _near(self, tables: Tables, causes: list[Cause]) -> Found:
        """The causes are indexed and the messages looked up, so any number of causes takes one pass."""
        found, above = {}, min(cause.above for cause in causes)
        if worded := [cause for cause in causes if cause.sketch]:
            (index := Index()).add(np.array(as_sketches(b"".join(cause.sketch or b"" for cause in worded))))
            numbers, sketches = self.sketches(tables, above)
            closest = index.closest(sketches, RESEMBLES)
            found = {numbers.item(at): worded[closest[at]] for at in np.flatnonzero(closest >= 0).tolist()}
        waves = {cause.wave: cause for cause in sorted(causes, key=lambda c: -c.above) if cause.wave}
        members = tables.recent.having("wave", waves, above)
        found |= {number: waves[wave] for wave, _, number in members if number > waves[wave].above}
        own = {(cause.id, cause.version): cause for cause in causes if cause.id}
        for id, version, number in tables.recent.having("id", {id for id, _ in own}, above):
            if cause := own.get((id, version)) or own.get((id, None)):
                found[number] = cause
        return found

    def sweep(self, tables: Tables, rules: Rulebook) -> Sweep:
        """The next messages that rules or revocations concern.

        One pass, from the latest message back, serves all causes that were waiting when it began.
        """
        if not self._sweeping:
            self._sweeping, self._below = tables.causes.oldest(-1, sweeps=True), tables.recent.last() + 1
        causes, found = self._sweeping.values(), {}
        above = min((cause.above for cause in causes), default=self._below)
        some = tables.recent.where("number > ? AND number < ?", above, self._below, limit=_SWEPT_AT_ONCE)
        revoked = min((c for c in causes if c.kind == "revocation"), key=lambda c: c.position, default=None)
        ruled = next((cause for cause in reversed(causes) if cause.kind == "rules"), None)
        for seen in some:
            if revoked and seen.decided_at >= revoked.position:  # while something revoked stood
                found[seen.number] = revoked
            elif ruled and rules.may_change(seen.message(), seen.action, seen.decided_by):
                found[seen.number] = ruled
        return Sweep(found, some[-1].number if len(some) == _SWEPT_AT_ONCE else 0)

    def advance(self, done: Sweep) -> dict[int, Cause]:
        """Call it once the sweep's messages are revised. At the end of a pass, returns its causes."""
        self._below = done.below
        ended, self._sweeping = ({}, self._sweeping) if done.below else (self._sweeping, {})
        return ended


def _kind(cause: Cause) -> tuple[int, bool]:
    return _ORDER.index(cause.kind), bool(cause.spam)
