"""The waves that are under way, or that remembered messages belong to."""

import sqlite3
from collections.abc import Collection
from typing import NamedTuple


class WaveRow(NamedTuple):
    """The schema describes the fields."""

    id: str
    copies: int
    senders: int
    sample: bytes
    sent: int


class WaveRows:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def put(self, wave: WaveRow, now: int) -> None:
        self._execute("INSERT OR REPLACE INTO waves VALUES (?, ?, ?, ?, ?, ?)", (*wave, now))

    def enrol(self, wave: str, ids: Collection[str]) -> None:
        """Add the remembered messages that came before it was known for a wave."""
        query = f"UPDATE recent SET wave = ?, audit = 0 WHERE id IN ({', '.join('?' * len(ids))})"
        self._execute(query, (wave, *ids))

    def rename(self, old: str, new: str) -> None:
        self._execute("UPDATE OR REPLACE waves SET id = ? WHERE id = ?", (new, old))
        self._execute("UPDATE recent SET wave = ? WHERE wave = ?", (new, old))

    def find(self, id: str) -> WaveRow | None:
        found = self._execute("SELECT * FROM waves WHERE id = ?", (id,)).fetchone()
        return WaveRow(*found[:-1]) if found else None

    def latest(self, limit: int) -> list[WaveRow]:
        """Oldest first."""
        rows = self._execute("SELECT * FROM waves ORDER BY time DESC LIMIT ?", (limit,)).fetchall()
        return [WaveRow(*row[:-1]) for row in reversed(rows)]

    def prune(self, before: int) -> None:
        """Drop those that ended before this time, and before the oldest remembered message came."""
        oldest = "coalesce((SELECT time FROM recent ORDER BY number LIMIT 1), :before)"
        self._execute(f"DELETE FROM waves WHERE time < min(:before, {oldest})", {"before": before})

    def drop_empty(self) -> None:
        self._execute("DELETE FROM waves WHERE NOT EXISTS (SELECT 1 FROM recent WHERE wave = waves.id)")
