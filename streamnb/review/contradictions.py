"""Which labels contradict earlier ones, and which sources give too many of those.

The model is a poor judge of a source: after a handful of flipped labels it has learned to agree with them,
and disagrees with the honest ones. So each label is compared with its nearest neighbours among the earlier
labels, by the sketches in the ledger. Nothing is stored, so a revocation clears what its source caused.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamnb.features.sketch import SKETCH_BYTES, likeness
from streamnb.ledger.entries import AUTOPILOT, REVIEWER
from streamnb.review.drift import interval
from streamnb.storage.label_queries import Sampled

SAMPLED = 10_000
"""The last so many labels are compared, and about as many drawn from the whole ledger."""
MIN_COMPARED = 20
_NEIGHBOURS = 2
"""A label is contradicted if none of this many neighbours has its class. One alone is too often wrong."""
_SIMILAR, _NEAR_COPY = 0.15, 0.6
"""The least share of wording for a neighbour, and for a near-copy."""
_MIN_CLASS, _FULL_CLASS = 10, 100
"""A new class has too few labels to be anybody's neighbours. It needs a quarter as many as the largest
class, within these bounds. Otherwise an import that is sorted by class would contradict itself."""
_MOSTLY = 0.55
"""A source stands out if surely more than this share of its compared labels are contradicted. Honest reports
of the filter's mistakes come to about half."""
_TOLERATED, _MAX_EXCESS = 0.3, 6
"""It also stands out once a run of its labels has `_MAX_EXCESS` more contradictions than the `_TOLERATED`
share. This is a CUSUM test, which finds a source that turns bad after a long honest past."""
_CREDIT = 0.03
"""What a label without neighbours takes off the excess. Hard messages from the queue are mostly new, and the
few that have neighbours are contradicted so often that a long honest record would add up to an alarm."""


@dataclass
class Conduct:
    """How one source's labels compare with earlier ones."""

    labels: list[Sampled] = field(default_factory=list)
    compared: list[tuple[int, bool]] = field(default_factory=list)
    """The time of each label that had neighbours, and whether they contradict it."""
    excess: float = 0.0
    """The CUSUM statistic. It stops at `_MAX_EXCESS`."""
    run: list[int] = field(default_factory=list)
    """The indices in the sample of its labels since the excess was last 0."""
    suspect_since: int | None = None
    """The time of its first suspect label, if it stands out."""

    def count(self, contradicted: bool | None) -> None:
        """Move the excess by one label. None is for a label that was not compared."""
        if self.suspect_since is None:
            step = -_CREDIT if contradicted is None else contradicted - _TOLERATED
            self.excess = max(self.excess + step, 0)

    @property
    def contradicted(self) -> int:
        return sum(contradicted for _, contradicted in self.compared)


def conduct_of_sources(sample: Sequence[Sampled]) -> dict[str, Conduct]:
    """Compare labels, which are in log order. A source without labels has an empty `Conduct`.

    The labels of a source's open run are nobody's neighbours, so a poisoner neither bears itself out nor
    contradicts the honest sources that come after it.
    """
    # An answer of the machine reviewer that a person has replaced must not speak against that person.
    sample = [label for label in sample if label.stands or label.source != REVIEWER]
    sketches = memoryview(b"".join(label.sketch for label in sample))
    sources = np.unique([label.source for label in sample], return_inverse=True)[1]
    classes = np.unique([label.label for label in sample], return_inverse=True)[1]
    trusted, sizes, largest, poisoned = np.zeros(len(sample), bool), Counter[str](), 0, False
    found: dict[str, Conduct] = defaultdict(Conduct)
    for at, label in enumerate(sample):
        if label.source == AUTOPILOT:  # its labels are the model's own opinions, so they are not judged
            trusted[at] = not poisoned
            continue
        shares = likeness(label.sketch, sketches[: at * SKETCH_BYTES])
        similar = np.flatnonzero(shares >= _SIMILAR)
        copies, candidates = similar[shares[similar] >= _NEAR_COPY], similar[trusted[similar]]
        neighbours = candidates[np.argsort(shares[candidates], kind="stable")[-_NEIGHBOURS:]]
        # One key press labels hundreds of near-copies, which must not pass for a run of contradictions.
        repeats = ((sources[copies] == sources[at]) & (classes[copies] == classes[at])).any()
        sizes[label.label] += not repeats
        largest = max(largest, sizes[label.label])
        own = found[label.source]
        own.labels.append(label)
        own.run.append(at)
        known_class = sizes[label.label] > max(_MIN_CLASS, min(largest / 4, _FULL_CLASS))
        contradicted = None
        # One answer of the machine reviewer labels all its copies, and counts once.
        if known_class and len(neighbours) == _NEIGHBOURS and not (repeats and label.source == REVIEWER):
            own.compared.append((label.time, contradicted := classes[at] not in classes[neighbours]))
        if not repeats:
            own.count(contradicted)
        if own.excess >= _MAX_EXCESS:
            own.suspect_since, poisoned = sample[own.run[0]].time, True
        elif not own.excess:
            trusted[own.run], own.run = True, []
    for own in found.values():
        count = len(own.compared)
        if count >= MIN_COMPARED and interval(own.contradicted / count, count)[0] > _MOSTLY:
            own.suspect_since = own.labels[0].time
    return found
