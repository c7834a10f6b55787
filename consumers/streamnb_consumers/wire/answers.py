"""The records on `verdicts`, and the headers in which scorers and labelers tell each other more."""

import zlib
from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import astuple

from streamnb.document import VERSION, Document
from streamnb.message import Message, Reading
from streamnb.records import Receipt, Revision, Verdict
from streamnb.storage.recent import Remembered, Revised
from streamnb.text.senders import sender_key
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.consumer import Incoming, header
from streamnb_consumers.client.producer import Headers, Outgoing
from streamnb_consumers.log.batches import encode
from streamnb_consumers.topics import Topics

TICKET = "streamnb-ticket"
_DOCUMENT = "streamnb-document"
_LOCATION = "streamnb-location"
_CONTEXT = "streamnb-context"
_REVISED = "streamnb-revised"

_decode_verdict = msgspec.json.Decoder(Verdict).decode
_decode_document = msgspec.json.Decoder(Document).decode
_Time = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Sketch = Annotated[bytes, msgspec.Meta(min_length=64, max_length=64)]


class _Context(msgspec.Struct, array_like=True, gc=False):
    """What a labeler must know of a message, whether it has the document or not."""

    tenant: str | None
    sent: _Time | None
    sender: str | None
    vouched: bool | None
    sketch: _Sketch | None = None
    words: int | Document | None = None
    """How many different ones it has. Format 2 had the start of the message here."""
    reading: Reading | None = None


_decode_context = msgspec.json.Decoder(_Context).decode
_decode_revision = msgspec.json.Decoder(Revision).decode


class _Revised(msgspec.Struct, array_like=True, gc=False):
    """What a standby stores with a revision, and who wrote that."""

    writer: str
    model: _Time
    document: Document | None
    readings: list[Reading] = []


_decode_revised = msgspec.json.Decoder(_Revised).decode


class Heard(NamedTuple):
    """A verdict as a labeler reads it."""

    seen: Remembered
    words: int
    """Waves need their number, if its document did not come along."""


def write_verdict(
    topics: Topics,
    verdict: Verdict,
    message: Message | None,
    at: Incoming | None = None,
    traces: Headers = (),
) -> Outgoing:
    """Headers tell labelers what the id stands for: where the message is `at`, or else its document."""
    if message is None:
        return _keyed(topics, verdict, traces)
    headers = [
        (_LOCATION, b"%d:%d" % (at.partition, at.offset)) if at else (_DOCUMENT, encode(message.document))
    ]
    sender = sender_key(message.document.sender)
    context = _Context(message.tenant, message.sent, sender, message.vouched, reading=message.reading)
    if at:
        context.sketch, context.words = message.sketch, message.words
    headers.append((_CONTEXT, encode(context)))
    return _keyed(topics, verdict, [*traces, *headers] if traces else headers)


def _keyed(topics: Topics, answer: Verdict | Receipt | Revision, headers: Headers | None) -> Outgoing:
    key, topic = answer.id.encode(), topics.verdicts
    return Outgoing(topic.name, encode(answer), key, headers, partition_for(key, topic))


def partition_for(key: bytes, topic: Topic) -> int:
    """The partition of an id's answers. It is chosen by CRC-32, as in librdkafka, since Java's hash is slow
    in Python."""
    return zlib.crc32(key) % topic.partitions


def read_verdict(incoming: Incoming, piloted: bool) -> Heard | None:
    """None for all else on `verdicts`, such as receipts."""
    document, location = header(incoming, _DOCUMENT), header(incoming, _LOCATION)
    if document is None and location is None:
        return None
    words = None
    try:
        verdict = _decode_verdict(incoming.value or b"")
        if verdict.version and not VERSION.fullmatch(verdict.version):
            return None
        seen = Remembered.of(verdict, incoming.timestamp, piloted=piloted or verdict.audit)
        seen.location = (
            location.decode() if location else verdict.topic and f"{verdict.partition}:{verdict.offset}"
        )
        if document:
            seen.document = _decode_document(document)
            seen.sender, seen.version = (
                sender_key(seen.document.sender),
                seen.version or seen.document.version(),
            )
        if context := header(incoming, _CONTEXT):
            *known, words, reading = astuple(_decode_context(context))
            seen.tenant, seen.sent, seen.sender, seen.vouched, seen.sketch = known
            seen.readings = (reading,) if reading else ()
    except ValueError:  # anybody who can write to the topic can write nonsense
        return None
    return Heard(seen, words if isinstance(words, int) else 0)


def write_revision(topics: Topics, revised: Revised, writer: str) -> Outgoing:
    """It goes to the partition of its verdict, and so comes after that."""
    return _keyed(topics, revised.revision, [(_REVISED, encode((writer, *revised[1:])))])


def read_revision(incoming: Incoming, reader: str) -> Revised | None:
    """None for any other record, and for a revision that the reader wrote itself."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        if revised := header(incoming, _REVISED):
            writer, *stored = astuple(_decode_revised(revised))
            if writer != reader:
                return Revised(_decode_revision(incoming.value or b""), *stored)
    return None


def read_location(location: str | None) -> tuple[int, int] | None:
    """The partition and offset in `messages`."""
    partition, _, offset = (location or "").partition(":")
    return (int(partition), int(offset)) if partition.isdecimal() and offset.isdecimal() else None


def write_receipt(topics: Topics, receipt: Receipt, ticket: str | None) -> Outgoing:
    return _keyed(topics, receipt, [(TICKET, ticket.encode())] if ticket else None)


def write_answer(topics: Topics, answer: object, ticket: str | None) -> Outgoing:
    """The answer to an order. The command that gave it watches partition 0 for its ticket."""
    key = (ticket or "order").encode()  # a compacted topic takes no record without one
    return Outgoing(topics.verdicts.name, encode(answer), key, [(TICKET, (ticket or "").encode())], 0)
