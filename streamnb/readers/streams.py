"""A file or standard input as chunks of bytes: decompressed, and handed on as soon as they arrive."""

import bz2
import gzip
import io
import lzma
import os
import re
import select
import stat
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import AnyStr

import zstandard

from streamnb.errors import InputError
from streamnb.readers.batch import BATCH_BYTES

STDIN = "-"
_PAUSE_SECONDS = 0.1
"""A pipe that stays empty this long has a writer that waits for an answer."""
_SAMPLE_SECONDS = 1
"""How long the start of a pipe that trickles without a pause is collected."""
_PACKED: tuple[tuple[bytes, Callable[[io.BufferedReader], io.BufferedIOBase]], ...] = (
    (rb"\x1f\x8b", gzip.open),
    (rb"\xfd7zXZ\0", lzma.open),
    (rb"BZh.(1AY&SY|\x17rE8P\x90)", bz2.open),
)


class DamagedError(InputError):
    """The rest of a file cannot be read."""


class Stream:
    """The chunks of one input. Its start can be looked at before they are read."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self._chunks = _decompressed(file)
        self._head = b""
        self._damage: DamagedError | None = None
        self._ended = False

    @property
    def position(self) -> int:
        """How far the file has been read, or 0 for a pipe."""
        return self._file.tell() if self.regular else 0

    def head(self, size: int) -> bytes:
        """At least the first `size` bytes; fewer if the input ends, or pauses after a whole line."""
        deadline = time.monotonic() + _SAMPLE_SECONDS
        while len(self._head) < size and not self._ended and not self._waits(deadline):
            try:
                self._head += next(self._chunks)
            except StopIteration:
                self._ended = True
            except DamagedError as damage:
                self._ended, self._damage = True, damage
        return self._head

    def __iter__(self) -> Iterator[bytes]:
        # A decompressor hands out a few kilobytes at a time, which would make for small batches.
        while chunk := self.head(BATCH_BYTES // 2 if self.regular else 1):
            self._head = b""
            yield chunk
        if self._damage:
            raise self._damage

    def _waits(self, deadline: float) -> bool:
        if self.regular or b"\n" not in self._head.lstrip():
            return False
        return time.monotonic() > deadline or not select.select([self._file], [], [], _PAUSE_SECONDS)[0]


@contextmanager
def open_stream(path: str) -> Iterator[Stream]:
    """Raises `OSError` if the file cannot be opened."""
    with open(sys.stdin.fileno(), "rb", closefd=False) if path == STDIN else Path(path).open("rb") as file:
        yield Stream(file)


def split_lines(chunks: Iterable[AnyStr], newline: AnyStr, limit: int) -> Iterator[list[AnyStr]]:
    """The lines that each chunk completes. A line is cut off as soon as it is over the limit."""
    nothing = newline[:0]
    pieces: list[AnyStr] = []
    size = 0
    for chunk in chunks:
        lines = _split(chunk, newline)
        rest = lines.pop()
        if lines:
            pieces.append(lines[0])
            lines[0] = nothing.join(pieces)
            pieces = []
            yield lines[1:] if size > limit else lines
            size = 0
        if size <= limit:
            pieces.append(rest)
            if (size := size + len(rest)) > limit:
                yield [nothing.join(pieces)]
                pieces = []
    if any(pieces):
        yield [nothing.join(pieces)]


def _split(chunk: AnyStr, newline: AnyStr) -> list[AnyStr]:
    """`chunk.split(newline)`, which looks at one byte at a time where `readlines` looks at many."""
    if isinstance(chunk, bytes) and newline == b"\n":
        return [line[:-1] for line in io.BytesIO(chunk + b"\n")]
    return chunk.split(newline)


def _decompressed(file: io.BufferedReader) -> Iterator[bytes]:
    try:
        magic = file.peek(10)
        if magic.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
            yield from _zstandard_chunks(file)
        else:
            unpacked = next((reader(file) for start, reader in _PACKED if re.match(start, magic)), file)
            yield from iter(lambda: unpacked.read1(BATCH_BYTES), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
        raise DamagedError(f"the rest of the file cannot be read: {error}") from None


def _zstandard_chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """The library's own reader takes a file that was cut short for a whole one."""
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
