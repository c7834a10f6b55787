"""Write, find and read a base: the state of the ledger at an offset, which replaces the log before it."""

from collections.abc import Iterator
from contextlib import suppress

from streamnb.errors import InputError
from streamnb.ledger.base import Head, Piece, head_of, pieces_of
from streamnb.storage.tables import Tables
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.log import log_records
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch, Part


def parts_of(tables: Tables, offset: int) -> Iterator[Batch]:
    """The base of a file that has applied the log up to this offset, where the last entry is a rebuild."""
    number = 0
    for pieces in log_records.packed(pieces_of(tables)):
        yield Batch(version=FORMAT_VERSION, entries=[], base=Part(offset, number, pieces))
        number += 1
    yield Batch(version=FORMAT_VERSION, entries=[], base=Part(offset, number, head=head_of(tables)))


def find(reader: Reader, start: int, end: int) -> tuple[int, Head] | None:
    """The offset and the head of the first complete base from which this stretch of the log goes on."""
    found = (part for part in _parts(reader, start, end) if part.offset >= start)
    return next(((part.offset, part.head) for part in found if part.head), None)


def pieces(reader: Reader, offset: int, end: int) -> Iterator[Piece]:
    """The contents of the base that `find` has found at this offset."""
    own = (part for part in _parts(reader, offset, end) if part.offset == offset)
    for number, part in enumerate(own):
        if part.number != number:
            break
        yield from part.pieces
        if part.head:
            return
    raise BrokerError(f"a part of the base at offset {offset} of the label log is missing")


def _parts(reader: Reader, start: int, end: int) -> Iterator[Part]:
    for record in reader.read({0: range(start, end)}):
        batch = None
        with suppress(InputError):
            batch = log_records.decode(record.value, Batch, f"offset {record.offset} of {record.topic}")
        if batch and batch.base:
            yield batch.base
