"""The hash functions that every kind of feature shares."""

import numpy as np

from streamnb.jit.decorators import int64, step

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio


@step
def roll(state: int, value: int) -> int:
    """Add a value to a running hash."""
    # Unsigned, because the compiler may assume that a signed product never overflows.
    return int64(np.uint64(state ^ value) * _MIX)


@step
def feature(state: int, kind: int) -> int:
    """Finish a running hash: 28 bits of it, and the kind in the low 4."""
    return roll(state >> 29, state ^ kind << 40) >> 36 << 4 & 0xFFFFFFFF | kind


@step
def span(start: int, end: int) -> int:
    """Where a feature lies in its folded text. 0 stands for the whole message."""
    return end << 32 | start
