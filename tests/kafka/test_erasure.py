"""Erasure on every replica, and shortening the label log."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from streamnb.engine import replica
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.intake.parsing import Parser, erasure
from streamnb.ledger.entries import Revoke
from streamnb.storage import replacing
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.cluster import one_off
from streamnb_consumers.log.appender import Appender
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch, Item, encode
from streamnb_consumers.log.shortener import Shortener
from tests.command import streamnb
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.moderation import PADDING, trained, two_labelers
from tests.kafka.pipeline import agree, eventually, remembered, whole
from tests.synthetic import OTHER, labelled

SECRET = "xylophonequartz"
OWN = {"sender": "Eve <eve@example.com>", "tenant": "acme"}


def files_with_it(pipeline):
    """Another process looks: closing a file here would drop the locks that SQLite holds on it."""
    found = subprocess.run(["grep", "-rlsa", SECRET, pipeline.folder], capture_output=True, text=True)
    return [Path(line).name for line in found.stdout.splitlines()]


def is_in_the_log(pipeline):
    return any(SECRET.encode() in record.value for record in pipeline.records("labels"))


@pytest.mark.parametrize("by", [("--sender", "eve@example.com"), ("--tenant", "acme")], ids=lambda by: by[0])
def test_erased_text_is_in_no_byte_of_any_replicas_file(pipeline, by):
    labeler, standby, scorer = (
        pipeline.replica(name, role) for name, role in (("a", "labeler"), ("b", "labeler"), ("c", "scorer"))
    )
    good = labelled(200)
    scorer.label(as_records([*good, {"id": "taught", "text": f"{SECRET} one", "label": "spam", **OWN}]))
    scorer.score(as_records([{"id": "direct", "text": f"{SECRET} two", **OWN}]))
    long = {"id": "long", "text": f"{SECRET} win prize cash " * 100, **OWN}
    pipeline.send(
        "messages", [{"id": "seen", "text": f"{SECRET} three", **OWN}, long, {"id": "other", "text": "hi"}]
    )
    pipeline.watch().wait("verdict", 4)
    scorer.label(as_records([{"id": "long", "label": "spam"}]))
    eventually(lambda: {name[0] for name in files_with_it(pipeline)} == {"a", "b", "c"})

    [erased] = streamnb("erase", *by, *pipeline.options).records
    assert (erased["labels"], erased["messages"]) == (2, 3)
    new = pipeline.replica("d", "labeler")  # it reads the verdicts and the labels from their start
    eventually(lambda: remembered(new, "other") and remembered(standby, "other"))
    agree(labeler, standby, scorer, new)
    assert new.status().digest == embedded_digest(good)
    eventually(lambda: not files_with_it(pipeline), what=lambda: files_with_it(pipeline))
    assert scorer.label(as_records([{"id": "seen", "label": "spam"}]))[0].result == "parked"


def test_a_label_right_behind_an_erasure_does_not_bring_the_text_back(pipeline):
    service = pipeline.replica()
    service.score(as_records([{"id": "m", "text": SECRET}]))
    eventually(lambda: remembered(service, "m"))
    items = [Item(order=erasure(id="m")), Item(*as_records([{"id": "m", "label": "spam"}]))]
    pipeline.request(items)
    assert pipeline.watch().wait("receipt")[0]["result"] == "parked"
    assert not is_in_the_log(pipeline)


def test_after_shortening_new_and_stale_replicas_start_by_themselves_and_agree(pipeline):
    service, good = pipeline.replica(), labelled(450)
    with pipeline.running("stale", "labeler") as stale:
        service.score(as_records([{"id": "seen", "text": SECRET, **OWN}, {"id": "other", "text": "hi"}]))
        service.label(as_records([*good[:50], {"id": "taught", "text": SECRET, "label": "spam", **OWN}]))
        eventually(lambda: remembered(stale, "other") and stale.status().model == 51)
    flipped = [{"id": r["id"], "label": OTHER[r["label"]], "source": "mallory"} for r in good[:10]]
    service.label(as_records([*good[50:], *flipped, {"id": "early", "label": "ham", "tenant": "other"}]))
    service.order(erasure(tenant="acme"))
    assert is_in_the_log(pipeline) and files_with_it(pipeline)

    [shortened] = streamnb("shorten", *pipeline.options).records
    assert shortened["deleted"] == shortened["start"] == pipeline.records("labels")[0].offset
    assert not is_in_the_log(pipeline)
    assert "memory = 4" in pipeline.refusal("large", model={"memory": 8})
    service.label(as_records(labelled(5, seed=1, prefix="after")))
    replicas = [service, pipeline.replica("new", "labeler"), stale := pipeline.replica("stale", "labeler")]
    agree(*replicas)
    eventually(lambda: remembered(replicas[1], "other") and not files_with_it(pipeline))
    assert remembered(stale, "other") and stale.engine.verify().ok

    assert service.order(Revoke(source="mallory")).restored == 10
    service.score(as_records([{"id": "early", "text": "lunch"}]))
    eventually(lambda: service.status().parked == 0)
    agree(*replicas)


def test_erased_text_leaves_the_log_on_schedule_and_stays_out_when_feedback_is_read_again(pipeline):
    soon = pipeline.changed(erase_hours=1 / 3600)
    with pipeline.running(kafka=soon) as service:
        service.label(as_records([*labelled(20), {"id": "taught", "text": SECRET, "label": "spam"}]))
        eventually(lambda: service.status().kafka["active_labeler"])
        shortener = next(worker for worker in service._workers if isinstance(worker, Shortener))
        eventually(lambda: time.time() - pipeline.records("labels")[0].timestamp / 1000 > 1)
        assert not shortener._is_due()
        service.order(erasure(id="taught"))
        eventually(lambda: pipeline.records("labels")[0].offset)
        assert not is_in_the_log(pipeline)
        eventually(lambda: time.time() - pipeline.records("labels")[0].timestamp / 1000 > 1)
        assert not shortener._is_due()
    pipeline.admin.delete_groups([pipeline.topic("labelers")])
    service = pipeline.replica("new")
    pipeline.watch().wait("receipt", 21, result="unchanged")
    assert not is_in_the_log(pipeline) and service.status().digest == embedded_digest(labelled(20))


def test_by_default_a_forgotten_text_leaves_a_log_that_is_a_month_old(pipeline):
    taught = Parser(multiclass=False).labels(as_records([{"id": "m", "text": SECRET, "label": "spam"}]))
    old = encode(Batch(version=FORMAT_VERSION, entries=taught))
    pipeline.send("labels", [old], timestamp_ms=round(1000 * (time.time() - 31 * 86_400)))
    with pipeline.running(kafka=pipeline.changed(shorten_hours=0)) as service:
        service.label(as_records([*labelled(20), {"id": "m", "forget": True}]))
    assert is_in_the_log(pipeline)
    pipeline.replica()
    eventually(lambda: pipeline.records("labels")[0].offset)
    assert not is_in_the_log(pipeline)
    assert pipeline.replica("new", "scorer").status().digest == embedded_digest(labelled(20))


def test_the_log_can_be_shortened_at_intervals(pipeline):
    service = pipeline.replica(kafka=pipeline.changed(shorten_hours=1 / 3600))
    service.label(as_records(labelled(20)))
    eventually(lambda: service.status().model >= 22)
    assert pipeline.replica("new", "scorer").status().digest == embedded_digest(labelled(20))


@pytest.mark.parametrize("appended", [1, 2, 5], ids=["the rebuild", "a part", "the whole base"])
def test_a_failure_at_each_step_of_shortening_loses_nothing(pipeline, monkeypatch, appended):
    service, send, sent = pipeline.replica(), Appender.append, []
    service.label(as_records(labelled(450)))

    def send_then_fail_once(appender, batch):
        send(appender, batch)
        sent.append(batch)
        if len(sent) == appended:
            assert pipeline.records("labels")[0].offset == 0
            raise BrokerError("the acknowledgement was lost")

    monkeypatch.setattr(Appender, "append", send_then_fail_once)
    one_off.shorten(pipeline.settings)
    assert len(sent) == appended + 5
    agree(service, pipeline.replica("new", "scorer"))


def test_labels_and_a_second_labelers_shortening_may_come_between_the_parts(pipeline, monkeypatch):
    one, other = pipeline.replica("one", "labeler"), pipeline.replica("other", "labeler")
    one.label(as_records(labelled(450)))
    shorteners = [next(w for w in service._workers if isinstance(w, Shortener)) for service in (one, other)]
    send, labels = Appender.append, iter(labelled(2, seed=1, prefix="between"))

    def send_and_be_overtaken(appender, batch):
        send(appender, batch)
        if batch.base and batch.base.number == 0:
            one.label(as_records([next(labels)]))
            if appender.follower is one._follower:
                shorteners[1].ask("second")
                eventually(lambda: not shorteners[1]._asked)

    monkeypatch.setattr(Appender, "append", send_and_be_overtaken)
    shorteners[0].ask("first")
    later, earlier = pipeline.watch().wait("shortened", 2)
    assert earlier["start"] < later["start"] == pipeline.records("labels")[0].offset
    agree(one, other, new := pipeline.replica("new", "scorer"))
    assert sum(new.status().labels.values()) == 452


def test_no_base_is_written_if_another_labelers_entry_follows_the_rebuild(pipeline, monkeypatch):
    service, apply = pipeline.replica(), Appender.append_and_apply
    service.label(as_records(labelled(20)))
    stray = service.engine.parser.labels(as_records(labelled(1, prefix="stray")))

    def apply_and_be_overtaken(appender, batch):
        applied = apply(appender, batch)
        apply(appender, Batch(version=FORMAT_VERSION, entries=stray))
        return applied

    monkeypatch.setattr(Appender, "append_and_apply", apply_and_be_overtaken)
    with pytest.raises(StreamnbError, match="another labeler"):
        one_off.shorten(pipeline.settings)
    assert not any("base" in json.loads(record.value) for record in pipeline.records("labels"))


def test_an_adoption_that_fails_leaves_the_file_as_it_was_and_is_tried_again(pipeline, monkeypatch):
    service = pipeline.replica()
    service.label(as_records(labelled(20)))
    with pipeline.running("stale", "scorer") as stale:
        before = whole(stale)
    service.label(as_records(labelled(20, seed=1, prefix="later")))
    one_off.shorten(pipeline.settings)

    def replace_then_fail(*files):
        replacing.replace_learned(*files)
        raise UnavailableError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(replica, "replace_learned", replace_then_fail)
        stale = pipeline.replica("stale", "scorer", ready=False)
        eventually(lambda: "the disk is full" in stale.problem())
        assert whole(stale) == before
    agree(service, stale)
    eventually(lambda: not list(pipeline.folder.glob("*-base")))


def test_a_base_accounts_for_every_table(spam_filter, db):
    """A new table must be added to what a base carries, or to what a replica keeps of its own."""
    own = {
        "meta",
        "recent",
        "edited",
        "activity",
        "scores",
        "erasures",
        "waves",
        "tenure",
        "correspondents",
        "displaced",
        "causes",
        "revisions",
    }
    with closing(sqlite3.connect(db)) as connection:
        names = {
            name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
        }
    tables = {name for name in names if not name.startswith(("sqlite_", "_sqlite_"))}
    assert tables == {*replacing.STATED, *replacing.DERIVED, *own}


@pytest.mark.parametrize("padding", [{}, PADDING], ids=["carried", "fetched"])
def test_it_reaches_a_label_that_brought_the_text_without_the_sender_and_a_ban_stays(pipeline, padding):
    replicas = [*two_labelers(pipeline), scorer := trained(pipeline, "scorer", "scorer")]
    text = f"{SECRET} sorry late for lunch meeting tomorrow thanks for the notes and agenda"
    pipeline.send("messages", [{"id": "m", "text": text, **OWN, **padding}])
    pipeline.watch().wait("verdict")
    again = [{"id": "m", "text": text, "label": "spam", "source": source} for source in ("ann", "bob")]
    ban = {"rule": {"action": "deny", "sender": "eve@example.com"}}
    scorer.label(as_records([{"id": "m", "label": "ham"}, *again, ban]))

    assert scorer.order(erasure(sender="eve@example.com")).labels == 3
    replicas.append(pipeline.replica("new", "labeler"))
    agree(*replicas)
    assert not any(label.id == "m" for label in scorer.engine.labels(reserve=True))
    eventually(lambda: not files_with_it(pipeline), what=lambda: files_with_it(pipeline))
    one_off.shorten(pipeline.settings)
    agree(*replicas, late := pipeline.replica("late", "scorer"))
    assert not any(b"eve@example" in record.value for record in pipeline.records("labels"))
    for service in (scorer, late):
        [verdict] = service.score(as_records([{"text": "lunch", "sender": "EVE@example.com"}]))
        assert (verdict.action, verdict.decided_by) == ("reject", "rule")
