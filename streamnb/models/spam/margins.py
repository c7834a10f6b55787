"""Each tenant's own margin: a correction to the shared score, for all tenants in one hashed table.

The table does not grow with the tenants. Two of them rarely share a slot, and then with a random sign, so
that what they add to each other cancels out.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamnb.features import kinds
from streamnb.features.folding import Ints
from streamnb.jit.decorators import kernel, prefetch, step

Table = NDArray[np.int16]
Floats = NDArray[np.float64]

_UNIT = 512
"""Of a slot, for one log-odds. Sums wrap around, so a step is subtracted exactly whatever it met."""
_RARITY = 20
"""A feature that one label in this many has takes half the step of a new one. A tenant's quarrel is with a
sender or a topic, and must not spill over through common words."""
_LEFT_OUT = 1 << kinds.GRAMS | 1 << kinds.GRAM4 | 1 << kinds.UNTRUSTED
"""Runs of characters are most of the features, and so of the cost. Untrusted text could count for a message
here."""


class Margins:
    def __init__(self, mebibytes: float) -> None:
        self.table: Table = np.zeros(round(mebibytes * 2**19), np.int16)

    def offsets(self, features: kinds.Features, bounds: Ints, seeds: Ints) -> Floats:
        """The log-odds that each document's tenant adds. A seed stands for a tenant, and 0 for none."""
        return _offsets(self.table, features, bounds, seeds)

    def parts(self, features: kinds.Features, seed: int) -> Floats:
        """What each feature adds to the offset."""
        slots, signs = _places(len(self.table), features, seed)
        parts: Floats = self.table[slots] * signs / _scale(int(np.count_nonzero(signs)))
        return parts

    def steps(self, features: kinds.Features, commonness: Floats, change: float) -> bytes:
        """What moves the document's offset by `change`."""
        shares = 1 / (1 + _RARITY * commonness[_LEFT_OUT >> (features & kinds.KIND) & 1 == 0])
        shares *= change * _scale(len(shares)) / (math.fsum(shares.tolist()) or 1)
        return bytes(np.rint(shares).clip(-32767, 32767).astype("<i2"))

    def add(self, features: kinds.Features, seed: int, steps: bytes, sign: int) -> None:
        slots, signs = _places(len(self.table), features, seed)
        used = signs != 0
        np.add.at(self.table, slots[used], np.frombuffer(steps, "<i2") * signs[used] * sign)


def _scale(features: int) -> float:
    return _UNIT * math.sqrt(max(features, 1))


@step
def _place(size: int, feature: int, seed: int) -> tuple[np.uint64, int]:
    """A slot, and a sign that is 0 for a feature that is left out."""
    mixed = (np.uint64(feature) ^ np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    used = 1 - (_LEFT_OUT >> (feature & kinds.KIND) & 1)
    sign = (1 - 2 * int(np.int64(mixed >> np.uint64(31)) & 1)) * used
    return (mixed >> np.uint64(32)) * np.uint64(size) >> np.uint64(32), sign


@kernel
def _places(size: int, features: kinds.Features, seed: int) -> tuple[Ints, Table]:
    slots, signs = np.empty(len(features), np.int64), np.empty(len(features), np.int16)
    for i in range(len(features)):
        slots[i], signs[i] = _place(size, features[i], seed)
    return slots, signs


@kernel
def _offsets(table: Table, features: kinds.Features, bounds: Ints, seeds: Ints) -> Floats:
    offsets = np.zeros(len(seeds))
    slots, signs = np.empty(len(features), np.uint64), np.empty(len(features), np.int8)
    for d in range(len(seeds)):
        count = total = 0
        for i in range(bounds[d], bounds[d + 1] if seeds[d] else 0):
            if not _LEFT_OUT >> (features[i] & kinds.KIND) & 1:
                slots[count], signs[count] = _place(len(table), features[i], seeds[d])
                prefetch(np.uint64(table.ctypes.data) + np.uint64(2) * slots[count])
                count += 1
        for i in range(count):
            total += signs[i] * table[slots[i]]
        offsets[d] = total / (_UNIT * math.sqrt(max(count, 1)))
    return offsets
