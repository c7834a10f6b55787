"""Which messages the reviewer asks about, and what becomes of them. All messages are synthetic."""

from collections import Counter
from contextlib import contextmanager

import msgspec
import pytest
from prometheus_client import CollectorRegistry

from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.intake import clock
from streamnb.intake.parsing import erasure
from streamnb.ledger.entries import REVIEWER, Revoke
from streamnb.review import dashboard, queue, sources
from streamnb.review.reviewer import Reviewer
from streamnb.review.scope import Scope
from streamnb.service.embedded import Service
from tests.http.running import ids
from tests.synthetic import OTHER, labelled, unlabelled
from tests.traffic.copies import ADVERT, copies

HOLDS_ALL = {"accept_below": 0, "reject_above": 1}
SPAM, HAM = "You have won a prize, write back today", "When should the tulips go into the ground?"


class Steps:
    """In the place of the event that stops the reviewer. It notes so many pauses, and waits for none."""

    def __init__(self, steps):
        self.steps, self.pauses = steps, []

    def wait(self, seconds):
        self.pauses.append(seconds)
        return self.is_set()

    def is_set(self):
        return len(self.pauses) > self.steps


class Rig:
    def __init__(self, service, endpoint, budget):
        self.service, self.engine, self.registry = service, service.engine, CollectorRegistry()
        self.reviewer = Reviewer(self.engine, endpoint.chat(), budget, service.learn, self.registry)

    def post(self, records):
        return self.service.score(msgspec.convert(records, list[Record]))

    def hold(self, *texts):
        self.post([{"id": id, "text": text} for id, text in zip(ids(len(texts)), texts, strict=True)])

    def label(self, records):
        return self.service.label(msgspec.convert(records, list[Record]))

    def work(self, steps=10):
        """Returns the pause after each step."""
        self.reviewer.run(lambda: True, stopping := Steps(steps))
        return stopping.pauses[1:]

    def actions(self):
        with self.engine.query(current=True) as tables:
            return [seen.action for seen in reversed(tables.recent.where("1"))]

    def calls(self, result):
        return self.registry.get_sample_value("streamnb_reviewer_calls_total", {"result": result})


@pytest.fixture
def opened(db, endpoint):
    @contextmanager
    def start(budget=100, **settings):
        with Engine(db, Settings(**HOLDS_ALL | settings), model={"memory": 4}) as engine:
            yield Rig(Service(engine), endpoint, budget)

    return start


@pytest.fixture
def rig(opened):
    with opened() as running:
        yield running


@pytest.fixture
def skip(monkeypatch):
    """Sets the clock forward by some hours."""
    real = clock.now
    return lambda hours: monkeypatch.setattr(clock, "now", lambda: real() + hours * 3_600_000)


def distinct(how_many):
    records = unlabelled(labelled(how_many, seed=3))
    return [record | {"id": id} for record, id in zip(records, ids(how_many), strict=True)]


def test_its_answer_decides_the_message_of_that_tenant(rig):
    rig.post([{"id": "m", "tenant": "a", "text": SPAM}, {"id": "m", "tenant": "b", "text": HAM}])
    rig.work()
    revisions = {(r.tenant, r.action, r.decided_by) for r in rig.engine.revisions(0, 10).revisions}
    assert revisions == {("a", "reject", "reviewer"), ("b", "accept", "reviewer")}
    assert [(x.source, x.auto) for x in rig.engine.labels()] == [(REVIEWER, True)] * 2
    assert (rig.calls("spam"), rig.calls("ham")) == (1, 1)
    assert rig.registry.get_sample_value("streamnb_reviewer_calls_left") == 98


def test_it_follows_the_order_of_the_queue(rig, endpoint):
    rig.label(labelled(100, source="import", prefix="known"))
    rig.post([*distinct(12), {"id": ids(1, audit=True)[0], "text": HAM}])
    offered = [item.excerpt for item in queue.queue(rig.engine, 50).items]
    rig.work(15)
    assert [text[:160] for text in endpoint.texts] == offered


def test_an_edit_during_the_call_is_asked_about_by_itself(rig, endpoint):
    rig.hold(HAM)
    endpoint.answer = lambda _: rig.hold(SPAM) or "ham"
    rig.work(1)
    assert rig.actions() == ["review"]
    endpoint.answer = lambda _: "spam"
    rig.work()
    assert (endpoint.texts, rig.actions()) == ([HAM, SPAM], ["reject"])


def test_what_is_erased_is_neither_sent_nor_learned(rig, endpoint):
    def erase_both(_):
        for id in ids(2):
            rig.service.order(erasure(id))
        return "spam"

    rig.hold(SPAM, HAM)
    endpoint.answer = erase_both
    rig.work()
    assert (len(endpoint.texts), list(rig.engine.labels())) == (1, [])


def test_only_the_reports_that_hold_a_message_cost_a_call(opened, endpoint):
    with opened(accept_below=0.2) as rig:
        rig.label(labelled(400, source="import", prefix="known"))
        names = [*ids(2), *ids(1, audit=True)]
        good = (
            "thanks, see you at home for dinner mum, lunch meeting tomorrow",
            *(r["text"] for r in labelled(2, seed=5, spam_share=0)),
        )
        rig.post([{"id": id, "text": text} for id, text in zip(names, good, strict=True)])
        reporters = [(names[0], "eve"), (names[1], "eve"), (names[1], "fay"), (names[1], "gus")]
        rig.label([{"id": id, "label": "spam", "report": True, "source": f"user:{n}"} for id, n in reporters])
        rig.work()
        assert (rig.actions(), endpoint.texts) == (["accept", "review", "accept"], [good[1]])


def test_unsure_is_asked_once_and_stays_in_the_queue(rig, endpoint, skip):
    endpoint.answer = lambda _: "I would rather not say"
    rig.hold(HAM)
    rig.work()
    skip(24)
    rig.work()
    assert (endpoint.texts, rig.calls("unsure"), len(queue.queue(rig.engine, 9).items)) == ([HAM], 1, 1)


@pytest.mark.parametrize("restart", [False, True])
def test_what_a_revocation_puts_back_is_not_asked_again(opened, endpoint, restart):
    def revoke(rig):
        rig.work()
        assert rig.service.order(Revoke(source=REVIEWER)).removed == 2
        rig.work()
        assert (rig.actions(), len(endpoint.texts)) == (["review"] * 2, 2)

    with opened() as first:
        first.hold(SPAM, HAM)
        first.work() if restart else revoke(first)
    if restart:
        with opened() as second:
            revoke(second)


def test_the_budget_survives_a_restart_and_returns_the_next_day(opened, endpoint, skip):
    endpoint.answer = lambda _: "unsure"
    with opened(budget=3) as rig:
        rig.post(distinct(8))
        rig.work(2)
    with opened(budget=3) as rig:
        rig.work()
        assert len(endpoint.texts) == 3
        skip(24)
        rig.work()
        assert len(endpoint.texts) == 6


def test_identical_copies_share_a_call_and_no_others_do(opened, endpoint):
    endpoint.answer = lambda text: "ham" if text == ADVERT else "unsure"
    with opened(hold_waves=True) as rig:
        same = [record | {"text": ADVERT} for record in copies(60)]
        assert rig.post([*same, *copies(1, prefix="other")])[-1].wave
        rig.work()
        assert len(endpoint.texts) == 2
        assert rig.actions() == ["accept"] * 60 + ["review"]


def test_a_wave_takes_turns_with_the_rest_and_gets_a_tenth_of_the_budget(opened, endpoint):
    with opened(budget=30, hold_waves=True) as rig:
        rig.post([*copies(100), *distinct(5)])
        rig.work(30)
        assert ["view-up.example" in text for text in endpoint.texts] == [True, *[False] * 5, True, True]


def test_failures_back_off_log_once_and_lose_no_message(rig, endpoint, skip, caplog):
    replies = iter([(500, {}, b"")] * 3 + [(429, {"Retry-After": "90"}, b"")])
    endpoint.answer = lambda _: next(replies, "ham")
    rig.post(distinct(4))
    assert rig.work(4) == [2, 4, 8, 90]
    assert (rig.actions(), rig.calls("failed")) == (["review"] * 4, 4)
    assert [record.getMessage()[-3:] for record in caplog.records] == ["500", "429"]
    skip(1)
    rig.work()
    assert rig.actions() == ["accept"] * 4


def test_an_endpoint_that_is_down_leaves_the_message_held(rig, endpoint, caplog):
    endpoint.__exit__()
    rig.hold(HAM)
    assert (rig.work(1), rig.actions()) == ([2], ["review"])
    assert "Connection refused" in caplog.text


@pytest.mark.parametrize("status", [400, 500])
def test_a_message_that_always_fails_blocks_no_other(rig, endpoint, skip, status):
    rig.post(distinct(25))
    bad = [record["text"] for record in distinct(25)[:22]]
    endpoint.answer = lambda text: (status, {}, b"") if text in bad else "ham"
    skip(1)
    rig.work(40)
    assert Counter(rig.actions()) == {"review": 22, "accept": 3}
    assert len(endpoint.texts) == 25


def test_only_moderators_agree_or_disagree(rig, endpoint):
    assert dashboard.dashboard(rig.engine, 1).reviewer is None
    endpoint.answer = lambda _: "spam"
    rig.post([record | {"tenant": "acme"} for record in distinct(6)])
    rig.work()
    a, b, c, d, edited, _ = ids(6)
    rig.post([{"id": edited, "tenant": "acme", "text": HAM}])
    said = [(a, "spam"), (b, "spam"), (b, "ham"), (edited, "ham")]
    rig.label([{"id": id, "label": label, "source": "review:ann"} for id, label in said])
    rig.label([{"id": c, "label": "ham", "report": True, "source": "user:eve"}])
    rig.label([{"id": d, "label": "spam", "report": True, "source": "acme", "tenant": "acme"}])
    assert dashboard.dashboard(rig.engine, 1, Scope(["acme"])).reviewer == dashboard.Agreement(6, 3, 2)
    assert dashboard.dashboard(rig.engine, 1, Scope(["other"])).reviewer is None


def suspects(rig):
    return [one.source for one in sources.sources(rig.engine, "", 10).sources if one.stands_out]


def test_a_reviewer_that_is_wrong_stands_out_and_whoever_corrects_it_does_not(rig):
    rig.label(labelled(300, source="import", prefix="known"))
    truth = labelled(100, seed=4)
    rig.label([r | {"label": OTHER[r["label"]], "source": REVIEWER, "auto": True} for r in truth])
    assert suspects(rig) == [REVIEWER]
    rig.label([r | {"source": "review:ann"} for r in truth])
    assert suspects(rig) == []


def test_one_wrong_answer_on_many_copies_raises_no_alarm(rig):
    rig.label(labelled(300, source="import", prefix="known"))
    [spam] = labelled(1, seed=4, spam_share=1)
    wrong = spam | {"label": "ham", "source": REVIEWER, "auto": True}
    rig.label([wrong | {"id": f"copy{n}"} for n in range(100)])
    assert suspects(rig) == []


@pytest.mark.parametrize(("model", "remember"), [({"multiclass": True}, 10), ({}, 0)])
def test_it_refuses_a_filter_whose_messages_it_cannot_decide(endpoint, model, remember):
    with (
        Engine(None, Settings(remember=remember), model={"memory": 1, **model}) as engine,
        pytest.raises(InputError, match="the reviewer needs"),
    ):
        Service(engine).start_reviewer(endpoint.chat(), 10)
