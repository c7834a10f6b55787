"""The label log that each format's first release wrote must replay for ever."""

import json

import msgspec
import pytest
from kafka import TopicPartition

from streamnb.document import Document
from streamnb.ledger.entries import (
    AUTOPILOT,
    Arrival,
    Erase,
    Forget,
    Label,
    Lapse,
    Origin,
    Rebuild,
    Revoke,
    Ruling,
)
from streamnb.records import Rule
from streamnb_consumers.log import batches
from streamnb_consumers.log.batches import FORMAT_VERSION, Batch, Item, Part, Request
from tests.kafka.formats.freeze import FOLDER, state


def frozen(*names):
    return [line for name in names for line in (FOLDER / f"{name}.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_replica_replays_the_frozen_log(pipeline, version):
    pipeline.send("labels", frozen(f"labels-{version}"))
    expected = json.loads((FOLDER / f"labels-{version}.expected.json").read_text())
    assert expected["actions"] == {"spam": "reject", "ham": "accept"}
    assert state(pipeline.replica(role="scorer")) == expected


def test_a_replica_starts_from_the_frozen_base(pipeline):
    records = frozen("labels-2-shortened")
    start = json.loads(records[0])["base"]["offset"]
    pipeline.send("labels", [b"deleted"] * start + records)
    pipeline.admin.delete_records({TopicPartition(pipeline.topic("labels"), 0): start})
    expected = json.loads((FOLDER / "labels-2-shortened.expected.json").read_text())
    assert state(pipeline.replica(role="scorer")) == expected


def version_of(record):
    return json.loads(batches.written(record))["version"]


def label(**fields):
    return Label(id="m", label="spam", source="s", time=1, origin=Origin("a", 0), **fields)


def test_what_release_1_wrote_is_still_written_in_its_format():
    for line in frozen("labels-1"):
        assert json.loads(batches.written(batches.decode(line, Batch, ""))) == json.loads(line)
    mail = Document("text", "subject", "sender", "headers", features={"a": 1.0})
    items = [
        Item.of(label(document=mail, weight=2, auto=True)),
        Item.of(Forget(id="m"), Origin("a", 1), "ticket"),
    ]
    assert (
        version_of(Request(2, [*items, Item(order=Revoke(source="s", since=1)), Item(order=Rebuild())])) == 1
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"report": True},
        {"tenant": "acme"},
        {"sent": 0},
        {"document": Document("x", limit="parts")},
        {"document": Document("x", forwarded=Document("y"))},
    ],
    ids=str,
)
def test_a_label_that_release_1_would_misread_is_in_format_2(fields):
    assert version_of(Batch(version=1, entries=[label(), label(**fields)])) == 2
    assert version_of(Request(1, [Item.of(label()), Item.of(label(**fields))])) == 2


def test_so_is_all_else_that_came_later():
    for entry in (
        Erase(id="m", time=1),
        Arrival(id="m", document=Document("x"), tenant="acme"),
        Label(id="m", label="spam", source=AUTOPILOT, time=1, auto=True),
        Lapse(before=1),
        ruling := Ruling(rule=Rule("deny", host="bad.example"), time=1),
        retraction := Forget(id="m", reporter="ann"),
    ):
        assert version_of(Batch(version=1, entries=[entry])) == 2
    assert version_of(Batch(version=1, entries=[], base=Part(1, 0))) == 2
    for item in (Item(order=Erase(id="m", time=1)), Item(shorten=True), Item.of(ruling), Item.of(retraction)):
        assert version_of(Request(1, [item])) == 2


def test_no_field_of_format_2_is_dropped_or_renamed():
    for line in frozen("labels-2", "labels-2-shortened"):
        assert json.loads(batches.written(batches.decode(line, Batch, ""))) == json.loads(line)


def fields_in(value):
    """The class and the name of each field that is written, at any depth."""
    if isinstance(value, msgspec.Struct):
        if isinstance(written := msgspec.to_builtins(value), dict):
            yield from ((type(value).__name__, name) for name in written)
        value = msgspec.structs.astuple(value)
    for inner in value if isinstance(value, list | tuple) else ():
        yield from fields_in(inner)


def test_the_latest_frozen_logs_have_every_field_of_every_record():
    """So a new field or kind of entry fails here, until it has a format and frozen files of its own."""
    _, schemas = msgspec.json.schema_components([Batch])
    defined = {(kind, name) for kind, schema in schemas.items() for name in schema.get("properties", ())}
    lines = frozen(f"labels-{FORMAT_VERSION}", f"labels-{FORMAT_VERSION}-shortened")
    found = set(fields_in([batches.decode(line, Batch, "") for line in lines]))
    unasked = {(kind, "origin") for kind in ("Arrival", "Expire", "Lapse")}
    assert {pair for pair in defined - found if pair[0] != "ModelSettings"} == unasked
