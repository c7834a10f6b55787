"""Whatever is held gets an answer, and nothing expires because the clock was set. All is synthetic."""

import pytest

from streamnb import Filter
from streamnb.engine.upkeep import expiries
from streamnb.intake import clock
from streamnb.traffic import reach
from tests.filters import actions, hams, trained
from tests.kafka.pipeline import eventually
from tests.synthetic import labelled, unlabelled
from tests.traffic.clocks import Clocks
from tests.traffic.copies import ADVERT, copies, moves


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


def answers(spam_filter):
    return {r.id: (r.action, r.decided_by) for r in spam_filter.revisions(limit=10**6).revisions}


def test_a_hold_outlasts_a_weekend_and_then_ends_by_the_score_that_the_model_gives_now(db, clocks):
    with Filter(db, memory=4) as spam_filter:
        texts = {"ham": "thanks for lunch, mum", "spam": "urgent winner claim your free cash prize bonus"}
        assert {spam_filter.score(text, id=id).decided_by for id, text in texts.items()} == {"unready"}
        spam_filter.run(labelled(1000, prefix="known"))
        clocks.wait(64)
        assert answers(spam_filter) == {}
    clocks.wait(9)
    with Filter(db) as again:
        assert answers(again) == {"ham": ("accept", "timeout"), "spam": ("reject", "score")}


def test_it_ends_although_nobody_asks_for_revisions(db):
    with Filter(db, memory=1, hold_hours=0.05 / 3600) as spam_filter, Filter(db, readonly=True) as reader:
        spam_filter.score("hello", id="m")
        assert eventually(lambda: answers(reader)) == {"m": ("accept", "timeout")}


def test_it_ends_before_the_message_is_too_old_to_remember(clocks):
    with trained(remember_days=1, hold_waves=True) as spam_filter:
        spam_filter.run(copies(4))
        clocks.wait(20)
        spam_filter.run(copies(5)[4:])
        assert set(answers(spam_filter).values()) == {("review", "wave")}
        clocks.wait(5)
        assert answers(spam_filter) == {f"copy{n}": ("accept", "timeout") for n in range(4)}


def test_other_traffic_does_not_cut_it_short_and_its_label_can_still_be_undone():
    with trained(remember=50, hold_waves=True) as spam_filter:
        spam_filter.run(copies(12))
        for round in range(3):
            actions(spam_filter, hams(100, prefix=f"other{round}-"))
        cursor = spam_filter.revisions().cursor
        spam_filter.learn(label="spam", id="copy11", source="mod")
        pulled = spam_filter.revisions(cursor)
        assert moves(pulled.revisions) == {f"copy{n}": ("review", "reject") for n in range(12)}
        actions(spam_filter, hams(100, prefix="more"))
        spam_filter.revoke("mod", id="copy11")
        assert moves(spam_filter.revisions(pulled.cursor).revisions).items() >= {
            ("copy0", ("reject", "review"))
        }


@pytest.mark.parametrize("remember", [0, 10])
def test_more_holds_than_can_be_kept_are_answered_before_they_are_forgotten(db, remember):
    with Filter(db, memory=1, remember=remember) as spam_filter:
        spam_filter.run({"id": n, "text": f"secret-{n}-"} for n in range(50))
        assert answers(spam_filter).keys() == set(map(str, range(50 - remember)))
    assert b"secret-39-" not in db.read_bytes()
    assert (b"secret-40-" in db.read_bytes()) == bool(remember)


def test_one_label_decides_a_wave_of_any_size():
    with trained(hold_waves=True, remember=12_000) as spam_filter:
        spam_filter.run({"id": n, "text": f"{ADVERT} {n}", "sender": f"bot{n}"} for n in range(12_000))
        spam_filter.learn(label="spam", id="11999")
        last = answers(spam_filter)
        assert (len(last), {action for action, _ in last.values()}) == (12_000, {"reject"})


def test_no_import_or_traffic_after_a_label_drops_its_revisions():
    with trained(remember=100) as spam_filter:
        spam_filter.run(copies(30, sender=None))
        spam_filter.learn(label="spam", id="copy0")
        spam_filter.run({"text": f"row {n}", "label": "ham", "auto": True} for n in range(21_000))
        actions(spam_filter, hams(300))
        assert answers(spam_filter).keys() >= {f"copy{n}" for n in range(30)}


def test_thousands_of_rules_take_one_pass_and_a_label_does_not_wait_for_it(monkeypatch):
    monkeypatch.setattr(reach, "_SWEPT_AT_ONCE", 50)
    with trained() as spam_filter:
        spam_filter.score("thanks for the notes", id="banned", sender="user7")
        spam_filter.run([*copies(3, sender=None), *unlabelled(hams(200))])
        spam_filter.run({"rule": {"action": "deny", "sender": f"user{n}"}} for n in range(3000))
        spam_filter.learn(label="spam", id="copy0")
        steps = []
        while "banned" not in (page := moves(spam_filter._engine.revisions(0, 100, seconds=0).revisions)):
            steps.append(page)
        assert "copy0" in steps[0]
        assert len(steps) == 4


def leftovers(spam_filter):
    """What is still there once everything that is due has been done."""
    engine = spam_filter._engine
    engine._memory.save()
    spam_filter.revisions()
    engine._memory.save()
    engine.apply(expiries(engine._store, engine._memory))
    status = spam_filter.status()
    held = [match.id for match in spam_filter.search(action="review") if match.wave]
    return bool(status.parked), bool(held), bool(status.remembered), any(status.autopilot.labels.values())


@pytest.mark.parametrize("hours", [10_000, -10_000, -30])
@pytest.mark.parametrize("restart", ["running", "stopped", "rebooted"])
def test_a_jump_of_the_clock_expires_nothing_early_and_freezes_nothing(
    db, clocks, hours, restart, monkeypatch
):
    if restart == "rebooted" and hours > 0:
        pytest.skip("across a reboot, that cannot be told from time that has passed")
    spam_filter = trained(db, count=40, autopilot=True)
    spam_filter.run(
        [*copies(6, time=None), *unlabelled(labelled(200, seed=1)), {"id": "late", "label": "spam"}]
    )
    assert leftovers(spam_filter) == (True,) * 4
    if restart != "running":
        spam_filter.close()
    clocks.jump(hours)
    if restart == "rebooted":
        monkeypatch.setattr(clock, "_BOOT", "another")
    with spam_filter if restart == "running" else Filter(db, autopilot=True) as spam_filter:
        assert leftovers(spam_filter) == (True,) * 4
        clocks.wait(23)
        assert leftovers(spam_filter) == (True,) * 4
        clocks.wait(32)
        assert leftovers(spam_filter) == (False, True, True, True)
        clocks.wait(50)
        assert leftovers(spam_filter) == (False, False, True, True)
        clocks.wait(100)
        assert leftovers(spam_filter) == (False,) * 4


def test_a_clock_that_goes_wrong_and_is_put_right_leaves_each_hold_its_time(clocks):
    with Filter(None, memory=1, hold_hours=10) as spam_filter:
        for id, jump in (("before", 5000), ("during", -5000), ("after", 0)):
            spam_filter.score("hello", id=id)
            assert answers(spam_filter) == {}
            clocks.jump(jump)
        clocks.wait(9)
        assert answers(spam_filter) == {}
        clocks.wait(11)
        assert answers(spam_filter).keys() == {"before", "during", "after"}


@pytest.mark.parametrize("hours", [-5, -15, -25])
def test_a_clock_that_is_set_back_makes_a_hold_at_most_twice_as_long(clocks, hours):
    with Filter(None, memory=1, hold_hours=10) as spam_filter:
        spam_filter.score("hello", id="m")
        clocks.jump(hours)
        waited = next(hour for hour in range(100) if answers(spam_filter) or clocks.wait(1))
        assert 10 <= waited <= 20


def test_the_first_copies_of_a_wave_are_held_although_much_traffic_is_saved_with_them():
    with trained(remember=50, hold_waves=True) as spam_filter:
        spam_filter.run([*copies(6), *unlabelled(hams(100))])
        assert answers(spam_filter) == {f"copy{n}": ("review", "wave") for n in range(4)}


def test_a_message_that_was_scored_again_does_not_pass_for_a_forgotten_one(spam_filter):
    """That would set off revisions in the background, and end the autopilot's labels early."""
    spam_filter.run({"id": id, "text": "hello"} for id in "aba")
    with spam_filter._engine.query(current=True) as tables:
        assert (tables.recent.count(), tables.recent.horizon()) == (2, 0)
