"""The rules' rows: each source's latest rule for each subject."""

import sqlite3
from collections.abc import Iterator

import msgspec

from streamnb.records import Rule
from streamnb.storage.selection import Selection

_decode = msgspec.json.Decoder(Rule).decode


class RuleRows:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def put(self, position: int, id: str, rule: Rule, time: int) -> None:
        """A removal is kept only while it hides another source's rule, which a revocation would restore."""
        subject, values = "FROM rules WHERE id = ? AND tenant IS ?", (id, rule.tenant)
        self._execute(f"DELETE {subject} AND source = ?", (*values, rule.source))
        if rule.action != "remove" or self._execute(f"SELECT 1 {subject}", values).fetchone():
            self.insert(position, id, rule, time)

    def insert(self, position: int, id: str, rule: Rule, time: int) -> None:
        row = (position, id, rule.tenant, rule.source, rule.sender, time, msgspec.json.encode(rule).decode())
        self._execute("INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def count(self, selection: Selection) -> int:
        query = f"SELECT count(*) FROM rules WHERE {selection.condition}"
        return int(self._execute(query, selection.values).fetchone()[0])

    def delete(self, selection: Selection) -> int:
        return self._execute(f"DELETE FROM rules WHERE {selection.condition}", selection.values).rowcount

    def positions(self) -> list[int]:
        """Those of `all`."""
        return [position for (position,) in self._execute("SELECT position FROM rules ORDER BY position")]

    def all(self, without: Selection | None = None) -> Iterator[tuple[Rule, int]]:
        """Each with its time, in log order."""
        condition, values = (without.condition, without.values) if without else ("0", ())
        query = f"SELECT rule, time FROM rules WHERE NOT ({condition}) ORDER BY position"
        for rule, time in self._execute(query, values):
            try:
                yield _decode(rule), time
            except msgspec.DecodeError as error:
                raise sqlite3.DatabaseError(f"a stored rule cannot be read: {error}") from error
