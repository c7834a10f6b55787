"""Show what a pipeline file makes of its topics' latest records. It joins no group and writes nothing."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from streamnb.data.answers import Failure
from streamnb.data.message import Message
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.intake.parsing import Parser
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import latest
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.pipeline.mapping import Mapper, Passed
from streamnb_consumers.routing import routes

_SHOWN_CHARS = 200


class Mapped(msgspec.Struct, tag_field="type", tag="mapped", omit_defaults=True):
    topic: str
    partition: int
    offset: int
    fields: dict[str, Any] = {}
    missing: list[str] = []
    """Mapped fields that this record does not have."""
    skipped: bool = False
    reason: str | None = None
    """Why it is skipped."""
    error: str | None = None


class Checked(msgspec.Struct, tag_field="type", tag="checked"):
    topic: str
    records: int
    errors: int
    warnings: list[str]


def check(settings: KafkaSettings, count: int, multiclass: bool) -> Iterator[Mapped | Checked]:
    """Raises at the end if `only` seems to be mistyped, or a route would lose records."""
    parser, pipeline = Parser(multiclass), settings.pipeline
    assert pipeline
    suspect: list[str] = []
    with Admin(settings) as admin:
        for source in (*pipeline.inputs, *pipeline.feedback):
            topic, mapper = topics.foreign(admin, source.topic), Mapper(source, pipeline.registry)
            read_record = mapper.message if source in pipeline.inputs else mapper.label
            found = [_mapped(one, read_record, parser) for one in latest(settings, admin, topic, count)]
            yield from found
            suspect += mapper.suspect_paths()
            read = [set(one.missing) for one in found if not one.error and not one.skipped]
            warnings = [f"no record has the {name}" for name in sorted(set.intersection(*read or [set()]))]
            if all(one.skipped for one in found):
                warnings.append("every record is skipped" if found else "the topic has no records")
            absent = set(source.route_topics) - admin.topics(source.route_topics).keys()
            warnings += [f"the route {name} does not exist, and will be created" for name in sorted(absent)]
            yield Checked(topic.name, len(found), sum(one.error is not None for one in found), warnings)
        routes.require_safe(admin, settings, pipeline)
    if suspect:
        raise InputError(f"{' '.join(suspect)} If such records are just rare, raise --count.")


def _mapped(
    incoming: Incoming, read: Callable[[Incoming, list[str]], Record | Passed | None], parser: Parser
) -> Mapped:
    shown = Mapped(incoming.topic, incoming.partition, incoming.offset)
    try:
        record = read(incoming, shown.missing)
    except InputError as error:
        shown.error = str(error)
        return shown
    if not isinstance(record, Record):
        shown.skipped, shown.reason = True, record or "it has no label, or is not selected"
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
