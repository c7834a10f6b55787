"""The rows behind traffic/tenure.py."""

import sqlite3
from collections.abc import Mapping

Record = tuple[int, int]
"""How many of a sender's accepted messages count, and when the last of those was sent."""


class TenureRows:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def all(self) -> dict[int, Record]:
        return {row[0]: row[1:] for row in self._connection.execute("SELECT * FROM tenure")}

    def put(self, records: Mapping[int, Record | None]) -> None:
        """None removes one."""
        kept = [(account, *record) for account, record in records.items() if record]
        gone = [(account,) for account, record in records.items() if not record]
        self._connection.executemany("INSERT OR REPLACE INTO tenure VALUES (?, ?, ?)", kept)
        self._connection.executemany("DELETE FROM tenure WHERE sender = ?", gone)
