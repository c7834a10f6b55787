"""Single values by name: the model's settings, counters, and positions in input streams."""

import sqlite3
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from streamnb.storage.table_base import Table

T = TypeVar("T")


class MailService(msgspec.Struct):
    """How the last `serve` judged a mail server's mail, for the commands that work on its file."""

    trial: bool
    trusts: bool
    """Whether `--trust` named a server whose Authentication-Results count."""


class Meta(Table):
    def names(self) -> frozenset[str]:
        return frozenset(name for (name,) in self._execute("SELECT name FROM meta"))

    def get(self, name: str) -> str | int | None:
        value: str | int | None = self._value("SELECT value FROM meta WHERE name = ?", (name,))
        return value

    def set(self, name: str, value: str | int | None) -> None:
        """None removes the name."""
        if value is None:
            self._execute("DELETE FROM meta WHERE name = ?", (name,))
        else:
            self._execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    def read(self, name: str, kind: type[T], default: T | None = None) -> T:
        """A value that `write` has stored. Without a default, a missing value means a damaged file."""
        if (value := self.get(name)) is None and default is not None:
            return default
        try:
            return msgspec.json.decode(str(value), type=kind)
        except msgspec.DecodeError as error:
            raise sqlite3.DatabaseError(f"its {name} cannot be read: {error}") from error

    def write(self, **values: object) -> None:
        """Store each value as JSON. None removes the name."""
        for name, value in values.items():
            self.set(name, None if value is None else msgspec.json.encode(value).decode())

    def mail_service(self) -> MailService | None:
        return self.read("mail", MailService) if self.get("mail") else None

    def move_cursors(self, cursors: Mapping[str, int | None]) -> None:
        for name, value in cursors.items():
            self.set(f"cursor:{name}", value)
