"""A sparse table with a cell for each pair of a feature and a class that have met.

A feature's high bits name a bucket, whose cells lie side by side in one arena. A cell is two numbers.
The first packs its margin, its feature's low bits and its class's column; the second is its count. A
cell whose margin and count are both 0 is removed, so that taking a label back leaves no trace.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.features.folding import Ints
from streamnb.features.kinds import Features
from streamnb.jit.decorators import kernel, step

Buckets = NDArray[np.int32]
"""For each bucket, where its cells start and how many there are. Its room is the next power of two."""

LOW_BITS = 12
LOW = (1 << LOW_BITS) - 1
COLUMN_BITS = 20
COLUMN = (1 << COLUMN_BITS) - 1
TAG = (1 << 32) - 1
"""The part of a cell's first number that identifies it within its bucket. The margin lies above."""

_BUCKETS = 1 << 32 - LOW_BITS
_LEAST_ROOM = 1 << 16


class Cells:
    def __init__(self) -> None:
        self.buckets: Buckets = np.zeros((_BUCKETS, 2), np.int32)
        self.arena: Ints = np.zeros((_LEAST_ROOM, 2), np.int64)
        self._fill = np.zeros(2, np.int64)  # where the arena's free room starts, and the number of cells

    def __len__(self) -> int:
        return int(self._fill[1])

    def holds(self, features: Features, column: int) -> NDArray[np.bool_]:
        """Whether each feature has a cell in this column."""
        return _holds(self.buckets, self.arena, features, column)

    def add(self, features: Features, column: int, count: int, margins: Ints) -> None:
        """Add the same count to each feature's cell in a column, and to each its own margin."""
        done = 0
        while (
            done := _add(self.buckets, self.arena, self._fill, features, column, count, margins, done)
        ) < len(features):
            self._repack()
        if len(self.arena) > 6 * len(self) + 4 * _LEAST_ROOM:
            self._repack()

    def _repack(self) -> None:
        self.arena, self._fill[0] = _repacked(self.buckets, self.arena)

    def export(self, numbers: Ints) -> Ints:
        """The cells as three rows: feature and class, margin, and count. They are sorted by the first row.

        `numbers` gives the number that stands for each column's class.
        """
        rows = _listed(self.buckets, self.arena, len(self), numbers)
        return rows.take(np.argsort(rows[0], kind="stable"), axis=1)

    @classmethod
    def of(cls, rows: Ints) -> "Cells":
        """The table that `export` gave, with the classes' numbers as its columns."""
        keys, margins, counts = rows
        cells = cls()
        sizes = np.bincount(keys >> 32, minlength=_BUCKETS)
        cells.buckets[:, 0], cells.buckets[:, 1] = sizes.cumsum() - sizes, sizes
        cells.arena = np.stack((margins << 32 | keys & TAG, counts), axis=1)
        cells._fill[1] = len(keys)
        cells._repack()
        return cells


@step
def _find(buckets: Buckets, arena: Ints, feature: int, column: int) -> int:
    """Where a cell is, or -1."""
    start, size = buckets[feature >> LOW_BITS, 0], buckets[feature >> LOW_BITS, 1]
    tag = (feature & LOW) << COLUMN_BITS | column
    at = start
    while at < start + size and arena[at, 0] & TAG != tag:
        at += 1
    return at if at < start + size else -1


@kernel
def _holds(buckets: Buckets, arena: Ints, features: Features, column: int) -> NDArray[np.bool_]:
    held = np.empty(len(features), np.bool_)
    for i in range(len(features)):
        held[i] = _find(buckets, arena, features[i], column) >= 0
    return held


@step
def _move(source: Ints, start: int, target: Ints, to: int, size: int) -> None:
    for i in range(size):
        target[to + i, 0], target[to + i, 1] = source[start + i, 0], source[start + i, 1]


@kernel
def _add(
    buckets: Buckets,
    arena: Ints,
    fill: Ints,
    features: Features,
    column: int,
    count: int,
    margins: Ints,
    done: int,
) -> int:
    """Add the features from index `done` on, until the arena is full. Returns the index that it reached."""
    for i in range(done, len(features)):
        bucket = features[i] >> LOW_BITS
        start, size = int(buckets[bucket, 0]), int(buckets[bucket, 1])
        at = _find(buckets, arena, features[i], column)
        if at < 0:
            if size & (size - 1) == 0:  # the bucket is full: move it to the end, with twice the room
                if fill[0] + max(2 * size, 1) > len(arena):
                    return i
                _move(arena, start, arena, fill[0], size)
                start = fill[0]
                fill[0] += max(2 * size, 1)
            at = start + size
            arena[at, 0], arena[at, 1] = (features[i] & LOW) << COLUMN_BITS | column, 0
            size += 1
            fill[1] += 1
        # Unsigned, so that a margin that overflows wraps around, and still subtracts exactly.
        arena[at, 0] = np.uint64(arena[at, 0]) + (np.uint64(margins[i]) << np.uint64(32))
        arena[at, 1] += count
        if arena[at, 0] >> 32 == 0 and arena[at, 1] == 0:
            size -= 1
            fill[1] -= 1
            _move(arena, start + size, arena, at, 1)
        buckets[bucket, 0], buckets[bucket, 1] = start, size
    return len(features)


@step
def _room(size: int) -> int:
    room = min(size, 1)
    while room < size:
        room *= 2
    return room


@kernel
def _repacked(buckets: Buckets, arena: Ints) -> tuple[Ints, int]:
    """Move the buckets to a new arena without gaps. Returns it, and where its free room starts."""
    needed = largest = 0
    for bucket in range(len(buckets)):
        needed += _room(buckets[bucket, 1])
        largest = max(largest, buckets[bucket, 1])
    packed = np.empty((needed + needed // 2 + 2 * largest + _LEAST_ROOM, 2), np.int64)
    end = 0
    for bucket in range(len(buckets)):
        _move(arena, buckets[bucket, 0], packed, end, buckets[bucket, 1])
        buckets[bucket, 0] = end
        end += _room(buckets[bucket, 1])
    return packed, end


@kernel
def _listed(buckets: Buckets, arena: Ints, count: int, numbers: Ints) -> Ints:
    rows = np.empty((3, count), np.int64)
    n = 0
    for bucket in range(len(buckets)):
        for at in range(buckets[bucket, 0], buckets[bucket, 0] + buckets[bucket, 1]):
            packed = arena[at, 0]
            rows[0, n] = bucket << 32 | packed & TAG & ~COLUMN | numbers[packed & COLUMN]
            rows[1, n], rows[2, n] = packed >> 32, arena[at, 1]
            n += 1
    return rows
