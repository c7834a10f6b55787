"""The default spam model's kernels: scoring, and what a label adds."""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.features import kinds
from streamnb.features.folding import Ints
from streamnb.jit.decorators import kernel, loop, step
from streamnb.models.spam import weighing as w
from streamnb.models.spam.blame import Flags, spare
from streamnb.models.spam.parts import drop_form, has_passage, is_repeat, is_unfamiliar, is_wordless
from streamnb.models.spam.weighing import HAM, SPAM, Floats, Slots, Table

Steps = NDArray[np.int16]
"""What a label added: its flags and then, unless it only counted all its features, a step for each."""

CONFIRMS, CONTRADICTS, GIVEN = 1, 2, 4
"""The flags of a label: it confirmed a sure verdict, or contradicted one; it is firm and no guess. Only a
`GIVEN` label has the other two."""
PASSAGE, FORM, IN_FORM, UNFAMILIAR, CONTESTED = 1, 2, 4, 8, 16
"""The *findings*, which are flags on a scored message:

PASSAGE     A part of it reads as spam.
FORM        Only the contact form that it came through reads as spam.
IN_FORM     It reads as spam, and came through a form.
UNFAMILIAR  No label covers its kind of text.
CONTESTED   Tentative labels have lowered the score of nearly sure spam.
"""
NEW_KIND, JUNK_KIND, BULK = 32, 64, 128
"""The findings that layers/coverage.py adds to a mail that reads as spam:

NEW_KIND   Its kind of mail has too few labels.
JUNK_KIND  Its kind has enough only with imported spam.
BULK       It is a newsletter, or comes from a new list.
"""
SPARED = -32768
"""In the place of a step: the feature was not counted either."""

BAYES_IN_LOSS = 0.9
"""The margin may lean on only this share of the counts' part, so that each stays a check on the other."""
TARGET_MARGIN = 0.54
MAX_LOSS = 2.2
"""A label steps until its message has the target margin, but by no more than this for each unit of weight."""
COUNT_DAMPING = 0.005
"""Features that have often been seen take less of a step, and rare ones more."""
SURE = 0.5
"""A sum of both parts beyond this is a sure verdict."""
SURE_ODDS = w.SCALE * SURE
YOUNG, MATURE = 40.0, 120.0
"""Numbers of labels of the rarer class. With `YOUNG` of them, a score must be twice as far to be sure. With
`MATURE`, the most that tentative labels add to even odds is twice what it will be in the end."""
NEARLY = 0.7
"""Spam is contested from this share of a sure score, since a report also displaces the autopilot's guess."""
STILL_HAM = -1.0
"""The highest log-odds to which tentative labels can bring sure ham."""
REPEAT_LEAD = 0.4
"""A label can be a repeat only if the model already takes its text for that class by this much."""
NOISE_DAMPING = 10.0
"""At full noise a step is at most 1 / (1 + this) of its usual limit."""


@kernel
def caution(totals: Ints, labels: float) -> float:
    """A factor that falls towards 1 as the rarer class gains given labels. It is 2 with `labels` of them."""
    lack = labels / (min(totals[w.GIVEN + HAM], totals[w.GIVEN + SPAM]) + 0.1)
    return float(1 + lack * lack)


@kernel
def odds_all(
    firm: Table, tentative: Table, features: kinds.Features, starts: Ints, ends: Ints
) -> tuple[Floats, Floats, Ints]:
    """For each document: the log-odds of spam by the firm labels, what the tentative ones add, and the
    findings."""
    (slots, totals), both = firm, firm[1] + tentative[1]
    young, reach = caution(totals, YOUNG), SURE_ODDS * caution(totals, MATURE)
    odds, added, findings = np.zeros(len(starts)), np.zeros(len(starts)), np.zeros(len(starts), np.int64)
    longest = 0
    for d in range(len(odds)):
        longest = max(longest, ends[d] - starts[d])
    work = w.work_for(longest)
    for d in range(len(odds)):
        x = features[starts[d] : ends[d]]
        if d + 1 < len(odds):  # the next one's first slots arrive while this one is weighed
            w.fetch(slots, features[starts[d + 1] : ends[d + 1]])
        odds[d], findings[d] = _odds(slots, slots[:0], totals, x, work)
        findings[d] += PASSAGE * has_passage(x, work, young)
        findings[d] += UNFAMILIAR * is_unfamiliar(x, work)
        if tentative[1][w.LABELS] and abs(odds[d]) < reach:
            moved = _odds(slots, tentative[0], both, x, work)[0] - odds[d]
            most = STILL_HAM - odds[d] if odds[d] < -SURE_ODDS * young else np.inf
            added[d] = max(odds[d] - reach, min(moved, most, odds[d] + reach))
            findings[d] += CONTESTED * (odds[d] > NEARLY * SURE_ODDS * young and added[d] < 0)
    return odds, added, findings


@loop
def _odds(slots: Slots, more: Slots, totals: Ints, x: kinds.Features, work: Floats) -> tuple[float, int]:
    w.weigh(slots, more, totals, x, work, (0, 0))
    bayes, margin, _, _ = w.sum_up(totals, work, len(x))
    return _amended(totals, x, work, w.log_odds(totals, bayes + margin))


@loop
def _amended(totals: Ints, x: kinds.Features, work: Floats, odds: float) -> tuple[float, int]:
    """A message without a word is sure ham. Labels could teach nothing of it, so it would be in doubt."""
    if is_wordless(x, work):
        return min(odds, -SURE_ODDS), 0
    return _without_form(totals, x, work, odds)


@loop
def _without_form(totals: Ints, x: kinds.Features, work: Floats, odds: float) -> tuple[float, int]:
    """New text in a form that has carried spam is judged alone, if it reads as ham and is most of the
    message. Otherwise the findings say whether it is in doubt. This spoils the weights in `work`."""
    in_form, mostly_new = drop_form(x, work) if odds > 0 else (False, False)
    if not in_form:
        return odds, 0
    bayes, margin, _, _ = w.sum_up(totals, work, len(x))
    own_words = w.log_odds(totals, bayes + margin)
    if mostly_new and own_words < 0:
        return own_words, IN_FORM
    # A spammer who writes again looks like a form too, so the score stays, and with it the ranking.
    return odds, IN_FORM + FORM * (own_words < mostly_new * SURE_ODDS)


@kernel
def is_form(slots: Slots, totals: Ints, x: kinds.Features) -> bool:
    """Whether a message is new text in a form that has carried spam."""
    work = w.work_for(len(x))
    w.weigh(slots, slots[:0], totals, x, work, (0, 0))
    return drop_form(x, work)[0]


@kernel
def explain(slots: Slots, totals: Ints, x: kinds.Features) -> tuple[Floats, float, float, bool]:
    """Each feature's part of the log-odds; the credit for rare spam; what `_amended` adds; and whether that
    is for want of words."""
    work = w.work_for(len(x))
    w.weigh(slots, slots[:0], totals, x, work, (0, 0))
    bayes, margin, per_evidence, per_margin = w.sum_up(totals, work, len(x))
    scale, credit = w.calibration(totals, bayes + margin)
    parts = np.empty(len(x))
    for i in range(len(x)):
        by_counts, by_margin = work[w.WEIGHT, i] * work[w.EVIDENCE, i], work[w.SIZE, i] * work[w.MARGIN, i]
        parts[i] = scale * (by_counts * per_evidence + by_margin * per_margin)
    plain, bare = w.log_odds(totals, bayes + margin), is_wordless(x, work)
    return parts, credit, _amended(totals, x, work, plain)[0] - plain, bare


@kernel
def learn(
    own: Table, under: Table, x: kinds.Features, column: int, weight: int, most: float, given: bool
) -> tuple[float, Steps]:
    """Add a label to a table, with a step of at most `most`. `under` is another that counts too, or is empty.

    Returns the log-odds of spam from before, and its steps. A repeat has none, and adds nothing.
    """
    w.fetch(own[0], x)
    side, work, totals = 2 * column - 1, w.work_for(len(x)), own[1] + under[1]
    w.weigh(own[0], under[0], totals, x, work, (0, 0))
    lead, steps = _plan(totals, x, work, column, most)
    odds, _ = _amended(totals, x, work, w.log_odds(totals, lead))
    if side * lead > REPEAT_LEAD and is_repeat(x, own[0], column):
        return odds, steps[:0]
    steps[0] = given * (
        GIVEN + (CONFIRMS if side * lead > SURE else CONTRADICTS if side * lead < -SURE else 0)
    )
    _add(own[0], own[1], x, column, weight, steps, 1)
    return odds, steps


@kernel
def replay(own: Table, under: Table, x: kinds.Features, column: int, weight: int) -> Steps:
    """The steps that a standing label would take if its counts were not in yet. It changes nothing."""
    w.fetch(own[0], x)
    work, totals = w.work_for(len(x)), own[1] + under[1]
    w.weigh(own[0], under[0], totals, x, work, (weight * (column == HAM), weight * (column == SPAM)))
    return _plan(totals, x, work, column, weight * MAX_LOSS)[1]


@step
def _plan(totals: Ints, x: kinds.Features, work: Floats, column: int, most: float) -> tuple[float, Steps]:
    """The sum of both parts for a weighed message, and the steps of a label on it, without flags."""
    side = 2 * column - 1
    bayes, margin, _, per_margin = w.sum_up(totals, work, len(x))
    spared = np.zeros(len(x), np.bool_)
    share = spare(totals, x, work, bayes, bayes + margin, spared) if column == SPAM else 1.0
    loss = TARGET_MARGIN - side * (margin + BAYES_IN_LOSS * bayes)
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
    totals[w.GIVEN + column] += sign * (steps[0] & GIVEN != 0)
    totals[w.CONFIRMED] += sign * (steps[0] & CONFIRMS != 0)
    totals[w.CONTRADICTED] += sign * (steps[0] & CONTRADICTS != 0)
