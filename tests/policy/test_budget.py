"""The moderators' time, and changing it while the filter runs. All messages are synthetic."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from streamnb import Filter, InputError
from streamnb.policy.budget import HEAD_START, Allowance, Budget, Saved
from tests.filters import actions, spams, trained
from tests.synthetic import labelled, unlabelled

START, DAY = datetime(2030, 1, 1, tzinfo=UTC), 86_400_000


def reviews_by_day(spam_filter, per_day, days, first=0, **fields):
    reviews = Counter()
    for n, record in enumerate(labelled(per_day * days, seed=1 + first, prefix=f"day{first}-")):
        time = START + timedelta(days=first + n / per_day)
        [verdict] = spam_filter.run(
            [{"id": record["id"], "text": record["text"], "time": time.isoformat(), **fields}]
        )
        if verdict.action == "review":
            reviews[n // per_day] += 1
            spam_filter.learn(label=record["label"], id=record["id"], source="review")
    return [reviews[day] for day in range(days)]


@pytest.mark.parametrize("messages_a_day", [400, 1500])
def test_a_number_a_day_holds_whatever_the_traffic(messages_a_day):
    with trained(autopilot=True, reviews_per_day=20) as spam_filter:
        reviews = reviews_by_day(spam_filter, messages_a_day, 3)
        assert spam_filter.status().autopilot.reviews_per_day == 20
    assert 0.7 * 60 <= sum(reviews) <= 60 + HEAD_START
    assert max(reviews) <= 20 + HEAD_START


def test_a_restart_gives_no_new_reviews(tmp_path):
    trained(tmp_path / "db").close()
    held = []
    for seed in range(2):
        with Filter(tmp_path / "db", autopilot=True, reviews_per_day=20) as spam_filter:
            held.append(actions(spam_filter, labelled(1000, seed, prefix=f"s{seed}-")).count("review"))
    assert held == [HEAD_START, 0]


def earned(times):
    budget, total = Budget(Allowance(0, 40), saved=Saved(0)), 0
    for time in times:
        budget.earn(time)
        total, budget.spare = total + budget.spare, 0
    return total


def test_times_that_are_far_off_neither_flood_nor_starve_it():
    day = range(10 * DAY, 11 * DAY, DAY // 5000)
    assert earned(time - 2 * DAY * (n % 100 == 99) for n, time in enumerate(day)) == pytest.approx(
        40, abs=0.1
    )
    assert 30 < earned([1000 * DAY, *day]) < 40


def test_the_time_between_two_processes_earns_reviews(tmp_path):
    trained(tmp_path / "db").close()
    for day in range(4):
        with Filter(tmp_path / "db", autopilot=True, reviews_per_day=20) as spam_filter:
            time = (START + timedelta(days=day)).isoformat()
            held = actions(spam_filter, labelled(600, day, prefix=f"d{day}-"), time=time).count("review")
        assert 3 <= held <= 5


def test_a_dry_run_leaves_the_budget_alone():
    with trained(autopilot=True, review_share=0) as spam_filter:
        spam_filter.run([{"rule": {"action": "thresholds", "reviews_per_day": 1000, "source": "owner"}}])
        reviews_by_day(spam_filter, 10, 1)
        before = spam_filter._engine._autopilot.kept().budget
        spam_filter.revoke("owner", dry_run=True)
        assert before.spare > 20 and spam_filter._engine._autopilot.kept().budget == before


def test_appeals_count_against_it_once_for_each_message():
    with trained(count=1000, autopilot=True, reviews_per_day=20) as spam_filter:
        plain = [v.id for v in spam_filter.run(unlabelled(spams(8))) if v.action == "reject"]
        budget = spam_filter._engine._autopilot.adaptive.terms(None, None, live=True).budget
        before = budget.spare
        for user in ("user:ann", "user:bob"):
            spam_filter.run({"id": id, "label": "ham", "report": True, "source": user} for id in plain)
        assert plain and budget.spare == pytest.approx(before - len(plain))


def test_a_wave_takes_one_look():
    text = "The depot has a parcel for you, and would like to hear today when it may be brought round"
    with trained(autopilot=True, reviews_per_day=20) as spam_filter:
        verdicts = spam_filter.run({"id": n, "text": text, "sender": f"new{n}"} for n in range(40))
        alone = sum(v.action == "review" and not v.wave for v in verdicts)
        assert sum(v.decided_by == "wave" for v in verdicts) > 20
        spare = spam_filter._engine._autopilot.adaptive.terms(None, None, live=True).budget.spare
    assert spare == pytest.approx(HEAD_START - alone - 1, abs=0.01)


def test_a_rule_changes_the_budget_for_everyone_and_a_tenants_comes_first():
    with trained(autopilot=True, review_share=0) as spam_filter:
        assert reviews_by_day(spam_filter, 500, 1) == [0]
        spam_filter.run([{"rule": {"action": "thresholds", "reviews_per_day": 30}}])
        spam_filter.run([{"rule": {"action": "thresholds", "review_share": 0, "tenant": "quiet"}}])
        assert 15 <= reviews_by_day(spam_filter, 500, 1, first=1)[0] <= 30
        assert reviews_by_day(spam_filter, 500, 1, first=2, tenant="quiet") == [0]
        spam_filter.run([{"rule": {"action": "remove"}}])
        assert reviews_by_day(spam_filter, 500, 1, first=3) == [0]


def test_a_rule_changes_the_ham_cost_for_everyone_until_it_is_revoked():
    with trained(autopilot=True, review_share=0) as spam_filter:
        before = spam_filter.status().autopilot
        spam_filter.run([{"rule": {"action": "thresholds", "ham_cost": 99, "source": "owner"}}])
        after = spam_filter.status().autopilot
        assert after.ham_cost == 99 and after.reject_above > before.reject_above
        spam_filter.revoke("owner")
        assert spam_filter.status().autopilot == before


@pytest.mark.parametrize("autopilot", [False, True])
def test_fixed_thresholds_for_everyone_yield_to_a_tenants(autopilot):
    with trained(autopilot=autopilot) as spam_filter:
        spam_filter.run([{"rule": {"action": "thresholds", "accept_below": 0, "reject_above": 1}}])
        spam_filter.run([{"rule": {"action": "thresholds", "reject_above": 0.5, "tenant": "strict"}}])
        assert set(actions(spam_filter, labelled(40, seed=1))) == {"review"}
        assert set(actions(spam_filter, labelled(40, seed=2), tenant="strict")) == {"review", "reject"}
        assert not autopilot or spam_filter.status().autopilot.reject_above == 1


def test_a_budget_is_a_share_or_a_number():
    with trained() as spam_filter:
        both, negative = {"review_share": 0.1, "reviews_per_day": 5}, {"reviews_per_day": -1}
        errors = spam_filter.run({"rule": {"action": "thresholds", **fields}} for fields in (both, negative))
        assert ["reviews_per_day" in failure.error for failure in errors] == [True, True]
    with pytest.raises(InputError, match="reviews_per_day"):
        Filter(None, autopilot=True, reviews_per_day=float("nan"))
