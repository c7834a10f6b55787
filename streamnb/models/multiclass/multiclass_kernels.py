"""The arithmetic of the multiclass model: its logits, and the steps that a label takes.

A class's logit is the sum of three parts:

1. Counts: naive Bayes, with each class's share of a feature smoothed towards all classes' share.
2. Margin: a linear model that corrects what the counts get wrong. A feature weighs more when it is
   rare, and when it belongs to few classes.
3. The class's prior.

Only +, -, *, / and square roots touch floats, since IEEE 754 fixes their results. Logarithms come from
a table. Sums run in the order of the features or of the sorted classes, never in that of the cells.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.features import kinds
from streamnb.features.folding import Ints
from streamnb.jit.decorators import int64, kernel, step
from streamnb.models.fixed import LOG_TABLE_SIZE, ONE
from streamnb.models.multiclass.sparse_table import COLUMN, COLUMN_BITS, LOW, LOW_BITS, Buckets

Floats = NDArray[np.float64]

# In tenths. N-grams repeat what words say, and how a text looks says little about its topic.
_KINDS = {
    10: (kinds.WORD, kinds.PAIR, kinds.HOST, kinds.SUBJECT, kinds.SENDER, kinds.COLUMN),
    5: (kinds.GRAMS, kinds.GRAM4, kinds.HEADER, kinds.ATTACHMENT),
    3: (kinds.TRAIT, kinds.EDGE),
    2: (kinds.SHAPE, kinds.MARKUP, kinds.HIDDEN, kinds.UNTRUSTED),
}
KIND_WEIGHTS = np.array([next(w for w, group in _KINDS.items() if k in group) for k in range(kinds.KIND + 1)])

OWN_SHARE = 1.2
"""How much a class's own counts weigh against those of all classes."""
PSEUDO_MASS = 40.0
"""Added to each class's mass, so that one tiny message does not own its features outright."""
COUNTS_SCALE = 0.6
"""How much the counts weigh in a logit, beside the margin."""
PRIOR_SCALE = 0.6
"""Less than 1, because the margin learns the prior too."""
RATE = 3.6
"""How far a wholly wrong verdict moves the logit of the true class."""
LEAD = 1.5
"""The true class is learned as if its logit were this much lower, so near misses teach too."""
RIVALS = 3
"""The most wrong classes that step down for one label, which bounds the cells that it writes."""
LEAST_RIVAL = 0.05
"""A class less likely than this takes no step: it would cost cells and change next to nothing."""
MAX_REPEATS = 8
"""A weight repeats the step, but after this many the message is learned."""
MARGIN_UNIT = 1 << 18


@step
def _log(value: float, logs: Ints) -> float:
    """The logarithm of a value of at least 1, to about a part in 256."""
    scaled = np.int64(min(value, 1e15) * 256)
    total = -logs[256]
    while scaled >= LOG_TABLE_SIZE:
        scaled >>= 4
        total += logs[16]
    return float(total + logs[scaled]) / ONE


@step
def _exp(value: float) -> float:
    """e to a power of at most 0, as (1 + value / 1024) ^ 1024."""
    power = 1 + max(value, -64.0) / 1024
    for _ in range(10):
        power *= power
    return power


@step
def _count(cells: Ints, at: int, own: int, without: int) -> int:
    return int64(max(cells[at, 1] - without * (cells[at, 0] & COLUMN == own), 0))


@kernel
def weigh(
    buckets: Buckets,
    arena: Ints,
    ranks: Ints,
    sums: Floats,
    logs: Ints,
    x: kinds.Features,
    mix: Floats,
    own: int,
    without: int,
) -> tuple[Floats, Floats]:
    """One message's logits and, if `mix` weighs the classes, what each feature adds to that mix.

    `ranks` gives each column's place among the sorted classes, or -1 if its class has no label. `sums`
    holds a row of the classes' weights and a row of their masses. The weight `without` is left out of the
    counts in the column `own`.
    """
    classes = sums.shape[1]
    all_weight = all_mass = 0.0
    for c in range(classes):
        all_weight += sums[0, c]
        all_mass += sums[1, c] + PSEUDO_MASS
    per_mass = 1 / (sums[1] + PSEUDO_MASS)
    by_counts, by_margin = np.zeros(classes), np.zeros(classes)
    parts = np.zeros((2, len(x) if len(mix) else 0))
    counts_norm = margin_norm = 1e-9
    for i in range(len(x)):
        start = buckets[x[i] >> LOW_BITS, 0]
        cells = arena[start : start + buckets[x[i] >> LOW_BITS, 1]]
        low = x[i] & LOW
        total = most = 0
        for j in range(len(cells)):
            count = _count(cells, j, own, without) * (cells[j, 0] >> COLUMN_BITS & LOW == low)
            total += count
            most = max(most, count)
        if total <= 0:
            continue
        kind = KIND_WEIGHTS[x[i] & kinds.KIND] / 10
        gain = kind * (1 + _log(max(all_weight / total, 1.0), logs)) * np.sqrt(np.sqrt(most / total))
        counts_norm += kind * kind
        margin_norm += gain * gain
        lift = OWN_SHARE * all_mass / total
        for j in range(len(cells)):
            c = ranks[cells[j, 0] & COLUMN]
            if cells[j, 0] >> COLUMN_BITS & LOW != low or c < 0:
                continue
            counted = kind * _log(1 + lift * _count(cells, j, own, without) * per_mass[c], logs)
            margin = gain * (cells[j, 0] >> 32)
            by_counts[c] += counted
            by_margin[c] += margin
            if len(mix):
                parts[0, i] += mix[c] * counted
                parts[1, i] += mix[c] * margin
    counts_scale = COUNTS_SCALE / np.sqrt(counts_norm)
    margin_scale = 1 / (MARGIN_UNIT * np.sqrt(margin_norm))
    logits = np.empty(classes)
    for c in range(classes):
        prior = PRIOR_SCALE * _log(sums[0, c], logs)
        logits[c] = counts_scale * by_counts[c] + margin_scale * by_margin[c] + prior
    for i in range(parts.shape[1]):
        parts[0, i] = counts_scale * parts[0, i] + margin_scale * parts[1, i]
    return logits, parts[0]


@kernel
def score_all(
    buckets: Buckets,
    arena: Ints,
    ranks: Ints,
    sums: Floats,
    logs: Ints,
    features: kinds.Features,
    bounds: Ints,
) -> Floats:
    logits, none, zero = np.empty((len(bounds) - 1, sums.shape[1])), int64(-1), int64(0)
    for d in range(len(logits)):
        row, _ = weigh(
            buckets, arena, ranks, sums, logs, features[bounds[d] : bounds[d + 1]], np.empty(0), none, zero
        )
        for c in range(len(row)):
            logits[d, c] = row[c]
    return logits


@kernel
def plan(logits: Floats, true: int, x: kinds.Features, repeats: int, share: float) -> Ints:
    """Each class's step for a label: down the softmax's gradient, for the true class and a few rivals.

    A feature's margin moves by the step times its kind's weight. `share` scales the whole.
    """
    moves, chances = np.zeros(len(logits)), np.empty(len(logits))
    moving = np.zeros(len(logits), np.bool_)
    moving[true] = True
    for repeat in range(repeats):
        top, total = -np.inf, 0.0
        for c in range(len(logits)):
            chances[c] = logits[c] + moves[c] - LEAD * (c == true)
            top = max(top, chances[c])
        for c in range(len(logits)):
            chances[c] = _exp(chances[c] - top)
            total += chances[c]
        for _ in range(RIVALS if repeat == 0 else 0):
            rival, best = true, LEAST_RIVAL * total
            for c in range(len(logits)):
                if chances[c] > best and not moving[c]:
                    rival, best = c, chances[c]
            moving[rival] = True
        for c in range(len(logits)):
            if moving[c]:
                moves[c] += RATE * share * ((c == true) - chances[c] / total)
    squares = 1
    for feature in x:
        squares += KIND_WEIGHTS[feature & kinds.KIND] * KIND_WEIGHTS[feature & kinds.KIND]
    steps = np.empty(len(logits), np.int64)
    for c in range(len(logits)):
        steps[c] = int(moves[c] * MARGIN_UNIT / np.sqrt(squares))
    return steps
