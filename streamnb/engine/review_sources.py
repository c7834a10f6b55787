"""Who has taught the model, and how often each of them disagrees with it and with the others.

The model alone is a poor judge of a source: after a handful of flipped labels it has learned to agree.
So each label also gets a second opinion, from a small naive Bayes over the sketches of what the other
sources had taught before it.
"""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.engine.engine import Engine
from streamnb.engine.review import from_queue, moment
from streamnb.storage.review import ReviewQueries

SAMPLED = 10_000
"""The second opinion reads the last so many labels, and about as many drawn from the whole ledger."""
_MIN_OTHERS = 10
"""It needs this many of the others' labels in the class, and as many outside it."""
_MAX_MAJORITY = 4
"""It is not asked about a source that has taught more than this many times what all the others have."""
_MIN_COMPARED = 20

Ints = NDArray[np.int64]


class Source(msgspec.Struct):
    """One source. Of `judged` labels, a ready model gave `disagreed` less than even odds as they came.
    Of `compared` labels, `contradicted` go against what other sources had taught."""

    source: str
    labels: int
    standing: int
    auto: int
    judged: int
    disagreed: int
    last: datetime
    compared: int
    contradicted: int
    stands_out: bool = False


class Sources(msgspec.Struct, tag_field="type", tag="sources"):
    """The sources that most surely contradict the others come first. `total` counts all that match."""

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


def _at_least(count: int, trials: int) -> float:
    """The low end of the interval, so that one label out of one does not head the list."""
    return interval(count / max(trials, 1), trials)[0]


def sources(engine: Engine, search: str, limit: int) -> Sources:
    """The sources whose name holds `search`, in any letter case."""
    search = search.casefold()
    with engine.database.reading() as tables:
        queries = ReviewQueries(tables.connection)
        counted = [counts for counts in queries.sources() if search in counts.source.casefold()]
        sample = queries.sampled_labels(SAMPLED)
    opinions = Counter(zip((source for source, _, _ in sample), _second_opinions(sample), strict=True))
    found = []
    for name, labels, standing, auto, judged, disagreed, last in counted:
        against = opinions[name, -1]
        compared = against + opinions[name, 1]
        source = Source(name, labels, standing, auto, judged, disagreed, moment(last), compared, against)
        # The queue offers the hardest messages, on which a second opinion is often wrong.
        usual = 0.65 if from_queue(name) else 0.5
        source.stands_out = compared >= _MIN_COMPARED and _at_least(against, compared) > usual
        found.append(source)
    return Sources(heapq.nlargest(limit, found, key=_suspicion), len(found))


def _suspicion(s: Source) -> tuple[bool, float, float, int]:
    return s.stands_out, _at_least(s.contradicted, s.compared), _at_least(s.disagreed, s.judged), s.labels


def _second_opinions(sample: Sequence[tuple[str, str, bytes]]) -> list[int]:
    """For each label in log order: 1 if the others' earlier labels bear it out, -1 if not, 0 if unknown."""
    if not sample:
        return []
    names, labels, sketches = zip(*sample, strict=True)
    source, label = _numbered(names), _numbered(labels)

    def taught_by_others(key: Ints) -> tuple[Ints, Ints]:
        """How many earlier labels of other sources have each row's key: in its class, and outside it."""
        both = key << 20 | label
        inside = _earlier(both) - _earlier(both << 20 | source)
        return inside, _earlier(key) - _earlier(key << 20 | source) - inside

    inside, outside = taught_by_others(np.zeros_like(source))
    known = np.minimum(inside, outside) >= _MIN_OTHERS
    known &= _earlier(source) <= _MAX_MAJORITY * (inside + outside)
    share = (inside + 1) / (inside + outside + 2)
    evidence = np.zeros(len(sample))
    for values in np.frombuffer(b"".join(sketches), np.uint8).reshape(len(sample), -1).T:
        same, other = taught_by_others(values.astype(np.int64))
        # One imagined label, split by the classes' shares, makes a value that nobody has taught count 0.
        evidence += (np.log1p(same / share) - np.log1p(other / (1 - share))) * (values != 0)
    opinions: list[int] = (np.sign(evidence) * known).astype(int).tolist()
    return opinions


def _numbered(names: Sequence[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)


def _earlier(keys: Ints) -> Ints:
    """How many times each key has come before."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    counts = np.empty_like(keys)
    counts[order] = np.arange(len(keys)) - np.searchsorted(ranked, ranked)
    return counts
