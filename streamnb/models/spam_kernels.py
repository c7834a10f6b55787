"""The arithmetic of the default spam model. docs/model.md explains it.

Learning uses only + - * / and square roots, in a fixed order. IEEE 754 defines their results to the
bit, so replicas on different processors compute the same steps.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.text import features as f
from streamnb.text.compiled import kernel, step
from streamnb.text.folding import Ints

Slots = NDArray[np.int32]
Floats = NDArray[np.float64]
Steps = NDArray[np.int16]

HAM, SPAM, MARGIN, WEAR = range(4)
"""A slot: two counts, the sum of its margin steps, and the sum of the squared losses behind them."""
LABELS, CONFIRMED, CONTRADICTED = range(2, 5)
"""The totals, after the two classes' weights: all labels, and those that met a sure verdict."""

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
SURE = 0.6
"""A sum of both parts beyond this is a sure verdict."""
NOISE_DAMPING = 4.5
"""At full noise a step is at most 1 / (1 + this) of its usual limit."""
NOISE_BAYES = 0.25
"""At full noise the counts, which wrong labels hurt least, weigh this much more."""
FULL_NOISE = 0.04
NOISE_PRIOR_LABELS = 50
"""Keeps the first few contradictions from passing for noise."""
SCALE = 6.5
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
PASSAGE_MIN_PAIRS = 80
"""A shorter text has no room for padding, and is judged whole."""
REVIEW_FLOOR, REVIEW_CEILING = -1.2, 4.2
"""Log-odds just inside the default thresholds."""

KIND_WEIGHTS = np.ones(16)
KIND_WEIGHTS[[f.GRAM2, f.GRAM3]] = 0.3, 0.45  # many, and much alike
KIND_WEIGHTS[[f.WORD, f.PAIR, f.EDGE, f.SUBJECT, f.HEADER]] = 1.8, 1.2, 1.4, 1.4, 3.8


@step
def _slot(slots: Slots, feature: int) -> np.uint64:
    return np.uint64(feature) * np.uint64(len(slots)) >> np.uint64(32)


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


@kernel
def _weigh(slots: Slots, totals: Ints, x: f.Features, work: Floats) -> tuple[float, float, float, float]:
    """Fill `work` with each feature's weighted evidence, its size and its margin.

    Returns the two parts of the score, and what each sum was multiplied by to give them.
    """
    n = len(x)
    evidence, sizes, margins = work[0], work[1], work[2]
    counts = np.full(16, 3.0)
    # A loop of loads alone lets the processor wait for many cache misses at once.
    for i in range(n):
        slot = _slot(slots, x[i])
        evidence[i], sizes[i], margins[i] = slots[slot, SPAM], slots[slot, HAM], slots[slot, MARGIN]
    for feature in x:
        counts[feature & f.KIND] += 1
    # A kind with few features would drown among the others.
    weights = KIND_WEIGHTS / np.sqrt(np.sqrt(counts))
    up = _balance(totals)
    down = 1 / up
    smoothing = _smoothing(down)
    for i in range(n):
        evidence[i] = _evidence(evidence[i] * up, sizes[i] * down, smoothing)
    total_weight = total_evidence = square = margin = 0.0
    for i in range(n):
        weight = weights[x[i] & f.KIND]
        sizes[i] = size = weight * (1 + EVIDENCE_BOOST * abs(evidence[i]))
        evidence[i] *= weight
        total_weight += weight
        total_evidence += evidence[i]
        square += size * size
        margin += size * margins[i]
    per_evidence = BAYES_WEIGHT * (1 + NOISE_BAYES * _noise(totals)) / max(total_weight, 1e-9)
    per_margin = 1 / (MARGIN_UNIT * math.sqrt(max(square, 1e-9)))
    return total_evidence * per_evidence, margin * per_margin, per_evidence, per_margin


@kernel
def score_all(slots: Slots, totals: Ints, features: f.Features, bounds: Ints) -> Floats:
    """The log-odds of spam for each document."""
    scores = np.empty(len(bounds) - 1)
    work = np.empty((3, np.diff(bounds).max() if len(scores) else 0))
    for d in range(len(scores)):
        bayes, margin, _, _ = _weigh(slots, totals, features[bounds[d] : bounds[d + 1]], work)
        scores[d] = _scale(totals, bayes + margin) * (bayes + margin)
    return scores


@kernel
def contributions(slots: Slots, totals: Ints, x: f.Features) -> Floats:
    """Each feature's part of the score."""
    work = np.empty((3, len(x)))
    bayes, margin, per_evidence, per_margin = _weigh(slots, totals, x, work)
    scale = _scale(totals, bayes + margin)
    parts = np.empty(len(x))
    for i in range(len(x)):
        parts[i] = scale * (work[0, i] * per_evidence + work[1, i] * work[2, i] * per_margin)
    return parts


@kernel
def plan(slots: Slots, totals: Ints, x: f.Features, side: int, weight: int) -> tuple[float, int, Steps]:
    """What a label (`side` 1 for spam, -1 for ham) should add besides its counts.

    Returns the score before it; 1 if it confirms a sure verdict, -1 if it contradicts one, else 0;
    and for each feature its step and its wear, or no rows if the margin is already wide enough.
    """
    n = len(x)
    work = np.empty((3, n))
    bayes, margin, _, per_margin = _weigh(slots, totals, x, work)
    lead = side * (bayes + margin)
    agreement = 1 if lead > SURE else -1 if lead < -SURE else 0
    limit = weight * MAX_LOSS / (1 + NOISE_DAMPING * _noise(totals))
    loss = min(limit, TARGET_MARGIN - side * (margin + BAYES_IN_LOSS * bayes))
    steps = np.empty((n if loss > 0 else 0, 2), np.int16)
    if len(steps):
        shares, sizes = work[0], work[1]
        reach = 0.0
        for i in range(n):
            slot = slots[_slot(slots, x[i])]
            used = WEAR_DAMPING / WEAR_UNIT * slot[WEAR] + COUNT_DAMPING * (slot[HAM] + slot[SPAM])
            shares[i] = sizes[i] / math.sqrt(1 + max(used, 0.0))
            reach += sizes[i] * shares[i]
        per_share = side * loss / (reach * per_margin)
        per_size = loss * per_margin * MARGIN_UNIT
        for i in range(n):
            felt = per_size * sizes[i]
            steps[i, 0] = max(-32767.0, min(np.rint(per_share * shares[i]), 32767.0))
            steps[i, 1] = min(np.rint(WEAR_UNIT * n * felt * felt), 32767.0)
    return _scale(totals, bayes + margin) * (bayes + margin), agreement, steps


@kernel
def add(slots: Slots, x: f.Features, column: int, weight: int, steps: Steps, sign: int) -> None:
    for feature in x:
        slots[_slot(slots, feature), column] += sign * weight
    for i in range(len(steps)):
        slot = _slot(slots, x[i])
        slots[slot, MARGIN] += sign * steps[i, 0]
        slots[slot, WEAR] += sign * steps[i, 1]


@kernel
def holds_passage(slots: Slots, totals: Ints, x: f.Features) -> bool:
    """Whether a long text has a run of words and pairs that reads as spam, whatever surrounds it."""
    up = _balance(totals)
    down = 1 / up
    smoothing = _smoothing(down)
    pairs = 0
    run = best = 0.0
    for feature in x:
        if feature & f.KIND <= f.PAIR:
            slot = _slot(slots, feature)
            evidence = _evidence(slots[slot, SPAM] * up, slots[slot, HAM] * down, smoothing)
            run = max(0.0, run + evidence - PASSAGE_COST)
            best = max(best, run)
            pairs += feature & f.KIND == f.PAIR
    return best > PASSAGE_STRENGTH and pairs > PASSAGE_MIN_PAIRS


@kernel
def guard(
    slots: Slots, totals: Ints, features: f.Features, bounds: Ints, scores: Floats, votes: Ints
) -> Floats:
    """Pull a score into the review band if reports contradict it, or if padding may hide spam.

    A score keeps a hundredth of its distance, so that such messages still rank among themselves.
    """
    logits = np.zeros((len(scores), 2))
    for d, score in enumerate(scores):
        x = features[bounds[d] : bounds[d + 1]]
        if score < REVIEW_FLOOR and (votes[d] > 0 or (votes[d] == 0 and holds_passage(slots, totals, x))):
            score = REVIEW_FLOOR + max(score - REVIEW_FLOOR, -15.0) / 100
        elif score > REVIEW_CEILING and votes[d] < 0:
            score = REVIEW_CEILING + min(score - REVIEW_CEILING, 15.0) / 100
        logits[d, 1] = score
    return logits
