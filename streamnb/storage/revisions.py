"""The feed of revisions, and the changes that may yet cause some."""

import sqlite3
import time
from collections.abc import Collection
from typing import Literal, NamedTuple

from streamnb.data.answers import Revision, Revisions
from streamnb.data.durations import Span
from streamnb.storage.batched import OF_TENANTS, Batched, listed, marks
from streamnb.storage.selection import Selection
from streamnb.storage.table_base import Table

_STORED = tuple(name for name in Revision.__struct_fields__ if name != "tenant_hash")
_FIELDS = ", ".join(_STORED)
_SWEEP = "kind IN ('rules', 'revocation')"

DECIDED_TWICE = "it was decided twice"
NEAR_COPY = "a near-copy"
"""How the reason of a label's cause begins. For the labelled message itself, it becomes "it"."""


class Cause(NamedTuple):
    """A change that may give remembered messages another action. It waits until they are decided again."""

    kind: Literal["label", "undo", "check", "rules", "revocation"]
    """`label` and `undo`: a label was given or taken back. `check`: a wave or one message is to be decided
    again. `rules` and `revocation` may concern any message, and so need a sweep over all of them."""
    position: int
    """The position in the label log of the label or the rule, or of the first label that was revoked."""
    reason: str
    spam: bool | None = None
    """The label's class."""
    sketch: bytes | None = None
    """The sketch of the labelled text, by which similar messages are found."""
    id: str | None = None
    version: str | None = None
    wave: str | None = None
    above: int = 0
    """It concerns only the remembered messages with higher numbers."""
    last: int = 0
    """The number of the last remembered message when the change was made."""
    time: int = 0
    """When it was stored, so that the delay of its revisions can be measured."""

    @classmethod
    def of_wave(cls, id: str, above: int = 0) -> "Cause":
        return cls("check", 0, "it is part of a wave", wave=id, above=above)


class Causes(Batched):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "causes", ("number", *Cause._fields))

    def add(self, cause: Cause) -> None:
        self._waiting.append((None, *cause[:-1], time.time_ns() // 1_000_000))

    def oldest(self, limit: int, *, sweeps: bool) -> dict[int, Cause]:
        """The oldest causes, by number: either those that need `sweeps`, or the others."""
        query = f"""SELECT number, {", ".join(Cause._fields)} FROM causes
                    WHERE {"" if sweeps else "NOT"} {_SWEEP} ORDER BY number LIMIT ?"""
        return {number: Cause(*cause) for number, *cause in self._execute(query, (limit,))}

    def last(self) -> int:
        """The number of the latest cause, or 0 if there is none."""
        return int(self._execute("SELECT coalesce(max(number), 0) FROM causes", ()).fetchone()[0])

    def waiting_since(self) -> int | None:
        """The field `last` of the oldest cause, if there is one."""
        found: int | None = next(self._execute("SELECT last FROM causes ORDER BY number LIMIT 1"), [None])[0]
        return found

    def done(self, numbers: Collection[int]) -> None:
        self._deleted += numbers

    def drop(self, last: int) -> None:
        """Drop the causes up to this number."""
        self._write("DELETE FROM causes WHERE number <= ?", (last,))

    def drop_ids(self) -> None:
        """Blank the ids of messages that are gone, as after an erasure. Their sketches and waves stay."""
        self._write("UPDATE causes SET id = NULL, version = NULL WHERE id NOT IN (SELECT id FROM recent)", ())


class Feed(Table):
    def add(self, r: Revision, sender: str | None, time: int) -> None:
        values = (*(getattr(r, name) for name in _STORED), sender, time)
        self._execute(f"INSERT INTO revisions ({_FIELDS}, sender, time) VALUES ({marks(values)})", values)

    def end(self) -> int:
        """The number of the last revision ever made."""
        return self._number("SELECT seq FROM sqlite_sequence WHERE name = 'revisions'")

    def after(self, cursor: int, limit: int, tenants: Collection[str] | None) -> Revisions:
        query = f"""SELECT number, {_FIELDS} FROM revisions WHERE number > :cursor AND {OF_TENANTS}
                    ORDER BY number LIMIT :limit"""
        values = {"cursor": cursor, "limit": limit, "tenants": listed(tenants)}
        rows = self._execute(query, values).fetchall()
        last = rows[-1][0] if len(rows) == limit else self.end()
        kept = self._number("SELECT count(*) FROM revisions WHERE number > ? AND number <= ?", (cursor, last))
        return Revisions([Revision(*row[1:]) for row in rows], last, missed=last - cursor - kept)

    def prune(self, times: Span) -> None:
        """Drop the revisions before the first that was made within these times."""
        query = """DELETE FROM revisions WHERE number < coalesce((
                       SELECT number FROM revisions WHERE time BETWEEN ? AND ? ORDER BY number LIMIT 1
                   ), 1 << 62)"""
        self._execute(query, times)

    def erase(self, selection: Selection) -> None:
        self._execute(f"DELETE FROM revisions WHERE {selection.condition}", selection.values)

    def erase_messages(self, messages: Collection[tuple[str, str | None]]) -> None:
        """Drop the revisions of some messages, each given as its id and tenant."""
        ids = tuple({id for id, _ in messages})
        query = f"SELECT number, id, tenant FROM revisions WHERE id IN ({marks(ids)})"
        for number, id, tenant in self._execute(query, ids).fetchall():
            if (id, tenant) in messages:
                self._execute("DELETE FROM revisions WHERE number = ?", (number,))
