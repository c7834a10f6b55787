"""The ledger: every label that stands or is held in reserve, with what it added to the tables."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from streamnb.storage.documents import pack, unpack
from streamnb.text.document import Document


class Row(msgspec.Struct, gc=False):
    """One label. The schema describes the fields."""

    position: int
    id: str
    label: str
    source: str
    time: int
    weight: int
    auto: bool
    belief: float | None
    applied: int | None
    steps: bytes | None
    sketch: bytes
    document: Document


def _row(values: tuple[Any, ...]) -> Row:
    return Row(*values[:6], bool(values[6]), *values[7:11], unpack(values[11]))  # type: ignore[call-arg]


def _values(r: Row) -> tuple[Any, ...]:
    # sqlite3 binds bool, None and bytes by a slow path that first looks for adapters; int and bytearray not.
    steps = r.steps if r.steps is None else bytearray(r.steps)
    blobs = (steps, bytearray(r.sketch), bytearray(pack(r.document)))
    return r.position, r.id, r.label, r.source, r.time, r.weight, int(r.auto), r.belief, r.applied, *blobs


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._execute_many = connection.executemany

    def rows_of(self, id: str) -> list[Row]:
        """Every row of one id, in log order."""
        return list(map(_row, self._execute("SELECT * FROM ledger WHERE id = ? ORDER BY position", (id,))))

    def row_at(self, position: int) -> Row:
        return _row(self._execute("SELECT * FROM ledger WHERE position = ?", (position,)).fetchone())

    def rows(self) -> Iterator[Row]:
        """Every row, in log order."""
        return map(_row, self._execute("SELECT * FROM ledger ORDER BY position"))

    def standing_labels(self, applied_after: int = -1) -> list[tuple[int, str]]:
        """The position and label of the rows that are in the tables, in log order."""
        query = "SELECT position, label FROM ledger INDEXED BY ledger_standing WHERE applied > ?"
        return sorted(self._execute(query, (applied_after,)))

    def standing(self, applied_after: int = -1) -> Iterator[Row]:
        """Those rows."""
        return (self.row_at(position) for position, _ in self.standing_labels(applied_after))

    def has_any(self, ids: Collection[str]) -> bool:
        query = f"SELECT 1 FROM ledger WHERE id IN ({', '.join('?' * len(ids))}) LIMIT 1"
        return self._execute(query, tuple(ids)).fetchone() is not None

    def oldest(self, label: str, count: int) -> list[Row]:
        """The rows that have stood longest with this label."""
        query = "SELECT * FROM ledger WHERE label = ? AND applied IS NOT NULL ORDER BY position LIMIT ?"
        return list(map(_row, self._execute(query, (label, count)))) if count > 0 else []

    def ids_from(self, source: str, since: int) -> list[str]:
        """The ids that a source has labelled since a time, in log order."""
        query = "SELECT id FROM ledger WHERE source = ? AND time >= ? ORDER BY position"
        return list(dict.fromkeys(id for (id,) in self._execute(query, (source, since))))

    def sketches(self) -> Iterator[list[tuple[int, bytes]]]:
        """The position and sketch of each standing row, a few thousand at a time."""
        found = self._execute(
            "SELECT position, sketch FROM ledger INDEXED BY ledger_standing WHERE applied IS NOT NULL"
        )
        return iter(lambda: found.fetchmany(4096), [])

    def insert(self, rows: Iterable[Row]) -> None:
        self._execute_many(
            "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", list(map(_values, rows))
        )

    def update(self, row: Row) -> None:
        """Store the fields that can change."""
        self._execute(
            "UPDATE ledger SET applied = ?, steps = ?, sketch = ? WHERE position = ?",
            (row.applied, row.steps, row.sketch, row.position),
        )

    def delete(self, position: int) -> None:
        self._execute("DELETE FROM ledger WHERE position = ?", (position,))

    def delete_ids(self, ids: Iterable[str]) -> None:
        self._execute_many("DELETE FROM ledger WHERE id = ?", zip(ids))

    def clear_reserve_steps(self) -> None:
        self._execute("UPDATE ledger SET steps = NULL WHERE applied IS NULL")

    def retire(self, removals: Iterable[tuple[Row, int]]) -> None:
        """Keep what recovery needs to subtract rows from a checkpoint, each with the position it left at."""
        self._execute_many(
            "INSERT INTO retired VALUES (?, ?, ?, ?, ?, ?)",
            ((r.applied, removed, r.label, r.weight, r.steps, pack(r.document)) for r, removed in removals),
        )

    def retired(self, checkpoint: int) -> Iterator[tuple[Document, str, int, bytes]]:
        """The document, label, weight and steps of what a checkpoint holds and the tables do not."""
        query = "SELECT document, label, weight, steps FROM retired WHERE applied <= :at AND removed > :at"
        for document, label, weight, steps in self._execute(query, {"at": checkpoint}):
            yield unpack(document), label, weight, steps

    def erase_retired(self, checkpoint: int) -> None:
        self._execute("DELETE FROM retired WHERE removed <= ?", (checkpoint,))
