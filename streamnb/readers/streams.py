"""A file or standard input as chunks of bytes: decompressed, and handed on as soon as they arrive."""

import io
import os
import select
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamnb.errors import InputError

STDIN = "-"
CHUNK_BYTES = 2**18
_PAUSE_SECONDS = 0.1
"""A pipe that stays empty this long has a writer that waits for an answer."""


class DamagedError(InputError):
    """The rest of a file cannot be read."""


class Stream:
    """The chunks of one input. Its start can be looked at before they are read."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self._regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self._chunks = _decompressed(file)
        self._head = b""
        self._damage: DamagedError | None = None
        self._ended = False

    @property
    def position(self) -> int:
        """How far the file has been read, or 0 for a pipe."""
        return self._file.tell() if self._regular else 0

    def head(
        self, size: int, enough: Callable[[bytes], object] = lambda head: b"\n" in head.lstrip()
    ) -> bytes:
        """At least the first `size` bytes; fewer if the input ends, or pauses once there is `enough`."""
        while len(self._head) < size and not self._ended and not (enough(self._head) and self._paused()):
            try:
                self._head += next(self._chunks)
            except StopIteration:
                self._ended = True
            except DamagedError as damage:
                self._ended, self._damage = True, damage
        return self._head

    def __iter__(self) -> Iterator[bytes]:
        head, self._head = self._head, b""
        if head:
            yield head
        if self._damage:
            raise self._damage
        yield from self._chunks

    def _paused(self) -> bool:
        return not self._regular and not select.select([self._file], [], [], _PAUSE_SECONDS)[0]


@contextmanager
def open_stream(path: str) -> Iterator[Stream]:
    """Raises `OSError` if the file cannot be opened."""
    with open(sys.stdin.fileno(), "rb", closefd=False) if path == STDIN else Path(path).open("rb") as file:
        yield Stream(file)


def _decompressed(file: io.BufferedReader) -> Iterator[bytes]:
    faults: tuple[type[Exception], ...] = (OSError, EOFError)
    try:
        magic = file.peek(10)
        if magic.startswith(b"\x1f\x8b"):
            import gzip
            import zlib

            faults += (zlib.error,)
            yield from _chunks(gzip.GzipFile(fileobj=file))
        elif magic.startswith(b"\xfd7zXZ\0"):
            import lzma

            faults += (lzma.LZMAError,)
            yield from _chunks(lzma.LZMAFile(file))
        elif magic.startswith(b"BZh") and magic[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
            import bz2

            yield from _chunks(bz2.BZ2File(file))
        elif magic.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
            import zstandard

            faults += (zstandard.ZstdError,)
            yield from _zstandard_chunks(file)
        else:
            yield from _chunks(file)
    except faults as error:
        raise DamagedError(f"the rest of the file cannot be read: {error}") from None


def _chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read1(CHUNK_BYTES), b"")


def _zstandard_chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """The library's own reader takes a file that was cut short for a whole one."""
    import zstandard

    decompressor = zstandard.ZstdDecompressor()
    frame = None
    # Small reads bound the output: a kilobyte can hold 32 MiB.
    while data := file.read1(1024):
        while data:
            frame = frame or decompressor.decompressobj()
            if chunk := frame.decompress(data):
                yield chunk
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError("Compressed file ended before the end-of-stream marker was reached")
