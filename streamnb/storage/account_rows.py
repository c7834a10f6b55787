"""The accounts of the HTTP server. A token is stored only as its hash."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from streamnb.data.accounts import Account
from streamnb.storage.table_base import Table

_decode = msgspec.json.Decoder(Account).decode


class AccountRow(NamedTuple):
    """A removed account leaves a row with only its name, or removing the last would unlock the server."""

    name: str
    account: Account | None
    token_hash: str | None


class Directory(NamedTuple):
    """The accounts, as a request looks them up."""

    by_name: dict[str, Account]
    """By case-folded name, in sorted order."""
    by_token_hash: dict[str, Account]
    used: bool
    """Whether there has ever been an account."""


class AccountRows(Table):
    def put(self, row: AccountRow) -> None:
        values = row.name.casefold(), row.account and msgspec.json.encode(row.account), row.token_hash
        self._execute("INSERT OR REPLACE INTO accounts VALUES (?, ?, ?)", values)

    def find(self, name: str) -> Account | None:
        found = self._value("SELECT account FROM accounts WHERE name = ?", (name.casefold(),))
        return _decode(found) if found else None

    def all(self) -> Iterator[AccountRow]:
        for name, account, token_hash in self._execute("SELECT * FROM accounts ORDER BY name"):
            yield AccountRow(name, account and _decode(account), token_hash)

    def directory(self) -> Directory:
        rows = list(self.all())
        by_name = {row.name: row.account for row in rows if row.account}
        by_token_hash = {row.token_hash: row.account for row in rows if row.account and row.token_hash}
        return Directory(by_name, by_token_hash, bool(rows))
