"""The messages that the model judged wrongly and was told so, kept to recognise their near-copies.

A step large enough to turn one sure verdict would let one wrong label turn many. So steps stay
small, and a near-copy of a reported message goes to review instead.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.text.compiled import loop, step
from streamnb.text.folding import Ints
from streamnb.text.sketch import SKETCH_BYTES, Sketches

NEAR_COPY = 0.4
"""The share of features in common. Changing two words in twelve leaves about 0.6; strangers have 0.1."""

_NO_MATCH = 255
"""No sketch holds this byte."""
_BLOCK = 128
"""Columns are compared in whole blocks, which vector instructions do fastest; unused ones have no votes."""
_STORED = np.dtype([("sketch", f"V{SKETCH_BYTES}"), ("votes", "<i8")])


class Reports:
    """A sum of votes for each sketch: +1 for each report as spam, -1 as ham."""

    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}
        # One column for each sketch, so that a bin is compared across all of them at once.
        self.sketches = np.zeros((SKETCH_BYTES, _BLOCK), np.uint8)
        self.votes = np.zeros(_BLOCK, np.int64)

    def add(self, sketch: bytes, votes: int) -> None:
        place = self._places.setdefault(sketch, len(self._places))
        if place == len(self.votes):
            more = _BLOCK * (1 + place // (4 * _BLOCK))
            self.sketches = np.pad(self.sketches, ((0, 0), (0, more)))
            self.votes = np.pad(self.votes, (0, more))
        self.sketches[:, place] = np.frombuffer(sketch, np.uint8)
        self.votes[place] += votes
        if not self.votes[place]:
            last = len(self._places) - 1
            self._places[self.sketches[:, last].tobytes()] = place
            self.sketches[:, place] = self.sketches[:, last]
            self.votes[place], self.votes[last] = self.votes[last], 0
            del self._places[sketch]

    def dump(self) -> NDArray[np.uint8]:
        rows = [(sketch, self.votes[place]) for sketch, place in sorted(self._places.items())]
        return np.array(rows, _STORED).view(np.uint8)

    @classmethod
    def load(cls, stored: NDArray[np.uint8]) -> "Reports":
        reports = cls()
        for sketch, votes in stored.view(_STORED).tolist():
            reports.add(sketch, votes)
        return reports


@step
def vote(mine: Sketches, reported: Sketches, votes: Ints) -> int:
    """The sum of the votes on the near-copies of a sketch."""
    return vote_using(mine, reported, votes, np.empty(len(votes), np.uint8))


@loop
def vote_using(mine: Sketches, reported: Sketches, votes: Ints, shared: Sketches) -> int:
    """`vote`, with a byte of scratch space for each column."""
    for r in range(len(shared)):
        shared[r] = 0
    filled = 0
    for i in range(SKETCH_BYTES):
        filled += mine[i] != 0
        byte, theirs = mine[i] or np.uint8(_NO_MATCH), reported[i]
        for r in range(len(shared)):
            shared[r] += theirs[r] == byte
    most = np.uint8(0)
    for r in range(len(shared)):
        most = max(most, shared[r])
    total = 0
    for r in range(len(shared) if most > NEAR_COPY * filled else 0):
        if shared[r] > NEAR_COPY * filled:
            either = 0
            for i in range(SKETCH_BYTES):
                either += mine[i] | reported[i, r] != 0
            total += votes[r] * (shared[r] > NEAR_COPY * either)
    return total
