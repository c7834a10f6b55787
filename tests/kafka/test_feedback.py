"""Labels by id, parked labels, revocation and failover: the same on every replica."""

import zlib

import pytest
from kafka import TopicPartition

from streamnb.engine.log import Revoke
from streamnb.errors import UnavailableError
from streamnb.records import Failure
from streamnb.storage.recent import AUDIT_ONE_IN
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.pipeline import eventually
from tests.synthetic import OTHER, labelled, unlabelled


def by_id(records, **fields):
    return [{"id": record["id"], "label": record["label"], **fields} for record in records]


def long(records):
    """Too long to travel beside their verdicts, so that the labeler must fetch them."""
    return [record | {"text": " ".join([record["text"]] * 40)} for record in records]


def agree(replicas, digest):
    eventually(lambda: {replica.status().digest for replica in replicas} == {digest})


def test_a_label_by_id_finds_its_message_whichever_scorer_saw_it(pipeline):
    labeler = pipeline.replica("labeler", "labeler")
    scorers = [pipeline.replica(name, "scorer") for name in "ab"]
    verdicts = pipeline.watch()
    first = labelled(200, prefix="first")
    labeler.label(as_records(first))
    agree(scorers, embedded_digest(first))
    later = long(labelled(900, seed=1)) + labelled(100, seed=2, prefix="short")
    pipeline.send("messages", unlabelled(later))
    verdicts.wait("verdict", len(later))

    chosen = later[:5] + later[700:] + later[5:700:300]
    pipeline.send("feedback", by_id(chosen))
    receipts = verdicts.wait("receipt", len(first + chosen))
    assert {receipt["result"] for receipt in receipts} == {"learned"}
    agree([labeler, *scorers], embedded_digest(first + chosen))
    assert any(labeler.engine.recall(record["id"]).document is None for record in chosen)


def test_a_message_scored_directly_on_one_replica_is_labelled_by_id_on_another(pipeline):
    pipeline.replica("labeler", "labeler")
    one, other = (pipeline.replica(name, "scorer") for name in "ab")
    one.score(as_records([{"id": "x", "text": "win a prize"}, {"id": "y", "text": "lunch"}]), explain=True)
    [at_once] = one.label(as_records([{"id": "x", "label": "spam"}]))
    answers = other.label(
        as_records([{"id": "y", "label": "ham"}, {"id": "y", "label": "?"}, {"id": "x", "forget": True}])
    )
    assert (at_once.result, at_once.model) == ("learned", 1) and at_once.score_after > at_once.score_before
    assert [getattr(answer, "result", Failure) for answer in answers] == ["learned", Failure, "forgotten"]
    assert other.engine.position == 3
    assert "clues" not in pipeline.watch().wait("verdict", id="x")[0]


def test_an_early_label_is_parked_until_its_message_comes(pipeline):
    service = pipeline.replica()
    verdicts = pipeline.watch()
    records = labelled(2)
    pipeline.send("feedback", by_id(records))
    verdicts.wait("receipt", 2, result="parked")
    pipeline.send("messages", unlabelled(records[:1]))
    verdicts.wait("receipt", id="m0", result="learned")
    service.score(as_records(unlabelled(records[1:])))
    verdicts.wait("receipt", id="m1", result="learned")
    assert (service.status().parked, service.status().digest) == (0, embedded_digest(records))


def test_a_parked_label_expires_on_every_replica_and_says_so(pipeline):
    scorer = pipeline.replica("scorer", "scorer")
    pipeline.replica(park_hours=1 / 3600)
    pipeline.send("feedback", [{"id": "never", "label": "spam"}])
    [receipt] = pipeline.watch().wait("receipt", id="never", result="refused")
    assert "expired" in receipt["reason"]
    eventually(lambda: (scorer.status().parked, scorer.status().expired) == (0, 1))


def test_a_label_whose_message_has_left_the_topic_is_parked(pipeline):
    service = pipeline.replica()
    service.label(as_records(labelled(200, prefix="first")))
    verdicts = pipeline.watch()
    pipeline.send("messages", [{"id": "old", "text": "win prize cash claim " * 100}], partition=0)
    verdicts.wait("verdict", id="old", action="reject")
    pipeline.admin.delete_records({TopicPartition(pipeline.topic("messages"), 0): 1})
    assert service.label(as_records([{"id": "old", "label": "ham"}]))[0].result == "parked"


def test_a_standby_takes_over_with_the_index_the_parked_labels_and_the_review_queue(pipeline):
    pipeline.replica("scorer", "scorer")
    verdicts = pipeline.watch()
    first, seen, early = (
        labelled(200, prefix="first"),
        long(labelled(300, seed=1)),
        labelled(1, prefix="early"),
    )
    with pipeline.running("one", "labeler") as one:
        one.label(as_records(first))
        pipeline.send("messages", [*unlabelled(seen), {"id": "unsure", "text": "?" * 2000}])
        pipeline.send("feedback", by_id(early))
        verdicts.wait("receipt", result="parked")
        verdicts.wait("verdict", 301)
    pipeline.send("messages", unlabelled(early))
    two = pipeline.replica("two", "labeler")
    verdicts.wait("receipt", id="early0", result="learned")
    assert {receipt.result for receipt in two.label(as_records(by_id(seen)))} == {"learned"}
    assert two.status().digest == embedded_digest(first + early + seen)
    assert two.status().kafka["active_labeler"]
    for verdict in verdicts.of("verdict"):
        if verdict["action"] == "review" or zlib.crc32(verdict["id"].encode()) % AUDIT_ONE_IN == 0:
            assert two.engine.recall(verdict["id"]).document is not None


def test_of_two_labelers_one_is_active_and_both_hold_the_index(pipeline):
    pipeline.replica("scorer", "scorer")
    with pipeline.running("one", "labeler") as one, pipeline.running("two", "labeler") as two:
        pipeline.send("messages", [{"id": "m", "text": "hello"}])
        eventually(lambda: one.engine.recall("m") and two.engine.recall("m"))
        eventually(lambda: one.status().kafka["active_labeler"] != two.status().kafka["active_labeler"])


def test_revoke_and_rebuild_reach_every_replica(pipeline):
    replicas = [pipeline.replica("labeler", "labeler"), pipeline.replica("scorer", "scorer")]
    good = labelled(300)
    flipped = [{"id": r["id"], "label": OTHER[r["label"]], "source": "mallory"} for r in good[:50]]
    poison = [r | {"label": OTHER[r["label"]]} for r in labelled(50, seed=1, prefix="p", source="mallory")]
    replicas[1].label(as_records(good[:200] + flipped + poison + good[200:]))

    revocation = replicas[1].revoke(Revoke(source="mallory"))
    assert (revocation.removed, revocation.restored) == (100, 50)
    replicas[1].rebuild()
    agree(replicas, embedded_digest(good))


def test_without_a_labeler_a_label_gets_no_receipt_and_scoring_goes_on(pipeline):
    impatient = pipeline.settings.model_copy(update={"label_seconds": 0.5})
    scorer = pipeline.replica(role="scorer", kafka=impatient)
    with pytest.raises(UnavailableError, match="sending it again is safe"):
        scorer.label(as_records(labelled(1)))
    pipeline.send("messages", [{"id": "q", "text": "hello"}])
    assert pipeline.watch().wait("verdict", id="q")[0]["model"] == 0


def test_reading_the_topics_again_teaches_nothing_twice(pipeline):
    there_and_back = [
        {"id": "m", "text": "hello", "label": label} for label in ("spam", "ham", "spam", "ham")
    ]
    verdicts = pipeline.watch()
    with pipeline.running() as service:
        pipeline.send("messages", there_and_back, partition=0)
        pipeline.send("feedback", [record | {"id": "f"} for record in there_and_back])
        verdicts.wait("receipt", 8)
        before = service.status()
    pipeline.admin.delete_groups([pipeline.topic("scorers"), pipeline.topic("labelers")])
    service = pipeline.replica()
    # The labeler gets its own 8 again, and 4 more from the scorer.
    verdicts.wait(
        "receipt", 12, result="unchanged", reason="this record was delivered before, and counts once"
    )
    assert (service.status().model, service.status().digest) == (8, before.digest)


def test_with_remember_0_no_text_reaches_the_verdicts_topic(pipeline):
    service = pipeline.replica(remember=0)
    watcher = pipeline.watch()
    pipeline.send("messages", [{"id": "m", "text": "private"}])
    [[verdict]] = eventually(lambda: watcher.consumer.poll(100)).values()
    assert not verdict.headers and verdict.key == b"m"
    assert service.label(as_records([{"id": "m", "label": "ham"}]))[0].result == "parked"
