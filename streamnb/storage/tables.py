"""The file's tables, as one connection sees them."""

import sqlite3
from collections.abc import Mapping

from streamnb.storage.checkpoints import Checkpoints
from streamnb.storage.ledger import Ledger
from streamnb.storage.parked import Parked
from streamnb.storage.recent import Recent


class Meta:
    """Single values by name."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def all(self) -> dict[str, str | int]:
        return dict(self._connection.execute("SELECT name, value FROM meta"))

    def update(self, values: Mapping[str, str | int | None]) -> None:
        """Set each value; None removes its name."""
        for name, value in values.items():
            if value is None:
                self._connection.execute("DELETE FROM meta WHERE name = ?", (name,))
            else:
                self._connection.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.meta = Meta(connection)
        self.ledger = Ledger(connection)
        self.checkpoints = Checkpoints(connection)
        self.parked = Parked(connection)
        self.recent = Recent(connection)

    def check_pages(self, *, indexes: bool = False) -> None:
        """Have SQLite read the whole file, and raise at the first fault."""
        check = "integrity_check" if indexes else "quick_check"
        found = self.connection.execute(f"PRAGMA {check}(1)").fetchone()[0]
        if found != "ok":
            raise sqlite3.DatabaseError(found.splitlines()[-1])
