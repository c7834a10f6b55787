"""The entries of the label log. The model is a function of their sequence and of nothing else."""

import msgspec

from streamnb.text.document import Document


class Origin(msgspec.Struct, frozen=True, gc=False):
    """Where an entry came from. One at or before its stream's last applied offset is a redelivery."""

    stream: str
    offset: int


class _Entry(msgspec.Struct, tag_field="type", tag=str.lower, kw_only=True, omit_defaults=True, gc=False):
    origin: Origin | None = None


class Label(_Entry, kw_only=True):
    """Learn a label. Without a document it takes the one in the ledger, or else is parked."""

    id: str
    label: str
    source: str
    time: int
    """Milliseconds since the epoch, like every time in the log and the database."""
    weight: int = 1
    auto: bool = False
    document: Document | None = None


class Forget(_Entry, kw_only=True):
    """Erase every label of one id."""

    id: str
    auto: bool = False


class Arrival(_Entry, kw_only=True):
    """The message that parked labels were waiting for has come."""

    id: str
    document: Document


class Expire(_Entry, kw_only=True):
    """Drop the labels that were parked before a time."""

    before: int


class Revoke(_Entry, kw_only=True):
    """Take back what a source taught: all of it, from a time on, or for one id."""

    source: str
    since: int = 0
    id: str | None = None


class Rebuild(_Entry, kw_only=True):
    """Learn the ledger afresh."""


Entry = Label | Forget | Arrival | Expire | Revoke | Rebuild


class Message(msgspec.Struct, gc=False):
    """A parsed message to score. It is no entry: scoring leaves no trace in the log."""

    id: str
    document: Document
