"""The audit trail: who did what, and when. It holds names, and never a message's text."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from streamnb.data.accounts import EventAction
from streamnb.storage.batched import marks
from streamnb.storage.selection import Selection
from streamnb.text.senders import sender_hash

KEPT = 100_000
"""Events are kept for each actor and action, so a flood of labels pushes out no other kind of event."""
_ERASED = "UPDATE trail SET source = NULL, id = NULL, tenant = NULL, version = NULL, sender = NULL"


class EventRow(NamedTuple):
    """An `Event` as it is stored, and as it travels in a base of the label log."""

    time: int
    by: str
    action: EventAction
    detail: str
    source: str | None = None
    id: str | None = None
    tenant: str | None = None
    version: str | None = None
    sender: str | None = None
    """The `sender_hash` of its message or rule, by which an erasure finds it."""
    number: int | None = None
    """Its place in the trail, once it is stored."""


_COLUMNS = ", ".join(f'"{name}"' for name in EventRow._fields)
_TESTS = {
    "search": " OR ".join(f'instr(lower("{name}"), lower(:search))' for name in EventRow._fields[1:7]),
    "by": '"by" = :by COLLATE NOCASE',
    "action": "action = :action",
    "tenant": "tenant = :tenant",
    "since": "time >= :since",
    "until": "time < :until",
    "before": "number < :before",
}


class Trail:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._execute = connection, connection.execute

    def add(self, events: Sequence[EventRow]) -> None:
        own = 'FROM trail WHERE "by" = ?2 AND action = ?3'
        self._connection.executemany(
            f"""INSERT INTO trail ({_COLUMNS}, turn)
                VALUES ({marks(EventRow._fields)}, (SELECT coalesce(max(turn), 0) + 1 {own}))""",
            events,
        )
        self._connection.executemany(
            f"DELETE {own} AND turn <= (SELECT max(turn) {own}) - ?1",
            {(KEPT, e.by, e.action) for e in events},
        )

    def all(self) -> Iterator[EventRow]:
        return map(EventRow._make, self._execute(f"SELECT {_COLUMNS} FROM trail ORDER BY number"))

    def find(self, asked: Mapping[str, object], limit: int) -> list[EventRow]:
        """The events that pass each of the `_TESTS` for which a value is given, the latest first."""
        values = {name: value for name, value in asked.items() if value is not None}
        condition = " AND ".join(["1", *(f"({_TESTS[name]})" for name in values)])
        query = f"SELECT {_COLUMNS} FROM trail WHERE {condition} ORDER BY number DESC LIMIT :limit"
        return list(map(EventRow._make, self._execute(query, values | {"limit": limit})))

    def erase(self, selection: Selection) -> None:
        """Who did what stays, without the names of what it was done to."""
        selection = selection._replace(sender=selection.sender and sender_hash(selection.sender))
        query = f"SELECT DISTINCT id, tenant FROM trail WHERE {selection.condition}"
        self.erase_messages(self._execute(query, selection.values).fetchall())
        if selection.id is None:
            self._execute(f"{_ERASED} WHERE {selection.condition}", selection.values)
        if selection.id is None and selection.tenant:  # a mailbox's owner is a source of that name
            named = "?1 IN (source, substr(source, instr(source, ':') + 1))"
            self._execute(f"UPDATE trail SET source = NULL WHERE {named}", (selection.tenant,))

    def erase_messages(self, messages: Iterable[tuple[str, str | None]]) -> None:
        """As `erase`, for these ids and tenants."""
        same = "id = ? AND (tenant IS NULL OR tenant = ?) AND action NOT IN ('rule', 'setting')"
        self._connection.executemany(f"{_ERASED} WHERE {same}", messages)
