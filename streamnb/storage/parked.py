"""Labels that came before their message."""

import sqlite3
from typing import NamedTuple

from streamnb.storage.selection import Selection

_COLUMNS = "id, label, source, time, weight, auto, report, tenant, sent, undo_key"


class ParkedLabel(NamedTuple):
    id: str
    label: str
    source: str
    time: int
    weight: int
    auto: bool
    report: bool
    tenant: str | None
    sent: int | None
    undo_key: str | None


class Parked:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def add(self, label: ParkedLabel) -> None:
        self._execute(f"INSERT INTO parked ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", label)

    def ids(self) -> list[str]:
        """One id for each label."""
        return [id for (id,) in self._execute("SELECT id FROM parked")]

    def oldest_time(self) -> int | None:
        time: int | None = self._execute("SELECT min(time) FROM parked").fetchone()[0]
        return time

    def find(self, selection: Selection) -> list[ParkedLabel]:
        """In the order in which they came. A parked label has neither a sender nor a position."""
        if selection.sender is not None or selection.position is not None:
            return []
        query = f"SELECT {_COLUMNS} FROM parked WHERE {selection.condition} ORDER BY number"
        found = self._execute(query, selection.values)
        return [ParkedLabel._make((*row[:5], bool(row[5]), bool(row[6]), *row[7:])) for row in found]

    def take(self, selection: Selection) -> list[ParkedLabel]:
        if taken := self.find(selection):
            self._execute(f"DELETE FROM parked WHERE {selection.condition}", selection.values)
        return taken
