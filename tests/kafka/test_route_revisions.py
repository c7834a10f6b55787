"""Routes follow releases, pulls, edits and tombstones."""

import json

import msgspec
import pytest
from kafka import TopicPartition

from streamnb.engine.replica import Replica
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.labeler.mover import Mover
from streamnb_consumers.log.log_records import FORMAT_VERSION
from streamnb_consumers.wire import index
from tests.kafka.embedded import as_records
from tests.kafka.foreign import FIELDS, Foreign, as_sent, comment, compacted
from tests.kafka.moderation import DOUBTFUL, label, post, take_over, trained, two_labelers, views
from tests.kafka.pipeline import eventually, metric, remembered
from tests.synthetic import labelled

GOOD, SPAM = "thanks for lunch and dinner at home with mum", "win a free cash prize"
THRESHOLDS = {"accept_below": 0.1, "reject_above": 0.9}


def values(bare, kind, count):
    eventually(lambda: len(bare.records(kind)) >= count, what=lambda: len(bare.records(kind)))
    return [record.value for record in bare.records(kind)]


@pytest.fixture
def keyed(bare):
    return Foreign(bare, 1, cleanup_policy="compact")


@pytest.mark.parametrize(("text", "was"), [(DOUBTFUL, "review"), (SPAM, "reject")])
def test_a_released_record_reaches_the_clean_topic_as_it_came(bare, text, was):
    foreign = Foreign(bare)
    service = trained(bare, kafka=foreign.describe(), **THRESHOLDS)
    post(foreign, "m", text, unread="x" * 2000)
    assert len(foreign.routed()[was]) == 1
    label(service, "m", "ham")
    [released], [original] = eventually(lambda: bare.records("clean")), bare.records("comments")
    assert as_sent(released, 3) == as_sent(original) and released.partition == original.partition
    names, (action, verdict, revision) = zip(*released.headers[-3:], strict=True)
    assert names == ("streamnb-action", "streamnb-verdict", "streamnb-revised") and action == b"accept"
    assert [json.loads(revision)] == bare.watch().wait("revision", id="m", was=was, action="accept")
    assert json.loads(verdict).items() >= {"action": "accept", "decided_by": "label", "offset": 0}.items()


def test_a_pulled_record_reaches_the_reject_route_and_a_plain_clean_topic_gets_no_tombstone(bare):
    foreign = Foreign(bare)
    service = trained(bare, kafka=foreign.describe(), **THRESHOLDS)
    value = post(foreign, "m", GOOD)
    label(service, "m", "spam")
    bare.watch().wait("revision", id="m", was="accept", action="reject")
    assert values(bare, "spam", 1) == values(bare, "clean", 1) == [value]


def test_compacted_routes_hold_what_has_their_action_through_a_release_an_edit_a_pull_and_a_tombstone(
    bare, keyed
):
    service = trained(bare, kafka=keyed.describe(), **THRESHOLDS)

    def become(**expected):
        wanted = {action: {b"m": value} for action, value in expected.items()}
        eventually(lambda: views(keyed) == wanted, what=lambda: views(keyed))

    become(review=(first := post(keyed, "m", DOUBTFUL)))
    label(service, "m", "ham")
    become(accept=first)
    become(accept=(edit := post(keyed, "m", GOOD)))
    label(service, "m", "spam")
    become(reject=edit)
    assert values(bare, "clean", 3) == [first, edit, None]
    keyed.send([{"value": None, "key": "m"}])
    become()
    bare.watch().wait("receipt", id="m", result="deleted")
    assert not remembered(service, "m") and not bare.records("dead-letters")


def test_a_tombstone_deletes_the_held_message_of_its_key_and_spares_one_posted_again(bare):
    foreign = Foreign(bare, 1)
    settings = foreign.describe(FIELDS + 'tenant = "room"')
    events = [("k1", "gone"), ("k2", "again"), ("k3", "stays"), ("k1", None), ("k2", None), ("k2", "again")]
    foreign.send({"key": key, "value": id and comment(id, DOUBTFUL, room="r")} for key, id in events)
    service, verdicts = bare.replica(kafka=settings), bare.watch()
    verdicts.wait("revision", id="gone", tenant="r", decided_by="deleted")
    eventually(lambda: remembered(service, "gone", "again", "stays").keys() == {"again", "stays"})
    assert [(r.key, r.value) for r in bare.records("clean")] == [(b"k1", None), (b"k2", None)]
    assert [receipt["id"] for receipt in verdicts.of("receipt")] == ["gone"]
    assert not bare.records("spam") and not bare.records("dead-letters")


def displaced(service):
    with service.engine.query() as tables:
        return tables.record_keys.displaced()


@pytest.mark.parametrize("edit", [SPAM, DOUBTFUL])
def test_no_edit_keeps_an_accepted_text_on_the_clean_topic_once_its_message_is_rejected(bare, keyed, edit):
    service = trained(bare, kafka=keyed.describe(), **THRESHOLDS)
    first, second = post(keyed, "m", GOOD), post(keyed, "m", edit)
    if edit == DOUBTFUL:
        eventually(lambda: remembered(service, "m")["m"].action == "review")
        eventually(lambda: not displaced(service))
        assert compacted(bare.records("clean")) == {b"m": first}
        label(service, "m", "spam")
    eventually(lambda: views(keyed) == {"reject": {b"m": second}})


def test_a_held_text_leaves_the_review_route_when_its_edit_is_accepted(bare, keyed):
    trained(bare, kafka=keyed.describe(), **THRESHOLDS)
    first, second = post(keyed, "m", DOUBTFUL), post(keyed, "m", GOOD)
    assert values(bare, "held", 2) == [first, None] and values(bare, "clean", 1) == [second]


def test_a_revision_leaves_a_key_alone_that_a_later_message_has_taken(bare, keyed):
    service = trained(bare, kafka=keyed.describe(), **THRESHOLDS)
    sent = [post(keyed, "old", GOOD, "ann"), post(keyed, "new", "thanks for the meeting notes", "ann")]
    label(service, "old", "spam")
    bare.watch().wait("revision", id="old")
    assert values(bare, "clean", 2) == sent and not bare.records("dead-letters")


@pytest.mark.parametrize("step", ["_compacted_ends", "_moves"])
@pytest.mark.parametrize("later", [None, comment("m", GOOD)], ids=["tombstone", "edit"])
def test_what_comes_during_a_release_has_the_last_word(bare, keyed, monkeypatch, step, later):
    original = getattr(Mover, step)

    def overtaken(*arguments):
        monkeypatch.setattr(Mover, step, original)
        result = original(*arguments)
        keyed.send([{"key": "m", "value": later}])
        eventually(lambda: bare.records("clean"))
        return result

    service = trained(bare, kafka=keyed.describe(), **THRESHOLDS)
    post(keyed, "m", DOUBTFUL)
    post(keyed, "witness", "blurgle frotz")
    monkeypatch.setattr(Mover, step, overtaken)
    label(service, "m", "ham")
    eventually(lambda: bare.records("clean"))
    label(service, "witness", "spam")
    bare.watch().wait("revision", id="witness")
    assert compacted(bare.records("clean")).get(b"m") == later


@pytest.mark.parametrize(("labelled_as", "action"), [(None, "accept"), ("spam", "reject")])
def test_a_repeat_with_another_action_is_settled_by_a_revision(bare, keyed, labelled_as, action):
    """As when a frozen scorer tells the labelers of its verdict after another has given its own."""
    service, verdicts = trained(bare, kafka=keyed.describe(), **THRESHOLDS), bare.watch()
    value = post(keyed, "m", DOUBTFUL)
    if labelled_as:
        label(service, "m", labelled_as)
        verdicts.wait("revision")
    [late] = bare.indexed()
    late.action, late.held, late.readings[0].spam = "accept", None, 0.01
    bare.send("index", [msgspec.msgpack.encode(index.Page(FORMAT_VERSION, [(late, 2)]))])
    assert verdicts.wait("revision", 1 + bool(labelled_as))[-1]["action"] == action
    assert views(keyed) == {action: {b"m": value}}
    assert not labelled_as or not any(record.value for record in bare.records("clean"))


def repeat_after(step, keyed, monkeypatch, was):
    """As when a frozen scorer wakes after this step of a revision, and routes the one record again."""
    [routed], [repeat], original = keyed.routed()[was], keyed.pipeline.indexed(), getattr(Mover, step)
    repeat.time += 1  # a second verdict on the same record

    def overtaken(*arguments):
        monkeypatch.setattr(Mover, step, original)
        result = original(*arguments)
        keyed.send([{"topic": routed.topic, "key": "m", "value": routed.value, "headers": routed.headers}])
        keyed.pipeline.send("index", [msgspec.msgpack.encode(index.Page(FORMAT_VERSION, [(repeat, 2)]))])
        return result

    monkeypatch.setattr(Mover, step, overtaken)


@pytest.mark.parametrize(("text", "was"), [(GOOD, "accept"), (DOUBTFUL, "review")])
@pytest.mark.parametrize("step", ["_moves", "_deliver"])
def test_a_repeat_during_a_revision_leaves_the_old_route_too(bare, keyed, monkeypatch, step, text, was):
    service = trained(bare, kafka=keyed.describe(), **THRESHOLDS)
    value = post(keyed, "m", text)
    repeat_after(step, keyed, monkeypatch, was)
    label(service, "m", "spam")
    bare.watch().wait("revision", id="m", was=was, action="reject")
    eventually(lambda: views(keyed) == {"reject": {b"m": value}}, what=lambda: views(keyed))


@pytest.mark.parametrize("then", ["label", "edit"])
def test_a_repeat_leaves_its_route_although_the_message_changes_again(bare, keyed, monkeypatch, then):
    service, settle = trained(bare, kafka=keyed.describe(), **THRESHOLDS), Replica.restate
    posted = [post(keyed, "m", DOUBTFUL)]

    def overtaken(*arguments):
        monkeypatch.setattr(Replica, "restate", settle)
        if then == "label":
            label(service, "m", "spam")
        else:
            posted.append(post(keyed, "m", SPAM))
            eventually(lambda: remembered(service, "m")["m"].action == "reject")
        settle(*arguments)

    monkeypatch.setattr(Replica, "restate", overtaken)
    repeat_after("_deliver", keyed, monkeypatch, "review")
    label(service, "m", "ham")
    eventually(lambda: views(keyed) == {"reject": {b"m": posted[-1]}}, what=lambda: views(keyed))


def test_a_hold_that_times_out_is_routed(bare):
    foreign = Foreign(bare)
    bare.replica(kafka=foreign.describe(), hold_hours=0.0003)
    value = post(foreign, "m", DOUBTFUL)
    assert values(bare, "clean", 1) == values(bare, "held", 1) == [value]


def test_held_and_rejected_records_can_be_released_after_the_others_are_forgotten(bare):
    foreign = Foreign(bare, 1)
    service = trained(bare, kafka=foreign.describe(), remember=5, **THRESHOLDS)
    sent = [post(foreign, "held", DOUBTFUL), post(foreign, "rejected", SPAM)]
    foreign.send(comment(n, GOOD) for n in range(20))
    eventually(lambda: remembered(service, "19") and not remembered(service, "0"))
    service.engine._memory.forget_routed()
    service.label(as_records([{"id": id, "label": "ham"} for id in ("held", "rejected")]))
    assert sorted(values(bare, "clean", 22)[20:]) == sent

    foreign.send(comment(f"flood{n}", "claim your casino bonus now") for n in range(30))
    eventually(lambda: remembered(service, "flood29"))
    service.engine._memory.forget_routed()
    assert service.status().remembered <= 5 + 5 + 1


def test_a_labeler_with_a_new_file_knows_every_hold(bare):
    foreign = Foreign(bare, 1)
    with bare.running("old", kafka=foreign.describe(), **THRESHOLDS) as old:
        old.label(as_records(labelled(200)))
        value = post(foreign, "held", DOUBTFUL)
        for n in range(20):
            post(foreign, str(n), GOOD)
    label(bare.replica("new", kafka=foreign.describe(), remember=2, **THRESHOLDS), "held", "ham")
    assert values(bare, "clean", 21)[-1] == value


@pytest.mark.parametrize("taken_back", [False, True])
@pytest.mark.parametrize("topic", ["clean", "verdicts"])
def test_a_standby_finishes_the_release_that_the_active_labeler_had_begun(
    bare, keyed, monkeypatch, topic, taken_back
):
    labelers = two_labelers(bare, kafka=keyed.describe())
    scorer = bare.replica("scorer", "scorer", kafka=keyed.describe())
    value, deliver, struck = post(keyed, "m", DOUBTFUL), Producer._deliver, []

    def failing(producer, outgoing):
        if outgoing[0].topic == bare.topic(topic) and b"receipt" not in outgoing[0].value:
            struck.append(outgoing)
            raise BrokerError("the broker is gone")
        return deliver(producer, outgoing)

    monkeypatch.setattr(Producer, "_deliver", failing)
    label(scorer, "m", "ham")
    eventually(lambda: struck)
    if taken_back:
        scorer.label(as_records([{"id": "m", "forget": True}]))
    take_over(labelers)
    monkeypatch.setattr(Producer, "_deliver", deliver)
    bare.watch().wait("revision", id="m", action=(action := "review" if taken_back else "accept"))
    assert views(keyed) == {action: {b"m": value}}


def test_a_release_whose_record_has_left_the_input_is_reported(bare):
    foreign = Foreign(bare, 1)
    service = bare.replica(kafka=foreign.describe())
    post(foreign, "m", DOUBTFUL)
    bare.admin.delete_records({TopicPartition(bare.topic("comments"), 0): -1})
    label(service, "m", "ham")
    [letter] = bare.watch("dead-letters").wait("error", id="m", offset=0)
    assert "revision to accept was not routed" in letter["error"]
    assert metric(service, "unrouted_records_total") == 1


def test_no_text_and_no_sender_is_on_verdicts(bare):
    foreign, words = Foreign(bare), (b"quorx", b"dinner", b"annabel")
    service = trained(bare, kafka=foreign.describe(FIELDS + 'sender = "by"'), **THRESHOLDS)
    post(foreign, "held", DOUBTFUL, by="annabel")
    post(foreign, "large", GOOD, by="annabel", unread="x" * 2000)
    service.score(as_records([{"id": "http", "text": DOUBTFUL, "sender": "annabel"}]), explain=True)
    service.label(as_records([{"id": "large", "label": "spam", "report": True, "source": "user:1"}]))
    label(service, "large", "spam")
    bare.watch().wait("revision", id="large", action="reject")
    records = bare.records("verdicts")
    assert not [r for r in records if any(word in r.value for word in words)]
    assert {name for record in records for name, _ in record.headers} <= {"streamnb-ticket"}
    assert all(any(word in record.value for record in bare.records("index")) for word in words[::2])
