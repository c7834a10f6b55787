"""Recently scored messages: the index for labels by id, and the source of the review queue."""

import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from streamnb.records import Action, Verdict
from streamnb.storage.documents import pack, unpack
from streamnb.text.document import Document

AUDIT_ONE_IN = 50
ACTIVITY_DAYS = 30
COLUMNS = "id, time, label, action, score, confidence, audit, location, document"


class Sighting(msgspec.Struct, gc=False):
    """A message and the verdict it got."""

    id: str
    time: int
    label: str | None
    action: Action
    score: float
    confidence: float
    """The probability of `label`."""
    audit: bool
    """Whether it is in the audit sample."""
    location: str | None = None
    """Where the message can be fetched, for one that is kept without its document."""
    document: Document | None = None

    @classmethod
    def of(
        cls, verdict: Verdict, time: int, document: Document | None = None, location: str | None = None
    ) -> "Sighting":
        # Drawn by id, so that the sample is blind to the verdict and every replica draws the same one.
        audit = zlib.crc32(verdict.id.encode()) % AUDIT_ONE_IN == 0
        confidence = max(verdict.probabilities.values(), default=0.0)
        return cls(
            verdict.id,
            time,
            verdict.label,
            verdict.action,
            verdict.score,
            confidence,
            audit,
            location,
            document,
        )

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Sighting":
        """From a row of `COLUMNS`."""
        id, time, label, action, score, confidence, audit, location, packed = row
        return cls(
            id, time, label, action, score, confidence, bool(audit), location, packed and unpack(packed)
        )


class Recent:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def add(self, sightings: Iterable[Sighting]) -> None:
        self._connection.executemany(
            f"INSERT OR REPLACE INTO recent ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((*msgspec.structs.astuple(s)[:-1], s.document and pack(s.document)) for s in sightings),
        )

    def get(self, id: str) -> Sighting | None:
        row = self._execute(f"SELECT {COLUMNS} FROM recent WHERE id = ?", (id,)).fetchone()
        return None if row is None else Sighting.from_row(row)

    def revise(self, id: str, document: Document) -> None:
        self._execute("UPDATE recent SET document = ? WHERE id = ?", (pack(document), id))

    def newest(self, limit: int) -> list[Sighting]:
        """The latest of those that have their document."""
        query = f"SELECT {COLUMNS} FROM recent WHERE document IS NOT NULL ORDER BY number DESC LIMIT ?"
        return list(map(Sighting.from_row, self._execute(query, (limit,))))

    def count(self) -> int:
        return int(self._execute("SELECT count(*) FROM recent").fetchone()[0])

    def prune(self, keep: int, before: int) -> None:
        """Keep the last `keep` that were added, less those at the front that are older than `before`."""
        self._execute("DELETE FROM recent WHERE number <= (SELECT max(number) FROM recent) - ?", (keep,))
        self._execute(
            """DELETE FROM recent WHERE number < coalesce(
                   (SELECT number FROM recent WHERE time >= ? ORDER BY number LIMIT 1), 1 << 62)""",
            (before,),
        )

    def count_verdicts(self, counts: Mapping[tuple[int, str], int], now: int) -> None:
        """Add to the activity of each (minute, action), and drop what is past `ACTIVITY_DAYS`."""
        self._connection.executemany(
            """INSERT INTO activity VALUES (?, ?, ?)
               ON CONFLICT (minute, action) DO UPDATE SET verdicts = verdicts + excluded.verdicts""",
            ((minute, action, count) for (minute, action), count in counts.items()),
        )
        self._execute("DELETE FROM activity WHERE minute < ?", (now // 60_000 - ACTIVITY_DAYS * 24 * 60,))
