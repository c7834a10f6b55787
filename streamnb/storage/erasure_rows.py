"""Hashes of what was erased, so that an earlier verdict which Kafka brings late is not remembered again."""

from streamnb.storage.table_base import Table


class ErasureRows(Table):
    def all(self) -> dict[str, int]:
        """The time of the latest erasure of each hash."""
        return dict(self._execute("SELECT key, time FROM erasures"))

    def has(self, key: str) -> bool:
        return bool(self._value("SELECT 1 FROM erasures WHERE key = ?", (key,)))

    def put(self, key: str, time: int) -> None:
        query = "INSERT INTO erasures VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET time = max(time, ?2)"
        self._execute(query, (key, time))

    def drop(self, before: int) -> int:
        """Returns how many went."""
        return self._execute("DELETE FROM erasures WHERE time < ?", (before,)).rowcount
