"""The manual's pipeline file for Debezium, on records that Debezium wrote.

debezium.jsonl is from its Postgres connector 3.3.1 in Kafka Connect 4.3.1, on PostgreSQL 15.18. The run
`defaults` has the JSON converter's defaults. Its schemas, the same in every record, are on the first line.
The run `full` has `schemas.enable=false` and `REPLICA IDENTITY FULL`, and is kept without rows 3 and 6.

| Row | What happened |
|---|---|
| 1 | Harmless, and read by the snapshot |
| 2 | Harmless, then edited into spam |
| 3, 4 | Spam, and a doubtful one |
| 5, 6 | Harmless and spam, with a body that is stored out of line. Then the author changed |
| 7 | Doubtful, then deleted |
"""

import json
import re
from pathlib import Path

from tests.command import streamnb
from tests.kafka.embedded import as_records
from tests.kafka.foreign import Foreign, as_sent, compacted
from tests.kafka.moderation import trained
from tests.kafka.pipeline import eventually, remembered

MANUAL = Path(__file__).parents[2] / "docs/kafka-reference.md"
SCHEMAS, *RECORDS = map(json.loads, Path(__file__).with_name("debezium.jsonl").read_text().splitlines())
THRESHOLDS = {"accept_below": 0.1, "reject_above": 0.9}


def as_written(record, part):
    """The very bytes of its key or value."""
    if (content := record[part]) is None:
        return None
    if record["run"] == "defaults":
        content = {"schema": SCHEMAS[part], "payload": content}
    return json.dumps(content, separators=(",", ":")).encode()


def replayed(bare, run):
    """A compacted input that holds the run, and the manual's file for it."""
    foreign = Foreign(bare, 1, cleanup_policy="compact")
    text = re.search(r"### Debezium\n.*?```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    text = re.sub(r'"(?:forum\.public|comments)\.(\w+)"', lambda name: f'"{bare.topic(name[1])}"', text)
    foreign.file.write_text(text if run == "defaults" else text.replace("payload.", ""))
    foreign.send(
        {"key": as_written(record, "key"), "value": as_written(record, "value"), "headers": record["headers"]}
        for record in RECORDS
        if record["run"] == run
    )
    return foreign


def served(bare, foreign):
    """The model is trained before a scorer reads the input."""
    settings = bare.settings.with_pipeline(foreign.file)
    labeler = trained(bare, "labeler", "labeler", kafka=settings, **THRESHOLDS)
    bare.replica("scorer", "scorer", kafka=settings, **THRESHOLDS)
    foreign.drained()
    bare.watch().wait("receipt", id="7", result="deleted")
    return labeler


def payload(data):
    content = json.loads(data)
    return content.get("payload", content)


def events(records):
    """Each record's row and operation, and why it was not scored, if it was not. Revisions are left out."""
    return [
        (payload(r.key)["id"], r.value and payload(r.value)["op"], dict(r.headers).get("streamnb-passed"))
        for r in records
        if r.headers[-1][0] != "streamnb-revised"
    ]


def rows(foreign):
    """Those that each route has once it is compacted."""
    return {
        action: {payload(key)["id"] for key in compacted(records)}
        for action, records in foreign.routed().items()
    }


def test_check_reads_every_kind_of_event(bare):
    foreign = replayed(bare, "defaults")
    *mapped, total = streamnb("check", "--pipeline", foreign.file, "--count", 12, *bare.options).records
    assert mapped[2]["fields"] == {"id": "3", "text": "win a free cash prize", "sender": "eve"}
    assert [one.get("reason") or one["fields"]["id"] for one in mapped] == [
        *"12345672",
        *("text unchanged", "text unchanged", "not selected", "tombstone"),
    ]
    assert total["errors"] == 0 and all("will be created" in warning for warning in total["warnings"])


def test_each_event_takes_its_route_and_labels_release_and_pull(bare):
    foreign = replayed(bare, "defaults")
    labeler, routed = served(bare, foreign), foreign.routed()
    tombstone = (7, None, b"tombstone")
    assert {action: events(records) for action, records in routed.items()} == {
        "accept": [
            *((1, "r", None), (2, "c", None), (5, "c", None)),
            *((5, "u", b"text unchanged"), (6, "u", b"text unchanged")),
            *((7, "d", b"not selected"), tombstone),
        ],
        "review": [(4, "c", None), (7, "c", None), tombstone],
        "reject": [(3, "c", None), (6, "c", None), (2, "u", None), tombstone],
    }
    sent = [as_sent(record) for record in bare.records("comments")]
    assert all(as_sent(r, 2) in sent for records in routed.values() for r in records if r.value)
    assert not remembered(labeler, "7")

    labels = {"4": "ham", "1": "spam", "5": "spam"}
    labeler.label(as_records([{"id": id, "label": label} for id, label in labels.items()]))
    expected = {"accept": {4, 6}, "review": set(), "reject": {1, 2, 3, 5, 6}}
    eventually(lambda: rows(foreign) == expected, what=lambda: rows(foreign))
    assert not bare.records("dead-letters")


def test_without_schemas_and_with_full_identity_an_update_brings_its_large_body(bare):
    foreign = replayed(bare, "full")
    served(bare, foreign)
    tombstone = (7, None, b"tombstone")
    assert {action: events(records) for action, records in foreign.routed().items()} == {
        "accept": [
            *((1, "r", None), (2, "c", None), (5, "c", None), (5, "u", None)),
            *((7, "d", b"not selected"), tombstone),
        ],
        "review": [(4, "c", None), (7, "c", None), tombstone],
        "reject": [(2, "u", None), tombstone],
    }
    assert not bare.records("dead-letters")
