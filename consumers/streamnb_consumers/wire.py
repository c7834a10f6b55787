"""From Kafka records to streamnb's, and back: what other clients write and read."""

import codecs
import zlib
from collections.abc import Iterable, Iterator

import msgspec

from streamnb.errors import InputError
from streamnb.records import Receipt, Record, Verdict, decode_record
from streamnb.storage.recent import Sighting
from streamnb.text.document import Document
from streamnb_consumers.batches import FORMAT_VERSION, REQUEST_TYPE, Item, Request, encode, packed
from streamnb_consumers.client.consumer import Incoming
from streamnb_consumers.client.producer import Outgoing
from streamnb_consumers.topics import Topics

TICKET = "streamnb-ticket"
_DOCUMENT = "streamnb-document"
_LOCATION = "streamnb-location"
_SAMPLE_BYTES = 200

_decode_verdict = msgspec.json.Decoder(Verdict).decode
_decode_document = msgspec.json.Decoder(Document).decode


class DeadLetter(msgspec.Struct, tag_field="type", tag="error"):
    """A record that was set aside. It stays where it was, so this holds only its start."""

    id: str | None
    error: str
    topic: str
    partition: int
    offset: int
    size: int | None = None
    sample: str | None = None


def header(incoming: Incoming, name: str) -> bytes | None:
    return next((value for key, value in reversed(incoming.headers) if key.lower() == name), None)


def content_type(incoming: Incoming) -> bytes:
    return (header(incoming, "content-type") or b"").partition(b";")[0].strip().lower()


def read_record(incoming: Incoming) -> Record:
    """JSON, or a raw mail with its id, label and source in headers. Raises `InputError`."""
    if not incoming.value:
        raise InputError("the record is empty")
    if not incoming.headers or content_type(incoming) != b"message/rfc822":
        return decode_record(incoming.value.removeprefix(codecs.BOM_UTF8))
    try:
        id, label, source = (
            value.decode() if (value := header(incoming, f"streamnb-{name}")) else None
            for name in ("id", "label", "source")
        )
    except UnicodeDecodeError:
        raise InputError("a streamnb-* header is not UTF-8") from None
    return Record(id=id, raw=incoming.value, label=label, source=source)


def dead_letter(incoming: Incoming, id: str | None, error: str) -> DeadLetter:
    value = incoming.value or b""
    sample = value[:_SAMPLE_BYTES].decode(errors="backslashreplace")
    return DeadLetter(
        id, error[:1000], incoming.topic, incoming.partition, incoming.offset, len(value), sample
    )


def write_verdict(
    topics: Topics, verdict: Verdict, document: Document | None, at: Incoming | None
) -> Outgoing:
    """The header tells labelers what the id stands for: the document itself, or else where the message is."""
    headers = None
    if document is not None:
        headers = [(_DOCUMENT, encode(document))]
    elif at is not None:
        headers = [(_LOCATION, b"%d:%d" % (at.partition, at.offset))]
    return _keyed(topics, verdict, headers)


def _keyed(topics: Topics, answer: Verdict | Receipt, headers: list[tuple[str, bytes]] | None) -> Outgoing:
    """Partitioned by CRC-32, as librdkafka does: the library's own hash is slow Python."""
    key, topic = answer.id.encode(), topics.verdicts
    return Outgoing(topic.name, encode(answer), key, headers, zlib.crc32(key) % topic.partitions)


def read_sighting(incoming: Incoming) -> Sighting | None:
    """None for all else on `verdicts`, such as receipts."""
    document, location = header(incoming, _DOCUMENT), header(incoming, _LOCATION)
    if document is None and location is None:
        return None
    try:
        return Sighting.of(
            _decode_verdict(incoming.value or b""),
            incoming.timestamp,
            _decode_document(document) if document else None,
            location.decode() if location else None,
        )
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def read_location(location: str | None) -> tuple[int, int] | None:
    """The partition and offset in `messages`."""
    partition, _, offset = (location or "").partition(":")
    return (int(partition), int(offset)) if partition.isdecimal() and offset.isdecimal() else None


def write_receipt(topics: Topics, receipt: Receipt) -> Outgoing:
    return _keyed(topics, receipt, None)


def write_answer(topics: Topics, answer: object, ticket: str | None) -> Outgoing:
    """The answer to an order. The command that gave it watches partition 0 for its ticket."""
    return Outgoing(topics.verdicts.name, encode(answer), None, [(TICKET, (ticket or "").encode())], 0)


def write_requests(topics: Topics, items: Iterable[Item]) -> Iterator[Outgoing]:
    """Deliver these one at a time."""
    for run in packed(items):
        request = encode(Request(FORMAT_VERSION, run))
        yield Outgoing(topics.feedback.name, request, None, [("content-type", REQUEST_TYPE)], 0)
