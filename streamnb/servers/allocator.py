"""Have glibc give freed memory back to the system. With another C library, these do nothing."""

import ctypes

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BLOCK_BYTES = 2 * 2**20
"""Mapping a block afresh costs page faults, so the smaller ones of everyday requests are still reused."""


def return_freed_memory() -> None:
    """From now on, give each large block back as soon as it is freed.

    By default, once glibc has freed one, each thread keeps up to 64 MiB of them for later.
    """
    if _IS_GLIBC:
        _libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        _libc.mallopt(_M_TRIM_THRESHOLD, _LARGE_BLOCK_BYTES)


def trim() -> None:
    """Give back the pages that freed small blocks have left empty."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
