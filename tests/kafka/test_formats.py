"""The label log that each format's first release wrote must replay for ever."""

import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest
from kafka import TopicPartition

from streamnb.data.document import Document
from streamnb.data.settings import KEEP_EVERYTHING
from streamnb.intake.parsing import Parser
from streamnb.ledger.entries import Label, Rebuild
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster import topics
from streamnb_consumers.log import log_records
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch
from streamnb_consumers.wire import index
from tests.kafka.embedded import as_records
from tests.kafka.formats.freeze import FOLDER, state
from tests.kafka.moderation import actions, become, held
from tests.kafka.pipeline import eventually
from tests.synthetic import labelled
from tests.traffic.copies import copies

FILES = FOLDER.parents[1] / "formats"


def frozen(*names):
    return [line for name in names for line in (FOLDER / f"{name}.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_replica_replays_the_frozen_log(pipeline, version):
    pipeline.send("labels", frozen(f"labels-{version}"))
    expected = json.loads((FOLDER / f"labels-{version}.expected.json").read_text())
    assert expected["actions"] == {"spam": "reject", "ham": "accept"}
    assert state(pipeline.replica(role="scorer")) == expected


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_replica_starts_from_the_frozen_base(pipeline, version):
    records = frozen(f"labels-{version}-shortened")
    start = json.loads(records[0])["base"]["offset"]
    pipeline.send("labels", [b"deleted"] * start + records)
    pipeline.admin.delete_records({TopicPartition(pipeline.topic("labels"), 0): start})
    expected = json.loads((FOLDER / f"labels-{version}-shortened.expected.json").read_text())
    assert state(pipeline.replica(role="scorer")) == expected


def leaves(value, path=()):
    if not value or not isinstance(value, dict | list):
        yield path, repr(value)
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, (*path, key))


def test_no_field_of_any_format_is_dropped_or_renamed():
    for line in frozen("labels-1", "labels-2", "labels-2-shortened", "labels-3", "labels-3-shortened"):
        again = json.loads(log_records.encode(log_records.decode(line, Batch, "")))
        # `mixed` described a model that is never used, since whoever adopts a base learns it afresh.
        stored = {leaf for leaf in leaves(json.loads(line)) if leaf[0][-2:] != ("progress", "mixed")}
        assert set(leaves(again)) >= stored  # a base's rows gain the later fields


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
    found = set(fields_in([log_records.decode(line, Batch, "") for line in lines]))
    unasked = {(kind, "origin") for kind in ("Arrival", "Expire", "Lapse")}
    unasked |= {(kind, "by") for kind in ("Arrival", "Expire", "Lapse", "Refusal")} | {("Account", "token")}
    assert not any(name == "legacy" for _, name in found)  # a reader sets it, by the record's format
    defined = {(kind, name) for kind, name in defined if name != "legacy"}
    assert {pair for pair in defined - found if pair[0] != "ModelSettings"} == unasked


def test_the_frozen_index_is_read_and_would_be_written_the_same():
    """Its messages are arrays, so a field that is added to them or moved makes a new format."""
    values = [bytes.fromhex(line) for line in (FOLDER / f"index-{FORMAT_VERSION}.hex").read_text().split()]
    pages = [index.read(SimpleNamespace(value=value, offset=0)) for value in values]
    assert any(page.scored for page in pages) and list(map(msgspec.msgpack.encode, pages)) == values


def send_frozen_verdicts(pipeline):
    """What release 1.1 wrote: a held wave of six, and the messages `plain` and `far`."""
    for record in map(json.loads, frozen("verdicts-2")):
        headers = [(name, value.encode()) for name, value in record["headers"].items()]
        key, value = record["key"].encode(), record["value"].encode()
        pipeline.send("verdicts", [value], key=key, headers=headers, partition=record["partition"])


@pytest.mark.parametrize("label, action", [("spam", "reject"), ("ham", "accept")])
def test_a_label_decides_the_wave_that_the_previous_release_held(pipeline, label, action):
    taught = Parser(multiclass=False).labels(as_records(labelled(60)))  # as before those verdicts
    pipeline.send("labels", [log_records.encode(Batch(version=2, entries=taught))])
    send_frozen_verdicts(pipeline)
    service, verdicts, wave = pipeline.replica(hold_waves=True), pipeline.watch(), copies(6)
    service.order(Rebuild())
    eventually(lambda: [item.held for item in held(service)] == [6], what=lambda: held(service))
    assert service.status().remembered == 8

    given = [{"id": "copy1", "tenant": "room", "label": label}, {"id": "plain", "label": "ham"}]
    assert [receipt.result for receipt in service.label(as_records(given))] == ["learned"] * 2
    become(verdicts, wave, action)
    revisions = verdicts.of("revision", was="review")
    assert sorted((r["id"], r["version"]) for r in revisions) == [
        (r["id"], Document(r["text"]).version()) for r in wave
    ]
    assert actions(verdicts)["far"] == "review" and not held(service)


def test_a_replicas_file_of_the_previous_release_goes_on_from_its_offset(pipeline):
    """The frozen file was no replica, so it gets the two notes that make it one."""
    shutil.copy(FILES / "v2/traffic.db", pipeline.folder / "old.db")
    before = json.loads((FILES / "v2/traffic.json").read_text())
    with Admin(pipeline.settings) as admin:
        log = topics.existing(admin, pipeline.settings).labels
    with closing(sqlite3.connect(pipeline.folder / "old.db")) as connection, connection:
        notes = [("note:label_log", log.id), ("cursor:labels", 3)]
        connection.executemany("INSERT INTO meta VALUES (?, ?)", notes)
    for n in range(4):
        label = Label(id=f"log{n}", label="ham", source="s", time=1, document=Document(f"text {n}"))
        pipeline.send("labels", [log_records.encode(Batch(version=2, entries=[label]))])

    # The file's messages are as old as the release.
    service = pipeline.replica("old", model={"memory": 1}, hold_waves=True, **KEEP_EVERYTHING)
    eventually(lambda: service.status().model == before["model"] + 2)  # a label, and the upgrade's rebuild
    assert [label.id for label in service.engine.labels() if label.id.startswith("log")] == ["log3"]
    service.order(Rebuild())
    verdicts = pipeline.watch()
    become(verdicts, [{"id": "ruled"}, *copies(6, prefix="pulled")], "reject")  # it had left these to do
    service.label(as_records([{"id": "held0", "tenant": "room", "label": "ham"}]))
    become(verdicts, copies(8, prefix="held"), "accept")
    assert service.engine.verify().ok
