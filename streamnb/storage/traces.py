"""List every row that holds a message, with the fields by which an erasure tells whose message it is."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from streamnb.mail.recipients import recipients_of
from streamnb.storage.documents import unpack

_KEYS = {"ledger": "position", "recent": "number", "edited": "number"}


class Trace(NamedTuple):
    """A label in the ledger, or one version of a remembered message."""

    table: str
    key: int
    """Its position in the ledger, or its number among the remembered messages."""
    id: str
    tenant: str | None
    owner: str | None
    """For a label that names no tenant, the tenant of its message."""
    version: str
    sender: str | None
    time: int
    recipients: str
    """Header lines, as in a document."""

    @property
    def labelled(self) -> bool:
        return self.table == "ledger"


def traces(connection: sqlite3.Connection, id: str | None, *, recipients: bool) -> Iterator[Trace]:
    """The rows of one id, or all rows. Reading their `recipients` takes most of the time."""
    for table, key in _KEYS.items():
        owner, document = "owner" if table == "ledger" else "NULL", "document" if recipients else "NULL"
        query = f"SELECT {key}, id, tenant, {owner}, version, sender, time, {document} FROM {table}"
        found = (
            connection.execute(query) if id is None else connection.execute(f"{query} WHERE id = ?", (id,))
        )
        for *values, packed in found:
            yield Trace._make((table, *values, recipients_of(unpack(packed)) if packed else ""))
