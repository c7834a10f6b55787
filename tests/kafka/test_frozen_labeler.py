"""A labeler that is frozen in the middle of a release goes on with it after another has taken over."""

import threading

import pytest

from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.labeler.announcer import Announcer
from tests.kafka.embedded import as_records
from tests.kafka.foreign import Foreign
from tests.kafka.moderation import DOUBTFUL, actions, is_active, label, post, two_labelers, views
from tests.kafka.pipeline import eventually, metric, remembered


class Takeover:
    """Two labelers and a held message, `m`. Any write of the former labeler's can be made to wait or fail."""

    def __init__(self, bare, monkeypatch):
        self.bare, self.keyed = bare, Foreign(bare, 1, cleanup_policy="compact")
        self.active, self.former = sorted(two_labelers(bare, kafka=self.keyed.describe()), key=is_active)
        self.scorer = bare.replica("scorer", "scorer", kafka=self.keyed.describe())
        self.verdicts, self.value = bare.watch(), post(self.keyed, "m", DOUBTFUL)
        post(self.keyed, "witness", "blurgle frotz")
        eventually(lambda: remembered(self.former, "witness"))
        self.before = {}
        """For a labeler and a topic, what happens once before it next writes a revision there."""
        self.woken, self.written = threading.Event(), []
        deliver = Producer._deliver
        announcers = {
            worker.thread: service
            for service in (self.active, self.former)
            for worker in service._workers
            if isinstance(worker, Announcer)
        }

        def watched(producer, outgoing):
            place = announcers.get(threading.current_thread()), outgoing[0].topic.rpartition(".")[2]
            self.before.pop(place, lambda: None)()
            refused = deliver(producer, outgoing)
            self.written.append(place)
            return refused

        monkeypatch.setattr(Producer, "_deliver", watched)

    def freeze(self, topic):
        """The former labeler stops before it writes the release of `m` to this topic, and loses charge."""
        self.before[self.former, topic] = self.woken.wait
        label(self.scorer, "m", "ham")
        eventually(lambda: not self.before)
        self.former._labeler.stop()

    def give(self, **record):
        """Returns once the active labeler has written the revisions for this label on `m`."""
        self.scorer.label(as_records([{"id": "m", **record}]))
        label(self.scorer, "witness", "spam")
        self.verdicts.wait("revision", id="witness")

    def wake(self, until="clean"):
        self.written.clear()
        self.woken.set()
        eventually(lambda: (self.former, until) in self.written)

    def ends_as(self, action, value=None):
        def found():
            routes = {route: view[b"m"] for route, view in views(self.keyed).items() if b"m" in view}
            return routes, actions(self.verdicts)["m"], remembered(self.active, "m")["m"].action

        eventually(lambda: found() == ({action: value or self.value}, action, action), what=found)


@pytest.fixture
def takeover(bare, monkeypatch):
    yield (made := Takeover(bare, monkeypatch))
    made.woken.set()


def cut_off():
    raise BrokerError("the broker is gone")


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("topic", ["index", "clean"])
@pytest.mark.parametrize(("then", "action"), [({"forget": True}, "review"), ({"label": "spam"}, "reject")])
def test_a_later_label_has_the_last_word(takeover, then, action, topic, fails):
    takeover.freeze(topic)
    takeover.give(**then)
    takeover.before |= {(takeover.former, "verdicts"): cut_off} if fails else {}
    takeover.wake()
    takeover.ends_as(action)


def test_a_release_is_still_finished_after_the_active_labeler_has_written_others(takeover):
    def let_the_former_move_it_and_die():
        takeover.before[takeover.former, "verdicts"] = takeover.woken.wait
        takeover.woken.set()
        takeover.woken.clear()
        eventually(lambda: not takeover.before)

    takeover.freeze("index")
    takeover.give(forget=True)
    takeover.before[takeover.active, "verdicts"] = let_the_former_move_it_and_die
    label(takeover.scorer, "witness", "ham")
    eventually(lambda: (takeover.former, "clean") in takeover.written)
    takeover.ends_as("review")


def test_a_repair_that_fails_is_tried_again(takeover):
    takeover.freeze("clean")
    takeover.give(label="spam")
    eventually(lambda: remembered(takeover.active, "m")["m"].action == "reject")
    takeover.before |= {(takeover.former, "verdicts"): cut_off, (takeover.active, "spam"): cut_off}
    takeover.wake()
    takeover.ends_as("reject")
    assert not takeover.before


def test_a_release_that_lands_in_the_middle_of_the_next_revision_is_put_right(takeover):
    takeover.freeze("clean")
    eventually(lambda: remembered(takeover.active, "m")["m"].action == "accept")
    takeover.before[takeover.active, "verdicts"] = lambda: takeover.wake(until="index")
    takeover.give(forget=True)
    takeover.ends_as("review")


def test_an_old_text_that_is_released_late_leaves_the_clean_topic_again(takeover):
    takeover.freeze("clean")
    eventually(lambda: remembered(takeover.active, "m")["m"].action == "accept")
    edit = post(takeover.keyed, "m", "snorf wibble")
    eventually(lambda: remembered(takeover.active, "m")["m"].action == "review")
    takeover.give(label="spam")
    takeover.wake(until="index")
    takeover.ends_as("reject", edit)


def test_a_labeler_that_has_lost_charge_begins_no_revision(takeover, monkeypatch):
    send, before = Announcer.send, []

    def interruptions():
        return metric(takeover.former, "kafka_interruptions_total", worker="announcer") or 0

    def overtaken(*arguments):
        monkeypatch.setattr(Announcer, "send", send)
        takeover.former._labeler.stop()
        eventually(lambda: (takeover.active, "clean") in takeover.written)
        before.append(interruptions())
        send(*arguments)

    monkeypatch.setattr(Announcer, "send", overtaken)
    label(takeover.scorer, "m", "ham")
    eventually(lambda: before and interruptions() > before[0])
    assert not [topic for labeler, topic in takeover.written if labeler is takeover.former]
