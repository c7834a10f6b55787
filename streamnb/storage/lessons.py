"""The *lessons*, which say what each label added to the layers, and the amendments to the last checkpoint."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from itertools import starmap

import msgspec

from streamnb.data.document import Document
from streamnb.storage.batched import Batched, insert_all, marks
from streamnb.storage.documents import pack, unpack

KEYS = 4
"""How many lessons one label can have: its own, and the replays that it caused."""
_AMENDMENT = ("position", "amended", "sign", "label", "taught", "document")


class Lesson(msgspec.Struct, gc=False):
    """The schema describes the fields."""

    key: int
    replayed: int | None
    active: int
    taught: bytes


Term = tuple[Document, str, bytes, int]
"""One term of the sum that the layers are: a document, its label, what it taught, and a sign."""


class Lessons(Batched):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "lessons", Lesson.__struct_fields__)
        self._ahead: dict[int, Lesson] = {}
        self._amendments: list[Sequence[object]] = []

    def flush(self) -> None:
        super().flush()
        if self._amendments and not self.dry:
            insert_all(self._connection, "amendments", _AMENDMENT, self._amendments)
            self._amendments.clear()

    def insert(self, lesson: Lesson) -> None:
        self._waiting.append(msgspec.structs.astuple(lesson))
        self._ahead.pop(lesson.replayed or 0, None)

    def read_ahead(self, positions: Collection[int]) -> None:
        """Read in one query what `involving` will be asked for, where a label has no part in a replay."""
        query = f"""SELECT * FROM lessons AS own WHERE key IN ({marks(positions)})
                    AND NOT EXISTS (SELECT 1 FROM lessons WHERE key > own.key AND key < own.key + {KEYS})
                    AND NOT EXISTS (SELECT 1 FROM lessons WHERE replayed = own.key / {KEYS})"""
        for lesson in starmap(Lesson, self._execute(query, [KEYS * position for position in positions])):
            self._ahead[lesson.key // KEYS] = lesson

    def involving(self, position: int) -> list[Lesson]:
        """A label's own lessons, and the replays of it."""
        if position in self._ahead:
            return [self._ahead[position]]
        query = """SELECT * FROM lessons WHERE key >= ? AND key < ?
                   UNION ALL SELECT * FROM lessons WHERE replayed = ?"""
        found = self._execute(query, (KEYS * position, KEYS * (position + 1), position))
        return list(starmap(Lesson, found))

    def own(self, positions: Collection[int]) -> dict[int, bytes]:
        """What the labels at these positions taught, leaving out the replays that they caused."""
        query = f"SELECT key / {KEYS}, taught FROM lessons WHERE key IN ({marks(positions)})"
        return dict(self._execute(query, [KEYS * position for position in positions]))

    def set_active(self, key: int, active: bool) -> None:
        self._ahead.pop(key // KEYS, None)
        self._write("UPDATE lessons SET active = ? WHERE key = ?", (int(active), key))

    def delete(self, key: int) -> None:
        self._ahead.pop(key // KEYS, None)
        self._deleted.append(key)

    def delete_from(self, position: int, limit: int) -> int:
        query = "DELETE FROM lessons WHERE key IN (SELECT key FROM lessons WHERE key >= ? LIMIT ?)"
        return self._write(query, (KEYS * position, limit))

    def terms(self, positions: range, sign: int) -> Iterator[Term]:
        """The active lessons of the labels at these positions."""
        query = f"""SELECT document, label, taught
                    FROM lessons CROSS JOIN ledger ON position = coalesce(replayed, key / {KEYS})
                    WHERE key >= ? AND key < ? AND active"""
        for document, *rest in self._execute(query, (KEYS * positions.start, KEYS * positions.stop)):
            yield unpack(document), *rest, sign  # type: ignore[misc]

    def amend(self, position: int, amended: int, term: Term) -> None:
        document, label, taught, sign = term
        self._amendments.append((position, amended, sign, label, taught, pack(document)))

    def amendments(self, checkpoint: int) -> Iterator[Term]:
        query = """SELECT document, label, taught, sign FROM amendments
                   WHERE position <= ?1 AND amended > ?1 ORDER BY rowid"""
        for document, *rest in self._execute(query, (checkpoint,)):
            yield unpack(document), *rest  # type: ignore[misc]

    def delete_amendments(self, checkpoint: int, limit: int) -> int:
        query = (
            "DELETE FROM amendments WHERE rowid IN (SELECT rowid FROM amendments WHERE amended <= ? LIMIT ?)"
        )
        return self._write(query, (checkpoint, limit))
