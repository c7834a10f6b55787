"""The messages that the model judged wrongly and was told so, kept to recognise their near-copies.

A step large enough to turn one sure verdict would let one wrong label turn many. So steps stay
small, and a near-copy of a reported message goes to review instead.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.text.compiled import kernel
from streamnb.text.folding import Ints
from streamnb.text.sketch import SKETCH_BYTES, Sketches

NEAR_COPY = 0.4
"""The share of features in common. Changing two words in twelve leaves about 0.6; strangers have 0.1."""

_STORED = np.dtype([("sketch", f"V{SKETCH_BYTES}"), ("votes", "<i8")])


class Reports:
    """A sum of votes for each sketch: +1 for each report as spam, -1 as ham."""

    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}
        # One column for each sketch, so that a bin is compared across all of them at once.
        self._sketches = np.zeros((SKETCH_BYTES, 64), np.uint8)
        self._votes = np.zeros(64, np.int64)

    def add(self, sketch: bytes, votes: int) -> None:
        place = self._places.setdefault(sketch, len(self._places))
        if place == len(self._votes):
            self._sketches = np.pad(self._sketches, ((0, 0), (0, place)))
            self._votes = np.pad(self._votes, (0, place))
        self._sketches[:, place] = np.frombuffer(sketch, np.uint8)
        self._votes[place] += votes
        if not self._votes[place]:
            last = len(self._places) - 1
            self._places[self._sketches[:, last].tobytes()] = place
            self._sketches[:, place] = self._sketches[:, last]
            self._votes[place], self._votes[last] = self._votes[last], 0
            del self._places[sketch]

    def votes(self, sketches: Sketches) -> Ints:
        """For each sketch, the sum of the votes on its near-copies."""
        return _votes(sketches, self._sketches, self._votes, len(self._places))

    def dump(self) -> NDArray[np.uint8]:
        rows = [(sketch, self._votes[place]) for sketch, place in sorted(self._places.items())]
        return np.array(rows, _STORED).view(np.uint8)

    @classmethod
    def load(cls, stored: NDArray[np.uint8]) -> "Reports":
        reports = cls()
        for sketch, votes in stored.view(_STORED).tolist():
            reports.add(sketch, votes)
        return reports


@kernel
def _votes(sketches: Sketches, reported: Sketches, votes: Ints, count: int) -> Ints:
    sums = np.zeros(len(sketches), np.int64)
    shared = np.empty(count, np.uint8)
    for d, mine in enumerate(sketches):
        shared[:] = 0
        filled = 0
        for i, byte in enumerate(mine):
            if byte:
                filled += 1
                theirs = reported[i]
                for r in range(count):
                    shared[r] += theirs[r] == byte
        least = int(NEAR_COPY * filled)
        for r in range(count):
            if shared[r] > least and shared[r] > NEAR_COPY * np.count_nonzero(mine | reported[:, r]):
                sums[d] += votes[r]
    return sums
