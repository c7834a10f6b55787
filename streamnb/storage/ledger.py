"""The ledger's rows: every label that stands or is held in reserve."""

import sqlite3
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, cast

import msgspec

from streamnb.document import Document
from streamnb.message import sender_key
from streamnb.records import Action
from streamnb.storage.batched import Batched, marks
from streamnb.storage.documents import pack, unpack
from streamnb.storage.selection import Selection


class Scored(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The verdict that a message had when it was labelled. It is for the dashboard, and teaches nothing."""

    time: int
    label: str | None
    action: Action
    audit: bool


decode_scored = msgspec.json.Decoder(Scored).decode


class Row(msgspec.Struct, gc=False):
    """One label. The schema describes the fields."""

    position: int
    id: str
    label: str
    source: str
    time: int
    weight: int
    auto: bool
    report: bool
    tenant: str | None
    sent: int | None
    document: Document
    stands: bool = False
    belief: float | None = None
    sketch: bytes = b""
    undo_key: str | None = None
    scored: Scored | None = None

    @property
    def seat(self) -> "Seat":
        return self.id, self.tenant


Seat = tuple[str, str | None]
"""An id and a tenant. Labels compete only within a seat, so tenants can disagree about one message."""
Brief = tuple[int, str, int, bytes, str]
"""A row's position, label, weight, sketch and source."""

_COLUMNS = ", ".join(Row.__struct_fields__)
_DOCUMENT, _STANDS, _SCORED = map(Row.__struct_fields__.index, ("document", "stands", "scored"))


def _row(values: tuple[Any, ...]) -> Row:
    row = Row(*values)
    row.auto, row.report, row.stands = bool(row.auto), bool(row.report), bool(row.stands)
    row.document = unpack(values[_DOCUMENT])
    row.scored = values[_SCORED] and decode_scored(values[_SCORED])
    return row


class Stated(NamedTuple):
    """A standing label, without its document."""

    position: int
    id: str
    tenant: str | None
    label: str
    source: str
    auto: bool
    report: bool


class Rows(Batched):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "ledger", (*Row.__struct_fields__, "sender"))
        self._ahead: dict[int, Row] = {}
        self._ahead_ids: dict[str, int] = {}

    def insert(self, row: Row) -> None:
        values = [*msgspec.structs.astuple(row), sender_key(row.document.sender)]
        values[_DOCUMENT], values[_STANDS] = pack(row.document), row.stands or None
        values[_SCORED] = row.scored and msgspec.json.encode(row.scored).decode()
        self._waiting.append(values)
        if row.id in self._ahead_ids:
            self._ahead.pop(self._ahead_ids[row.id], None)

    def set_stands(self, position: int, stands: bool) -> None:
        self._ahead.pop(position, None)
        self._write("UPDATE ledger SET stands = ? WHERE position = ?", (stands or None, position))

    def set_sketch(self, position: int, sketch: bytes) -> None:
        self._write("UPDATE ledger SET sketch = ? WHERE position = ?", (sketch, position))

    def delete(self, position: int) -> None:
        self._ahead.pop(position, None)
        self._deleted.append(position)

    def _where(self, condition: str, *values: object) -> Iterator[Row]:
        query = f"SELECT {_COLUMNS} FROM ledger WHERE {condition} ORDER BY position"
        return map(_row, self._execute(query, values))

    def all(self, *, reserve: bool) -> Iterator[Row]:
        """In log order, like all that is read here."""
        return self._where("1" if reserve else "stands")

    def of(self, id: str) -> list[Row]:
        return list(self._where("id = ?", id))

    def in_seat(self, seat: Seat) -> list[Row]:
        return list(self._where("id = ? AND tenant IS ?", *seat))

    def read_ahead(self, positions: Collection[int]) -> list[Row]:
        """Read the rows that `beside` will be asked for. It keeps those that are the only one of their id."""
        others = (
            "SELECT 1 FROM ledger AS other WHERE other.id = ledger.id AND other.position != ledger.position"
        )
        rows = list(self._where(f"position IN ({marks(positions)}) AND NOT EXISTS ({others})", *positions))
        self._ahead.update((row.position, row) for row in rows)
        self._ahead_ids.update((row.id, row.position) for row in rows)
        return rows

    def beside(self, position: int) -> list[Row]:
        """The row at a position, and the others of its seat."""
        if position in self._ahead:
            return [self._ahead[position]]
        return self.in_seat(
            self._execute("SELECT id, tenant FROM ledger WHERE position = ?", (position,)).fetchone()
        )

    def any_of(self, id: str) -> Row | None:
        """A standing row of the id: one without a tenant, if there is one."""
        first = """SELECT position FROM ledger INDEXED BY ledger_by_id
                   WHERE id = ? AND stands ORDER BY tenant LIMIT 1"""
        return next(self._where(f"position = ({first})", id), None)

    def reported(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that have a report."""
        query = f"SELECT id FROM ledger WHERE report AND id IN ({marks(ids)})"
        return {id for (id,) in self._execute(query, tuple(ids))}

    def at(self, positions: Collection[int]) -> dict[int, Row]:
        found = self._where(f"position IN ({marks(positions)})", *positions)
        return {row.position: row for row in found}

    def stated(self, *, ids: Collection[str] = (), positions: Collection[int] = ()) -> list[Stated]:
        """The standing labels of these ids, or else at these positions."""
        among = f"{'id' if ids else 'position'} IN ({marks(ids or positions)})"
        query = f"SELECT {', '.join(Stated._fields)} FROM ledger WHERE {among} AND +stands ORDER BY position"
        return list(map(Stated._make, self._execute(query, tuple(ids or positions))))

    def sketches(self, after: int, limit: int, without: str) -> list[tuple[int, bytes]]:
        """Of the latest standing labels, oldest first, `without` those of one source."""
        query = """SELECT position, sketch FROM ledger INDEXED BY ledger_standing
                   WHERE stands AND position > ? AND source != ? ORDER BY position DESC LIMIT ?"""
        return self._execute(query, (after, without, limit)).fetchall()[::-1]

    def known(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that have a row."""
        query = f"SELECT id FROM ledger WHERE id IN ({marks(ids)})"
        return {id for (id,) in self._execute(query, tuple(ids))}

    def select(self, selection: Selection, limit: int = -1) -> dict[Seat, set[int]]:
        """The positions of the selected rows, by seat. A `limit` on the rows never splits an id."""
        found: dict[Seat, set[int]] = {}
        query = f"""SELECT id, tenant, position FROM ledger INDEXED BY ledger_by_id
                    WHERE {selection.condition}
                    AND id IN (SELECT id FROM ledger WHERE {selection.condition} ORDER BY position LIMIT ?)
                    ORDER BY position"""
        for id, tenant, position in self._execute(query, (*selection.values * 2, limit)):
            found.setdefault((id, tenant), set()).add(position)
        return found

    def oldest_time(self, source: str) -> int | None:
        query = "SELECT min(time) FROM ledger WHERE source = ?"
        return cast(int | None, self._execute(query, (source,)).fetchone()[0])

    def positions(self) -> list[int]:
        return [position for (position,) in self._execute("SELECT position FROM ledger ORDER BY position")]

    def standing(self) -> Iterator[Brief]:
        """Without a look at the documents."""
        return self._execute(
            """SELECT position, label, weight, sketch, source FROM ledger INDEXED BY ledger_standing
               WHERE stands ORDER BY position"""
        )
