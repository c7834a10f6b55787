"""A parsed message with its context, as it goes from a front end to the model and to traffic."""

import re

import msgspec

from streamnb.document import Document
from streamnb.links import hosts_of

_ADDRESS = re.compile(r"<([^<>@]*@[^<>]*)>\s*$")

LONG_CHARS = 400
"""A text of more is no chat message, and must be more like another to be its copy."""


class Message(msgspec.Struct, gc=False):
    id: str
    document: Document
    tenant: str | None = None
    sent: int | None = None
    """The record's `time`. Like every time in the log and the database, in milliseconds since the epoch."""
    vouched: bool | None = None
    """For a mail, whether a trusted server has authenticated its From. None for any other message."""
    sketch: bytes | None = None
    """Filled in when it is scored as traffic."""
    wave: str | None = None
    """The id of its wave, from then on."""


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


def domain_of(sender: str | None) -> str:
    """The domain of a `sender_key`, spelled as a link's host is. Empty if it is no mail address."""
    _, at, domain = (sender or "").rpartition("@")
    if not at or domain.isascii():
        return domain.removesuffix(".") if at else ""
    return next(iter(hosts_of(f"http://{domain}")), "")
