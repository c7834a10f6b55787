"""A remembered message, and the records that describe a revision of it. recent.py has their table."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec

from streamnb.data.answers import Action, DecidedBy, Revision, Verdict
from streamnb.data.document import Document
from streamnb.data.message import Message, Reading
from streamnb.storage.documents import unpack
from streamnb.text.senders import sender_key

AUDIT_ONE_IN = 50
BY_SCORE = ("score", "audit", "unready", "unfamiliar")
"""The values of `decided_by` for a verdict that no label, rule or guard affected."""
_BY_MODEL = (*BY_SCORE, "passage", "form", "quote", "bulk")
"""Those, and the guards that look only at the message's own text."""

decode_readings = msgspec.msgpack.Decoder(list[Reading]).decode


class Remembered(msgspec.Struct, array_like=True, gc=False):
    """One version of a message, and the verdict that it got.

    Kafka's `index` topic stores it as an array, so the order of the fields is part of that format.
    """

    id: str
    time: int
    """When it was scored."""
    label: str | None
    action: Action
    """As last revised, like `decided_by`."""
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
    """When it first went to review, or None if it never did. Two values are no times: 1 once the message is
    deleted, which makes the hold overdue, and 0 once the hold has ended."""
    location: str | None = None
    """Where its record is on Kafka, until a tombstone deletes that record."""
    key: int | None = None
    """A hash of the Kafka key that the message owns, or None if it owns none. See record_keys.py."""
    sent: int | None = None
    sender: str | None = None
    """The `sender_key`, which an erasure needs even where the document is not kept."""
    vouched: bool | None = None
    """For a mail, whether a trusted server authenticated its From. None for any other message."""
    sketch: bytes | None = None
    given: Action | None = None
    """Once it has been revised, the action of its original verdict."""
    given_by: DecidedBy | None = None
    """Once it has been revised, the `decided_by` of its original verdict."""
    revised_at: int | None = None
    """The position in the label log at which it was last revised."""
    deleted: bool | None = None
    """Its author deleted it while it was held. It is kept, without its text, until the hold has ended."""
    readings: Sequence[Reading] = ()
    """The reading behind its verdict, then one for each label that had it scored again and revised."""
    document: Document | None = None
    number: int = 0
    """Its row number, once it is stored. Later messages have higher numbers."""

    @classmethod
    def of(
        cls, v: Verdict, time: int, message: Message | None = None, autopilot: bool = False
    ) -> "Remembered":
        """An `autopilot` draws the audit sample itself, within the review share.

        Without one the sample is drawn by id, so that it is blind to the verdict and the same on every
        replica. The messages of a wave are never in it, since a wave is one item of the queue.
        """
        confidence = max(v.probabilities.values()) if v.probabilities else 0.0
        drawn = v.audit if autopilot else zlib.crc32(v.id.encode()) % AUDIT_ONE_IN == 0
        audit, wave = drawn and v.wave is None, v.wave.id if v.wave else None
        seen = cls(
            v.id, time, v.label, v.action, v.score, confidence, audit, v.decided_by, v.version, v.model
        )
        seen.tenant, seen.wave, seen.held = v.tenant, wave, time if v.action == "review" else None
        if message is not None:
            seen.sent, seen.document, seen.sketch = message.sent, message.document, message.sketch
            seen.sender, seen.vouched = sender_key(message.document.sender), message.vouched
            seen.readings = (message.reading,) if message.reading else ()
        return seen

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> "Remembered":
        """From a row of `COLUMNS`."""
        seen = cls(*row)
        seen.audit, seen.vouched = bool(seen.audit), None if seen.vouched is None else bool(seen.vouched)
        seen.readings = decode_readings(row[-3]) if row[-3] else ()
        seen.document = row[-2] and unpack(row[-2])
        return seen

    @property
    def by_model(self) -> bool:
        """Whether its action follows from what the model makes of its text alone."""
        return self.decided_by in _BY_MODEL and self.wave is None

    @property
    def known(self) -> bool:
        """Whether its sender had a good reputation when it was scored."""
        return any(reading.known for reading in self.readings)

    @property
    def decided_at(self) -> int:
        """The position in the label log at which it got its present action."""
        return self.revised_at or self.model

    def message(self) -> Message:
        """The message, to be decided again. If its document is not kept, it has only a sender."""
        document = self.document or Document(sender=self.sender or "")
        version = self.version or document.version()  # an earlier release's verdict on Kafka has none
        common = any(reading.common for reading in self.readings)
        return Message(
            self.id, document, version, self.tenant, self.sent, self.vouched, wave=self.wave, common=common
        )

    def assumed_readings(self) -> list[Reading]:
        """For a message that an earlier release stored without readings: one that gives its action again.

        There is none if a rule may have given that action.
        """
        if self.action != "review" and self.decided_by != "score":
            return []
        accept_below, reject_above = float(self.action == "accept"), float(self.action != "reject")
        return [Reading(0.5, accept_below, reject_above, True, self.model)]


COLUMNS = ", ".join(Remembered.__struct_fields__)

Fetch = Callable[[Sequence[Remembered]], None]
"""Fills in, from Kafka, the documents of messages that are remembered only by their location."""


class Revised(NamedTuple):
    """A revision, and what is stored with it."""

    revision: Revision
    model: int
    document: Document | None = None
    """For a message that was remembered without its document and now goes to review, where it is shown."""
    readings: Sequence[Reading] = ()
    scored_at: int = 0
    """When the revised verdict was given. A row with another time has been scored again since."""

    def follows(self, seen: Remembered) -> bool:
        """Whether the message still has the verdict and the action that this revises."""
        r = self.revision
        return (self.scored_at, r.was) == (seen.time, seen.action) and r.version in ("", seen.version)


class Change(NamedTuple):
    """A remembered message before its revision, that revision, and its new verdict."""

    seen: Remembered
    revised: Revised
    verdict: Verdict
