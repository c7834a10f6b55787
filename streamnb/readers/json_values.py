"""Cut JSON that is not one record a line into its records: an array, or objects over several lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from streamnb.readers.streams import DamagedError

_PIECE_BYTES = 2**16
"""The patterns below take memory in proportion to what they match, so they see this much at a time."""
_MAX_DEPTH = 10_000
"""Far beyond what the decoder accepts. Each bracket costs a turn of a loop, so endless ones must not."""

# A line end is not allowed in a string. Ending the string there confines a lost quote to its line.
_STRING_BODY = rb'[^"\\\n]*(?:\\.[^"\\\n]*)*'
_IN_STRING = re.compile(_STRING_BODY, re.DOTALL)
_TO_BRACKET = re.compile(rb'[^"{}\[\]]*(?:"%s"[^"{}\[\]]*)*' % _STRING_BODY, re.DOTALL)
_TO_END_OF_SCALAR = re.compile(rb'[^"{}\[\],\n]*')
_BETWEEN = re.compile(rb"[\s,\xef\xbb\xbf]*")  # files that were joined keep their byte-order marks


def split_values(chunks: Iterable[bytes], limit: int) -> Iterator[list[bytes] | None]:
    """The values that each chunk completes. None stands for one over the limit, which is not held.

    Only brackets and quotes are followed: whether a value is valid is for its decoder to say.
    Raises `DamagedError` if the input ends too early.
    """
    splitter = _Splitter(limit)
    for chunk in chain(chunks, [b"\n"]):
        values: list[bytes] = []
        try:
            for start in range(0, len(chunk), _PIECE_BYTES):
                for value in splitter.feed(chunk[start : start + _PIECE_BYTES]):
                    if value is None:
                        yield from (values, None)
                        values = []
                    else:
                        values.append(value)
        except DamagedError:
            yield values
            raise
        yield values
    if splitter.in_value or splitter.in_array:
        raise DamagedError(f"the JSON is cut short, or lacks a bracket, after {splitter.count:,} records")


class _Splitter:
    def __init__(self, limit: int) -> None:
        self.in_array = False
        self.in_value = False
        self.count = 0
        self._limit = limit
        self._in_string = False
        self._depth = 0
        self._backslash = b""  # at the end of a piece, it waits for the character that it escapes
        self._held: list[bytes] = []
        self._size = 0

    def feed(self, piece: bytes) -> Iterator[bytes | None]:
        data, self._backslash = self._backslash + piece, b""
        at = 0
        while self.in_value or (at := self._next_value(data, at)) < len(data):
            end = self._end_of_value(data, at)
            part = data[at : len(data) - len(self._backslash) if end is None else end]
            self._size += len(part)
            if self._size <= self._limit:
                self._held.append(part)
            else:
                self._held.clear()
            self.in_value = end is None
            if end is None:
                return
            yield b"".join(self._held) if self._size <= self._limit else None
            self._held, self._size, at = [], 0, end
            self.count += 1

    def _next_value(self, data: bytes, at: int) -> int:
        """Pass over commas, and the brackets of the outer array."""
        while data.startswith(b"]" if self.in_array else b"[", at := _skip(_BETWEEN, data, at)):
            self.in_array = not self.in_array
            at += 1
        return at

    def _end_of_value(self, data: bytes, at: int) -> int | None:
        """None if the value goes on in the next piece."""
        if not self.in_value and data[at] in b"]}":
            return at + 1  # a stray bracket is a bad record of its own
        if not self.in_value and data[at] in b"[{":
            self._depth, at = 1, at + 1
        while True:
            if self._in_string:
                at = _skip(_IN_STRING, data, at)
                if data[at : at + 1] in (b"", b"\\"):
                    self._backslash = data[at:]
                    return None
                self._in_string, at = False, at + 1
            at = _skip(_TO_BRACKET if self._depth else _TO_END_OF_SCALAR, data, at)
            if at == len(data):
                return None
            if data[at] == ord('"'):
                self._in_string = True
            elif not self._depth:
                return at
            else:
                self._depth += 1 if data[at] in b"[{" else -1
                if not self._depth:
                    return at + 1
                if self._depth > _MAX_DEPTH:
                    raise DamagedError(f"record {self.count + 1} is nested too deeply to read on")
            at += 1


def _skip(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at
