"""The waves that are under way, or that remembered messages belong to."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from streamnb.data.durations import MINUTE
from streamnb.storage.batched import OF_TENANTS, listed
from streamnb.storage.table_base import Table

MAX_WAVES = 8000
"""The most waves that are followed at once."""
PAUSE = 30 * MINUTE
"""A wave ends when no copy has come for this long."""

Name = tuple[str, str | None, str]
"""A message's id, tenant and version."""


class WaveRow(NamedTuple):
    """The schema describes the fields."""

    id: str
    copies: int
    senders: int
    sample: bytes
    sent: int


class WaveRows(Table):
    def put(self, wave: WaveRow, now: int) -> None:
        self._execute("INSERT OR REPLACE INTO waves VALUES (?, ?, ?, ?, ?, ?)", (*wave, now))

    def enrol(self, wave: str, names: Iterable[Name]) -> bool:
        """Add the messages that came before the wave was recognised. False if all are in it already."""
        query = """UPDATE recent SET wave = ?1, audit = 0
                   WHERE id = ?2 AND tenant IS ?3 AND version = ?4 AND wave IS NOT ?1"""
        return sum(self._execute(query, (wave, *name)).rowcount for name in names) > 0

    def taught_as_ham(self, wave: str, source: str) -> list[int]:
        """The positions of a source's ham labels on the messages of a wave."""
        query = """SELECT position FROM recent CROSS JOIN ledger INDEXED BY ledger_by_id USING (id, version)
                   WHERE recent.wave = ? AND ledger.tenant IS recent.tenant AND source = ?
                   AND ledger.label = 'ham'"""
        return [position for (position,) in self._execute(query, (wave, source))]

    def rename(self, old: str, new: str) -> None:
        self._execute("UPDATE OR REPLACE waves SET id = ? WHERE id = ?", (new, old))
        self._execute("UPDATE recent SET wave = ? WHERE wave = ?", (new, old))

    def find(self, id: str) -> WaveRow | None:
        found = self._execute("SELECT * FROM waves WHERE id = ?", (id,)).fetchone()
        return WaveRow(*found[:-1]) if found else None

    def count_in(self, id: str, tenants: Collection[str]) -> tuple[int, int]:
        """How many remembered copies a wave has in these tenants, and from how many senders."""
        query = f"SELECT count(*), count(DISTINCT sender) FROM recent WHERE wave = :id AND {OF_TENANTS}"
        copies, senders = self._execute(query, {"id": id, "tenants": listed(tenants)}).fetchone()
        return copies, senders

    def latest(self, limit: int) -> list[WaveRow]:
        """The waves that were saved last, oldest first."""
        rows = self._execute("SELECT * FROM waves ORDER BY time DESC LIMIT ?", (limit,)).fetchall()
        return [WaveRow(*row[:-1]) for row in reversed(rows)]

    def count_open(self, now: int) -> int:
        """How many waves have not ended, with or without a label."""
        return self._number("SELECT count(*) FROM waves WHERE time >= ?", (now - PAUSE,))

    def prune(self, before: int) -> None:
        """Drop the waves that ended both before this time and before the oldest remembered message came."""
        oldest = "coalesce((SELECT time FROM recent ORDER BY number LIMIT 1), :before)"
        self._execute(f"DELETE FROM waves WHERE time < min(:before, {oldest})", {"before": before})

    def drop_empty(self) -> None:
        self._execute("DELETE FROM waves WHERE NOT EXISTS (SELECT 1 FROM recent WHERE wave = waves.id)")
