"""Logarithms in integers. A platform's `log` may round its last bit either way; replicas must not differ."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

ONE = 1 << 16
"""The fixed-point unit."""
LOG_TABLE_SIZE = 1 << 12


@cache
def log_table() -> NDArray[np.int64]:
    """`round(ONE * ln(i))` for i below `LOG_TABLE_SIZE`, and 0 for 0.

    No entry lies near enough to a half for a last-bit difference to change its rounding. For a larger
    number, halve it until it fits and add `table[2]` for each halving.
    """
    table: NDArray[np.int64] = np.rint(ONE * np.log(np.arange(LOG_TABLE_SIZE).clip(1))).astype(np.int64)
    return table
