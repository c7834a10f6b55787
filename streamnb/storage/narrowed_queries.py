"""What the read-only queries behind the review page share."""

import sqlite3
from collections.abc import Collection

from streamnb.storage.batched import listed


class NarrowedQueries:
    """With `tenants`, a query that uses `OF_TENANTS` or `IN_TENANTS` reads the rows of those alone."""

    def __init__(self, connection: sqlite3.Connection, tenants: Collection[str] | None = None) -> None:
        self._connection, self.tenants = connection, tenants

    def _execute(self, query: str, **values: object) -> sqlite3.Cursor:
        return self._connection.execute(query, {"tenants": listed(self.tenants), **values})
