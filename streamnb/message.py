"""A parsed message with its context, as it goes from a front end to the model and to traffic."""

import hashlib
import re
from typing import Literal

import msgspec

from streamnb.document import Document
from streamnb.links import hosts_of

_ADDRESS = re.compile(r"<([^<>@]*@[^<>]*)>\s*$")

ERASED = "erased:"
LONG_CHARS = 400
"""A text of more is no chat message, and must be more like another to be its copy."""


class Reading(msgspec.Struct, array_like=True, gc=False):
    """What the model made of a message at one moment, and the thresholds of that moment.

    A remembered message keeps its readings, so that it can be decided again without being scored again.
    """

    spam: float
    """The probability. With many classes, that of `spam` if it is the likeliest, and otherwise the doubt."""
    accept_below: float
    reject_above: float
    ready: bool
    model: int
    """The position in the label log."""
    passage: bool = False
    """A part of it reads as spam, whatever the whole does."""
    form: bool = False
    """It came through a form that has carried spam, and its own words read as ham."""
    drawn: Literal["score", "audit"] | None = None
    """Whether the autopilot chose it for review, by its score or at random."""
    for_label: int = 0
    """The position of the label for whose sake it was read again, if it was."""


class Message(msgspec.Struct, gc=False):
    """One version of a message."""

    id: str
    document: Document
    version: str
    tenant: str | None = None
    sent: int | None = None
    """The record's `time`. Like every time in the log and the database, in milliseconds since the epoch."""
    vouched: bool | None = None
    """For a mail, whether a trusted server has authenticated its From. None for any other message."""
    sketch: bytes | None = None
    """Filled in when it is scored as traffic, like the next."""
    wave: str | None = None
    reading: Reading | None = None
    """That of its last verdict."""


def outline(document: Document) -> Document:
    """All that the search for waves reads of a document, besides its sketch."""
    d = document
    return Document(
        d.text[: LONG_CHARS + 1], d.subject, d.sender, links=d.links[:1], attachments=d.attachments[:1]
    )


def sender_key(sender: str) -> str | None:
    """What a sender is looked up by: a mail address in lower case, or else the name as it is."""
    if "@" not in sender:
        return sender.strip() or None
    named = _ADDRESS.search(sender)
    return (named[1] if named else sender).strip().lower()


def sender_hash(sender: str) -> str:
    """What rules know a `sender_key` by, in any letter case. A ban stays in this form after an erasure."""
    return ERASED + hashlib.blake2b(sender.casefold().encode(), digest_size=12).hexdigest()


def domain_of(sender: str | None) -> str:
    """The domain of a `sender_key`, spelled as a link's host is. Empty if it is no mail address."""
    _, at, domain = (sender or "").rpartition("@")
    if not at or domain.isascii():
        return domain.removesuffix(".") if at else ""
    return next(iter(hosts_of(f"http://{domain}")), "")
