"""Where the socket is, and what goes over it. Both ends are the same user, and this is no public interface.

A request or a reply is one line of JSON, whose `bytes` says how many bytes follow it.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

_LONGEST_ADDRESS = 100
"""A socket's path may have 107 bytes on Linux, and 103 on macOS."""


def socket_path(database: Path) -> Path:
    return Path(f"{database.resolve()}-socket")


@contextmanager
def address_of(path: Path) -> Iterator[str]:
    """A name that is short enough to bind or connect to. For a long path it goes by way of /proc."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def line(fields: dict[str, Any], size: int = 0) -> bytes:
    return encode(fields | {"bytes": size}) + b"\n"


def encode(value: object) -> bytes:
    # Unlike msgspec's, this JSON carries all that a reader may yield: NaN, and half a surrogate pair.
    return json.dumps(msgspec.to_builtins(value)).encode()
