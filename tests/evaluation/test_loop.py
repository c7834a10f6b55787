"""eval --autopilot: the closed loop, on synthetic messages."""

import pytest

from streamnb.engine.engine import Engine
from streamnb.evaluation.loop import HELD, LOST, MISSED, Loop, People
from streamnb.evaluation.loop_figures import loop_figures
from streamnb.settings import Settings
from tests.command import lines, streamnb
from tests.synthetic import labelled


def test_autopilot_is_shown_beside_fixed_thresholds(tmp_path):
    options = "--autopilot --review-share 0.03 --known 30 --memory 4 --report".split()
    [figures] = streamnb("eval", "-", *options, tmp_path / "r.html", input=lines(labelled(1200))).records
    autopilot, fixed = figures["loop"]["autopilot"], figures["loop"]["fixed"]
    assert autopilot["cost%"] < fixed["cost%"] / 2
    assert autopilot["review%"] < 4 < fixed["review%"]
    page = (tmp_path / "r.html").read_text()
    assert all(f"{title} over time" in page for title in ("Cost", "Ham lost", "Sent to review"))
    assert f"{autopilot['cost%']:.2f}%" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--reported 0.1", "only with --autopilot"), ("--autopilot", "lower --known")],
)
def test_a_loop_that_cannot_be_played_names_the_cause(options, cause):
    done = streamnb("eval", "-", *options.split(), input=lines(labelled(20)), status=2)
    assert cause in done.stderr.decode()


def test_cost_weighs_lost_ham_by_the_ham_cost():
    with Engine(None, Settings(ham_cost=5), model={"memory": 1}) as engine:
        loop = Loop(engine, People(0.02))
        loop.spam.extend([1, 1, 1, 1, 0, 0, 0, 0, 0, 0])
        loop.fates.extend([0, HELD, MISSED, MISSED | HELD, LOST, 0, 0, 0, 0, 0])
        outcome = loop_figures(loop, loop).autopilot
    assert (outcome.cost, outcome.spam_delivered, outcome.review) == (175, 50, 20)
    assert outcome.ham_lost == pytest.approx(100 / 6, abs=1e-3)
