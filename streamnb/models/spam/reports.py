"""The messages that the model judged wrongly and was told so, kept to recognise their near-copies.

A step large enough to turn one sure verdict would let one wrong label turn many. So steps stay
small, and a near-copy of a reported message goes to review instead.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.compiled import kernel, loop
from streamnb.features.folding import Ints
from streamnb.features.sketch import SKETCH_BYTES, Sketches, alike

NEAR_COPY = 0.4
"""The share of features in common. Changing two words in twelve leaves about 0.6; strangers have 0.1."""

_STORED = np.dtype([("sketch", f"V{SKETCH_BYTES}"), ("votes", "<i8")])


class Reports:
    """A sum of votes for each sketch: +1 for each report as spam, -1 as ham."""

    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}
        self._sketches = np.zeros((16, SKETCH_BYTES), np.uint8)
        self._votes = np.zeros(16, np.int64)
        self.sketches, self.votes = self._sketches[:0], self._votes[:0]  # the rows in use

    def add(self, sketch: bytes, votes: int) -> None:
        place = self._places.setdefault(sketch, len(self._places))
        if place == len(self._votes):
            self._sketches = np.pad(self._sketches, ((0, place), (0, 0)))
            self._votes = np.pad(self._votes, (0, place))
        self._sketches[place] = np.frombuffer(sketch, np.uint8)
        self._votes[place] += votes
        if not self._votes[place]:
            last = len(self._places) - 1
            self._places[self._sketches[last].tobytes()] = place
            self._sketches[place] = self._sketches[last]
            self._votes[place], self._votes[last] = self._votes[last], 0
            del self._places[sketch]
        self.sketches, self.votes = self._sketches[: len(self)], self._votes[: len(self)]

    def __len__(self) -> int:
        return len(self._places)

    def on(self, sketches: Sketches) -> Ints:
        """The sum of the votes on the near-copies of each sketch."""
        return _vote_all(sketches, self.sketches, self.votes)

    def dump(self) -> NDArray[np.uint8]:
        rows = [(sketch, self.votes[place]) for sketch, place in sorted(self._places.items())]
        return np.array(rows, _STORED).view(np.uint8)

    @classmethod
    def load(cls, stored: NDArray[np.uint8]) -> "Reports":
        reports = cls()
        for sketch, votes in stored.view(_STORED).tolist():
            reports.add(sketch, votes)
        return reports


@kernel
def _vote_all(sketches: Sketches, reported: Sketches, votes: Ints) -> Ints:
    totals = np.empty(len(sketches), np.int64)
    for d in range(len(sketches)):
        totals[d] = vote(sketches[d], reported, votes)
    return totals


@loop
def vote(mine: Sketches, reported: Sketches, votes: Ints) -> int:
    """The sum of the votes on the near-copies of a sketch."""
    total = 0
    for r in range(len(votes)):
        total += votes[r] * (alike(mine, reported[r]) > NEAR_COPY)
    return total
