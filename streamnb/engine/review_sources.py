"""Who has taught the model, and how often each of them disagreed with it."""

import heapq
import math
from datetime import datetime

import msgspec

from streamnb.engine.engine import Engine
from streamnb.engine.review import from_queue, moment
from streamnb.storage.review import ReviewQueries, SourceCounts

_SUSPECT_SHARE = 0.35
"""Honest labels seldom disagree with a trained model. Flipped ones go on disagreeing about half the
time even once the model has learned from them."""
_SUSPECT_LABELS = 20


class Source(msgspec.Struct):
    """One source. `judged` labels met a ready model, which gave `disagreed` of them less than even odds."""

    source: str
    labels: int
    standing: int
    auto: int
    judged: int
    disagreed: int
    stands_out: bool
    last: datetime


class Sources(msgspec.Struct, tag_field="type", tag="sources"):
    """The sources that most surely disagree with the model come first. `total` counts all that match."""

    sources: list[Source]
    total: int


def interval(share: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share seen in some trials."""
    if not trials:
        return 0.0, 1.0
    spread = 1.96**2 / trials
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    low, high = ((share + spread / 2 + sign * margin) / (1 + spread) for sign in (-1, 1))
    return max(low, 0.0) if share else 0.0, min(high, 1.0)


def _least_disagreement(counts: SourceCounts) -> float:
    """The low end of the interval, so that one label out of one does not head the list."""
    return interval(counts.disagreed / max(counts.judged, 1), counts.judged)[0]


def _stands_out(counts: SourceCounts) -> bool:
    # The queue offers what the model is unsure of, so half of its labels disagree by design.
    share = 0.5 if from_queue(counts.source) else _SUSPECT_SHARE
    return counts.judged >= _SUSPECT_LABELS and _least_disagreement(counts) > share


def sources(engine: Engine, search: str, limit: int) -> Sources:
    """The sources whose name holds `search`, in any letter case."""
    search = search.casefold()
    with engine.database.reading() as tables:
        found = [c for c in ReviewQueries(tables.connection).sources() if search in c.source.casefold()]
    first = heapq.nlargest(limit, found, key=lambda c: (_stands_out(c), _least_disagreement(c), c.labels))
    rows = [
        Source(c.source, c.labels, c.standing, c.auto, c.judged, c.disagreed, _stands_out(c), moment(c.last))
        for c in first
    ]
    return Sources(rows, len(found))
