"""Which features a spam label leaves alone, because they are good text that the spam only borrowed."""

import numpy as np
from numpy.typing import NDArray

from streamnb.features import kinds
from streamnb.features.folding import Ints
from streamnb.jit.decorators import loop
from streamnb.models.spam.weighing import EVIDENCE, HAM, SPAM, Floats

Flags = NDArray[np.bool_]

STEP = 0.4
"""The share of its usual step that such a label takes, since so few features are left to take it."""
SEASONED = 100
"""With less weight in either class, all text reads as the other one, and nothing is spared."""

REPOST_KNOWN = 0.85
"""The share of a repost's word pairs that ham has had, and of its runs of four characters. A new message
seldom passes a half in both: in English the runs are common, and in Chinese the pairs of characters."""
REPOST_MIN_PAIRS = 4
REPOST_BLAMED = 0.2
"""The share of its features, those rarest in ham, that take the blame. They tell it from other ham."""

SALAD_MIN_WORDS = 50
SALAD_EVIDENCE = -0.5
"""The mean evidence of its words. Those of a long spam that was merely missed come to about 0."""
GOOD_WORD, STOLEN_SHARE = -1.0, 0.3
"""A message that already reads as spam, with this share of words whose evidence is under that, is a known
advert beside stolen text."""
_WORDING = sum(1 << k for k in (kinds.PAIR, kinds.GRAMS, kinds.GRAM4, kinds.SHAPE, kinds.TRAIT, kinds.EDGE))


@loop
def spare(totals: Ints, x: kinds.Features, work: Floats, bayes: float, lead: float, spared: Flags) -> float:
    """Mark the features that take no count and no step. Returns the share of a step that the label takes."""
    if min(totals[HAM], totals[SPAM]) < SEASONED:
        return 1.0
    evidence, hams = work[EVIDENCE], work[HAM]
    words = good_words = pairs = known_pairs = runs = known_runs = 0
    word_evidence = 0.0
    for i in range(len(x)):
        is_word, is_pair = x[i] & kinds.KIND == kinds.WORD, x[i] & kinds.KIND == kinds.PAIR
        words += is_word
        word_evidence += is_word * evidence[i]
        good_words += is_word & (evidence[i] < GOOD_WORD)
        pairs += is_pair
        known_pairs += is_pair & (hams[i] > 0)
        runs += x[i] & kinds.KIND == kinds.GRAM4
        known_runs += (x[i] & kinds.KIND == kinds.GRAM4) & (hams[i] > 0)
    is_known = known_pairs > REPOST_KNOWN * pairs and known_runs > REPOST_KNOWN * runs
    if bayes < 0 and pairs >= REPOST_MIN_PAIRS and is_known:
        rare = _rare_count(hams[: len(x)])
        for i in range(len(x)):
            spared[i] = hams[i] > rare
        return STEP
    is_salad = words >= SALAD_MIN_WORDS and word_evidence < SALAD_EVIDENCE * words
    if is_salad or (lead > 0 and good_words > STOLEN_SHARE * words):
        # What is new in a salad is mostly chance meetings of good words. Its new words, hosts and headers
        # are the spam's own.
        for i in range(len(x)):
            spared[i] = evidence[i] < 0 or (evidence[i] == 0 and _WORDING >> (x[i] & kinds.KIND) & 1 != 0)
        return STEP
    return 1.0


@loop
def _rare_count(counts: Floats) -> float:
    """The least power of two that `REPOST_BLAMED` of the counts do not pass."""
    limit = 1.0
    while True:
        within = 0
        for count in counts:
            within += count <= limit
        if within >= REPOST_BLAMED * len(counts):
            return limit
        limit *= 2
