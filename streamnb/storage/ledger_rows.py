"""The ledger's rows: every label that stands or is held in reserve."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from streamnb.data.answers import Action
from streamnb.data.batching import batched
from streamnb.data.document import Document
from streamnb.storage.batched import OF_TENANTS, Batched, listed, marks, under
from streamnb.storage.documents import pack, unpack
from streamnb.storage.selection import Selection
from streamnb.text.senders import sender_key


class Scored(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The verdict that a message had when it was labelled."""

    time: int
    label: str | None
    action: Action
    audit: bool
    score: float | None = None
    """Only if the score decided the action: the label then tells of other messages with this score."""
    known: bool = False
    """Whether its sender had a good record."""
    from_queue: bool = False
    """Whether the review queue offered the message to the moderator."""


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
    version: str = ""
    edit: int = 0
    wave: str | None = None
    owner: str | None = None
    regular: bool = False
    relayed: bool = False

    @property
    def edit_key(self) -> "EditKey":
        return self.id, self.tenant, self.edit


class Judged(NamedTuple):
    """A label and, if its message is remembered, the last verdict that it got before."""

    position: int
    label: str
    belief: float | None
    action: Action | None
    score: float | None


EditKey = tuple[str, str | None, int]
"""What a label is on: a message's id, its tenant, and which of its edits. Labels compete only if they have
the same key. So tenants can disagree about one message, and a label on one version neither replaces nor
outranks those on another."""
Brief = tuple[int, str, int, bytes, str, bool, str | None]
"""A row's position, label, weight, sketch and source, whether it is a report, and its tenant."""

_COLUMNS = ", ".join(Row.__struct_fields__)
_DOCUMENT, _STANDS, _SCORED = map(Row.__struct_fields__.index, ("document", "stands", "scored"))


def _row(values: tuple[Any, ...]) -> Row:
    row = Row(*values)
    row.auto, row.report, row.stands = bool(row.auto), bool(row.report), bool(row.stands)
    row.document, row.regular, row.relayed = unpack(values[_DOCUMENT]), bool(row.regular), bool(row.relayed)
    row.scored = values[_SCORED] and decode_scored(values[_SCORED])
    return row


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

    def latest(self, but: str, limit: int) -> list[Judged]:
        """The last standing labels of all sources `but` one, oldest first."""
        query = """SELECT position, ledger.label, belief, coalesce(given, action), score FROM ledger
                   LEFT JOIN recent ON number = (
                       SELECT max(number) FROM recent WHERE id = ledger.id AND model < position)
                   WHERE stands AND source != ? ORDER BY position DESC LIMIT ?"""
        return list(map(Judged._make, self._execute(query, (but, limit))))[::-1]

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

    def of(self, id: str, tenant: str | None = None) -> list[Row]:
        """The rows of an id: all, or only those of one tenant and of none."""
        return list(self._where(*under(id, tenant)))

    def of_version(self, id: str, tenant: str | None, version: str | None) -> list[Row]:
        """As `of`, but only for the first edit, the last, and the one with this version."""
        edits = """SELECT 0 UNION SELECT edit FROM ledger WHERE edit AND id = ? AND version = ?
                   UNION SELECT max(edit) FROM ledger WHERE edit AND id = ? GROUP BY tenant"""
        condition, *values = under(id, tenant)
        return list(self._where(f"{condition} AND edit IN ({edits})", *values, id, version, id))

    def on_edit(self, key: EditKey) -> list[Row]:
        return list(self._where("id = ? AND tenant IS ? AND edit = ?", *key))

    def read_ahead(self, positions: Collection[int]) -> list[Row]:
        """Read in one query what `beside` will be asked for, where a row is the only one of its id."""
        others = (
            "SELECT 1 FROM ledger AS other WHERE other.id = ledger.id AND other.position != ledger.position"
        )
        rows = list(self._where(f"position IN ({marks(positions)}) AND NOT EXISTS ({others})", *positions))
        self._ahead.update((row.position, row) for row in rows)
        self._ahead_ids.update((row.id, row.position) for row in rows)
        return rows

    def beside(self, position: int) -> list[Row]:
        """The row at a position, and the others on the same edit."""
        if position in self._ahead:
            return [self._ahead[position]]
        query = "SELECT id, tenant, edit FROM ledger WHERE position = ?"
        return self.on_edit(self._execute(query, (position,)).fetchone())

    def edited(self) -> set[str]:
        """The ids that have labels on several versions."""
        return {id for (id,) in self._execute("SELECT id FROM ledger WHERE edit")}

    def present(self, positions: Iterable[int]) -> set[int]:
        """Those of the positions that have a row."""
        query = "SELECT position FROM ledger WHERE position IN (SELECT value FROM json_each(?))"
        return {position for (position,) in self._execute(query, (listed(positions),))}

    def among(self, positions: Iterable[int], limit: int) -> dict[EditKey, set[int]]:
        """As `select`, for the first rows that are at any of these positions."""
        found: dict[EditKey, set[int]] = {}
        for row in self.at(sorted(self.present(positions))[:limit]).values():
            found.setdefault(row.edit_key, set()).add(row.position)
        return found

    def reported(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that have a report."""
        query = f"SELECT id FROM ledger WHERE report AND id IN ({marks(ids)})"
        return {id for (id,) in self._execute(query, tuple(ids))}

    def at(self, positions: Collection[int]) -> dict[int, Row]:
        found = self._where(f"position IN ({marks(positions)})", *positions)
        return {row.position: row for row in found}

    def known(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that have a row."""
        query = "SELECT DISTINCT id FROM ledger WHERE id IN ({})"
        return {id for some in batched(ids, 1000) for (id,) in self._execute(query.format(marks(some)), some)}

    def select(self, selection: Selection, limit: int = -1) -> dict[EditKey, set[int]]:
        """The positions of the selected rows, by edit. A `limit` on the rows never splits an id."""
        found: dict[EditKey, set[int]] = {}
        query = f"""SELECT id, tenant, edit, position FROM ledger INDEXED BY ledger_by_id
                    WHERE {selection.condition}
                    AND id IN (SELECT id FROM ledger WHERE {selection.condition} ORDER BY position LIMIT ?)
                    ORDER BY position"""
        for id, tenant, edit, position in self._execute(query, (*selection.values * 2, limit)):
            found.setdefault((id, tenant, edit), set()).add(position)
        return found

    def has(self, selection: Selection) -> bool:
        query = f"SELECT 1 FROM ledger WHERE {selection.condition} LIMIT 1"
        return self._execute(query, selection.values).fetchone() is not None

    def positions(self) -> list[int]:
        return [position for (position,) in self._execute("SELECT position FROM ledger ORDER BY position")]

    def standing(self, tenants: Collection[str] | None = None) -> Iterator[Brief]:
        """All, or those of some tenants, without a look at the documents."""
        query = f"""SELECT position, label, weight, sketch, source, report, tenant
                    FROM ledger INDEXED BY ledger_standing WHERE stands AND {OF_TENANTS} ORDER BY position"""
        self.flush()
        return self._connection.execute(query, {"tenants": listed(tenants)})
