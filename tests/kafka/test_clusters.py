"""What real clusters do and a fresh broker does not: compaction, expiry, transactions and caps."""

import json

import pytest
from kafka import KafkaAdminClient, TopicPartition, errors

from streamnb.errors import StreamnbError
from streamnb.ledger.entries import Revoke
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster import one_off, topics
from streamnb_consumers.workers import worker
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.foreign import Foreign, comment
from tests.kafka.pipeline import eventually, metric
from tests.synthetic import labelled, unlabelled


def test_compacted_verdicts_and_dead_letters_take_all_that_is_written(bare):
    foreign = Foreign(bare)
    for kind in ("verdicts", "dead-letters"):
        foreign.create(kind, cleanup_policy="compact")
    service = bare.replica()
    service.label(as_records(labelled(5, source="mallory")))
    bare.send("feedback", [b"bad"])
    assert one_off.order(bare.settings, Revoke(source="mallory")).removed == 5
    bare.watch("dead-letters").wait("error")
    assert len(bare.records("labels")) == 2 and service.status().kafka["trouble"] == {}


def test_input_that_expired_unread_is_logged_and_counted(pipeline, caplog):
    records = labelled(10)
    with pipeline.running():
        pipeline.send("messages", unlabelled(records[:2]), partition=0)
        pipeline.send("feedback", records[:1])
        eventually(lambda: pipeline.lag("messages", "scorers") == pipeline.lag("feedback", "labelers") == 0)
    pipeline.send("messages", unlabelled(records[2:]), partition=0)
    pipeline.send("feedback", records[1:])
    pipeline.admin.delete_records({TopicPartition(pipeline.topic(k), 0): 8 for k in ("messages", "feedback")})
    service = pipeline.replica()
    eventually(lambda: pipeline.lag("messages", "scorers") == pipeline.lag("feedback", "labelers") == 0)
    skipped = [
        metric(service, "skipped_records_total", topic=pipeline.topic(k)) for k in ("messages", "feedback")
    ]
    assert skipped == [6, 7] and caplog.text.count("expired unread") == 2
    assert [v["id"] for v in sorted(pipeline.watch().of("verdict"), key=lambda v: v["offset"])] == [
        *("m0", "m1", "m8", "m9")
    ]


def test_transactions_leave_no_lag_and_an_aborted_one_is_not_routed(bare):
    foreign = Foreign(bare)
    service = bare.replica(kafka=foreign.describe(), role="scorer")
    producer = foreign.client(**{"transactional.id": bare.topic("writer")})
    producer.init_transactions(60)
    for id, finish in (("kept", producer.commit_transaction), ("undone", producer.abort_transaction)):
        producer.begin_transaction()
        foreign.send([{"value": comment(id, "hi"), "partition": at} for at in range(3)], producer=producer)
        finish(60)
    foreign.drained()
    eventually(lambda: metric(service, "consumer_lag", topic=bare.topic("comments")) == 0)
    assert [json.loads(record.value)["event"] for record in bare.records("held")] == ["kept"] * 3
    assert metric(service, "skipped_records_total", topic=bare.topic("comments")) == 0


def test_settings_that_a_service_refuses_are_lowered_or_left_out(bare, monkeypatch, caplog):
    """The broker is real, and the provider's policy in front of it is a stand-in."""
    create, refused = (
        KafkaAdminClient.create_topics,
        {"min.insync.replicas", "unclean.leader.election.enable"},
    )

    def by_policy(admin, wanted, **options):
        [configs] = (topic["configs"] for topic in wanted.values())
        if refused & configs.keys() or int(configs.get("max.message.bytes", 0)) > 8 * 2**20:
            return {
                "topics": [{"error_code": errors.PolicyViolationError.errno, "error_message": "not here"}]
            }
        return create(admin, wanted, **options)

    monkeypatch.setattr(KafkaAdminClient, "create_topics", by_policy)
    with Admin(bare.settings) as admin:
        found = topics.prepare(admin, bare.settings)
        assert admin.configs(*found.inputs)["max.message.bytes"] == str(8 * 2**20)
        assert topics.check_log(admin, found.labels) is None
        assert "not here. It has other settings instead" in caplog.text
        refused.add("cleanup.policy")
        with pytest.raises(StreamnbError, match="create it yourself"):
            topics.create(admin, bare.settings, bare.topic("other"), 1, {})


def test_a_broker_that_has_not_heard_of_a_new_topic_yet_is_no_error(bare, monkeypatch):
    known, calls = Admin.topics, iter(range(1000))
    monkeypatch.setattr(
        Admin, "topics", lambda admin, names: known(admin, names) if next(calls) % 3 == 2 else {}
    )
    with Admin(bare.settings) as admin:
        assert topics.prepare(admin, bare.settings).confirm(admin).labels.partitions == 1


def test_topics_whose_ids_are_all_zero_do_not_share_their_origins(bare, monkeypatch):
    """The library gives such an id as None."""
    describe = KafkaAdminClient.describe_topics
    monkeypatch.setattr(
        KafkaAdminClient, "describe_topics", lambda *given: [t | {"topic_id": None} for t in describe(*given)]
    )
    service, labels = bare.replica(), labelled(20)
    assert not service._follower.topics.labels.has_own_id
    bare.send("feedback", labels[:10])
    eventually(lambda: service.status().model == 10)
    bare.send("messages", labels[10:], partition=0)
    eventually(lambda: service.status().digest == embedded_digest(labels))


def test_a_group_setting_that_the_cluster_refuses_ends_the_process(pipeline):
    assert "session_seconds" in pipeline.refusal(kafka=pipeline.changed(session_seconds=0.5), role="scorer")


def test_a_topic_that_stays_deleted_makes_the_process_unready(pipeline, monkeypatch):
    monkeypatch.setattr(worker, "STALLED_SECONDS", 0.5)
    monkeypatch.setattr(topics, "SPREAD_SECONDS", 0.5)
    service = pipeline.replica(role="scorer")
    pipeline.admin.delete_topics([pipeline.topic("verdicts")])
    assert f"stalled: the topic {pipeline.topic('verdicts')} is missing" in eventually(service.problem)
