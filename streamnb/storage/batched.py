"""Rows are inserted and deleted together, which is cheaper than one by one."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import chain, islice
from typing import Any

from streamnb.data.batching import batched

_AT_ONCE = 50
"""Rows in one statement, which takes a third less time than one for each."""
_PLAIN: dict[type, Callable[[Any], object]] = {bytes: bytearray, bool: int}


IN_TENANTS = "tenant IN (SELECT value FROM json_each(:tenants))"
"""A condition, for tenants that are `listed`. A row without a tenant is in no list."""
OF_TENANTS = f"(:tenants IS NULL OR {IN_TENANTS})"
"""The same, or all rows if there is no list. It cannot use an index."""


def listed(values: Iterable[str | int] | None) -> str | None:
    return None if values is None else json.dumps(list(values))


def marks(values: Sized) -> str:
    return ", ".join("?" * len(values))


def under(id: str, tenant: str | None) -> tuple[str, *tuple[str, ...]]:
    """A condition and its values: the rows of an id, and with a tenant only its own and those of none."""
    if tenant is None:
        return "id = ?", id
    return "(id = ? AND tenant = ? OR id = ? AND tenant IS NULL)", id, tenant, id


def insert_all(
    connection: sqlite3.Connection,
    table: str,
    names: Sequence[str],
    rows: Sequence[Sequence[object]],
) -> None:
    """For use inside a transaction. With FAIL, SQLite need not be able to undo one statement by itself.

    sqlite3 looks for an adapter for every None, bool and bytes that it binds, which can take longer than
    the insert. So columns that are all None are left out, and the other two types are converted first.
    """
    columns: dict[str, Iterable[object]] = {}
    for name, column in zip(names, zip(*rows, strict=True), strict=bool(rows)):
        if column[0] is not None or column.count(None) < len(column):
            plain = _PLAIN.get(type(column[0]))
            columns[name] = map(plain, column) if plain and None not in column else column
    values, row = zip(*columns.values(), strict=True), f"({marks(columns)})"
    query = f"INSERT OR FAIL INTO {table} ({', '.join(columns)}) VALUES "
    for _ in range(len(rows) // _AT_ONCE):
        connection.execute(query + ", ".join([row] * _AT_ONCE), [*chain(*islice(values, _AT_ONCE))])
    if len(rows) % _AT_ONCE:
        connection.executemany(query + row, values)


class Batched:
    """A table whose inserts and deletes wait until it is next used, or until the transaction ends.

    The first of `names` is its key, and no key comes back once it is deleted.
    """

    def __init__(self, connection: sqlite3.Connection, table: str, names: Sequence[str]) -> None:
        self._connection, self._table, self._names = connection, table, names
        self._waiting: list[Sequence[object]] = []
        self._deleted: list[int] = []
        self.dry = False
        """In a dry run nothing is written."""

    def flush(self) -> None:
        if self._waiting and not self.dry:
            insert_all(self._connection, self._table, self._names, self._waiting)
            self._waiting.clear()
        if self._deleted and not self.dry:
            for some in batched(self._deleted, 1000):
                query = f"DELETE FROM {self._table} WHERE {self._names[0]} IN ({marks(some)})"
                self._connection.execute(query, some)
            self._deleted.clear()

    def _execute(self, query: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        self.flush()
        return self._connection.execute(query, values)

    def _write(self, query: str, values: Sequence[object]) -> int:
        """Returns how many rows it changed."""
        return 0 if self.dry else self._execute(query, values).rowcount
