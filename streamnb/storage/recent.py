"""Recently scored messages: the index for labels by id, and the source of the review queue."""

import sqlite3
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

import msgspec

from streamnb.document import Document
from streamnb.message import Message, sender_key
from streamnb.records import Action, Verdict
from streamnb.storage.batched import insert_all, marks
from streamnb.storage.documents import pack, unpack
from streamnb.storage.selection import Selection

AUDIT_ONE_IN = 50
ACTIVITY_DAYS = 30
AUDITED = "audit"
"""In the activity, beside the actions: the verdicts that were drawn for the audit sample."""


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
    tenant: str | None = None
    sent: int | None = None
    sender: str | None = None
    """The `sender_key`, which an erasure needs even where the document is not kept."""
    vouched: bool | None = None
    """For a mail, whether a trusted server authenticated its From."""
    by_model: bool = True
    """False if a rule, a wave or a limit had a say in the action."""
    model: int = 0
    wave: str | None = None
    sketch: bytes | None = None
    given: Action | None = None
    """The action of its verdict, once `action` has been revised."""
    document: Document | None = None

    @classmethod
    def of(
        cls, verdict: Verdict, time: int, message: Message | None = None, piloted: bool = False
    ) -> "Sighting":
        """An autopilot draws its own audit sample, within the review share."""
        # Drawn by id, so that the sample is blind to the verdict and every replica draws the same one.
        audit = verdict.audit if piloted else zlib.crc32(verdict.id.encode()) % AUDIT_ONE_IN == 0
        audit = audit and verdict.wave is None  # a wave is one item of the queue
        confidence = max(verdict.probabilities.values(), default=0.0)
        seen = cls(verdict.id, time, verdict.label, verdict.action, verdict.score, confidence, audit)
        seen.by_model = verdict.rule is None and verdict.limit is None and verdict.wave is None
        seen.model, seen.wave = verdict.model, verdict.wave.id if verdict.wave else None
        if message is not None:
            seen.tenant, seen.sent, seen.document = message.tenant, message.sent, message.document
            seen.sender, seen.vouched = sender_key(message.document.sender), message.vouched
            seen.sketch = message.sketch
        return seen

    def message(self) -> Message:
        """For one that has its document."""
        assert self.document is not None
        return Message(self.id, self.document, self.tenant, self.sent, self.vouched, self.sketch, self.wave)

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Sighting":
        """From a row of `COLUMNS`."""
        seen = cls(*row)
        seen.audit, seen.by_model = bool(seen.audit), bool(seen.by_model)
        seen.vouched = None if seen.vouched is None else bool(seen.vouched)
        seen.document = row[-1] and unpack(row[-1])
        return seen


COLUMNS = ", ".join(Sighting.__struct_fields__)


class Recent:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def add(self, sightings: Iterable[Sighting]) -> None:
        rows = [(*msgspec.structs.astuple(s)[:-1], s.document and pack(s.document)) for s in sightings]
        insert_all(self._connection, "recent", Sighting.__struct_fields__, rows, "REPLACE")

    def find(self, ids: Collection[str]) -> dict[str, Sighting]:
        query = f"SELECT {COLUMNS} FROM recent WHERE id IN ({marks(ids)})"
        return {row[0]: Sighting.from_row(row) for row in self._execute(query, tuple(ids))}

    def where(self, condition: str, *values: object, limit: int = -1) -> dict[int, Sighting]:
        """By number, the latest first."""
        query = f"SELECT number, {COLUMNS} FROM recent WHERE {condition} ORDER BY number DESC LIMIT ?"
        return {row[0]: Sighting.from_row(row[1:]) for row in self._execute(query, (*values, limit))}

    def at(self, numbers: Collection[int]) -> dict[int, Sighting]:
        return self.where(f"number IN ({marks(numbers)})", *numbers)

    def before(self, number: int, limit: int) -> dict[int, Sighting]:
        return self.where("number < ?", number, limit=limit)

    def numbers(self, *, id: str | None = None, wave: str | None = None, limit: int = 1) -> list[int]:
        """Of one message, or of the latest in a wave."""
        query = f"SELECT number FROM recent WHERE {'wave' if wave else 'id'} = ? ORDER BY number DESC LIMIT ?"
        return [number for (number,) in self._execute(query, (wave or id, limit))]

    def waves_of(self, numbers: Collection[int]) -> Iterable[tuple[str, int]]:
        """The waves of these messages, each with the last of their numbers in it."""
        query = f"""SELECT wave, max(number) FROM recent NOT INDEXED
                    WHERE number IN ({marks(numbers)}) AND wave IS NOT NULL GROUP BY wave"""
        return self._execute(query, tuple(numbers))

    def sketches(self, after: int, limit: int) -> list[tuple[int, bytes | None]]:
        """Of the latest messages, oldest first. One that was scored without a sketch has none."""
        query = "SELECT number, sketch FROM recent WHERE number > ? ORDER BY number DESC LIMIT ?"
        return self._execute(query, (after, limit)).fetchall()[::-1]

    def oldest_model(self, after: int) -> tuple[int | None, int | None]:
        """The oldest model that scored a message after this number, and the number of the last."""
        query = "SELECT min(model), max(number) FROM recent WHERE number > ?"
        return cast(tuple[int | None, int | None], self._execute(query, (after,)).fetchone())

    def last(self) -> int:
        return int(self._execute("SELECT coalesce(max(number), 0) FROM recent").fetchone()[0])

    def set_action(self, number: int, action: Action, model: int) -> bool:
        """False if the message has gone, has been scored again, or has that action already."""
        query = """UPDATE recent SET given = coalesce(given, action), action = ?, model = ?
                   WHERE number = ? AND action != ?"""
        return self._execute(query, (action, model, number, action)).rowcount > 0

    def revise(self, seen: Sighting) -> None:
        query = "UPDATE recent SET document = ?, sketch = NULL, sender = ? WHERE id = ?"
        self._execute(query, (pack(seen.document), seen.sender, seen.id))

    def erase(self, selection: Selection, limit: int) -> int:
        query = f"""DELETE FROM recent
                    WHERE number IN (SELECT number FROM recent WHERE {selection.condition} LIMIT ?)"""
        return self._execute(query, (*selection.values, limit)).rowcount

    def erasures(self) -> dict[str, int]:
        return dict(self._execute("SELECT key, time FROM erasures"))

    def note_erasure(self, key: str, time: int, oldest: int) -> None:
        """Those before `oldest` are dropped."""
        self._execute("INSERT OR REPLACE INTO erasures VALUES (?, ?)", (key, time))
        self._execute("DELETE FROM erasures WHERE time < ?", (oldest,))

    def newest(self, limit: int) -> list[Sighting]:
        """The latest of those that have their document."""
        return list(self.where("document IS NOT NULL", limit=limit).values())

    def count(self) -> int:
        return int(self._execute("SELECT count(*) FROM recent").fetchone()[0])

    def horizon(self, keep: int) -> int:
        """A time before which messages have been dropped to keep only `keep`, or 0 if none has."""
        query = (
            """SELECT time FROM recent WHERE (SELECT max(number) FROM recent) > ? ORDER BY number LIMIT 1"""
        )
        return int(next(self._execute(query, (keep,)), [0])[0])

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
