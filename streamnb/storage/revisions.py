"""The feed of revisions, and the changes that may yet cause some."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from streamnb.document import Document
from streamnb.records import Revision, Revisions
from streamnb.storage.batched import Batched
from streamnb.storage.selection import Selection

MAX_CAUSES = 20_000
"""Of labels and waves. Older ones are dropped, as when nobody reads revisions or a large import comes."""
_SWEEP = "kind IN ('rule', 'revocation')"


class Cause(NamedTuple):
    kind: Literal["label", "wave", "rule", "revocation"]
    position: int
    """In the label log. For a revocation, that of the first label or rule that it took back."""
    reason: str
    detail: bytes = b""
    """A label's sketch, a wave's id, or a rule as JSON."""
    id: str | None = None
    tenant: str | None = None
    sender: str | None = None
    above: int = 0
    below: int = 2**62
    """It concerns only the remembered messages whose numbers lie between these two."""

    @classmethod
    def of_wave(cls, id: str) -> "Cause":
        return cls("wave", 0, "it is part of a wave", id.encode())


_COLUMNS = ", ".join(Cause._fields)


class Causes(Batched):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "causes", Cause._fields)

    def add(self, cause: Cause) -> None:
        self._waiting.append(cause)

    def flush(self) -> None:
        if self._waiting and not self.dry:
            super().flush()
            query = f"""DELETE FROM causes
                        WHERE number <= (SELECT max(number) FROM causes) - ? AND NOT {_SWEEP}"""
            self._connection.execute(query, (MAX_CAUSES,))

    def oldest(self, limit: int, *, sweeps: bool) -> dict[int, Cause]:
        """By number. Rules and revocations are `sweeps`: any remembered message may be concerned."""
        query = f"""SELECT number, {_COLUMNS} FROM causes WHERE {"" if sweeps else "NOT"} {_SWEEP}
                    ORDER BY number LIMIT ?"""
        return {number: Cause(*cause) for number, *cause in self._execute(query, (limit,))}

    def last(self) -> int:
        """The number of the latest, or 0 if there is none."""
        return int(self._execute("SELECT coalesce(max(number), 0) FROM causes", ()).fetchone()[0])

    def drop(self, last: int) -> None:
        """Those up to this number."""
        self._write("DELETE FROM causes WHERE number <= ?", (last,))

    def advance(self, numbers: Iterable[int], below: int) -> None:
        """The messages from `below` on have been dealt with. With 0, all have."""
        for number in numbers:
            self._write("UPDATE causes SET below = min(below, ?) WHERE number = ?", (below, number))
            self._write("DELETE FROM causes WHERE number = ? AND below <= above", (number,))

    def erase(self, selection: Selection) -> None:
        self._write(f"DELETE FROM causes WHERE {selection.condition}", selection.values)


class Change(NamedTuple):
    revision: Revision
    model: int
    document: Document | None = None
    """That of a message which goes to review, if it was remembered without one. The queue must show it."""


class Feed:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def add(self, revision: Revision, sender: str | None, time: int) -> None:
        r, query = revision, "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
        self._execute(query, (r.id, r.was, r.action, r.reason, r.tenant, sender, time))

    def end(self) -> int:
        """The number of the last revision ever made."""
        return int(next(self._execute("SELECT seq FROM sqlite_sequence WHERE name = 'revisions'"), [0])[0])

    def after(self, cursor: int, limit: int) -> Revisions:
        query = """SELECT number, id, was, action, reason, tenant FROM revisions
                   WHERE number > ? ORDER BY number LIMIT ?"""
        rows: Sequence[Sequence[int]] = self._execute(query, (cursor, limit)).fetchall()
        last = rows[-1][0] if len(rows) == limit else self.end()
        revisions = [Revision(*row[1:]) for row in rows]  # type: ignore[arg-type]
        return Revisions(revisions, last, last - cursor - len(rows))

    def prune(self, keep: int, before: int) -> None:
        query = """DELETE FROM revisions WHERE number < max(?, coalesce(
                       (SELECT number FROM revisions WHERE time >= ? ORDER BY number LIMIT 1), 1 << 62))"""
        self._execute(query, (self.end() - keep + 1, before))

    def erase(self, selection: Selection) -> None:
        self._execute(f"DELETE FROM revisions WHERE {selection.condition}", selection.values)
