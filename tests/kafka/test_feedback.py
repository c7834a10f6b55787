"""Labels by id, parked labels, revocation and failover: the same on every replica."""

import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import TopicPartition

from streamnb.data.answers import Failure
from streamnb.engine import jobs
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.ledger.entries import Rebuild, Revoke
from streamnb.storage.remembered import AUDIT_ONE_IN
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster import one_off
from streamnb_consumers.log.log_records import REQUEST_TYPE
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.pipeline import eventually, remembered
from tests.synthetic import OTHER, labelled, unlabelled


def recalled(service, id):
    return remembered(service, id).get(id)


def by_id(records, **fields):
    return [{"id": record["id"], "label": record["label"], **fields} for record in records]


def long(records):
    """Too long to travel beside their verdicts, so that the labeler must fetch them."""
    return [record | {"text": " ".join([record["text"]] * 40)} for record in records]


def reach(replicas, digest):
    eventually(lambda: {replica.status().digest for replica in replicas} == {digest})


def test_a_label_by_id_finds_its_message_whichever_scorer_saw_it(pipeline):
    labeler = pipeline.replica("labeler", "labeler")
    scorers = [pipeline.replica(name, "scorer") for name in "ab"]
    verdicts = pipeline.watch()
    first = labelled(200, prefix="first")
    labeler.label(as_records(first))
    reach(scorers, embedded_digest(first))
    later = long(labelled(900, seed=1)) + labelled(100, seed=2, prefix="short")
    pipeline.send("messages", unlabelled(later))
    verdicts.wait("verdict", len(later))

    chosen = later[:5] + later[700:] + later[5:700:300]
    eventually(lambda: all(recalled(labeler, record["id"]) for record in chosen))
    assert any(recalled(labeler, record["id"]).document is None for record in chosen)
    pipeline.send("feedback", by_id(chosen))
    receipts = verdicts.wait("receipt", len(first + chosen))
    assert {receipt["result"] for receipt in receipts} == {"learned"}
    reach([labeler, *scorers], embedded_digest(first + chosen))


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
            assert recalled(two, verdict["id"]).document is not None


def test_of_two_labelers_one_is_active_and_both_hold_the_index(pipeline):
    pipeline.replica("scorer", "scorer")
    with pipeline.running("one", "labeler") as one, pipeline.running("two", "labeler") as two:
        pipeline.send("messages", [{"id": "m", "text": "hello"}])
        eventually(lambda: recalled(one, "m") and recalled(two, "m"))
        eventually(lambda: one.status().kafka["active_labeler"] != two.status().kafka["active_labeler"])


def test_revoke_and_rebuild_reach_every_replica(pipeline):
    replicas = [pipeline.replica("labeler", "labeler"), pipeline.replica("scorer", "scorer")]
    good = labelled(300)
    flipped = [{"id": r["id"], "label": OTHER[r["label"]], "source": "mallory"} for r in good[:50]]
    poison = [r | {"label": OTHER[r["label"]]} for r in labelled(50, seed=1, prefix="p", source="mallory")]
    replicas[1].label(as_records(good[:200] + flipped + poison + good[200:]))

    revocation = replicas[1].order(Revoke(source="mallory"))
    assert (revocation.removed, revocation.restored) == (100, 50)
    replicas[1].order(Rebuild())
    reach(replicas, embedded_digest(good))


def test_without_a_labeler_a_label_gets_no_receipt_and_scoring_goes_on(pipeline):
    impatient = pipeline.changed(label_seconds=0.5)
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


@pytest.mark.parametrize("kind", ["feedback", "messages"])
def test_a_stated_origin_silences_no_stream(pipeline, kind):
    service, verdicts = pipeline.replica(), pipeline.watch()
    with Admin(pipeline.settings) as admin:
        stream = f"{admin.topics([pipeline.topic(kind)])[pipeline.topic(kind)].id}/0"
    first, second = labelled(2)
    request = {"version": 1, "items": [{"record": first, "origin": {"stream": stream, "offset": 2**60}}]}
    pipeline.send("feedback", [request], headers=[("content-type", REQUEST_TYPE)])
    verdicts.wait("receipt")
    pipeline.send(kind, [second], partition=0)
    assert [receipt["result"] for receipt in verdicts.wait("receipt", 2)] == ["learned", "learned"]
    assert service.status().digest == embedded_digest([first, second])


def test_a_label_that_waits_too_long_behind_a_job_is_told_why_and_it_is_logged(pipeline, monkeypatch, caplog):
    service = pipeline.replica(kafka=pipeline.changed(label_seconds=0.3))
    go_on, run = threading.Event(), jobs.run
    monkeypatch.setattr(jobs, "run", lambda *arguments: go_on.wait(60) and run(*arguments))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(service.order, Rebuild())
        eventually(lambda: service.status().kafka["job"] == "rebuild")
        with pytest.raises(UnavailableError, match=r"long job \(rebuild\)"):
            service.label(as_records(labelled(1)))
        go_on.set()
    assert "labels get no receipt: labels wait for a long job" in caplog.text
    eventually(lambda: sum(service.status().labels.values()) == 1)


def test_the_label_rate_holds_on_the_topics_and_a_backlog_is_no_flood(pipeline):
    backlog, now = labelled(30, prefix="old", source="ann"), round(time.time() * 1000)
    for minutes, record in zip(range(32, 2, -1), backlog, strict=True):
        pipeline.send("feedback", [record], timestamp_ms=now - minutes * 60_000)
    flood = [*labelled(8, prefix="new", source="ann"), *labelled(1, prefix="other", source="bob")]
    pipeline.send("feedback", flood, timestamp_ms=now)
    service = pipeline.replica(label_rate=5)
    letters = pipeline.watch("dead-letters").wait("error", 3)
    assert [letter["id"] for letter in letters] == ["new5", "new6", "new7"]
    assert "may give 5 labels a minute" in letters[0]["error"]
    assert sum(service.status().labels.values()) == 36


def test_a_job_that_the_labeler_has_no_room_for_is_refused_to_whoever_ordered_it(pipeline, monkeypatch):
    labeler, scorer = pipeline.replica("labeler", "labeler"), pipeline.replica("scorer", "scorer")
    scorer.label(as_records(labelled(20, source="mallory")))
    with monkeypatch.context() as patch:
        patch.setattr(labeler.engine._store.database, "free_bytes", lambda *_: 0)
        with pytest.raises(UnavailableError, match="free space"):
            scorer.order(Revoke(source="mallory"))
        with pytest.raises(StreamnbError, match="free space"):
            one_off.order(pipeline.settings, Rebuild())
        assert scorer.label(as_records(labelled(1, prefix="later")))[0].model == 21
    assert scorer.order(Revoke(source="mallory")).removed == 20
