"""The good side of each sender's reputation, by a hash of the sender. traffic/tenure.py keeps it."""

from collections.abc import Mapping

from streamnb.storage.table_base import Table

Record = tuple[int, int]
"""How many of a sender's accepted messages count, and when the last of those was sent."""


class TenureRows(Table):
    def all(self) -> dict[int, Record]:
        return {row[0]: row[1:] for row in self._execute("SELECT * FROM tenure")}

    def put(self, records: Mapping[int, Record | None]) -> None:
        """A record of None removes the sender."""
        kept = [(account, *record) for account, record in records.items() if record]
        gone = [(account,) for account, record in records.items() if not record]
        self._execute_many("INSERT OR REPLACE INTO tenure VALUES (?, ?, ?)", kept)
        self._execute_many("DELETE FROM tenure WHERE sender = ?", gone)
