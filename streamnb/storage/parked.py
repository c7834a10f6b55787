"""Labels that came before their message."""

import sqlite3
from typing import NamedTuple

from streamnb.storage.batched import marks
from streamnb.storage.selection import Selection

_COLUMNS = "id, label, source, time, weight, auto, report, tenant, sent, undo_key, version, relayed"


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
    version: str | None
    relayed: bool

    def waits_for(self, tenant: str | None, version: str) -> bool:
        """Whether it is on this message, of those that have its id."""
        return (tenant is None or self.tenant in (None, tenant)) and self.version in (None, version)


class Parked:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def add(self, label: ParkedLabel) -> None:
        self._execute(f"INSERT INTO parked ({_COLUMNS}) VALUES ({marks(label)})", label)

    def ids(self) -> list[str]:
        """One id for each label."""
        return [id for (id,) in self._execute("SELECT id FROM parked")]

    def find(self, selection: Selection) -> list[ParkedLabel]:
        """In the order in which they came. A parked label has neither a sender nor a position."""
        if selection.sender is not None or selection.position is not None:
            return []
        query = f"SELECT {_COLUMNS} FROM parked WHERE {selection.condition} ORDER BY number"
        found = self._execute(query, selection.values)
        return [
            ParkedLabel._make((*row[:5], bool(row[5]), bool(row[6]), *row[7:-1], bool(row[-1])))
            for row in found
        ]

    def take(self, selection: Selection) -> list[ParkedLabel]:
        if taken := self.find(selection):
            self._execute(f"DELETE FROM parked WHERE {selection.condition}", selection.values)
        return taken
