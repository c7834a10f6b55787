"""Check the records of `feedback`, and turn them into entries of the label log."""

from typing import NamedTuple

from streamnb.engine.engine import Engine
from streamnb.engine.log import Entry, Message, Origin, Rebuild, Revoke
from streamnb.engine.parsing import checked_name
from streamnb.errors import InputError
from streamnb.records import Failure
from streamnb_consumers import batches, wire
from streamnb_consumers.batches import MAX_ITEMS, REQUEST_TYPE, Item, Request
from streamnb_consumers.client.consumer import Incoming
from streamnb_consumers.wire import DeadLetter

_MAX_INTEGER = 2**63 - 1


class Lesson(NamedTuple):
    entry: Entry
    ticket: str | None = None


def read(engine: Engine, topic_id: str, records: list[Incoming]) -> tuple[list[Lesson], list[DeadLetter]]:
    lessons, letters = [], []
    for incoming in records:
        try:
            items = _items(incoming)
        except InputError as error:
            letters.append(wire.dead_letter(incoming, None, str(error)))
            continue
        for index, item in enumerate(items):
            try:
                entry = _entry(engine, item)
            except InputError as error:
                id = Failure.of(item.record.id if item.record else None, error).id
                letters.append(wire.dead_letter(incoming, id, str(error)))
                continue
            # A request holds many items, and each needs an offset of its own.
            here = Origin(f"{topic_id}/{incoming.partition}", incoming.offset * MAX_ITEMS + index)
            entry.origin = item.origin or here
            lessons.append(Lesson(entry, item.ticket))
    return lessons, letters


def _items(incoming: Incoming) -> list[Item]:
    if wire.content_type(incoming) == REQUEST_TYPE:
        return batches.decode(incoming.value, Request, f"offset {incoming.offset} of {incoming.topic}").items
    return [Item(wire.read_record(incoming))]


def _entry(engine: Engine, item: Item) -> Entry:
    if item.origin is not None:
        checked_name("origin", item.origin.stream)
        _check_integer("origin's offset", item.origin.offset)
    if isinstance(item.order, Rebuild):
        return item.order
    if isinstance(item.order, Revoke):
        checked_name("source", item.order.source)
        _check_integer("time", item.order.since)
        if item.order.id is not None:
            checked_name("id", item.order.id)
        return item.order
    if item.record is None or (item.record.label is None and not item.record.forget):
        raise InputError(
            "the record has neither a label nor forget: messages to score go to the messages topic"
        )
    entry = engine.parse(item.record)
    assert not isinstance(entry, Message)
    return entry


def _check_integer(what: str, value: int) -> None:
    if abs(value) > _MAX_INTEGER:
        raise InputError(f"the {what} is out of range")
