"""Which remembered message owns each key of a pipeline's Kafka topic.

A message owns the key of its record until a later message arrives with that key, or until it is deleted.
Only the owner may be written to a compacted route, where it replaces whatever else has the key. A tombstone
clears the owner's `location`, which marks it for deletion. The schema's triggers keep this up to date.
"""

from collections.abc import Iterable
from typing import NamedTuple

from streamnb.data.answers import Action
from streamnb.storage.recent import Recent
from streamnb.storage.remembered import Remembered
from streamnb.storage.table_base import Table


class Displaced(NamedTuple):
    """A key that the route of the action `was` may have, although its message was decided again."""

    number: int
    was: Action
    repeated: str | None
    """The record's location if the same record was decided twice. None after an edit."""
    seen: Remembered | None
    """The message that owns the key now."""


class RecordKeys(Table):
    def note_tombstones(self, keys: Iterable[int]) -> None:
        self._execute_many("UPDATE recent SET location = NULL WHERE key = ?", ((key,) for key in keys))

    def tombstoned(self) -> list[Remembered]:
        """Some of the messages that a tombstone has marked, and that are still to be deleted."""
        return Recent(self._connection).where("key IS NOT NULL AND location IS NULL", limit=1000)

    def displace(self, seen: Remembered, was: Action, time: int) -> None:
        """Note that the message was decided twice, so that the route of `was` may have its key."""
        if seen.key is not None:
            query = "INSERT INTO displaced (key, was, repeated, time) VALUES (?, ?, ?, ?)"
            self._execute(query, (seen.key, was, seen.location, time))

    def displaced(self) -> list[Displaced]:
        """The oldest displaced keys."""
        rows = self._execute("SELECT key, number, was, repeated FROM displaced ORDER BY number LIMIT 500")
        return [Displaced(number, was, repeated, self._owner(key)) for key, number, was, repeated in rows]

    def _owner(self, key: int) -> Remembered | None:
        return next(iter(Recent(self._connection).where("key = ? AND location IS NOT NULL", key)), None)

    def drop_displaced(self, *, last: int = 0, before: int = 0) -> None:
        """Drop those up to a number, or from before a time."""
        self._execute("DELETE FROM displaced WHERE number <= ? OR time < ?", (last, before))
