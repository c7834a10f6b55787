"""Seeding a replica, and the logs and files that it refuses."""

import json
import sqlite3
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType

from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError
from streamnb.intake.parsing import Parser
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster import replica_status
from streamnb_consumers.log.log_records import FORMAT_VERSION, REQUEST_TYPE, Batch, encode
from tests.engines import process
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.pipeline import MEMORY, agree, eventually
from tests.synthetic import OTHER, labelled


def teach(pipeline, count=20):
    with pipeline.running() as service:
        service.label(as_records(labelled(count)))


def recreate(pipeline, kind):
    pipeline.admin.delete_topics([pipeline.topic(kind)])
    eventually(lambda: pipeline.topic(kind) not in pipeline.admin.list_topics())
    pipeline.create()


def test_a_new_replica_catches_up_before_it_scores_or_is_ready(pipeline):
    teach(pipeline, 3000)
    pipeline.send("messages", [{"id": "waiting", "text": "hello"}])
    new = pipeline.replica("new", "scorer", ready=False)
    assert new.problem()
    eventually(lambda: not new.problem())
    assert new.engine.position == 3000
    assert pipeline.watch().wait("verdict")[0]["model"] == 3000


def test_after_an_upgrade_the_labelers_rebuild_once_and_the_digests_agree(pipeline):
    good = labelled(60)
    corrections = [{**record, "label": OTHER[record["label"]]} for record in good[:10]]
    entries = Parser(multiclass=False).labels(as_records([*good, *corrections]))
    pipeline.send("labels", [encode(Batch(version=FORMAT_VERSION - 1, entries=entries))])
    with pipeline.running("upgraded", "scorer"):
        pass
    with closing(sqlite3.connect(pipeline.folder / "upgraded.db")) as connection, connection:
        outdated = "json_set(value, '$.feature_version', 0)"
        connection.execute(f"UPDATE meta SET value = {outdated} WHERE name = 'checkpoint'")
    scorers = [pipeline.replica(name, "scorer") for name in ("upgraded", "new")]
    assert scorers[0].status().digest != scorers[1].status().digest

    labelers = [pipeline.replica(name, "labeler", ready=False) for name in ("one", "two")]
    eventually(lambda: pipeline.members("labelers") == 2)
    records = len(pipeline.records("labels"))
    labelers.append(pipeline.replica("later", "labeler"))
    eventually(lambda: pipeline.members("labelers") == 3)
    agree(*scorers, *labelers)
    assert scorers[0].status().model == 71 and len(pipeline.records("labels")) == records


def test_status_shows_every_replica_and_whether_they_agree(pipeline):
    pipeline.replica("scorer", "scorer")
    pipeline.replica("labeler", "labeler").label(as_records(labelled(30)))

    def reported():
        return [
            (r["role"], r["model"], r["lag"], r["digest"])
            for r in replica_status.replicas(pipeline.settings)["replicas"]
        ]

    digest = embedded_digest(labelled(30))
    eventually(lambda: sorted(reported()) == [("labeler", 30, 0, digest), ("scorer", 30, 0, digest)])
    assert replica_status.replicas(pipeline.settings)["agree"]
    with Admin(pipeline.settings) as admin:
        [(offset, remark)] = admin.committed(
            pipeline.topic("replica." + replica_status.replicas(pipeline.settings)["replicas"][0]["name"]),
            pipeline.topic("labels"),
        ).values()
        admin.commit(
            pipeline.topic("replica.odd"), pipeline.topic("labels"), [offset], remark.replace(digest, "0")
        )
    assert not replica_status.replicas(pipeline.settings)["agree"]


def test_a_truncated_log_is_refused_unless_a_snapshot_seeds_the_replica(pipeline):
    labels = labelled(40)
    service = pipeline.replica()
    service.label(as_records(labels[:20]))
    service.engine.snapshot(pipeline.folder / "seeded.db")
    service.label(as_records(labels[20:]))
    pipeline.admin.delete_records({TopicPartition(pipeline.topic("labels"), 0): 1})

    message = pipeline.refusal("empty")
    assert "is truncated" in message and "snapshot" in message
    assert pipeline.replica("seeded").status().digest == embedded_digest(labels)


def test_a_log_that_ends_before_the_file_is_refused(pipeline):
    teach(pipeline)
    with Engine(pipeline.folder / "a.db") as engine:
        engine.apply([], {"labels": 5})
    assert "it ends at offset 1" in pipeline.refusal()


def test_a_recreated_log_is_refused_while_running_and_at_the_next_start(pipeline):
    with pipeline.running(ready=False) as service:
        service.label(as_records(labelled(20)))
        recreate(pipeline, "labels")
        assert "is not the label log that this file has followed" in str(eventually(lambda: service.error))
    assert "streamnb publish" in pipeline.refusal()


def test_a_recreated_input_topic_has_its_labels_learned_although_their_offsets_repeat(pipeline):
    teach(pipeline)
    recreate(pipeline, "feedback")
    assert pipeline.replica().label(as_records(labelled(1, prefix="new")))[0].result == "learned"


def test_a_second_partition_on_the_log_is_refused(pipeline):
    running = pipeline.replica(ready=False)
    eventually(lambda: not running.problem())
    pipeline.admin.create_partitions({pipeline.topic("labels"): 2})
    assert "has 2 partitions" in str(eventually(lambda: running.error))
    assert "has 2 partitions" in pipeline.refusal("new")


@pytest.mark.parametrize(
    ("kind", "config", "advice"),
    [
        ("labels", {"cleanup.policy": "compact,delete"}, "Set cleanup.policy=delete"),
        ("verdicts", {"max.message.bytes": "65536"}, "raise max.message.bytes"),
    ],
)
def test_an_unfit_topic_is_refused(bare, kind, config, advice):
    bare.admin.create_topics(
        {bare.topic(kind): {"num_partitions": 1, "configs": config}}, wait_for_metadata=True
    )
    assert advice in bare.refusal()


def test_compaction_that_is_switched_on_later_is_refused(pipeline):
    running = pipeline.replica(ready=False)
    eventually(lambda: not running.problem())
    compact = ConfigResource(
        ConfigResourceType.TOPIC, pipeline.topic("labels"), {"cleanup.policy": "compact"}
    )
    pipeline.admin.alter_configs([compact])
    assert "is compacted" in str(eventually(lambda: running.error))


def test_other_model_settings_are_refused(pipeline):
    teach(pipeline)
    assert f"a new --db, --memory {MEMORY}" in pipeline.refusal("large", model={"memory": 8})
    assert "without --multiclass" in pipeline.refusal("many", model={"multiclass": True})


def test_a_file_is_taught_either_directly_or_by_a_log(pipeline):
    teach(pipeline)
    with Engine(pipeline.folder / "a.db") as engine, pytest.raises(StreamnbError, match="replica"):
        engine.refuse_replica()
    with Engine(pipeline.folder / "own.db", model={"memory": MEMORY}) as engine:
        process(engine, as_records(labelled(1)))
    with pytest.raises(StreamnbError, match="streamnb publish"):
        pipeline.replica("own")


def test_a_stray_record_in_the_log_is_skipped_and_a_newer_format_is_refused(pipeline):
    pipeline.send("labels", [b"oops", {"id": "m", "text": "meant for feedback", "label": "spam"}])
    teach(pipeline)
    pipeline.send("labels", [{"version": FORMAT_VERSION + 1, "lessons": []}])
    assert (
        "offset 3 of" in (message := pipeline.refusal())
        and f"format {FORMAT_VERSION + 1}" in message
        and "Upgrade" in message
    )


def test_a_newer_request_stops_the_labeler_and_a_malformed_one_is_set_aside(pipeline):
    marked = {"headers": [("content-type", REQUEST_TYPE)]}
    odd = [
        {},
        {"order": {"type": "revoke", "source": "s", "since": 2**64}},
        {"record": {"id": "m", "label": "?"}},
    ]
    pipeline.send("feedback", [b"{}", {"version": 1, "items": odd}], **marked)
    with pipeline.running():
        pipeline.watch("dead-letters").wait("error", 4)
    pipeline.send("feedback", [json.dumps({"version": FORMAT_VERSION + 1}).encode()], **marked)
    assert f"format {FORMAT_VERSION + 1}" in pipeline.refusal()
