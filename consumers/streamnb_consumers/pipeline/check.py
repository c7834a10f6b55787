"""Show what a pipeline file makes of its topics' latest records. It joins no group and writes nothing."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from streamnb.errors import InputError
from streamnb.intake.parsing import Parser
from streamnb.message import Message
from streamnb.records import Failure, Record
from streamnb_consumers import topics
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Incoming, Reader
from streamnb_consumers.pipeline.file import Pipeline
from streamnb_consumers.pipeline.mapping import Mapper
from streamnb_consumers.settings import KafkaSettings

_SHOWN_CHARS = 200


class Mapped(msgspec.Struct, tag_field="type", tag="mapped", omit_defaults=True):
    topic: str
    partition: int
    offset: int
    fields: dict[str, Any] = {}
    missing: list[str] = []
    """Mapped fields that this record does not have."""
    skipped: bool = False
    error: str | None = None


class Checked(msgspec.Struct, tag_field="type", tag="checked"):
    topic: str
    records: int
    errors: int
    warnings: list[str]


def check(
    settings: KafkaSettings, pipeline: Pipeline, count: int, multiclass: bool
) -> Iterator[Mapped | Checked]:
    parser = Parser(multiclass)
    with Admin(settings) as admin:
        for source, labels in ((pipeline.input, False), (pipeline.feedback, True)):
            if source is None:
                continue
            topic, mapper = topics.foreign(admin, source.topic), Mapper(source, pipeline.registry)
            read_record = mapper.label if labels else mapper.message
            found = [_mapped(one, read_record, parser) for one in _latest(settings, admin, topic, count)]
            yield from found
            read = [set(one.missing) for one in found if not one.error]
            warnings = [f"no record has the {name}" for name in sorted(set.intersection(*read or [set()]))]
            warnings += [] if found else ["the topic has no records"]
            if not labels:
                absent = set(pipeline.route_topics) - admin.topics(pipeline.route_topics).keys()
                warnings += [
                    f"the route {name} does not exist, and will be created" for name in sorted(absent)
                ]
            yield Checked(topic.name, len(found), sum(one.error is not None for one in found), warnings)


def _latest(settings: KafkaSettings, admin: Admin, topic: Topic, count: int) -> list[Incoming]:
    starts, ends = admin.starts(topic), admin.ends(topic, committed=True)
    with Reader(settings, topic.name, sparse=True) as reader:
        span = 2 * count
        while True:  # transactions and compaction leave offsets that hold no record
            firsts = [max(start, end - span) for start, end in zip(starts, ends, strict=True)]
            found = list(reader.between(dict(enumerate(firsts)), dict(enumerate(ends))))
            if len(found) >= count or firsts == starts:
                return sorted(found, key=lambda one: one.timestamp)[-count:]
            span *= 8


def _mapped(
    incoming: Incoming, read: Callable[[Incoming, list[str]], Record | None], parser: Parser
) -> Mapped:
    shown = Mapped(incoming.topic, incoming.partition, incoming.offset)
    try:
        record = read(incoming, shown.missing)
    except InputError as error:
        shown.error = str(error)
        return shown
    if record is None:
        shown.skipped = True
        return shown
    [item] = parser.items([record])
    shown.error = item.error if isinstance(item, Failure) else None
    if record.raw is not None and isinstance(item, Message):
        mail = item.document
        record = msgspec.structs.replace(record, text=mail.text, subject=mail.subject, sender=mail.sender)
    shown.fields = _fields(record)
    return shown


def _fields(record: Record) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(record, raw=None))
    if record.raw is not None:
        fields["raw"] = f"{len(record.raw):,} bytes"
    return {
        name: f"{value[:_SHOWN_CHARS]}…" if isinstance(value, str) and len(value) > _SHOWN_CHARS else value
        for name, value in fields.items()
    }
