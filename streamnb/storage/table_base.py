"""The base of the classes that hold the SQL for one table."""

import sqlite3
from collections.abc import Sequence
from typing import Any


class Table:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute, self._execute_many = connection.execute, connection.executemany

    def _value(self, query: str, values: Sequence[object] = ()) -> Any:
        """The first value that a query finds, or None."""
        row = self._execute(query, values).fetchone()
        return row and row[0]

    def _number(self, query: str, values: Sequence[object] = ()) -> int:
        """The first value that a query finds, or 0."""
        return int(self._value(query, values) or 0)
