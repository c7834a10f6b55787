"""For each message of a stream, the most similar of those just before it, in constant time.

A sketch is cut into bands, and a table keeps the last message that had each band's value. Near-copies very
likely share a band, and other messages very likely none, so few sketches are compared in full.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.compiled import kernel, prefetch
from streamnb.features.sketch import SKETCH_BYTES, Sketches, alike

SIZE = 2**16
"""How many messages it holds."""
_BAND, _BANDS = 3, 21
"""Two messages that share half their wording have one of these bands in common 94 times in 100."""
_SLOT_BITS = 21


class Ring:
    def __init__(self) -> None:
        self.sketches = np.zeros((SIZE, SKETCH_BYTES), np.uint8)
        self._table = np.zeros(2**_SLOT_BITS, np.uint32)
        self.count = 0
        """How many have been added. Each has the place of its count, modulo `SIZE`."""

    def add(self, sketches: Sketches, at_least: float) -> list[int]:
        """For each sketch, the place of the most similar one that has this likeness, or -1."""
        places: list[int] = _add(self._table, self.sketches, self.count, sketches, at_least).tolist()
        self.count += len(sketches)
        return places


@kernel
def _add(
    table: NDArray[np.uint32], ring: Sketches, count: int, sketches: Sketches, at_least: float
) -> NDArray[np.int64]:
    """A slot of the table holds 16 more bits of a band's hash, and a place in the ring."""
    places, hashes = np.full(len(sketches), -1), np.empty(_BANDS, np.uint64)
    for d in range(len(sketches)):
        mine, place, best, bands = sketches[d], (count + d) % SIZE, at_least, 0
        for at in range(0, _BAND * _BANDS, _BAND):
            a, b, c = np.int64(mine[at]), np.int64(mine[at + 1]), np.int64(mine[at + 2])
            if (a > 0) + (b > 0) + (c > 0) > 1:  # short texts would meet by chance in nearly empty bands
                hashes[bands] = np.uint64(at << 24 | a << 16 | b << 8 | c) * np.uint64(0x9E3779B97F4A7C15)
                slot = hashes[bands] >> np.uint64(64 - _SLOT_BITS)
                prefetch(np.uint64(table.ctypes.data) + np.uint64(4) * slot)
                bands += 1
        for band in range(bands):
            slot = hashes[band] >> np.uint64(64 - _SLOT_BITS)
            check = np.int64(hashes[band] >> np.uint64(24) & np.uint64(0xFFFF)) | 1
            other = np.int64(table[slot]) & 0xFFFF
            # The next places are about to be overwritten, perhaps within this batch.
            if table[slot] >> 16 == check and other != places[d] and (other - place) % SIZE > len(sketches):
                share = alike(mine, ring[other])
                if share >= best:
                    places[d], best = other, share
            table[slot] = check << 16 | place
        for i in range(SKETCH_BYTES):
            ring[place, i] = mine[i]
    return places
