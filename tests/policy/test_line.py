"""Where the autopilot draws its line. All scores are synthetic."""

import numpy as np

from streamnb.policy.line import UNASKED_HALF_LIFE, Line

CHANCE = np.random.default_rng(0)
HAM, SPAM = CHANCE.normal(-7, 2, 3000), CHANCE.normal(8, 3, 3000)


def checked(score, spam, count, asked=True, line=None):
    line = line or Line(HAM, (), 100)
    for position in range(count):
        line.add(position, score, spam, asked)
    line.settle()
    return line


def test_it_lies_higher_over_unsure_ham_and_with_few_spam_labels():
    usual = Line(HAM, (), 100).at
    assert HAM.max() - 1 < usual < 3
    assert Line(HAM + 3, (), 100).at > usual + 0.5
    assert Line(HAM, (), 3).at > usual + 0.5


def test_it_moves_up_a_tail_that_is_still_thinning():
    tail = CHANCE.exponential(1.2, 200) - 1
    bulk = HAM[:2800].clip(None, -3)
    assert Line([*tail, *bulk], (), 100).at > Line(bulk, (), 100).at


def test_reviews_move_it_both_ways_but_not_under_even_odds():
    usual = Line(HAM, (), 100).at
    assert (
        checked(-4, True, 50).at == 0 < checked(usual - 2, True, 3).at < usual < checked(usual, False, 3).at
    )


def test_good_messages_among_sure_rejections_lift_it_unless_rejecting_pays():
    assert checked(15, False, 1).alarms() == []
    assert checked(15, False, 4).at > 15
    assert checked(15, False, 4, line=checked(12, True, 40)).alarms() == []


def test_complaints_fade_as_rejections_go_uncontested():
    line = checked(8, False, 20, asked=False)
    assert line.alarms()
    for score in SPAM[: 6 * UNASKED_HALF_LIFE]:
        line.see(score, 100)
    assert line.alarms() == []
