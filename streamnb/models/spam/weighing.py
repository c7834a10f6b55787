"""How the default spam model weighs a message's features.

This and the modules that build on it use only + - * / and square roots, in a fixed order. IEEE 754 defines
their results to the bit, so replicas on different processors compute the same steps.

Constants without a reason of their own were fitted together, by a search for the best ranking.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.features import kinds
from streamnb.features.folding import Ints
from streamnb.jit.decorators import loop, prefetch, step

Slots = NDArray[np.int32]
Floats = NDArray[np.float64]
Table = tuple[Slots, Ints]
"""Slots and their totals."""

HAM, SPAM, MARGIN = range(3)
"""A slot: its counts in each class, and the sum of its margin steps."""
LABELS, CONFIRMED, CONTRADICTED, GIVEN = range(2, 6)
"""The totals, after the two classes' weights: all labels; those that met a sure verdict; and for each class
those that are no guess."""
EVIDENCE, WEIGHT, SIZE, OF_KIND = range(3, 7)
"""The work array has a column for each feature. Its rows are the three numbers of the feature's slot, its
evidence, the `WEIGHT` of that in the counts' part, and its `SIZE` in the margin. The last row has a column
for each kind of feature instead."""

MARGIN_UNIT = 2.0**13

SMOOTHING = 0.127
"""Far below Laplace's 1: a word that was seen once, in spam, is already good evidence."""
STRETCH = 0.835
"""Bends a share in -1..1 towards a log-ratio, but keeps it under 6 so that no feature decides alone."""
BAYES_WEIGHT = 0.59
"""What the counts' part is multiplied by."""
UNSEEN_WEIGHT = 1.7
"""A feature that no label had is no evidence, and weighs more: a novel message is an unsure one."""
UNSEEN_SIZE = 1.35
"""In the margin it weighs a little more too."""
USUAL_FEATURES = 150
"""The features of a short message. The counts' part grows with the root of the features, since they repeat
each other."""
MOST_FEATURES = 800
"""That growth levels off, as if no message had more. A long text, above all one without blanks, would
otherwise look so sure by its counts alone that the margin never learned from it."""
EVIDENCE_BOOST = 0.37
"""How much more of the margin goes to the features that the counts find telling."""
UNTRUSTED_ACCUSES = 0.5
"""The mean evidence from which an untrusted piece counts. An honest name seldom reaches it by chance."""

FULL_NOISE = 0.03
"""About the share of contradictions that 5% of wrong labels cause."""
NOISE_PRIOR_LABELS = 10
"""Keeps the first few contradictions from passing for noise."""
NOISE_SMOOTHING = 4.0
"""At full noise, smoothing is this much greater: a feature that was seen once may owe it to a wrong label."""
NOISE_BAYES = 1.0
"""At full noise, the counts, which wrong labels hurt least, weigh this much more."""
NOISE_BALANCE = 0.1
"""At full noise, both classes count as larger by this share of all labels: a rare one may consist of wrong
labels."""

SCALE = 8.3
"""Turns the sum of both parts into log-odds. It is fixed: fitted to labels, it would learn their bias."""
RARE_SPAM_CREDIT = 0.05
"""Rare spam has fewer known features, so both parts are too slow to see it. It gets this much for each unit
of the classes' log-ratio, which keeps probabilities true with 5% spam."""
MOST_CREDIT = 0.2
"""The credit reaches this at about fifty ham to one spam."""
SCARCE_FROM = 1.4
"""Ham is scarce once spam counts are scaled down by more than this: at about two to one."""
SCARCE_SMOOTHING = 2.0
"""With few ham labels, most ordinary words have been seen in spam alone: smooth them more."""
SCARCE_CAUTION = 0.7
"""With few ham labels, scores on the side of spam shrink: to a half at fifty to one."""
CAUTION_FROM_HAM = 10
"""With fewer ham labels, the model is not ready and rejects nothing anyway."""

_KINDS = kinds.KIND + 1
_AHEAD = 48

KIND_SIZES = np.ones(_KINDS)
KIND_SIZES[[kinds.WORD, kinds.PAIR, kinds.GRAM4, kinds.UNTRUSTED]] = 1.25, 1.5, 1.4, 2.1
KIND_SIZES[[kinds.GRAMS, kinds.TRAIT, kinds.EDGE, kinds.SUBJECT, kinds.HOST]] = 1.25, 1.1, 1.15, 1.4, 2.0
# A spammer chooses the body freely, but not the route; and good mail has the same markup.
KIND_SIZES[[kinds.HEADER, kinds.MARKUP]] = 3.0, 0.25
KIND_WEIGHTS = np.ones(_KINDS)
"""The weight of each kind in the counts' part, as a multiple of its size. Words overlap least, which suits
naive Bayes."""
KIND_WEIGHTS[kinds.EDGE] = 0.75
KIND_WEIGHTS[[kinds.WORD, kinds.PAIR, kinds.UNTRUSTED, kinds.GRAM4, kinds.TRAIT]] = 2.2, 2.1, 2.0, 1.3, 1.05


@step
def slot_of(slots: Slots, feature: int) -> np.uint64:
    """The kind plays no part, so that untrusted text shares its slots with the same words in a text."""
    return np.uint64(feature | kinds.KIND) * np.uint64(len(slots)) >> np.uint64(32)


@step
def _ask_for(slots: Slots, feature: int) -> None:
    """Nearly every slot is a cache miss. One in eight lies across two cache lines."""
    start = np.uint64(slots.ctypes.data) + slot_of(slots, feature) * np.uint64(slots.strides[0])
    prefetch(start)
    prefetch(start + np.uint64(MARGIN * slots.itemsize))


@loop
def fetch(slots: Slots, x: kinds.Features) -> None:
    """Ask for a message's first slots, well before `weigh` needs them."""
    for i in range(min(len(x), _AHEAD)):
        _ask_for(slots, x[i])


@step
def work_for(features: int) -> Floats:
    return np.empty((OF_KIND + 1, max(features, _KINDS)))


@step
def noise(totals: Ints) -> float:
    """From 0 to 1: how often labels contradict sure verdicts, while most confirm them.

    Where people label mistakes only, few labels confirm, and contradictions are not taken for noise.
    """
    seen = float(totals[LABELS] + NOISE_PRIOR_LABELS)
    return min(1.0, float(totals[CONTRADICTED]) * float(totals[CONFIRMED]) / (seen * seen) / FULL_NOISE)


@step
def _ratio_roots(totals: Ints) -> tuple[float, float]:
    """The square root and the sixteenth root of the ratio of ham to spam."""
    prior = 1 / 3 + NOISE_BALANCE * noise(totals) * noise(totals) * float(totals[HAM] + totals[SPAM])
    root = math.sqrt((totals[HAM] + prior) / (totals[SPAM] + prior))
    return root, math.sqrt(math.sqrt(math.sqrt(root)))


@loop
def weigh(
    slots: Slots, more: Slots, totals: Ints, x: kinds.Features, work: Floats, without: tuple[int, int]
) -> None:
    """Fill the work array from the sum of two tables, of which the second may be empty. `without` is a weight
    to leave out of the counts of each class."""
    n = len(x)
    hams, spams, margins = work[HAM], work[SPAM], work[MARGIN]
    evidence, weights, sizes, of_kind = work[EVIDENCE], work[WEIGHT], work[SIZE], work[OF_KIND]
    counts = of_kind.view(np.int64)
    for kind in range(_KINDS):
        counts[kind] = 0
    for i in range(n):
        if i + _AHEAD < n:
            _ask_for(slots, x[np.uint64(i + _AHEAD)])
        slot = slot_of(slots, x[i])
        hams[i], spams[i], margins[i] = slots[slot, HAM], slots[slot, SPAM], slots[slot, MARGIN]
        counts[np.uint64(x[i] & kinds.KIND)] += 1
    for i in range(n if len(more) else 0):
        for column in range(MARGIN + 1):
            work[column, i] += more[slot_of(more, x[i]), column]
    has_untrusted = counts[kinds.UNTRUSTED] > 0
    for kind in range(_KINDS):  # a kind with few features would drown among the others
        of_kind[kind] = KIND_SIZES[kind] / math.sqrt(math.sqrt(counts[kind] + 3))
    for i in range(n):
        sizes[i] = of_kind[np.uint64(x[i] & kinds.KIND)]
        weights[i] = sizes[i] * KIND_WEIGHTS[np.uint64(x[i] & kinds.KIND)]
    root, sixteenth = _ratio_roots(totals)
    up = root / (sixteenth * math.sqrt(sixteenth))  # the classes then weigh nearly the same
    down = 1 / up
    smoothing = SMOOTHING * (1 + SCARCE_SMOOTHING * max(0.0, down - SCARCE_FROM))
    smoothing *= 1 + NOISE_SMOOTHING * noise(totals)
    everywhere = float(totals[HAM] + totals[SPAM] + 20)
    for i in range(n):
        hams[i], spams[i] = max(hams[i] - without[HAM], 0.0), max(spams[i] - without[SPAM], 0.0)
    for i in range(n):
        lead, whole = spams[i] * up - hams[i] * down, spams[i] * up + hams[i] * down + smoothing
        evidence[i] = lead * whole / (whole * whole - STRETCH * lead * lead)
    for i in range(n):
        seen = hams[i] + spams[i]
        weights[i] *= UNSEEN_WEIGHT if seen == 0 else 1.0
        sizes[i] *= UNSEEN_SIZE if seen == 0 else 1.0
        # A feature that every message has is half the size of a rare one.
        sizes[i] *= (1 + EVIDENCE_BOOST * abs(evidence[i])) * everywhere / (everywhere + seen)
    if has_untrusted:
        _drop_harmless_untrusted(x, work)


@loop
def _drop_harmless_untrusted(x: kinds.Features, work: Floats) -> None:
    start, total = 0, 0.0
    for end in range(len(x) + 1):
        if end < len(x) and x[end] & kinds.KIND == kinds.UNTRUSTED:
            if x[end] >= kinds.SEPARATOR_LIMIT:
                total += work[EVIDENCE, end]
                continue
            work[EVIDENCE, end] = work[WEIGHT, end] = work[SIZE, end] = 0.0
        if start < end and total < UNTRUSTED_ACCUSES * (end - start):
            for i in range(start, end):
                work[WEIGHT, i] = work[SIZE, i] = 0.0
        start, total = end + 1, 0.0


@loop
def sum_up(totals: Ints, work: Floats, n: int) -> tuple[float, float, float, float]:
    """The counts' part and the margin of `n` weighed features, and what each sum was multiplied by."""
    evidence, weights, sizes, margins = work[EVIDENCE], work[WEIGHT], work[SIZE], work[MARGIN]
    all_weight = all_evidence = square = margin = 0.0
    weighty = 0
    for i in range(n):
        all_weight += weights[i]
        all_evidence += weights[i] * evidence[i]
        square += sizes[i] * sizes[i]
        margin += sizes[i] * margins[i]
        weighty += weights[i] > 0
    # One wrong label taints all the features of a long message at once, so with noise length is no proof.
    features = 1 / (1 / (weighty + 1) + 1 / MOST_FEATURES)
    length = 1 + (math.sqrt(features / USUAL_FEATURES) - 1) * (1 - noise(totals))
    per_evidence = BAYES_WEIGHT * (1 + NOISE_BAYES * noise(totals)) * length / max(all_weight, 1e-9)
    per_margin = 1 / (MARGIN_UNIT * math.sqrt(max(square, 1e-9)))
    return all_evidence * per_evidence, margin * per_margin, per_evidence, per_margin


@step
def calibration(totals: Ints, lead: float) -> tuple[float, float]:
    """What the sum of both parts is multiplied by, and what is then added, to give log-odds."""
    root, sixteenth = _ratio_roots(totals)
    log_ratio = 8 * (sixteenth - 1 / sixteenth)  # within a percent
    scale = SCALE
    if lead > 0 and totals[HAM] >= CAUTION_FROM_HAM:
        scale /= 1 + SCARCE_CAUTION * max(0.0, math.sqrt(1 / root) - math.sqrt(SCARCE_FROM))
    return scale, scale * max(0.0, min(RARE_SPAM_CREDIT * log_ratio, MOST_CREDIT))


@loop
def log_odds(totals: Ints, lead: float) -> float:
    scale, credit = calibration(totals, lead)
    return scale * lead + credit
