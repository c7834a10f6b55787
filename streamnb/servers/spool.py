"""Keep the memory of all servers bounded: large requests wait on disk, and take turns to be worked on.

Parsing a mail takes several times its size, so it is not enough to bound the bytes that are waiting.
The counts and the turns belong to the process, since its servers share one memory.
"""

import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self, TypeVar

from streamnb.errors import UnavailableError
from streamnb.servers import allocator

T = TypeVar("T")

SMALL_BYTES = 64 * 1024
"""A request of up to this size, as most mails are, is always kept in memory and never waits for a turn."""
MEDIUM_BYTES = 2 * 2**20
"""A larger request always waits on disk, and is worked on alone. The batches of `learn` are smaller."""
MAX_BYTES = {"memory": 16 * 2**20, "disk": 2 * 2**30}
"""The most that all requests over `SMALL_BYTES` may hold together."""

_PIECE_BYTES = 64 * 1024
_held: Counter[str] = Counter()
_counting = threading.Lock()
_large_turn = threading.Semaphore(1)
_medium_turns = {writes: threading.Semaphore(2) for writes in (False, True)}
"""Labels may wait long for the writer, so they have turns of their own."""


class Spool:
    """The bytes of one request or reply, in memory or in a temporary file. For one thread at a time."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(prefix="streamnb-")  # noqa: SIM115
        self._place, self._counted = "memory", 0
        self.size = 0

    def write(self, data: bytes) -> None:
        """Raises `UnavailableError` if there is no room."""
        self.size += len(data)
        try:
            if self.size > SMALL_BYTES and not (self._fits_memory() and self._count("memory", self.size)):
                if not self._count("disk", self.size):
                    raise UnavailableError("too many large requests are waiting: send this one again")
                self._file.rollover()
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise UnavailableError(f"cannot keep a request in a temporary file: {error.strerror}") from None

    def _fits_memory(self) -> bool:
        return self._place == "memory" and self.size <= MEDIUM_BYTES

    def _count(self, place: str, size: int) -> bool:
        """Count `size` bytes in this place instead of what was counted so far, if they fit."""
        with _counting:
            _held[self._place] -= self._counted
            if fits := not size or _held[place] + size <= MAX_BYTES[place]:
                self._place, self._counted = place, size
            _held[self._place] += self._counted
        return fits

    def use(self, work: Callable[[bytes], T], limit: int = -1, *, writes: bool = False) -> T:
        """Wait for a turn, and call `work` with the first `limit` bytes. Its result must not hold them."""
        with self.turn(writes):
            return work(self.read(limit))

    @contextmanager
    def turn(self, writes: bool) -> Iterator[None]:
        """Wait until a request of this size may be worked on."""
        if self.size <= SMALL_BYTES:
            yield
        elif self.size <= MEDIUM_BYTES:
            with _medium_turns[writes]:
                yield
        else:
            with _large_turn:
                try:
                    yield
                finally:
                    allocator.trim()

    def read(self, limit: int = -1) -> bytes:
        self._file.seek(0)
        return self._file.read(min(limit, self.size))

    def pieces(self, start: int = 0) -> Iterator[bytes]:
        self._file.seek(start)
        while piece := self._file.read(_PIECE_BYTES):
            yield piece

    def close(self) -> None:
        self._count(self._place, 0)
        with suppress(OSError):  # a full disk refuses the last bytes once more
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
