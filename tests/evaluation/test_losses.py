"""The estimates of spam delivered and good messages lost, against a known truth. All data is synthetic."""

from collections import defaultdict

import numpy as np
import pytest

from streamnb import Filter
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.engine.losses import FEWEST_REVIEWS, losses
from streamnb.evaluation.loop import People, play
from streamnb.evaluation.schedule import Scenario, schedule
from streamnb.review.dashboard import dashboard
from streamnb.review.scope import Scope
from streamnb.storage.scores import FARTHEST
from tests.filters import actions, spams, trained
from tests.synthetic import labelled


class World:
    """Two humps of scores with long tails, whose true curve is not of the estimator's family."""

    def __init__(self, seed):
        chance = np.random.default_rng(seed)
        spam = chance.random(30_000) < chance.choice([0.005, 0.03, 0.2])
        ham_scores = chance.logistic(chance.uniform(-8, -6), chance.uniform(0.8, 1.2), len(spam))
        scores = np.where(spam, chance.normal(chance.uniform(3, 8), 4, len(spam)), ham_scores)
        held = (abs(scores - 1) < 3) & (chance.random(len(spam)) < chance.uniform(0.3, 0.8))
        accepted, rejected = ~held & (scores < 2), ~held & (scores >= 2)
        said = spam != (chance.random(len(spam)) < 0.02)
        self.truth = (spam & accepted).sum(), (~spam & rejected).sum()
        places = np.rint(scores).clip(-FARTHEST, FARTHEST).astype(int) + FARTHEST
        kinds = {
            "accept": accepted,
            "reject": rejected,
            ("review", "spam"): held & said,
            ("review", "ham"): held & ~said,
        }
        self._counts = defaultdict(lambda: np.zeros(2 * FARTHEST + 1, int))
        self._counts.update(
            {key: np.bincount(places[some], minlength=2 * FARTHEST + 1) for key, some in kinds.items()}
        )

    def verdicts(self, since, tenant):
        return self._counts

    labels = verdicts


def test_the_intervals_hold_the_truth_and_still_say_something():
    covered, widths = [], []
    for world in map(World, range(60)):
        found = losses(world, 0)
        pairs = zip((found.spam_delivered, found.ham_lost), world.truth, strict=True)
        covered.append([count.low <= truth <= count.high for count, truth in pairs])
        widths.append((found.spam_delivered.high + 1) / (found.spam_delivered.low + 1))
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.median(widths) < 20


@pytest.mark.parametrize("settings", [Settings(autopilot=True, review_share=0.03), Settings(review_share=1)])
def test_status_and_the_dashboard_hold_the_truth_of_a_simulated_month(settings):
    with Engine(None, settings, model={"memory": 4}) as engine:
        labels = engine.parser.labels([Record(**record) for record in labelled(5000, spam_share=0.1)])
        truth = play(engine, schedule(labels, Scenario(spam_share=None, known=40)), People()).counts()
        shown, found = dashboard(engine, 24).losses, engine.status().losses
    assert (shown.spam_delivered, shown.ham_lost) == (found.spam_delivered, found.ham_lost)
    assert found.spam_delivered.low <= truth.spam_delivered <= found.spam_delivered.high
    assert found.ham_lost.low <= truth.ham_lost <= found.ham_lost.high


def reviewed(spam_filter, count, **fields):
    records = labelled(count, seed=1)
    assert set(actions(spam_filter, records, **fields)) == {"review"}
    spam_filter.run({"id": r["id"], "label": r["label"], "source": "review"} for r in records)


def test_it_says_when_there_is_too_little_to_tell():
    with trained(accept_below=0, reject_above=1) as spam_filter:
        reviewed(spam_filter, FEWEST_REVIEWS - 1)
        found = spam_filter.status().losses
    assert (found.reviews, found.spam_delivered, found.ham_lost) == (FEWEST_REVIEWS - 1, None, None)


def test_corrections_are_a_floor_and_reports_are_not():
    with trained(accept_below=0, reject_above=1) as spam_filter:
        reviewed(spam_filter, 40, tenant="club")
        spam_filter.run([{"rule": {"action": "thresholds", "reject_above": 0.5}}])
        rejected = [r for r in spams(30) if actions(spam_filter, [r], tenant="club") == ["reject"]]
        spam_filter.run(
            {"id": r["id"], "label": "ham", "report": True, "source": "user:eve"} for r in rejected
        )
        assert spam_filter.status().losses.ham_lost.high < len(rejected) / 2
        spam_filter.run({"id": r["id"], "label": "ham", "source": "mod"} for r in rejected)
        assert spam_filter.status().losses.ham_lost.low == len(rejected)
        of_club, of_other = (
            dashboard(spam_filter._engine, 1, Scope([name])).losses for name in ("club", "other")
        )
    assert (of_club.ham_lost.low, of_other.ham_lost) == (len(rejected), None)


def test_a_huge_score_is_counted_like_any_other():
    with Filter(None, model="mixed") as spam_filter:
        rows = [{"features": {"x": n + 0.5}, "label": "spam" if n % 2 else "ham"} for n in (0, 1, 2, 7)]
        spam_filter.run(rows)
        assert abs(spam_filter.run([{"features": {"x": 1e12}}])[0].score) > 2**63
        assert spam_filter.run([{"features": {"x": 3.0}, "label": "ham"}])[0].result == "learned"
