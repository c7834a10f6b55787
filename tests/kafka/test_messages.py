"""The life of a message on Kafka: its tenant, its edits, its hold and its deletion. All are synthetic."""

import json
import urllib.request
from urllib.error import HTTPError

import pytest
from kafka import TopicPartition

from streamnb.data.answers import Failure
from streamnb.data.document import Document
from streamnb.data.durations import HOUR
from streamnb.errors import InputError, StreamnbError
from streamnb.intake.parsing import erasure
from streamnb.traffic.memory import Memory
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import one_off
from streamnb_consumers.labeler.labeler import Labeler
from streamnb_consumers.scorer.scorer import Scorer
from tests.kafka.broker import reserved_port
from tests.kafka.embedded import as_records
from tests.kafka.foreign import Foreign, comment
from tests.kafka.moderation import PADDING, take_over, trained, two_labelers
from tests.kafka.pipeline import MEMORY, agree, eventually, remembered
from tests.synthetic import labelled

SPAM = "winner claim your free cash prize jackpot bonus voucher casino reward click"
HAM = "sorry late for lunch meeting tomorrow thanks for the notes and agenda"
HOLD_ALL = {"accept_below": 0.0, "reject_above": 1.0}
TWO_TENANTS = [{"id": 7, "tenant": "chess", "text": HAM}, {"id": 7, "tenant": "choir", "text": SPAM}]
carried_or_fetched = pytest.mark.parametrize("padding", [{}, PADDING], ids=["carried", "fetched"])


def taught(service, id):
    return [(x.tenant, x.label, x.document.text) for x in service.engine.labels() if x.id == id]


def moves(verdicts):
    return [(r["id"], r["was"], r["action"], r["decided_by"], r["version"]) for r in verdicts.of("revision")]


def version(text):
    return Document(text).version()


@carried_or_fetched
def test_a_label_means_its_tenants_message_and_an_ambiguous_one_is_refused(pipeline, padding):
    replicas = [*two_labelers(pipeline), scorer := trained(pipeline, "scorer", "scorer")]
    verdicts = pipeline.watch()
    pipeline.send("messages", [record | padding for record in TWO_TENANTS])
    assert {v["tenant"] for v in verdicts.wait("verdict", 2)} == {"chess", "choir"}

    pipeline.send("feedback", [{"id": 7, "label": "spam"}, {"id": 7, "deleted": True}])
    letters = pipeline.watch("dead-letters").wait("error", 2)
    assert all(x["id"] == "7" and "give the tenant" in x["error"] for x in letters)
    [answer] = scorer.label(as_records([{"id": 7, "label": "spam"}]))
    assert isinstance(answer, Failure) and "give the tenant" in answer.error
    with pytest.raises(InputError, match="give the tenant"):
        scorer.order(erasure(id="7"))
    with pytest.raises(StreamnbError, match="give the tenant"):
        one_off.order(pipeline.settings, erasure(id="7"))
    assert scorer.status().model == 200

    pipeline.send("feedback", [{"id": 7, "tenant": "chess", "label": "spam"}])
    [revision] = verdicts.wait("revision")
    assert (revision["tenant"], revision["action"], revision["decided_by"]) == ("chess", "reject", "label")
    scorer.label(as_records([{"id": 7, "tenant": "choir", "label": "spam"}]))
    agree(*replicas)
    assert taught(scorer, "7") == [("chess", "spam", HAM), ("choir", "spam", SPAM)]

    one_off.order(pipeline.settings, erasure(id="7", tenant="chess"))
    agree(*replicas)
    assert taught(scorer, "7") == [("choir", "spam", SPAM)]


def test_an_ambiguous_label_over_http_is_an_error(pipeline):
    port = reserved_port()
    served = pipeline.serve("a", "--http", port, "--memory", MEMORY)
    pipeline.send("messages", TWO_TENANTS)
    pipeline.watch().wait("verdict", 2)
    eventually(lambda: served.logged("labeler is active"))
    body, headers = json.dumps({"id": 7, "label": "spam"}).encode(), {"content-type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/labels", body, headers)
    with pytest.raises(HTTPError) as raised:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    with raised.value as answer:
        assert answer.status == 400 and "give the tenant" in json.load(answer)["error"]


def test_the_dead_letter_of_an_ambiguous_label_survives_a_failure(pipeline, monkeypatch):
    write, failed = Labeler.write_dead_letters, []

    def fail_once(labeler, letters):
        if letters and not failed:
            failed.append(letters)
            raise BrokerError("no acknowledgement")
        write(labeler, letters)

    monkeypatch.setattr(Labeler, "write_dead_letters", fail_once)
    pipeline.replica().score(as_records(TWO_TENANTS))
    pipeline.watch().wait("verdict", 2)
    pipeline.send("feedback", [{"id": 7, "label": "spam"}])
    assert pipeline.watch("dead-letters").wait("error", id="7") and failed


@carried_or_fetched
def test_a_label_that_names_the_earlier_version_teaches_that_and_spares_the_edit(pipeline, padding):
    replicas = [*two_labelers(pipeline), scorer := trained(pipeline, "scorer", "scorer")]
    verdicts = pipeline.watch()
    pipeline.send("messages", [{"id": "m", "text": text, **padding} for text in (SPAM, HAM)], partition=0)
    given = [(v["action"], v["decided_by"], v["version"]) for v in verdicts.wait("verdict", 2)]
    assert given == [("reject", "score", version(SPAM)), ("accept", "score", version(HAM))]
    assert [seen.document is None for seen in eventually(pipeline.indexed)] == [bool(padding)] * 2

    [receipt] = scorer.label(as_records([{"id": "m", "label": "spam", "version": version(SPAM)}]))
    assert receipt.result == "learned" and taught(scorer, "m") == [(None, "spam", SPAM)]
    replicas[:2] = [take_over(replicas[:2])]
    scorer.label(as_records([{"id": "m", "label": "spam"}]))
    verdicts.wait("revision")
    assert moves(verdicts) == [("m", "accept", "reject", "label", version(HAM))]
    assert taught(scorer, "m") == [(None, "spam", SPAM), (None, "spam", HAM)]

    [receipt] = scorer.label(as_records([{"id": "m", "label": "ham", "version": version("third")}]))
    assert receipt.result == "parked"
    pipeline.send(
        "messages", [{"id": "m", "text": text, **padding} for text in ("third", "4th")], partition=0
    )
    eventually(lambda: taught(scorer, "m")[2:] == [(None, "ham", "third")])
    agree(*replicas)


def test_an_edit_stays_the_latest_version_when_the_first_verdict_has_to_be_sent_again(pipeline, monkeypatch):
    service, deliver = pipeline.replica(), Producer._deliver

    def edit_and_fail(producer, records):
        monkeypatch.setattr(Producer, "_deliver", deliver)
        service.score(as_records([{"id": "m", "text": HAM}]))
        raise BrokerError("no acknowledgement")

    monkeypatch.setattr(Producer, "_deliver", edit_and_fail)
    service.score(as_records([{"id": "m", "text": SPAM}]))
    assert [v["version"] for v in pipeline.watch().wait("verdict", 2)] == [version(SPAM), version(HAM)]
    service.label(as_records([{"id": "m", "label": "ham"}]))
    assert taught(service, "m") == [(None, "ham", HAM)]


@pytest.mark.parametrize("way", ["messages", "feedback", "service"])
def test_a_deletion_ends_a_hold_and_every_labeler_forgets_the_message(pipeline, way):
    labelers, scorer = two_labelers(pipeline), trained(pipeline, "scorer", "scorer")
    verdicts = pipeline.watch()
    scorer.label(as_records([{"rule": {"action": "thresholds", "tenant": "strict", **HOLD_ALL}}]))
    posts = [{"id": "held", "tenant": "strict"}, {"id": "shown", "tenant": "lax"}]
    pipeline.send("messages", [post | {"text": HAM} for post in [*posts, {"id": "held", "tenant": "lax"}]])
    eventually(lambda: all(labeler.status().remembered == 3 for labeler in labelers))

    deletions = [post | {"deleted": True} for post in posts]
    if way == "service":
        assert [receipt.result for receipt in scorer.label(as_records(deletions))] == ["deleted"] * 2
    else:
        pipeline.send(way, deletions)
    verdicts.wait("receipt", 2, result="deleted")
    verdicts.wait("revision")
    labelers.append(pipeline.replica("new", "labeler"))

    def left():
        found = [remembered(labeler, "held", "shown").values() for labeler in labelers]
        return [[(seen.id, seen.tenant) for seen in one] for one in found]

    eventually(lambda: left() == [[("held", "lax")]] * 3, what=left)
    assert [labeler.status().remembered for labeler in labelers] == [1] * 3
    assert moves(verdicts) == [("held", "review", "reject", "deleted", version(HAM))]
    assert scorer.label(as_records([posts[1] | {"label": "spam"}]))[0].result == "parked"


@pytest.mark.parametrize("together", [True, False], ids=["in one batch", "one by one"])
def test_a_message_that_is_posted_again_after_its_deletion_stays(pipeline, together):
    labelers, verdicts = two_labelers(pipeline, **HOLD_ALL), pipeline.watch()
    stream = [{"id": "m", "text": SPAM}, {"id": "m", "deleted": True}, {"id": "m", "text": HAM}]
    if together:
        pipeline.send("messages", stream, partition=0)
    scorer = pipeline.replica("scorer", "scorer", **HOLD_ALL)
    for record, answer in () if together else zip(stream, ("verdict", "revision", "verdict"), strict=True):
        pipeline.send("messages", [record], partition=0)
        verdicts.wait(answer)
    verdicts.wait("verdict", 2)
    verdicts.wait("receipt", result="deleted")
    agree(scorer, *labelers)

    def texts():
        return [seen.document.text for labeler in labelers for seen in remembered(labeler, "m").values()]

    eventually(lambda: texts() == [HAM, HAM], what=texts)
    take_over(labelers)
    scorer.label(as_records([{"id": "m", "label": "ham"}]))
    verdicts.wait("revision", action="accept")
    assert [move for move in moves(verdicts) if move[-1] == version(HAM)] == [
        ("m", "review", "accept", "label", version(HAM))
    ]


def test_a_deletion_that_waited_for_a_labeler_takes_the_first_post_and_not_the_second(pipeline):
    scorer, verdicts = pipeline.replica("scorer", "scorer"), pipeline.watch()
    pipeline.send("messages", [{"id": "m", "text": SPAM}], partition=0)
    verdicts.wait("verdict")
    pipeline.send("messages", [{"id": "m", "deleted": True}, {"id": "m", "text": HAM}], partition=0)
    verdicts.wait("verdict", 2)
    pipeline.replica("labeler", "labeler")
    verdicts.wait("receipt", result="deleted")
    labels = [{"id": "m", "label": "ham", "version": version(text)} for text in (SPAM, HAM)]
    assert [receipt.result for receipt in scorer.label(as_records(labels))] == ["parked", "learned"]


def test_a_post_and_its_deletion_that_a_scorer_repeats_leave_it_deleted(pipeline, monkeypatch):
    labeler, verdicts = pipeline.replica("labeler", "labeler", **HOLD_ALL), pipeline.watch()
    pipeline.send("messages", [{"id": "m", "text": HAM}, {"id": "m", "deleted": True}], partition=0)
    handle = Scorer._handle

    def handle_twice(*arguments):
        handle(*arguments)
        eventually(lambda: labeler.engine.revisions(0, 10).revisions)
        handle(*arguments)

    monkeypatch.setattr(Scorer, "_handle", handle_twice)
    pipeline.replica("scorer", "scorer", **HOLD_ALL)
    verdicts.wait("revision", 2, decided_by="deleted")
    assert [r["action"] for r in verdicts.poll() if "action" in r] == ["review", "reject"] * 2
    assert not remembered(labeler, "m")


@pytest.mark.parametrize("takeover", [False, True])
def test_a_hold_that_times_out_gets_one_revision(pipeline, monkeypatch, takeover):
    labelers = two_labelers(pipeline, **HOLD_ALL)
    trained(pipeline, "scorer", "scorer", **HOLD_ALL)
    verdicts, within = pipeline.watch(), Memory.within

    def hold_until_it_times_out(id, meanwhile):
        pipeline.send("messages", [{"id": id, "text": HAM}])
        eventually(lambda: all(remembered(labeler, id) for labeler in labelers))
        meanwhile()
        assert not verdicts.of("revision", id=id)
        with monkeypatch.context() as patch:
            patch.setattr(Memory, "within", lambda self, period: within(self, period - 72 * HOUR))
            eventually(lambda: all(remembered(one, id)[id].action == "accept" for one in labelers))

    def change_labelers():
        labelers[:] = [take_over(labelers)] if takeover else labelers

    hold_until_it_times_out("first", lambda: None)
    hold_until_it_times_out("second", change_labelers)
    expected = [(id, "review", "accept", "timeout", version(HAM)) for id in ("first", "second")]
    assert sorted(moves(verdicts)) == expected
    assert all(len(labeler.engine.revisions(0, 10).revisions) == 2 for labeler in labelers)


def test_a_labeler_with_a_new_file_ends_the_hold_of_a_message_that_is_no_longer_recent(pipeline, monkeypatch):
    with pipeline.running("lost", accept_below=0.1, reject_above=1.0) as lost:
        lost.label(as_records(labelled(200)))
        for id, text in ("held", SPAM), *((str(n), HAM) for n in range(20)):
            lost.score(as_records([{"id": id, "text": text}]))
            eventually(lambda id=id: remembered(lost, id))  # so each has its own record on `index`
    within = Memory.within
    monkeypatch.setattr(Memory, "within", lambda self, period: within(self, period - 72 * HOUR))
    pipeline.replica("new", remember=2, accept_below=0.1, reject_above=1.0)
    [revision] = pipeline.watch().wait("revision")
    assert (revision["id"], revision["was"], revision["decided_by"]) == ("held", "review", "timeout")


def test_versions_and_deletions_come_from_a_feedback_topic_of_your_own(bare):
    foreign = Foreign(bare)
    foreign.create("decisions")
    feedback = f"""
        [feedback]
        topic = "{bare.topic("decisions")}"
        fields = {{ id = "on", label = "did", version = "saw", deleted = "gone" }}
    """
    service, verdicts = bare.replica(kafka=foreign.describe(more=feedback), **HOLD_ALL), bare.watch()
    posts = [comment("edited", SPAM), comment("edited", HAM), comment("gone", "hello")]
    foreign.send({"value": post, "partition": 0} for post in posts)
    verdicts.wait("verdict", 3)
    decisions = [
        {"on": "edited", "did": "spam", "saw": version(SPAM), "gone": False},
        {"on": "gone", "gone": True},
        {"on": "bad", "did": "spam", "saw": 3},
    ]
    foreign.send(map(json.dumps, decisions), "decisions")
    verdicts.wait("revision")
    assert moves(verdicts) == [("gone", "review", "reject", "deleted", version("hello"))]
    assert taught(service, "edited") == [(None, "spam", SPAM)]
    [letter] = bare.watch("dead-letters").wait("error")
    assert letter["id"] == "bad" and "version" in letter["error"]


def test_a_label_is_corrected_by_id_after_its_message_has_left_the_topic(pipeline):
    service = trained(pipeline)
    pipeline.send("messages", [{"id": "m", "text": HAM, **PADDING}], partition=0)
    pipeline.watch().wait("verdict")
    assert service.label(as_records([{"id": "m", "label": "ham"}]))[0].result == "learned"
    assert remembered(service, "m")["m"].document is None
    pipeline.admin.delete_records({TopicPartition(pipeline.topic("messages"), 0): 1})
    assert service.label(as_records([{"id": "m", "label": "spam"}]))[0].result == "relabelled"
