"""Whom each user has written to, as the hashes of mail/correspondence.py."""

import sqlite3
from collections.abc import Collection, Iterable

from streamnb.storage.batched import marks
from streamnb.text.senders import key_of

MAX_TIES = 2_000_000
"""A tie is dropped once this many have been made or renewed after it."""


class Correspondents:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def add(self, tenant: str | None, ties: Iterable[tuple[int, int]]) -> None:
        rows = ((tie, key_of(tenant or ""), person) for tie, person in ties)
        self._connection.executemany("INSERT OR REPLACE INTO correspondents VALUES (NULL, ?, ?, ?)", rows)
        query = "DELETE FROM correspondents WHERE number <= (SELECT max(number) FROM correspondents) - ?"
        self._connection.execute(query, (MAX_TIES,))

    def has(self, tenant: str | None, ties: Collection[int]) -> bool:
        """For a mail without a tenant, any user's count."""
        query = f"SELECT 1 FROM correspondents WHERE (?1 OR user = ?2) AND tie IN ({marks(ties)}) LIMIT 1"
        return bool(self._connection.execute(query, (tenant is None, key_of(tenant or ""), *ties)).fetchone())

    def erase(self, tenant: str | None, sender: str | None) -> None:
        """All of one user, or all that lead to one address."""
        values = (name and key_of(name) for name in (tenant, sender))
        self._connection.execute("DELETE FROM correspondents WHERE user = ? OR person = ?", tuple(values))

    def clear(self) -> None:
        self._connection.execute("DELETE FROM correspondents")
