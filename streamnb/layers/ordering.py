"""What keeps labels that come sorted by class from teaching that everything is the last class.

The default models learn from their mistakes, so they need the classes to push against each other. Each label
of a long run therefore has two earlier labels of other classes *replayed*: they take another step. Which
ones depends on the standing labels alone, so replicas and rebuilds agree.
"""

import zlib
from collections import deque
from collections.abc import Sequence

from streamnb.ledger.entries import AUTOPILOT
from streamnb.ledger.standing import Kind, Standing

STEP_IN_RUN = 0.3
"""With many classes, the share of its usual step that a label of a long run takes. Its replays are spread
over all other classes, and could not make up for a whole one."""
_ODD_RUN = 8
"""A run is long once this many labels of other classes should have come in it. Chance does that once in
3,000 times, so a mixed stream replays next to nothing."""
_MULTIPLIERS: tuple[int, ...] = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F)
"""One for each replay. With one replay, twice as much ham went to review as with two."""
_PASSES = 8
"""Replays thin out once a class is this many times the others, whose labels have then all had many."""


def extends_run(standing: Standing, label: str) -> bool:
    """Whether a new label of this class extends a long run, after labels of other classes."""
    own = standing.classes.get(label, ())
    if not (others := standing.count - len(own)):
        return False
    run = -(-_ODD_RUN * standing.count // others)  # rounded up
    if run > len(own):
        return False
    start = own[-run]
    return not any(some is not own and some[-1] > start for some in standing.classes.values())


def replays(standing: Standing, label: str, source: str, sketch: bytes) -> list[int]:
    """The positions of the labels that a new one replays. Its sketch stands in for a random number."""
    if source == AUTOPILOT:  # each guess replays a given label, so that it cannot drift from what people said
        kinds: tuple[Kind, ...] = ("labels", "answers", "reports")
        windows = (standing.windows["ham" if label == "spam" else "spam", kind] for kind in kinds)
        others, multipliers, share = [next(filter(None, windows), deque[int]())], _MULTIPLIERS[:1], 1.0
    elif extends_run(standing, label):
        others = [some for name, some in sorted(standing.classes.items()) if name != label]
        multipliers, own = _MULTIPLIERS, len(standing.classes[label])
        share = _PASSES * (standing.count - own) / own
    else:
        return []
    count = sum(map(len, others))
    draws = (zlib.crc32(sketch) * multiplier % 2**64 for multiplier in multipliers if count)
    return [_nth(others, (draw >> 32) * count >> 32) for draw in draws if draw >> 16 & 0xFFFF < share * 2**16]


def _nth(groups: Sequence[Sequence[int]], index: int) -> int:
    """The item at an index of the groups, laid end to end."""
    for group in groups:
        if index < len(group):
            break
        index -= len(group)
    return group[index]
