"""Which sources contradict the others.

The model is a poor judge of a source: after a handful of flipped labels it has learned to agree with them,
and disagrees with the honest ones. So each label gets a second opinion, from a small naive Bayes over the
sketches of the labels before it. It is worked out afresh from the ledger, so a revocation clears it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.ledger.entries import AUTOPILOT, REVIEWER
from streamnb.review.drift import MIN_VALUES, Stretch, interval, stretches
from streamnb.storage.review_queries import Sampled

SAMPLED = 10_000
"""The second opinion reads the last so many labels, and about as many drawn from the whole ledger."""
MIN_COMPARED = 20
_MIN_OTHERS = 10
"""An opinion needs this many earlier labels in the class, and as many outside it."""
_MAX_MAJORITY = 4
"""The others are not asked about a source that has taught more than this many times what they have."""
_PLAINLY = -0.5
"""A label is plainly contradicted by evidence of half the usual strength. A mistake that someone reports, or
a hard message from the queue, is often contradicted too, but weakly."""
_STANDS_OUT = 0.45
"""A source stands out once surely this many of its labels are plainly contradicted. On four public corpora,
that was 55 to 92% of flipped labels, and mostly 14 to 41% of honest reports of mistakes."""
_AGREED, _TURNED = 0.15, 0.25
"""A source has turned bad if its share of plainly contradicted labels was under the first, and is now surely
over the second. Random labels give 0.4."""
_LEAD = 3
"""Suspects are ranked by when they showed themselves: when each first had this many more plainly contradicted
labels than the `_STANDS_OUT` share of its labels so far."""
_ROUNDS = 3
"""How often a suspect is set aside and the rest are judged again. Each round reads the whole sample."""

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Suspicion(NamedTuple):
    """A source that stands out."""

    since: int
    """The time of its first suspect label."""
    last: int
    """The time of its last label."""
    before: float
    """The share of contradicted labels that is usual: its own before then, or else that of the others."""
    after: float


class Opinions(NamedTuple):
    of_labels: Ints
    """For each sampled label: 1 if other sources bear it out, -1 if they contradict it, 0 if unknown."""
    suspects: dict[str, Suspicion]


def opinions(sample: Sequence[Sampled]) -> Opinions:
    """Judge each label by the earlier ones, and find the sources that stand out.

    A poisoner's labels contradict the honest ones that follow them. So the source that stood out first
    is set aside as if it were revoked, and the others are judged again without it.
    """
    found = Opinions(np.zeros(len(sample), np.int64), {})
    kept = np.fromiter(_voices(sample), np.int64)
    for last_round in [False] * (_ROUNDS - 1) + [True]:
        labels = [sample[at] for at in kept.tolist()]
        if not labels:
            break
        by_others, by_all = _second_opinions(labels)
        found.of_labels[kept] = np.sign(by_others)
        ranked = sorted(_standing_out(labels, by_others, by_all))
        if not ranked:
            break
        for _, _, name, suspicion in ranked if last_round else ranked[:1]:
            found.suspects.setdefault(name, suspicion)
        _, start, name, _ = ranked[0]
        aside = np.array([at >= start and x.source in (name, AUTOPILOT) for at, x in enumerate(labels)])
        own = aside & np.array([x.source == name for x in labels]) & (by_others == 0)
        found.of_labels[kept[own]] = np.sign(by_all[own])  # with no other source, judge it by its own past
        kept = kept[~aside]
    # The autopilot's labels are the model's own opinions, of ordinary traffic that people seldom label.
    found.of_labels[[at for at, label in enumerate(sample) if label.source == AUTOPILOT]] = 0
    return found


def _voices(sample: Sequence[Sampled]) -> Iterator[int]:
    """The labels that count. An answer of the machine reviewer counts once, however many copies it decided,
    and not at all once a person has replaced it: it must not speak against whoever corrects it."""
    answers = set()
    for at, label in enumerate(sample):
        if label.source != REVIEWER:
            yield at
        elif label.stands and (label.label, label.sketch) not in answers:
            answers.add((label.label, label.sketch))
            yield at


def _standing_out(
    labels: Sequence[Sampled], by_others: Floats, by_all: Floats
) -> Iterator[tuple[int, int, str, Suspicion]]:
    """Each suspect: the index at which it showed itself, that of its first suspect label, and its name."""
    places: dict[str, list[int]] = {}
    for at, label in enumerate(labels):
        places.setdefault(label.source, []).append(at)
    for name, listed in places.items():
        if name == AUTOPILOT or len(listed) < MIN_COMPARED:
            continue
        own = np.array(listed)
        compared, judged = own[by_others[own] != 0], own[by_all[own] != 0]
        plainly = by_others[compared] < _PLAINLY
        if turn := _turn(by_all[judged] < _PLAINLY):
            suspect = judged[turn.start : turn.start + turn.length]
            shown, before, after = suspect[0], by_all[judged[: turn.start]], by_all[suspect]
        elif len(plainly) >= MIN_COMPARED and interval(plainly.mean(), len(plainly))[0] > _STANDS_OUT:
            shown = compared[(np.cumsum(plainly - _STANDS_OUT) >= _LEAD).argmax()]
            suspect, before, after = own, np.delete(by_others, own), by_others[own]
        else:
            continue
        since, last = labels[suspect[0]].time, labels[own[-1]].time
        yield int(shown), int(suspect[0]), name, Suspicion(since, last, _against(before), _against(after))


def _against(evidence: Floats) -> float:
    return float((evidence < 0).sum() / max(np.count_nonzero(evidence), 1))


def _turn(plainly: NDArray[np.bool_]) -> Stretch | None:
    """The stretch in which a source that used to agree began to go against all earlier labels."""
    for before, after in pairwise(stretches(plainly.tolist()) if len(plainly) >= MIN_VALUES else ()):
        if before.rate < _AGREED and after.length >= MIN_COMPARED and after.low > _TURNED:
            return after
    return None


def _second_opinions(labels: Sequence[Sampled]) -> tuple[Floats, Floats]:
    """The evidence for each label in the earlier ones: in those of other sources, and in them all.

    It is 0 where there is too little to go by, and its usual strength is 1.
    """
    source, label = _numbered([x.source for x in labels]), _numbered([x.label for x in labels])

    def taught(key: Ints) -> tuple[Ints, Ints]:
        """How many earlier labels have each row's key, in its class and outside it: a row of each for the
        other sources, and a row for all."""
        both = key << 20 | label
        inside, total = _earlier(both), _earlier(key)
        inside = np.stack([inside - _earlier(both << 20 | source), inside])
        return inside, np.stack([total - _earlier(key << 20 | source), total]) - inside

    inside, outside = taught(np.zeros_like(source))
    known = np.minimum(inside, outside) >= _MIN_OTHERS
    known &= _earlier(source) <= _MAX_MAJORITY * (inside + outside)
    share = (inside + 1) / (inside + outside + 2)
    evidence = np.zeros(inside.shape)
    for values in np.frombuffer(b"".join(x.sketch for x in labels), np.uint8).reshape(len(labels), -1).T:
        same, other = taught(values.astype(np.int64))
        # One imagined label, split by the classes' shares, makes a value that nobody has taught count 0.
        evidence += (np.log1p(same / share) - np.log1p(other / (1 - share))) * (values != 0)
    by_others, by_all = (
        row / np.median(abs(row[row != 0])) if row.any() else row for row in evidence * known
    )
    return by_others, by_all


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
