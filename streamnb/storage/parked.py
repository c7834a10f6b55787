"""Labels that came before their message."""

import sqlite3
from typing import NamedTuple

_COLUMNS = "id, label, source, time, weight, auto"
_FROM_SOURCE = "source = ? AND time >= ? AND id = coalesce(?, id)"


class ParkedLabel(NamedTuple):
    id: str
    label: str
    source: str
    time: int
    weight: int
    auto: int


class Parked:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def add(self, label: ParkedLabel) -> None:
        self._execute(f"INSERT INTO parked ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)", label)

    def ids(self) -> list[str]:
        """One id for each label."""
        return [id for (id,) in self._execute("SELECT id FROM parked")]

    def oldest_time(self) -> int | None:
        time: int | None = self._execute("SELECT min(time) FROM parked").fetchone()[0]
        return time

    def of(self, id: str) -> list[ParkedLabel]:
        return self._where("id = ?", id)

    def from_source(self, source: str, since: int, id: str | None) -> list[ParkedLabel]:
        return self._where(_FROM_SOURCE, source, since, id)

    def take(self, id: str) -> list[ParkedLabel]:
        return self._take("id = ?", id)

    def take_before(self, time: int) -> list[ParkedLabel]:
        return self._take("time < ?", time)

    def take_from(self, source: str, since: int, id: str | None) -> list[ParkedLabel]:
        return self._take(_FROM_SOURCE, source, since, id)

    def _where(self, condition: str, *values: str | int | None) -> list[ParkedLabel]:
        query = f"SELECT {_COLUMNS} FROM parked WHERE {condition} ORDER BY number"
        return list(map(ParkedLabel._make, self._execute(query, values)))

    def _take(self, condition: str, *values: str | int | None) -> list[ParkedLabel]:
        taken = self._where(condition, *values)
        self._execute(f"DELETE FROM parked WHERE {condition}", values)
        return taken
