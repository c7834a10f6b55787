"""The records that other clients write, and the dead letters for those that cannot be used."""

import codecs
from collections.abc import Callable
from typing import Any

import msgspec

from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.intake.decoding import decode_record
from streamnb_consumers.client.incoming import Incoming, header
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.pipeline.file import Source
from streamnb_consumers.pipeline.mapping import Mapper, Passed

_SAMPLE_BYTES = 200
_MAIL_FIELDS = ("id", "label", "source", "tenant", "time", "report", "version", "deleted")
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class DeadLetter(msgspec.Struct, tag_field="type", tag="error"):
    """A record that cannot be used. The record stays on its topic, so this holds only its first bytes."""

    id: str | None
    error: str
    topic: str
    partition: int
    offset: int
    size: int | None = None
    sample: str | None = None


def content_type(incoming: Incoming) -> bytes:
    return (header(incoming, "content-type") or b"").partition(b";")[0].strip().lower()


def read_record(incoming: Incoming) -> Record:
    """JSON, or a raw mail with its other fields in headers. Raises `InputError`."""
    if not incoming.value:
        raise InputError("the record is empty")
    if not incoming.headers or content_type(incoming) != b"message/rfc822":
        return decode_record(incoming.value.removeprefix(codecs.BOM_UTF8))
    try:
        given: dict[str, Any] = {
            name: value.decode() for name in _MAIL_FIELDS if (value := header(incoming, f"streamnb-{name}"))
        }
    except UnicodeDecodeError:
        raise InputError("a streamnb-* header is not UTF-8") from None
    for name in given.keys() & {"report", "deleted"}:  # any other word is left for the parser to refuse
        given[name] = _FLAGS.get(given[name].lower(), given[name])
    return Record(raw=incoming.value, **given)


def input_reader(settings: KafkaSettings, source: Source) -> Callable[[Incoming], Record | Passed]:
    """`read_record`, or the mapping of the pipeline file. Use the result from one thread only."""
    return Mapper(source, settings.pipeline.registry).message if settings.pipeline else read_record


def dead_letter(incoming: Incoming, id: str | None, error: str) -> DeadLetter:
    value = incoming.value or b""
    sample = value[:_SAMPLE_BYTES].decode(errors="backslashreplace")
    return DeadLetter(
        id, error[:1000], incoming.topic, incoming.partition, incoming.offset, len(value), sample
    )
