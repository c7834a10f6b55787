"""Recently scored messages: the index for labels by id, and the source of the review queue.

`recent` has the latest version of each. A trigger moves the one before it to `edited`.
"""

import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import msgspec

from streamnb.data.answers import Action, DecidedBy, Revision, Verdict
from streamnb.data.batching import batched
from streamnb.data.document import Document
from streamnb.data.message import Message, Reading
from streamnb.storage.batched import insert_all, marks, under
from streamnb.storage.documents import pack, unpack
from streamnb.text.senders import sender_key

AUDIT_ONE_IN = 50
ACTIVITY_DAYS = 30
AUDITED = "audit"
"""In the activity, beside the actions: the verdicts that were drawn for the audit sample."""
BY_SCORE = ("score", "audit", "unready", "unfamiliar")
"""The causes of a verdict in which no label, rule or guard had a say."""

Span = tuple[int, int]
"""The first and the last of some times."""

decode_readings = msgspec.msgpack.Decoder(list[Reading]).decode


def is_audited(v: Verdict, piloted: bool) -> bool:
    """An autopilot draws its own audit sample, within the review share."""
    # Drawn by id, so that the sample is blind to the verdict and every replica draws the same one.
    drawn = v.audit if piloted else zlib.crc32(v.id.encode()) % AUDIT_ONE_IN == 0
    return drawn and v.wave is None  # a wave is one item of the queue


class Remembered(msgspec.Struct, array_like=True, gc=False):
    """One version of a message, and the verdict it got. On Kafka it travels as an array of these fields."""

    id: str
    time: int
    label: str | None
    action: Action
    score: float
    confidence: float
    """The probability of `label`."""
    audit: bool
    """Whether it is in the audit sample."""
    decided_by: DecidedBy | None = None
    version: str = ""
    model: int = 0
    """The position in the label log at which it got its verdict."""
    tenant: str | None = None
    wave: str | None = None
    held: int | None = None
    """When it first went to review, if it did. It is 1, and so overdue, once the message is deleted, and 0
    once its hold is over."""
    location: str | None = None
    """Where the message is on Kafka, until a tombstone deletes it there."""
    key: int | None = None
    """On a pipeline's topic, a hash of that record's key. It goes when a later message has the same key."""
    sent: int | None = None
    sender: str | None = None
    """The `sender_key`, which an erasure needs even where the document is not kept."""
    vouched: bool | None = None
    """For a mail, whether a trusted server authenticated its From."""
    sketch: bytes | None = None
    given: Action | None = None
    """The action of its verdict, once `action` has been revised."""
    given_by: DecidedBy | None = None
    revised_at: int | None = None
    """The position at which it was last revised."""
    deleted: bool | None = None
    """Its author has deleted it, and it is kept without its text until its hold has an answer."""
    readings: Sequence[Reading] = ()
    """That of its verdict, and then one for each label that had it scored again and changed its action."""
    document: Document | None = None
    number: int = 0
    """Its place among all that were remembered, once it is stored."""

    @classmethod
    def of(cls, v: Verdict, time: int, message: Message | None = None, piloted: bool = False) -> "Remembered":
        confidence = max(v.probabilities.values()) if v.probabilities else 0.0
        audit, wave = is_audited(v, piloted), v.wave.id if v.wave else None
        seen = cls(
            v.id, time, v.label, v.action, v.score, confidence, audit, v.decided_by, v.version, v.model
        )
        seen.tenant, seen.wave, seen.held = v.tenant, wave, time if v.action == "review" else None
        if message is not None:
            seen.sent, seen.document, seen.sketch = message.sent, message.document, message.sketch
            seen.sender, seen.vouched = sender_key(message.document.sender), message.vouched
            seen.readings = (message.reading,) if message.reading else ()
        return seen

    @property
    def by_model(self) -> bool:
        """Whether nothing but the model had a say in the action."""
        return (
            self.decided_by in ("score", "audit", "unready", "passage", "form", "quote", "unfamiliar", "bulk")
            and self.wave is None
        )

    @property
    def known(self) -> bool:
        """Whether its sender had a good record when it was scored."""
        return any(reading.known for reading in self.readings)

    @property
    def decided_at(self) -> int:
        """The position at which it got its present action."""
        return self.revised_at or self.model

    def message(self) -> Message:
        """Of one that is kept without its document, only the sender is known."""
        document = self.document or Document(sender=self.sender or "")
        version = self.version or document.version()  # an earlier release's verdict on Kafka has none
        about, common = (self.tenant, self.sent, self.vouched), any(r.common for r in self.readings)
        return Message(self.id, document, version, *about, wave=self.wave, common=common)

    def assumed_readings(self) -> list[Reading]:
        """An earlier release kept no reading. Unless a rule may have given the action, this one gives it."""
        if self.action != "review" and self.decided_by != "score":
            return []
        return [
            Reading(0.5, float(self.action == "accept"), float(self.action != "reject"), True, self.model)
        ]

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Remembered":
        """From a row of `COLUMNS`."""
        seen = cls(*row)
        seen.audit, seen.vouched = bool(seen.audit), None if seen.vouched is None else bool(seen.vouched)
        seen.readings = decode_readings(row[-3]) if row[-3] else ()
        seen.document = row[-2] and unpack(row[-2])
        return seen


class Revised(NamedTuple):
    """A revision, and what is stored with it."""

    revision: Revision
    model: int
    document: Document | None = None
    """That of a message which goes to review, if it was remembered without one. The queue must show it."""
    readings: Sequence[Reading] = ()


class Change(NamedTuple):
    """A remembered message, as it was, and what it is to become."""

    seen: Remembered
    revised: Revised
    verdict: Verdict


class Displaced(NamedTuple):
    """A Kafka key whose message has got another action by an edit or a repeat."""

    number: int
    was: Action
    repeated: str | None
    """The record's location, unless it was an edit."""
    seen: Remembered | None
    """The message that has the key now."""


Fetch = Callable[[Sequence[Remembered]], None]
"""Fills in the documents of messages that are remembered only by their location."""
COLUMNS = ", ".join(Remembered.__struct_fields__)
_FORGOTTEN = "coalesce((SELECT value FROM meta WHERE name = 'forgotten'), 0)"
"""Up to this number, messages are kept only for the sake of their holds, or as rejected."""


class Recent:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._execute = connection.execute

    def add(self, messages: Iterable[Remembered]) -> None:
        astuple = msgspec.structs.astuple
        rows = [(*astuple(s)[:-3], pack(s.readings), s.document and pack(s.document)) for s in messages]
        insert_all(self._connection, "recent", Remembered.__struct_fields__[:-1], rows)

    def where(
        self, condition: str, *values: object, limit: int = -1, table: str = "recent"
    ) -> list[Remembered]:
        """The latest first."""
        query = f"SELECT {COLUMNS} FROM {table} WHERE {condition} ORDER BY number DESC LIMIT ?"
        return list(map(Remembered.from_row, self._execute(query, (*values, limit))))

    def of(self, id: str, tenant: str | None = None) -> list[Remembered]:
        """The messages with an id, oldest first: all, or only that of one tenant and that of none."""
        condition, *values = under(id, tenant)
        return self.where(f"{condition} AND deleted IS NULL", *values)[::-1]

    def earlier(self, id: str, tenant: str | None, version: str | None = None) -> list[Remembered]:
        """As `of`, for one version that has been edited since. Without a version, any one."""
        condition, *values = under(id, tenant)
        if version is None:
            return self.where(condition, *values, limit=1, table="edited")
        return self.where(f"{condition} AND version = ?", *values, version, table="edited")[::-1]

    def versions(self, id: str, tenant: str | None, limit: int) -> list[Remembered]:
        """The latest ones of exactly this message, oldest first."""
        own = "id = ? AND tenant IS ? AND deleted IS NULL", id, tenant
        return [*self.where(*own), *self.where(*own, limit=limit - 1, table="edited")][::-1]

    def at(self, numbers: Collection[int]) -> list[Remembered]:
        return self.where(f"number IN ({marks(numbers)})", *numbers)

    def having(self, column: str, values: Iterable[str], above: int = 0) -> Iterable[tuple[str, str, int]]:
        """The value, version and number of each message that has one of these values in a column."""
        for some in batched(values, 1000):
            query = f"""SELECT {column}, version, number FROM recent
                        WHERE {column} IN ({marks(some)}) AND +number > ?"""
            yield from self._execute(query, (*some, above))

    def sketches(self, after: int) -> list[tuple[int, bytes | None]]:
        """Oldest first. One that was scored without a sketch has none."""
        query = "SELECT number, sketch FROM recent WHERE number > ? ORDER BY number"
        return self._execute(query, (after,)).fetchall()

    def oldest_model(self, after: int) -> int | None:
        """The oldest model that scored a message after this number."""
        query = "SELECT min(model) FROM recent WHERE number > ?"
        return cast(int | None, self._execute(query, (after,)).fetchone()[0])

    def last(self) -> int:
        """The number of the last message that was ever added."""
        return int(next(self._execute("SELECT seq FROM sqlite_sequence WHERE name = 'recent'"), [0])[0])

    def revise(self, number: int, revised: Revised, held: int | None) -> bool:
        """Store a message's new action, and when its hold begins. False if it has it already, or is gone."""
        query = """UPDATE recent SET action = ?1, decided_by = ?, revised_at = ?, readings = ?,
                       held = coalesce(held, ?), given = coalesce(given, action),
                       document = coalesce(document, CASE WHEN deleted IS NULL THEN ? END),
                       given_by = CASE WHEN given IS NULL THEN decided_by ELSE given_by END
                   WHERE number = ? AND action != ?1"""
        revision, model, document, readings = revised
        values = (
            revision.action,
            revision.decided_by,
            model,
            pack(readings),
            held,
            document and pack(document),
        )
        return self._execute(query, (*values, number)).rowcount > 0

    def note_ruled(self, numbers: Collection[int]) -> None:
        """A rule is now what gives these messages the actions that they had."""
        query = f"UPDATE recent SET decided_by = 'rule' WHERE number IN ({marks(numbers)})"
        self._execute(query, tuple(numbers))

    def delete(self, id: str, tenant: str | None, time: int) -> None:
        """For its author: all versions up to a time. One that is held falls due, and keeps no text."""
        same = "id = :id AND (:tenant IS NULL OR tenant = :tenant) AND time <= :time"
        for statement in (
            f"""DELETE FROM edited WHERE {same}
                OR id = :id AND EXISTS (SELECT 1 FROM recent WHERE {same} AND tenant IS edited.tenant)""",
            f"DELETE FROM recent WHERE {same} AND action != 'review'",
            f"""UPDATE recent SET deleted = 1, held = 1, document = NULL, location = NULL, key = NULL,
                sketch = NULL WHERE {same}""",
        ):
            self._execute(statement, {"id": id, "tenant": tenant, "time": time})

    def note_tombstones(self, keys: Iterable[int]) -> None:
        self._connection.executemany("UPDATE recent SET location = NULL WHERE key = ?", ((k,) for k in keys))

    def tombstoned(self) -> list[Remembered]:
        return self.where("key IS NOT NULL AND location IS NULL", limit=1000)

    def displaced(self) -> list[Displaced]:
        """The oldest of them."""
        query = "SELECT key, number, was, repeated FROM displaced ORDER BY number LIMIT 500"
        return [
            Displaced(
                number, was, repeated, next(iter(self.where("key = ? AND location IS NOT NULL", key)), None)
            )
            for key, number, was, repeated in self._execute(query).fetchall()
        ]

    def drop_displaced(self, *, last: int = 0, before: int = 0) -> None:
        """Up to a number, or before a time."""
        self._execute("DELETE FROM displaced WHERE number <= ? OR time < ?", (last, before))

    def erase(self, numbers: Collection[int]) -> None:
        """With a latest version go all the earlier ones."""
        among = f"number IN ({marks(numbers)})"
        earlier = f"""SELECT edited.number FROM recent JOIN edited USING (id)
                      WHERE recent.{among} AND recent.tenant IS edited.tenant"""
        self._execute(f"DELETE FROM edited WHERE {among} OR number IN ({earlier})", (*numbers, *numbers))
        self._execute(f"DELETE FROM recent WHERE {among}", tuple(numbers))

    def erasures(self) -> dict[str, int]:
        return dict(self._execute("SELECT key, time FROM erasures"))

    def has_erasure(self, key: str) -> bool:
        return self._execute("SELECT 1 FROM erasures WHERE key = ?", (key,)).fetchone() is not None

    def note_erasure(self, key: str, time: int) -> None:
        query = "INSERT INTO erasures VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET time = max(time, ?2)"
        self._execute(query, (key, time))

    def drop_erasures(self, before: int) -> int:
        return self._execute("DELETE FROM erasures WHERE time < ?", (before,)).rowcount

    def count(self) -> int:
        """Less those that are deleted. Only with `held > 0` does SQLite use the index."""
        query = "SELECT count(*) - (SELECT count(*) FROM recent WHERE held = 1 AND held > 0) FROM recent"
        return int(self._execute(query).fetchone()[0])

    def horizon(self) -> int:
        """A time before which messages have been forgotten, or 0 if none has."""
        query = f"SELECT time FROM recent WHERE number > nullif({_FORGOTTEN}, 0) ORDER BY number LIMIT 1"
        return int(next(self._execute(query), [0])[0])

    def last_outside(self, times: Span) -> int:
        """The number of the message before the first that was scored within these times, or 0."""
        query = (
            f"SELECT number FROM {{}} WHERE number > {_FORGOTTEN} AND time BETWEEN ? AND ? ORDER BY 1 LIMIT 1"
        )
        firsts = [n for table in ("recent", "edited") for (n,) in self._execute(query.format(table), times)]
        query = """SELECT coalesce(max(number), 0) FROM (
                       SELECT max(number) AS number FROM recent WHERE number < ?1
                       UNION ALL SELECT max(number) FROM edited WHERE number < ?1)"""
        return int(self._execute(query, (min(firsts, default=self.last() + 1),)).fetchone()[0])

    def forget(self, last: int, *, keep_rejected: bool = False) -> None:
        """The messages up to this number, but for those whose time of holding is not over."""
        passed = f"number > {_FORGOTTEN} AND number <= ? AND NOT (? AND action = 'reject')"
        self._execute(f"DELETE FROM recent WHERE {passed} AND NOT coalesce(held, 0)", (last, keep_rejected))
        self._execute("DELETE FROM edited WHERE number <= ?", (last,))
        self._execute(f"INSERT OR REPLACE INTO meta VALUES ('forgotten', max(?, {_FORGOTTEN}))", (last,))

    def forget_kept(self, times: Span, keep: int) -> None:
        """Those that `forget` has kept as rejected, if they are outside these times or before `keep` more."""
        kept = f"FROM recent WHERE number <= {_FORGOTTEN} AND NOT coalesce(held, 0)"
        crowded = f"number <= (SELECT number {kept} ORDER BY number DESC LIMIT 1 OFFSET ?)"
        self._execute(f"DELETE {kept} AND (time NOT BETWEEN ? AND ? OR {crowded})", (*times, keep))

    def overdue(self, times: Span, keep: int) -> list[tuple[int, Action]]:
        """The number and action of each message held since a time outside these, or before `keep` others."""
        query = f"""SELECT number, action FROM recent WHERE held > 0 AND held < :first
                    UNION SELECT number, action FROM recent WHERE held > 0 AND held > :last
                    UNION SELECT * FROM (
                        SELECT number, action FROM recent WHERE {_FORGOTTEN} > 0 AND held > 0
                        ORDER BY held DESC, number DESC LIMIT -1 OFFSET :keep) WHERE number <= {_FORGOTTEN}"""
        return self._execute(query, {"first": max(times[0], 2), "last": times[1], "keep": keep}).fetchall()

    def end_holds(self, numbers: Iterable[int]) -> None:
        """Of those among them that have their answer."""
        for some in batched(numbers, 1000):
            among = f"number IN ({marks(some)}) AND action != 'review'"
            self._execute(f"DELETE FROM recent WHERE {among} AND (deleted OR number <= {_FORGOTTEN})", some)
            self._execute(f"UPDATE recent SET held = 0 WHERE {among}", some)

    def count_verdicts(self, counts: Mapping[tuple[int, str], int]) -> None:
        """Add to the activity of each (minute, action)."""
        self._connection.executemany(
            """INSERT INTO activity VALUES (?, ?, ?)
               ON CONFLICT (minute, action) DO UPDATE SET verdicts = verdicts + excluded.verdicts""",
            ((minute, action, count) for (minute, action), count in counts.items()),
        )

    def drop_activity(self, before: int) -> None:
        self._execute("DELETE FROM activity WHERE minute < ?", (before // 60_000,))
