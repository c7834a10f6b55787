"""What keeps labels that come sorted by class from teaching that all is the last class.

The default models learn from their mistakes, so they need the classes to push against each other. With
spam and ham, each label of a long run has a few earlier labels of the other class replayed. With many
classes a few would not do, so a rebuild learns a sorted ledger in mixed order.

Both depend on the standing labels alone, so replicas and rebuilds agree.
"""

import zlib
from collections import Counter, deque
from collections.abc import Sequence
from itertools import groupby

from streamnb.data.settings import ModelSettings
from streamnb.ledger.entries import AUTOPILOT
from streamnb.ledger.standing import Kind, Standing

_ODD_RUN = 8
"""A run is long once this many labels of the other class should have come in it: chance does that once in
3,000 times, so a mixed stream replays next to nothing."""
_MULTIPLIERS: tuple[int, ...] = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F)
"""One for each replay. With one replay, twice as much ham went to review as with two."""
_PASSES = 8
"""Replays thin out once a class is this many times the other, whose labels have then all had many."""
_FEWEST_SORTED, _SORTED_RUN = 200, 12
_OTHER = {"ham": "spam", "spam": "ham"}


def extends_run(standing: Standing, label: str) -> bool:
    """Whether a new label of this class extends a long run, after labels of the other."""
    own, others = standing.classes[label], standing.classes[_OTHER[label]]
    if not others or not own or own[-1] < others[-1]:
        return False
    run = -(-_ODD_RUN * (len(own) + len(others)) // len(others))  # rounded up
    return run <= len(own) and own[-run] > others[-1]


def replays(standing: Standing, label: str, source: str, sketch: bytes) -> list[int]:
    """The positions of the labels that a new one replays. Its sketch stands in for a random number."""
    if source == AUTOPILOT:  # or its guesses would drift away from what people said
        kinds: tuple[Kind, ...] = ("labels", "answers", "reports")
        others = next(filter(None, (standing.windows[_OTHER[label], kind] for kind in kinds)), deque[int]())
        multipliers, share = _MULTIPLIERS[:1], 1.0
    elif extends_run(standing, label):
        others, multipliers = standing.classes[_OTHER[label]], _MULTIPLIERS
        share = _PASSES * len(others) / len(standing.classes[label])
    else:
        return []
    draws = (zlib.crc32(sketch) * multiplier % 2**64 for multiplier in multipliers if others)
    return [others[(draw >> 32) * len(others) >> 32] for draw in draws if draw >> 16 & 0xFFFF < share * 2**16]


def is_sorted(labels: Sequence[str], settings: ModelSettings) -> bool:
    """Whether these labels, in log order, are of many classes and come in long runs."""
    if settings.model != "default" or not settings.multiclass or len(labels) < _FEWEST_SORTED:
        return False
    runs = Counter(label for label, _ in groupby(labels))
    return len(runs) > 1 and runs.total() * _SORTED_RUN <= len(labels)


def interleaved(rows: Sequence[tuple[int, str]]) -> list[int]:
    """The positions, with each class spread evenly over the whole in its own order."""
    totals = Counter(label for _, label in rows)
    ranks: Counter[str] = Counter()
    shares = []
    for position, label in rows:
        shares.append(((ranks[label] + 0.5) / totals[label], position))
        ranks[label] += 1
    return [position for _, position in sorted(shares)]
