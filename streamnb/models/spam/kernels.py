"""The default spam model's kernels: scoring, and what a label adds. docs/model.md explains them."""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.compiled import kernel, loop, step
from streamnb.features import kinds
from streamnb.features.folding import Ints
from streamnb.features.sketch import Sketches
from streamnb.models.spam import weighing as w
from streamnb.models.spam.blame import Flags, spare
from streamnb.models.spam.guards import REVIEW_CEILING, REVIEW_FLOOR, drop_form, guarded
from streamnb.models.spam.reports import vote
from streamnb.models.spam.weighing import HAM, SPAM, Floats, Slots

Steps = NDArray[np.int16]
"""What a label added: its flags and then, unless it only counted all its features, a step for each."""

CONFIRMS, CONTRADICTS, REPORTS = 1, 2, 4
"""The flags of a label: what it did to a sure verdict, and whether it is kept as a report."""
ALL_FLAGS = CONFIRMS | CONTRADICTS | REPORTS
SPARED = -32768
"""In the place of a step: the feature was not counted either."""

BAYES_IN_LOSS = 0.8
"""The margin may lean on only this share of the counts' part, so that each stays a check on the other."""
TARGET_MARGIN = 0.6
MAX_LOSS = 2.1
"""A label steps until its message has the target margin, but by no more than this for each unit of weight."""
COUNT_DAMPING = 0.008
"""Features that have often been seen take less of a step, and rare ones more."""
SURE = 0.45
"""A sum of both parts beyond this is a sure verdict."""
NOISE_DAMPING = 6.0
"""At full noise a step is at most 1 / (1 + this) of its usual limit."""


@kernel
def logits_all(
    slots: Slots,
    totals: Ints,
    reported: Sketches,
    votes: Ints,
    features: kinds.Features,
    bounds: Ints,
    sketches: Sketches,
) -> Floats:
    """For each document, 0 and the log-odds of spam."""
    logits = np.zeros((len(sketches), 2))
    longest = 0
    for d in range(len(sketches)):
        longest = max(longest, bounds[d + 1] - bounds[d])
    work = w.work_for(longest)
    for d in range(len(sketches)):
        x = features[bounds[d] : bounds[d + 1]]
        w.fetch(slots, x)  # they arrive while the reports are compared
        logits[d, 1] = _score(slots, totals, x, work, vote(sketches[d], reported, votes))
    return logits


@kernel
def logits(
    slots: Slots, totals: Ints, reported: Sketches, votes: Ints, x: kinds.Features, sketch: Sketches
) -> Floats:
    both = np.zeros(2)
    w.fetch(slots, x)
    both[1] = _score(slots, totals, x, w.work_for(len(x)), vote(sketch, reported, votes))
    return both


@loop
def _score(slots: Slots, totals: Ints, x: kinds.Features, work: Floats, votes: int) -> float:
    w.weigh(slots, totals, x, work, (0, 0))
    bayes, margin, _, _ = w.sum_up(totals, work, len(x))
    return guarded(totals, x, work, w.log_odds(totals, bayes + margin), votes)[0]


@kernel
def is_form(slots: Slots, totals: Ints, x: kinds.Features) -> bool:
    """Whether a message is new text in a form that has carried spam."""
    work = w.work_for(len(x))
    w.weigh(slots, totals, x, work, (0, 0))
    return drop_form(x, work)[0]


@kernel
def explain(
    slots: Slots, totals: Ints, reported: Sketches, votes: Ints, x: kinds.Features, sketch: Sketches
) -> tuple[Floats, float, float, int]:
    """Each feature's part of the score, the credit for rare spam, and what a guard adds, with that guard."""
    work = w.work_for(len(x))
    w.weigh(slots, totals, x, work, (0, 0))
    bayes, margin, per_evidence, per_margin = w.sum_up(totals, work, len(x))
    scale, credit = w.calibration(totals, bayes + margin)
    parts = np.empty(len(x))
    for i in range(len(x)):
        by_counts, by_margin = work[w.SAY, i] * work[w.EVIDENCE, i], work[w.SIZE, i] * work[w.MARGIN, i]
        parts[i] = scale * (by_counts * per_evidence + by_margin * per_margin)
    plain = w.log_odds(totals, bayes + margin)
    score, guard = guarded(totals, x, work, plain, vote(sketch, reported, votes))
    return parts, credit, score - plain, guard


@kernel
def learn(
    slots: Slots,
    totals: Ints,
    reported: Sketches,
    votes: Ints,
    x: kinds.Features,
    sketch: Sketches,
    column: int,
    weight: int,
    most: float,
    target: float,
    flags: int,
) -> tuple[float, Steps]:
    """Add a label, all but its report, with a step of at most `most` and no other flags than `flags`.

    Returns the score that its message had, and its steps.
    """
    w.fetch(slots, x)
    side, voted = 2 * column - 1, vote(sketch, reported, votes)
    work = w.work_for(len(x))
    w.weigh(slots, totals, x, work, (0, 0))
    lead, steps = _plan(totals, x, work, column, most, target)
    plain = w.log_odds(totals, lead)
    score, _ = guarded(totals, x, work, plain, voted)
    steps[0] = CONFIRMS if side * lead > SURE else CONTRADICTS if side * lead < -SURE else 0
    was_wrong = min(plain, score) < REVIEW_FLOOR if side > 0 else plain > REVIEW_CEILING
    if side * voted < 0 or (voted == 0 and was_wrong):
        steps[0] |= REPORTS
    steps[0] &= flags
    _add(slots, totals, x, column, weight, steps, 1)
    return score, steps


@kernel
def replay(slots: Slots, totals: Ints, x: kinds.Features, column: int, weight: int) -> Steps:
    """The steps that a standing label would take if its counts were not in yet. It changes nothing."""
    w.fetch(slots, x)
    work = w.work_for(len(x))
    w.weigh(slots, totals, x, work, (weight * (column == HAM), weight * (column == SPAM)))
    return _plan(totals, x, work, column, weight * MAX_LOSS, TARGET_MARGIN)[1]


@step
def _plan(
    totals: Ints, x: kinds.Features, work: Floats, column: int, most: float, target: float
) -> tuple[float, Steps]:
    """The sum of both parts for a weighed message, and the steps of a label on it, without flags."""
    side = 2 * column - 1
    bayes, margin, _, per_margin = w.sum_up(totals, work, len(x))
    spared = np.zeros(len(x), np.bool_)
    share = spare(totals, x, work, bayes, spared) if column == SPAM else 1.0
    loss = target - side * (margin + BAYES_IN_LOSS * bayes)
    loss = share * max(0.0, min(loss, most / (1 + NOISE_DAMPING * w.noise(totals))))
    steps = np.zeros(1 + len(x) if loss > 0 or share < 1 else 1, np.int16)
    _share_out(work, spared, side * loss / per_margin, steps[1:])
    return bayes + margin, steps


@loop
def _share_out(work: Floats, spared: Flags, change: float, out: Steps) -> None:
    """Steps that together change the message's sum of sized margins by `change`."""
    sizes = work[w.SIZE]
    reach = 1e-9
    for i in range(len(out)):
        reach += 0.0 if spared[i] else sizes[i] * _share(work, i)
    for i in range(len(out)):
        out[i] = (
            SPARED if spared[i] else max(-32767.0, min(np.rint(change / reach * _share(work, i)), 32767.0))
        )


@step
def _share(work: Floats, i: int) -> float:
    return float(work[w.SIZE, i]) / math.sqrt(1 + COUNT_DAMPING * (work[HAM, i] + work[SPAM, i]))


@kernel
def add(
    slots: Slots, totals: Ints, x: kinds.Features, column: int, weight: int, steps: Steps, sign: int
) -> None:
    _add(slots, totals, x, column, weight, steps, sign)


@loop
def _add(
    slots: Slots, totals: Ints, x: kinds.Features, column: int, weight: int, steps: Steps, sign: int
) -> None:
    """Without a weight it is a replay, which is no label."""
    for i in range(len(x)):
        step = steps[1 + i] if len(steps) > 1 else 0
        if step != SPARED:
            slot = w.slot_of(slots, x[i])
            slots[slot, np.uint64(column)] += sign * weight
            slots[slot, w.MARGIN] += sign * step
    totals[column] += sign * weight
    totals[w.LABELS] += sign * (weight > 0)
    totals[w.CONFIRMED] += sign * (steps[0] & CONFIRMS != 0)
    totals[w.CONTRADICTED] += sign * (steps[0] & CONTRADICTS != 0)
