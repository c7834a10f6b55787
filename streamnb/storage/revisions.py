"""The feed of revisions, and the changes that may yet cause some."""

import sqlite3
import time
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from streamnb.data.answers import Revision, Revisions
from streamnb.storage.batched import OF_TENANTS, Batched, listed, marks
from streamnb.storage.recent import Span
from streamnb.storage.selection import Selection

_STORED = tuple(name for name in Revision.__struct_fields__ if name != "tenant_hash")
_FIELDS = ", ".join(_STORED)
_SWEEP = "kind IN ('rules', 'revocation')"


class Cause(NamedTuple):
    kind: Literal["label", "undo", "check", "rules", "revocation"]
    """A label was given or taken back; a wave or one message is to be decided again; or, what may concern
    any message, a rule has changed or a source was revoked."""
    position: int
    """In the label log: that of the label or the rule or, for a revocation, of the first that went."""
    reason: str
    spam: bool | None = None
    """The label's class."""
    sketch: bytes | None = None
    id: str | None = None
    version: str | None = None
    wave: str | None = None
    above: int = 0
    """It concerns only the remembered messages with higher numbers."""
    last: int = 0
    """The number of the last remembered message when it came."""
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
        """By number. Rules and revocations are `sweeps`."""
        query = f"""SELECT number, {", ".join(Cause._fields)} FROM causes
                    WHERE {"" if sweeps else "NOT"} {_SWEEP} ORDER BY number LIMIT ?"""
        return {number: Cause(*cause) for number, *cause in self._execute(query, (limit,))}

    def last(self) -> int:
        """The number of the latest, or 0 if there is none."""
        return int(self._execute("SELECT coalesce(max(number), 0) FROM causes", ()).fetchone()[0])

    def waiting_since(self) -> int | None:
        """The `last` of the oldest, if there is any."""
        found: int | None = next(self._execute("SELECT last FROM causes ORDER BY number LIMIT 1"), [None])[0]
        return found

    def done(self, numbers: Collection[int]) -> None:
        self._deleted += numbers

    def drop(self, last: int) -> None:
        """Those up to this number."""
        self._write("DELETE FROM causes WHERE number <= ?", (last,))

    def drop_ids(self) -> None:
        """Those of messages that are not remembered. The causes still reach their near-copies and waves."""
        self._write("UPDATE causes SET id = NULL, version = NULL WHERE id NOT IN (SELECT id FROM recent)", ())


class Feed:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def add(self, r: Revision, sender: str | None, time: int) -> None:
        values = (*(getattr(r, name) for name in _STORED), sender, time)
        self._execute(f"INSERT INTO revisions ({_FIELDS}, sender, time) VALUES ({marks(values)})", values)

    def end(self) -> int:
        """The number of the last revision ever made."""
        return int(next(self._execute("SELECT seq FROM sqlite_sequence WHERE name = 'revisions'"), [0])[0])

    def after(self, cursor: int, limit: int, tenants: Collection[str] | None) -> Revisions:
        query = f"""SELECT number, {_FIELDS} FROM revisions WHERE number > :cursor AND {OF_TENANTS}
                    ORDER BY number LIMIT :limit"""
        values = {"cursor": cursor, "limit": limit, "tenants": listed(tenants)}
        rows: Sequence[Sequence[Any]] = self._execute(query, values).fetchall()
        last = rows[-1][0] if len(rows) == limit else self.end()
        query = "SELECT count(*) FROM revisions WHERE number > ? AND number <= ?"
        [kept] = self._execute(query, (cursor, last)).fetchone()
        return Revisions([Revision(*row[1:]) for row in rows], last, last - cursor - kept)

    def prune(self, times: Span) -> None:
        """Drop those before the first that was made within these times."""
        query = """DELETE FROM revisions WHERE number < coalesce((
                       SELECT number FROM revisions WHERE time BETWEEN ? AND ? ORDER BY number LIMIT 1
                   ), 1 << 62)"""
        self._execute(query, times)

    def erase(self, selection: Selection) -> None:
        self._execute(f"DELETE FROM revisions WHERE {selection.condition}", selection.values)

    def erase_messages(self, messages: Collection[tuple[str, str | None]]) -> None:
        """Those of these ids and tenants."""
        ids = tuple({id for id, _ in messages})
        query = f"SELECT number, id, tenant FROM revisions WHERE id IN ({marks(ids)})"
        for number, id, tenant in self._execute(query, ids).fetchall():
            if (id, tenant) in messages:
                self._execute("DELETE FROM revisions WHERE number = ?", (number,))
