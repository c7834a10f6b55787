"""streamnb's own records: batches on the label log, and requests on `feedback`.

Each packs many labels into one Kafka record, which is written whole or not at all. With one record in
flight at a time, a failed write therefore leaves no gap before a later one, and a replica may ignore
any origin at or before the last that it applied.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated, TypeVar

import msgspec

from streamnb.data.records import Record
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError, StreamnbError
from streamnb.ledger.base import Head, Piece
from streamnb.ledger.entries import AUTOPILOT, Actor, Entry, Feedback, Label, Order, Origin
from streamnb.storage.wave_rows import WaveRow

T = TypeVar("T")

FORMAT_VERSION = 3
"""Records are written in this format. Earlier formats are read too."""
REQUEST_TYPE = b"application/vnd.streamnb.request+json"
MAX_ITEMS = 200
"""In one batch or request. Origins on `feedback` are numbered by it, so it is part of the format."""
MAX_BYTES = 900_000
"""Of the items of one batch or request, so that it fits Kafka's default limit on a record.
The largest parsed label is well under it."""

encode = msgspec.json.Encoder().encode


class Part(msgspec.Struct, omit_defaults=True):
    """One of the records that make up a base: all that the log taught before an offset."""

    offset: int
    number: int
    """From 0. One writer appends a base's parts in order, and other records may come between them."""
    pieces: list[Piece] = []
    head: Head | None = None
    """Only in the last part, so it marks the base as complete."""


class Batch(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One record of the label log."""

    version: int
    entries: list[Entry]
    settings: ModelSettings | None = None
    """Those of the log's first record bind every replica."""
    ticket: str | None = None
    """A random name by which the writer recognises its batch when that comes back through the log."""
    tickets: dict[int, str] = {}
    """By index, the tickets of single entries whose senders wait for their receipts."""
    refusals: dict[str, str] = {}
    """By ticket, why an order was kept out of the log."""
    base: Part | None = None
    waves: list[WaveRow] = []
    """The state of some waves, so that every scorer marks their next copies. They change no model."""
    revised: bool = False
    """For standbys: the revisions that earlier records cause have been written."""


class Item(msgspec.Struct, omit_defaults=True):
    """One thing asked of the labeler: a label, forget or rule, an order, to shorten the log, or to list
    the accounts."""

    record: Record | None = None
    order: Order | None = None
    shorten: bool = False
    accounts: bool = False
    by: Actor | None = None
    """Who gave the record. An order names its actor itself."""
    origin: Origin | None = None
    """Where a scorer found the record."""
    ticket: Annotated[str, msgspec.Meta(max_length=64)] | None = None

    @classmethod
    def of(cls, entry: Feedback, origin: Origin | None = None, ticket: str | None = None) -> "Item":
        """A parsed record goes as a record again, so that the labeler has one way to check its input."""
        from streamnb.intake.parsing import as_record  # it loads the compiler, which commands do without

        return cls(as_record(entry), by=entry.by, origin=origin, ticket=ticket)


class Request(msgspec.Struct):
    """One record on `feedback` from a scorer or a command, marked by `REQUEST_TYPE`."""

    version: int
    items: Annotated[list[Item], msgspec.Meta(max_length=MAX_ITEMS)]


class _Versioned(msgspec.Struct):
    version: int


class TooNew(StreamnbError):
    """The record may be sound, so skipping it could lose labels."""


def is_pseudo_label(entry: Entry) -> bool:
    """Whether it is a label that the autopilot gave itself."""
    return isinstance(entry, Label) and entry.source == AUTOPILOT


def decode(data: bytes | None, kind: type[T], where: str) -> T:
    """Raises `TooNew` for a later format, and `InputError` for anything else that is not a `kind`."""
    try:
        version = msgspec.json.decode(data or b"", type=_Versioned).version
        if version > FORMAT_VERSION:
            raise TooNew(
                f"{where} is in format {version}, and this streamnb reads up to {FORMAT_VERSION}. Upgrade it."
            )
        return msgspec.json.decode(data or b"", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"it is no {kind.__name__.lower()} of streamnb's: {error}") from None


def packed(items: Iterable[T]) -> Iterator[list[T]]:
    """Split items, in order, into runs that each fit one record."""
    run: list[T] = []
    size = 0
    for item in items:
        length = len(encode(item))
        if run and (len(run) == MAX_ITEMS or size + length > MAX_BYTES):
            yield run
            run, size = [], 0
        run.append(item)
        size += length
    if run:
        yield run
