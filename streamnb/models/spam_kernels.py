"""The arithmetic of the default spam model. docs/model.md explains it.

Learning uses only + - * / and square roots, in a fixed order. IEEE 754 defines their results to the
bit, so replicas on different processors compute the same steps.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.models.reports import vote, vote_using
from streamnb.text import kinds
from streamnb.text.compiled import int64, kernel, loop, prefetch, step
from streamnb.text.folding import Ints
from streamnb.text.sketch import Sketches

Slots = NDArray[np.int32]
Floats = NDArray[np.float64]
Steps = NDArray[np.int16]

HAM, SPAM, MARGIN, WEAR = range(4)
"""A slot: two counts, the sum of its margin steps, and the sum of the squared losses behind them."""
LABELS, CONFIRMED, CONTRADICTED, STREAK = range(2, 6)
"""The totals, after the two classes' weights: all labels, those that met a sure verdict, and the
length of the latest run of one class, negative for ham."""
CONFIRMS, CONTRADICTS, REPORTS = 1, 2, 4
"""The flags of a label: what it did to a sure verdict, and whether it is kept as a report."""
STREAK_SHIFT = 3
"""Above the flags: what the label added to the streak."""

MARGIN_UNIT = 2.0**13
WEAR_UNIT = 2.0**7

SMOOTHING = 0.17
"""Far below Laplace's 1: a word that was seen once, in spam, is already good evidence."""
STRETCH = 0.8
"""Bends a share in -1..1 towards a log-ratio, but keeps it under 5 so that no feature decides alone."""
BAYES_WEIGHT = 0.37
EVIDENCE_BOOST = 0.5
"""How much more of a step goes to the features that the counts find telling."""
BAYES_IN_LOSS = 0.4
"""The margin may lean on only this share of the counts' part, so that each stays a check on the other."""
TARGET_MARGIN = 0.7
MAX_LOSS = 2.1
"""A label steps until its message has the target margin, but by no more than this."""
WEAR_DAMPING = 0.5
COUNT_DAMPING = 0.016
"""Features that have often been stepped or seen take less of a step, and rare ones more."""
STREAK_DAMPING = 50
"""Steps are halved in a run that is this many times as long as chance would make it. With no label of the
other class to push back, they would only drag every score one way."""
LONGEST_STREAK = 1000
SURE = 0.6
"""A sum of both parts beyond this is a sure verdict."""
NOISE_DAMPING = 4.5
"""At full noise a step is at most 1 / (1 + this) of its usual limit."""
NOISE_BAYES = 0.25
"""At full noise the counts, which wrong labels hurt least, weigh this much more."""
FULL_NOISE = 0.04
NOISE_PRIOR_LABELS = 50
"""Keeps the first few contradictions from passing for noise."""
SCALE = 6.35
"""Turns the sum of both parts into log-odds. It is fixed: fitted to labels, it would learn their bias."""

SCARCE_FROM = 1.4
"""Ham is scarce once the root of the ratio of spam to ham passes this: at about two to one."""
SCARCE_SMOOTHING = 2.0
"""With few ham labels, most ordinary words have been seen in spam alone: smooth them more."""
SCARCE_CAUTION = 0.7
"""And shrink scores on the side of spam: to a half at fifty to one."""
CAUTION_FROM_HAM = 10
"""With less, the model is not ready and rejects nothing anyway."""

PASSAGE_COST = 0.5
"""What each word and pair must outweigh to extend a passage of spam."""
PASSAGE_STRENGTH = 13.0
PASSAGE_MIN_FEATURES = 140
"""A text with fewer distinct words and pairs has no room for padding, and is judged whole."""
REVIEW_FLOOR, REVIEW_CEILING = -1.2, 4.2
"""Log-odds just inside the default thresholds."""

_KINDS = kinds.KIND + 1
_AHEAD = 48

KIND_WEIGHTS = np.ones(_KINDS)
KIND_WEIGHTS[[kinds.WORD, kinds.PAIR, kinds.EDGE, kinds.SUBJECT]] = 1.8, 1.2, 1.4, 1.4
# A spammer chooses the body freely, but not the route; and good mail has the same markup.
KIND_WEIGHTS[[kinds.HEADER, kinds.MARKUP]] = 3.0, 0.7


@step
def _slot(slots: Slots, feature: int) -> np.uint64:
    return np.uint64(feature) * np.uint64(len(slots)) >> np.uint64(32)


@step
def _address(slots: Slots, feature: int) -> np.uint64:
    return np.uint64(slots.ctypes.data) + _slot(slots, feature) * np.uint64(slots.strides[0])


@loop
def _fetch(slots: Slots, x: kinds.Features) -> None:
    """Nearly every slot is a cache miss: ask for it well before it is needed."""
    for i in range(len(x)):
        prefetch(_address(slots, x[i]))


@step
def _noise(totals: Ints) -> float:
    """From 0 to 1: how often labels contradict sure verdicts, while most confirm them.

    Where people label mistakes only, few labels confirm, and contradictions are not taken for noise.
    """
    seen = float(totals[LABELS] + NOISE_PRIOR_LABELS)
    return min(1.0, float(totals[CONTRADICTED]) * float(totals[CONFIRMED]) / (seen * seen) / FULL_NOISE)


@step
def _balance(totals: Ints) -> float:
    """What spam counts are multiplied by, and ham counts divided by, so that both classes weigh the same."""
    return math.sqrt((totals[HAM] + 1) / (totals[SPAM] + 1))


@step
def _smoothing(down: float) -> float:
    return SMOOTHING * (1 + SCARCE_SMOOTHING * max(0.0, down - SCARCE_FROM))


@step
def _evidence(spam: float, ham: float, smoothing: float) -> float:
    lead, whole = spam - ham, spam + ham + smoothing
    return lead * whole / (whole * whole - STRETCH * lead * lead)


@step
def _scale(totals: Ints, lead: float) -> float:
    if lead <= 0 or totals[HAM] < CAUTION_FROM_HAM:
        return SCALE
    return SCALE / (1 + SCARCE_CAUTION * max(0.0, math.sqrt(1 / _balance(totals)) - math.sqrt(SCARCE_FROM)))


@step
def _work(features: int) -> Floats:
    return np.empty((5, max(features, _KINDS)))


@loop
def _weigh(slots: Slots, totals: Ints, x: kinds.Features, work: Floats) -> tuple[float, float, float, float]:
    """Fill the rows of `work` with each feature's evidence, size and margin, and each kind's weight.

    Returns the two parts of the score, and what each sum was multiplied by to give them.
    """
    n = len(x)
    evidence, sizes, margins, weights = work[0], work[1], work[2], work[3]
    counts = work[4].view(np.int64)
    for kind in range(_KINDS):
        counts[kind] = 3
    _fetch(slots, x[:_AHEAD])
    for i in range(n):
        if i + _AHEAD < n:
            prefetch(_address(slots, x[np.uint64(i + _AHEAD)]))
        slot = _slot(slots, x[i])
        evidence[i], sizes[i], margins[i] = slots[slot, SPAM], slots[slot, HAM], slots[slot, MARGIN]
        counts[np.uint64(x[i] & kinds.KIND)] += 1
    # A kind with few features would drown among the others.
    for kind in range(_KINDS):
        if counts[kind] > 3:
            weights[kind] = KIND_WEIGHTS[kind] / math.sqrt(math.sqrt(counts[kind]))
    up = _balance(totals)
    down = 1 / up
    smoothing = _smoothing(down)
    for i in range(n):
        evidence[i] = _evidence(evidence[i] * up, sizes[i] * down, smoothing)
    total_weight = total_evidence = square = margin = 0.0
    for i in range(n):
        weight = weights[np.uint64(x[i] & kinds.KIND)]
        sizes[i] = size = weight * (1 + EVIDENCE_BOOST * abs(evidence[i]))
        total_weight += weight
        total_evidence += weight * evidence[i]
        square += size * size
        margin += size * margins[i]
    per_evidence = BAYES_WEIGHT * (1 + NOISE_BAYES * _noise(totals)) / max(total_weight, 1e-9)
    per_margin = 1 / (MARGIN_UNIT * math.sqrt(max(square, 1e-9)))
    return total_evidence * per_evidence, margin * per_margin, per_evidence, per_margin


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
    work = _work(longest)
    shared = np.empty(len(votes), np.uint8)
    for d in range(len(sketches)):
        x = features[bounds[d] : bounds[d + 1]]
        _fetch(slots, x[:_AHEAD])  # they arrive while the reports are compared
        logits[d, 1] = _guarded(slots, totals, x, work, vote_using(sketches[d], reported, votes, shared))
    return logits


@kernel
def logits(
    slots: Slots, totals: Ints, reported: Sketches, votes: Ints, x: kinds.Features, sketch: Sketches
) -> Floats:
    both = np.zeros(2)
    both[1] = _guarded(slots, totals, x, _work(len(x)), vote(sketch, reported, votes))
    return both


@loop
def _guarded(slots: Slots, totals: Ints, x: kinds.Features, work: Floats, votes: int) -> float:
    bayes, margin, _, _ = _weigh(slots, totals, x, work)
    return _guard(_scale(totals, bayes + margin) * (bayes + margin), x, work, votes)


@loop
def _guard(score: float, x: kinds.Features, work: Floats, votes: int) -> float:
    """The score, pulled into the review band if reports contradict it or if padding may hide spam.

    It keeps a hundredth of its distance, so that such messages still rank among themselves.
    """
    if score < REVIEW_FLOOR and (votes > 0 or (votes == 0 and _holds_passage(x, work))):
        return REVIEW_FLOOR + max(score - REVIEW_FLOOR, -15.0) / 100
    if score > REVIEW_CEILING and votes < 0:
        return REVIEW_CEILING + min(score - REVIEW_CEILING, 15.0) / 100
    return score


@loop
def _holds_passage(x: kinds.Features, work: Floats) -> bool:
    """Whether a long text has a run of words and pairs that reads as spam, whatever surrounds it."""
    evidence = work[0]
    run = best = 0.0
    count = 0
    while count < len(x) and x[count] & kinds.KIND <= kinds.PAIR:
        run = max(0.0, run + (evidence[count] - PASSAGE_COST))
        best = max(best, run)
        count += 1
    return best > PASSAGE_STRENGTH and count > PASSAGE_MIN_FEATURES


@kernel
def explain(
    slots: Slots, totals: Ints, reported: Sketches, votes: Ints, x: kinds.Features, sketch: Sketches
) -> tuple[Floats, float, int]:
    """Each feature's part of the score, what a guard adds to it, and the votes of reports."""
    work = _work(len(x))
    voted = vote(sketch, reported, votes)
    guarded = _guarded(slots, totals, x, work, voted)
    bayes, margin, per_evidence, per_margin = _weigh(slots, totals, x, work)
    scale = _scale(totals, bayes + margin)
    parts = np.empty(len(x))
    for i in range(len(x)):
        evidence = work[3, x[i] & kinds.KIND] * work[0, i]
        parts[i] = scale * (evidence * per_evidence + work[1, i] * work[2, i] * per_margin)
    return parts, guarded - scale * (bayes + margin), voted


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
) -> tuple[float, Steps]:
    """Add a label, all but its report. Returns the score that its message had, and its steps.

    Those are its flags and then, unless its margin is already wide enough, each feature's step and wear.
    """
    n, side = len(x), 2 * column - 1
    work = _work(n)
    bayes, margin, _, per_margin = _weigh(slots, totals, x, work)
    lead = bayes + margin
    score, voted = _scale(totals, lead) * lead, vote(sketch, reported, votes)
    guarded = _guard(score, x, work, voted)
    limit = weight * MAX_LOSS / (1 + NOISE_DAMPING * _noise(totals))
    loss = min(limit, TARGET_MARGIN - side * (margin + BAYES_IN_LOSS * bayes))
    streak = max(0, min(side * totals[STREAK], LONGEST_STREAK))
    odd = streak * totals[1 - column] / (totals[HAM] + totals[SPAM] + 1) / STREAK_DAMPING
    loss /= 1 + odd * odd
    steps = np.zeros(1 + 2 * n if loss > 0 else 1, np.int16)
    if len(steps) > 1:
        _share_out(slots, x, work, side * loss, per_margin, steps[1:])
    steps[0] = CONFIRMS if side * lead > SURE else CONTRADICTS if side * lead < -SURE else 0
    if side * voted < 0 or (voted == 0 and (score < REVIEW_FLOOR if side > 0 else score > REVIEW_CEILING)):
        steps[0] |= REPORTS
    change = side * min(streak + 1, LONGEST_STREAK) - totals[STREAK]
    steps[0] += max(-2 * LONGEST_STREAK, min(change, 2 * LONGEST_STREAK)) * 2**STREAK_SHIFT
    _add(slots, totals, x, column, weight, steps, int64(1))
    return guarded, steps


@loop
def _share_out(
    slots: Slots, x: kinds.Features, work: Floats, change: float, per_margin: float, out: Steps
) -> None:
    """Steps that together move the message's margin by `change`."""
    shares, sizes = work[0], work[1]
    reach = 0.0
    for i in range(len(x)):
        slot = _slot(slots, x[i])
        used = WEAR_DAMPING / WEAR_UNIT * slots[slot, WEAR] + COUNT_DAMPING * (
            slots[slot, HAM] + slots[slot, SPAM]
        )
        shares[i] = sizes[i] / math.sqrt(1 + max(used, 0.0))
        reach += sizes[i] * shares[i]
    per_share, per_size = change / (reach * per_margin), change * per_margin * MARGIN_UNIT
    for i in range(len(x)):
        felt = per_size * sizes[i]
        out[2 * i] = max(-32767.0, min(np.rint(per_share * shares[i]), 32767.0))
        out[2 * i + 1] = min(np.rint(WEAR_UNIT * len(x) * felt * felt), 32767.0)


@kernel
def add(
    slots: Slots, totals: Ints, x: kinds.Features, column: int, weight: int, steps: Steps, sign: int
) -> None:
    _add(slots, totals, x, column, weight, steps, sign)


@loop
def _add(
    slots: Slots, totals: Ints, x: kinds.Features, column: int, weight: int, steps: Steps, sign: int
) -> None:
    for i in range(len(x)):
        slots[_slot(slots, x[i]), np.uint64(column)] += sign * weight
    for i in range(len(steps) // 2):
        slot = _slot(slots, x[i])
        slots[slot, MARGIN] += sign * steps[1 + 2 * i]
        slots[slot, WEAR] += sign * steps[2 + 2 * i]
    totals[column] += sign * weight
    totals[LABELS] += sign
    totals[STREAK] += sign * (steps[0] >> STREAK_SHIFT)
    totals[CONFIRMED] += sign * (steps[0] & CONFIRMS != 0)
    totals[CONTRADICTED] += sign * (steps[0] & CONTRADICTS != 0)
