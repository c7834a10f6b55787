"""Waves across scorers, and revisions on `verdicts`. All messages are synthetic."""

import threading
from datetime import timedelta

import msgspec
import pytest

from streamnb.engine.revising import Reviser
from streamnb.intake.parsing import erasure
from streamnb.ledger.entries import Revoke
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.labeler import announcer
from streamnb_consumers.labeler.announcer import Announcer
from streamnb_consumers.labeler.indexer import Indexer
from streamnb_consumers.wire import index
from tests.kafka.embedded import as_records
from tests.kafka.moderation import (
    PADDING,
    actions,
    become,
    held,
    is_active,
    settled,
    take_over,
    trained,
    two_labelers,
)
from tests.kafka.pipeline import eventually, has_causes, metric, remembered
from tests.synthetic import labelled, unlabelled
from tests.traffic.copies import START, copies


def test_a_wave_that_no_scorer_sees_alone_is_held_by_all_and_pulled_by_one_label(pipeline):
    labeler = trained(pipeline, "labeler", "labeler", hold_waves=True)
    scorers = [pipeline.replica(name, "scorer", hold_waves=True) for name in "ab"]
    verdicts, wave = pipeline.watch(), copies(10)
    for scorer, share in zip(scorers, (wave[:3], wave[3:6]), strict=True):
        assert {(v.action, v.wave) for v in scorer.score(as_records(share))} == {("accept", None)}
    become(verdicts, wave[:6], "review")
    [item] = eventually(lambda: held(labeler))

    [note, *_] = eventually(lambda: [r for r in pipeline.records("labels") if b'"waves"' in r.value])
    eventually(lambda: all(scorer._follower.offset > note.offset for scorer in scorers))
    later = [scorer.score(as_records([copy]))[0] for scorer, copy in zip(scorers, wave[6:], strict=False)]
    assert {(v.action, v.wave.id) for v in later} == {("review", item.verdict.wave.id)}
    assert all(v.wave.senders > 5 for v in later)

    pipeline.send("feedback", [{"id": "copy0", "label": "spam"}])
    become(verdicts, wave[:8], "reject")
    assert len(verdicts.of("revision")) == 6 + 8


def test_a_short_advert_from_new_accounts_is_a_wave_and_a_cheer_from_regulars_is_not(pipeline):
    labeler, verdicts = trained(pipeline, "labeler", "labeler", hold_waves=True), pipeline.watch()
    scorers = [pipeline.replica(name, "scorer", hold_waves=True) for name in "ab"]

    def post(prefix, who, texts, hour):
        """Each sender keeps to one scorer. Returns the records, which were all accepted."""
        time = (START + timedelta(hours=hour)).isoformat()
        records = [
            {"id": f"{prefix}{n}", "sender": f"{who}{n}", "text": text, "time": time}
            for n, text in enumerate(texts)
        ]
        for share, scorer in enumerate(scorers):
            found = scorer.score(as_records(records[share::2]))
            assert {(v.action, v.wave) for v in found} == {("accept", None)}
        return records

    chat = [record["text"] for record in labelled(200) if record["label"] == "ham"]
    for hour in range(3):
        post(f"chat{hour}-", "regular", chat[12 * hour :][:12], hour)
    post("cheer", "regular", ["football weekend thanks"] * 12, 3)
    advert = post("advert", "new", ["coffee movie home"] * 6, 3)  # the model sees no harm in these words
    become(verdicts, advert, "review")
    eventually(lambda: labeler.status().remembered == 54)
    eventually(lambda: [item.held for item in held(labeler)] == [6], what=lambda: held(labeler))
    assert {revision["id"] for revision in verdicts.of("revision")} == {record["id"] for record in advert}


def test_a_ham_label_on_a_much_edited_copy_releases_the_wave_on_a_scorer_too(pipeline):
    trained(pipeline, "labeler", "labeler", hold_waves=True)
    scorer, verdicts, wave = (
        pipeline.replica("scorer", "scorer", hold_waves=True),
        pipeline.watch(),
        copies(60),
    )
    for number, record in enumerate(wave):
        record["text"] += f" {number}zq{number} v{number}wk{number} j{number}xy{number}"
    scorer.score(as_records(wave[:50]))
    become(verdicts, wave[:50], "review")
    scorer.label(as_records([{"id": "copy49", "label": "ham"}]))
    assert {verdict.action for verdict in scorer.score(as_records(wave[50:]))} == {"accept"}
    become(verdicts, wave, "accept")


def test_one_process_counts_each_copy_once_under_one_id_even_without_their_text(pipeline):
    service, verdicts = trained(pipeline, hold_waves=True), pipeline.watch()
    greetings = copies(20, text="good morning", prefix="greeting")
    pipeline.send("messages", [record | PADDING for record in [*copies(100), *greetings]], partition=0)
    become(verdicts, copies(100), "review")
    eventually(lambda: service.status().remembered == 120)
    [item] = held(service)
    assert (item.verdict.wave.copies, item.verdict.wave.senders) == (100, 100)
    assert {revision["id"] for revision in verdicts.of("revision")} == {f"copy{n}" for n in range(4)}
    eventually(lambda: remembered(service, "copy0")["copy0"].document)  # for the queue to show


@pytest.mark.parametrize("padding", [{}, PADDING], ids=["carried", "fetched"])
def test_one_label_revises_its_near_copies_and_no_others_and_erasure_reaches_the_feeds(pipeline, padding):
    labelers = [trained(pipeline), pipeline.replica("standby", "labeler")]
    verdicts, wave = pipeline.watch(), copies(200, tenant="acme")
    others = [record | {"sender": record["id"]} for record in unlabelled(labelled(200, seed=1, prefix="o"))]
    pipeline.send("messages", [record | padding for record in wave + others])
    become(verdicts, wave, "accept")
    verdicts.wait("verdict", 400)
    pipeline.send("feedback", [{"id": "copy7", "label": "spam"}])
    become(verdicts, wave, "reject")
    assert {(r["id"], r["tenant"]) for r in verdicts.of("revision")} == {(r["id"], "acme") for r in wave}

    def feeds():
        return [len(service.engine.revisions(0, 1000).revisions) for service in labelers]

    eventually(lambda: feeds() == [200, 200], what=feeds)
    labelers[0].order(erasure(sender="copy-bot3"))
    eventually(lambda: feeds() == [199, 199], what=feeds)


def test_a_write_that_fails_is_tried_again(pipeline, monkeypatch):
    send, failed = Announcer.send, []

    def fail_once(worker, changes):
        if not failed:
            failed.append(changes)
            raise BrokerError("no acknowledgement")
        send(worker, changes)

    monkeypatch.setattr(Announcer, "send", fail_once)
    service = trained(pipeline)
    service.score(as_records(copies(20)))
    service.label(as_records([{"id": "copy0", "label": "spam"}]))
    become(pipeline.watch(), copies(20), "reject")
    assert failed


def test_a_revision_that_two_labelers_write_at_a_takeover_is_in_the_feed_once(pipeline, monkeypatch):
    service, send = trained(pipeline), Announcer.send

    def hear_the_other_and_send(worker, changes):
        worker.replica.store_revisions([change.revised for change in changes], [])
        send(worker, changes)

    monkeypatch.setattr(Announcer, "send", hear_the_other_and_send)
    service.score(as_records(copies(20)))
    service.label(as_records([{"id": "copy0", "label": "spam"}]))
    become(pipeline.watch(), copies(20), "reject")
    eventually(lambda: not has_causes(service))
    assert len(service.engine.revisions(0, 1000).revisions) == 20


@pytest.mark.parametrize("mishap", ["restart", "reconnection"])
def test_a_labeler_reads_no_message_twice_and_so_repeats_no_revision(pipeline, monkeypatch, mishap):
    def feed(service):
        service.label(as_records([{"id": "nothing", "forget": True}]))  # it waits for the index
        return service.engine.revisions(0, 1000).revisions

    def fail_once(*_, advance=Indexer._advance):
        monkeypatch.setattr(Indexer, "_advance", advance)
        raise BrokerError("the connection is lost")

    with pipeline.running() as service:
        service.label(as_records(labelled(200)))
        service.score(as_records(copies(20)))
        service.label(as_records([{"id": "copy0", "label": "spam"}]))
        eventually(lambda: len(feed(service)) == 20)
        if mishap == "reconnection":
            monkeypatch.setattr(Indexer, "_advance", fail_once)
            eventually(lambda: metric(service, "kafka_interruptions_total", worker="indexer"))
            assert len(feed(service)) == 20 and remembered(service, "copy7")["copy7"].action == "reject"
    service = pipeline.replica()
    assert len(feed(service)) == len(pipeline.watch().of("revision")) == 20
    assert remembered(service, "copy7")["copy7"].action == "reject"


def test_a_standby_writes_the_revisions_that_its_predecessor_left_and_no_others(pipeline, monkeypatch):
    monkeypatch.setattr(announcer, "_MARK_SECONDS", 0)
    scorer, verdicts = pipeline.replica("scorer", "scorer"), pipeline.watch()
    done = copies(20)
    # Without senders these form no wave, so nothing but their own label has them judged again.
    left = copies(20, text="lunch at the office garden, train ticket on hub.example", prefix="x", sender=None)
    with pipeline.running("one", "labeler") as one, pipeline.running("two", "labeler") as two:
        settled(pipeline, one, two)
        scorer.label(as_records(labelled(200)))
        scorer.score(as_records(done + left))
        scorer.label(as_records([{"id": "copy0", "label": "spam"}]))
        become(verdicts, done, "reject")
        assert actions(verdicts)["x0"] == "accept"
        with monkeypatch.context() as patch:
            patch.setattr(Reviser, "_step", lambda *_: False)
            scorer.label(as_records([{"id": "x0", "label": "spam"}]))
            eventually(lambda: one.status().model == two.status().model == 202)
            survivor = "two" if is_active(one) else "one"
            for service in (one, two):
                service.__exit__(None, None, None)
    assert not verdicts.of("revision", id="x0")
    pipeline.replica(survivor, "labeler")
    become(verdicts, left, "reject")
    assert len(verdicts.of("revision")) == 40


def test_a_standby_drops_the_causes_that_are_done_and_takes_the_waves_id(pipeline, monkeypatch):
    monkeypatch.setattr(announcer, "_MARK_SECONDS", 0)
    labelers = [trained(pipeline, "one", "labeler"), pipeline.replica("two", "labeler")]
    scorer, wave = pipeline.replica("scorer", "scorer"), copies(30)
    eventually(lambda: is_active(labelers[0]) != is_active(labelers[1]))
    standby, later = min(labelers, key=is_active), iter(labelled(1000, seed=1, prefix="later"))
    scorer.score(as_records(wave[:20]))
    scorer.label(as_records([{"id": "copy0", "label": "spam"}]))

    def has_its_cause():
        with standby.engine.query() as tables:
            return any(cause.id == "copy0" for cause in tables.causes.oldest(1000, sweeps=False).values())

    eventually(lambda: standby.status().model == 201)
    eventually(lambda: scorer.label(as_records([next(later)])) and not has_its_cause())
    [id] = {verdict.wave.id for verdict in scorer.score(as_records(wave[20:]))}

    def ids():
        found = [remembered(service, *(record["id"] for record in wave)) for service in labelers]
        return [seen.wave for one in found for seen in one.values()]

    eventually(lambda: ids() == [id] * 60, what=ids)


def test_what_a_frozen_process_writes_late_is_put_right(pipeline):
    verdicts, wave = pipeline.watch(), copies(20)
    with pipeline.running(hold_waves=True) as service:
        service.label(as_records(labelled(200)))
        service.score(as_records(wave))
        become(verdicts, wave, "review")
        service.label(as_records([{"id": "copy0", "label": "spam"}]))
        become(verdicts, wave, "reject")
    pages = list(map(index.read, pipeline.records("index")))
    scored = next(one for page in pages for one in page.scored if one[0].id == "copy9")
    revised = next(one for page in pages for one in page.revised if one.revision.id == "copy1")
    pipeline.replica(hold_waves=True).label(as_records([{"id": "nothing", "forget": True}]))
    late = {"copy9": index.Page(3, [scored]), "copy1": index.Page(3, revised=[revised])}
    for id, page in late.items():
        first = next(
            r for r in pipeline.records("verdicts") if r.key == id.encode() and b'"review"' in r.value
        )
        pipeline.send("verdicts", [first.value], key=first.key, partition=first.partition)
        pipeline.send("index", [msgspec.msgpack.encode(page)])
        become(verdicts, wave, "reject")


def test_a_new_labeler_writes_the_revisions_that_were_pending_in_a_lost_file(pipeline, monkeypatch):
    verdicts, wave = pipeline.watch(), copies(20)
    with monkeypatch.context() as patch:
        patch.setattr(Reviser, "work", lambda *_: False)
        with pipeline.running("lost") as lost:
            lost.label(as_records(labelled(200)))
            lost.score(as_records(wave))
            lost.label(as_records([{"id": "copy0", "label": "spam"}]))
    assert not verdicts.of("revision")
    pipeline.replica("new")
    become(verdicts, wave, "reject")


def test_a_standby_that_learns_a_label_before_its_first_message_still_revises_that(pipeline, monkeypatch):
    standby, active = labelers = sorted(two_labelers(pipeline), key=is_active)
    scorer, store, learned = pipeline.replica("scorer", "scorer"), Indexer._index, threading.Event()

    def lagging(indexer, *arguments):
        if indexer.engine is standby.engine:
            learned.wait(90)
        store(indexer, *arguments)

    monkeypatch.setattr(Indexer, "_index", lagging)
    monkeypatch.setattr(active.engine._reviser, "work", lambda *_: False)
    scorer.score(as_records(first := copies(1)))
    scorer.label(as_records([{"id": "copy0", "label": "spam"}]))
    eventually(lambda: standby.engine.position == 1)
    learned.set()
    take_over(labelers)
    become(pipeline.watch(), first, "reject")


def test_a_new_labeler_knows_what_was_revised_before_it_and_restores_it(pipeline):
    verdicts, wave = pipeline.watch(), copies(20)
    with pipeline.running("old") as old:
        old.label(as_records(labelled(200)))
        old.score(as_records(wave))
        old.label(as_records([{"id": "copy0", "label": "spam"}]))
        become(verdicts, wave, "reject")
    pipeline.replica("new").label(as_records([{"id": "copy0", "label": "ham"}]))
    become(verdicts, wave, "accept")
    assert len(verdicts.of("revision", was="reject")) == 20


@pytest.mark.parametrize("takeover", [False, True])
@pytest.mark.parametrize("label, action", [("spam", "reject"), ("ham", "accept")])
def test_undoing_a_waves_label_holds_it_again(pipeline, label, action, takeover):
    labelers = two_labelers(pipeline, hold_waves=True)
    scorer, verdicts, wave = (
        trained(pipeline, "scorer", "scorer", hold_waves=True),
        pipeline.watch(),
        copies(12),
    )
    pipeline.send("messages", [record | PADDING for record in wave], partition=0)
    become(verdicts, wave, "review")
    scorer.label(as_records([{"id": "copy3", "label": label, "source": "mod", "undo_key": "k"}]))
    become(verdicts, wave, action)
    deciders = {r["id"]: r["decided_by"] for r in verdicts.of("revision", action=action)}
    assert deciders == {r["id"]: "label" if r["id"] == "copy3" else "copy" for r in wave}
    if takeover:
        labelers = [take_over(labelers)]

    assert scorer.order(Revoke(source="mod", undo_key="k")).removed == 1
    become(verdicts, wave, "review")
    assert [r["decided_by"] for r in verdicts.of("revision", was=action, action="review")][-12:] == [
        "wave"
    ] * 12
    eventually(lambda: all([item.held for item in held(labeler)] == [12] for labeler in labelers))
