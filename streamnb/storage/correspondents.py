"""Whom each user has written to.

A tie is the hash of an address or a thread that a user has sent mail to. mail/correspondence.py makes them.
"""

from collections.abc import Collection, Iterable

from streamnb.storage.batched import marks
from streamnb.storage.table_base import Table
from streamnb.text.senders import key_of

MAX_TIES = 2_000_000
"""A tie is dropped once this many have been made or renewed after it."""


class Correspondents(Table):
    def add(self, tenant: str | None, ties: Iterable[tuple[int, int]]) -> None:
        """Each tie comes with the hash of its recipient, by which an erasure finds it."""
        rows = ((tie, key_of(tenant or ""), person) for tie, person in ties)
        self._execute_many("INSERT OR REPLACE INTO correspondents VALUES (NULL, ?, ?, ?)", rows)
        query = "DELETE FROM correspondents WHERE number <= (SELECT max(number) FROM correspondents) - ?"
        self._execute(query, (MAX_TIES,))

    def has(self, tenant: str | None, ties: Collection[int]) -> bool:
        """Whether the tenant has any of these ties. Without a tenant, whether any user has."""
        query = f"SELECT 1 FROM correspondents WHERE (?1 OR user = ?2) AND tie IN ({marks(ties)}) LIMIT 1"
        return bool(self._value(query, (tenant is None, key_of(tenant or ""), *ties)))

    def erase(self, tenant: str | None, sender: str | None) -> None:
        """Drop all the ties of one user, or all that lead to one address."""
        values = (name and key_of(name) for name in (tenant, sender))
        self._execute("DELETE FROM correspondents WHERE user = ? OR person = ?", tuple(values))

    def clear(self) -> None:
        self._execute("DELETE FROM correspondents")
