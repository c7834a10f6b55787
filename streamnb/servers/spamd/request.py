"""Read one request from a client: first its head, and then its mail."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO

MAX_HEAD_BYTES = 8192
"""The longest request line with its headers."""
MAX_MAIL_BYTES = 256 * 2**20
"""The most that spamc can be set to send. Only the start of so large a mail is judged."""

_COMMANDS = {"PING", "SKIP", "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL"}
_FIRST_LINE = re.compile(r"([A-Z_]{1,20}) SPAMC/(\d{1,3})\.(\d{1,3})")
_PIECE_BYTES = 2**16


class Exit(IntEnum):
    """The sysexits codes of an error reply."""

    EX_DATAERR = 65
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class RefusalError(Exception):
    """A request is answered with an error line."""

    def __init__(self, code: Exit, reason: str) -> None:
        super().__init__(reason)
        self.code = code

    def reply(self) -> bytes:
        reason = ascii(str(self)[:200])[1:-1]
        return f"SPAMD/1.1 {self.code.value} {self.code.name} {reason}\r\n".encode()


@dataclass(frozen=True)
class Request:
    command: str
    version: tuple[int, int]
    headers: dict[str, str]
    """With names in lower case."""

    @property
    def has_mail(self) -> bool:
        return self.command not in ("PING", "SKIP")


def read_head(incoming: BinaryIO) -> Request:
    """Raises `RefusalError`, like `read_mail`."""
    lines = _head_lines(incoming)
    request = _first_line(next(lines))
    while request.has_mail and (line := next(lines)):
        name, colon, value = line.partition(":")
        if not colon or name.lower() in request.headers:
            raise RefusalError(Exit.EX_PROTOCOL, "a request header has no colon, or comes twice")
        request.headers[name.lower()] = value.strip()
    return request


def _head_lines(incoming: BinaryIO) -> Iterator[str]:
    room = MAX_HEAD_BYTES
    while (line := incoming.readline(room)).endswith(b"\n"):
        room -= len(line)
        yield line.decode(errors="replace").rstrip()
    if len(line) == room:
        raise RefusalError(Exit.EX_PROTOCOL, f"the request's headers are over {MAX_HEAD_BYTES} bytes")
    raise RefusalError(Exit.EX_PROTOCOL, "the request ended inside its headers")


def _first_line(line: str) -> Request:
    found = _FIRST_LINE.fullmatch(line)
    if found is None or found[1] not in _COMMANDS:
        raise RefusalError(Exit.EX_PROTOCOL, "expected a line such as CHECK SPAMC/1.5")
    return Request(found[1], (int(found[2]), int(found[3])), {})


def read_mail(incoming: BinaryIO, request: Request) -> Iterator[bytes]:
    """The pieces of the mail. Without a length, it lasts until the client closes its side."""
    length = _length(request.headers.get("content-length")) if request.has_mail else 0
    if request.headers.get("compress", "zlib").lower() != "zlib":
        raise RefusalError(Exit.EX_PROTOCOL, "the only compression is zlib")
    pieces = _received(incoming, length)
    return _inflated(pieces) if "compress" in request.headers else pieces


def _received(incoming: BinaryIO, length: int | None) -> Iterator[bytes]:
    size = 0
    while piece := incoming.read(_PIECE_BYTES if length is None else min(_PIECE_BYTES, length - size)):
        _check_size(size := size + len(piece))
        yield piece
    if length is not None and size < length:
        raise RefusalError(Exit.EX_PROTOCOL, f"the mail ended after {size} of {length} bytes")


def _inflated(pieces: Iterator[bytes]) -> Iterator[bytes]:
    inflater, size = zlib.decompressobj(), 0
    try:
        for data in pieces:
            while not inflater.eof and (piece := inflater.decompress(data, _PIECE_BYTES)):
                data = inflater.unconsumed_tail
                _check_size(size := size + len(piece))
                yield piece
    except zlib.error:
        raise RefusalError(Exit.EX_PROTOCOL, "the mail is not valid zlib data") from None
    if not inflater.eof:
        raise RefusalError(Exit.EX_PROTOCOL, "the compressed mail is cut short")


def _length(value: str | None) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,20}", value):
        raise RefusalError(Exit.EX_PROTOCOL, "Content-length is not a number of bytes")
    _check_size(int(value))
    return int(value)


def _check_size(size: int) -> None:
    if size > MAX_MAIL_BYTES:
        limit = MAX_MAIL_BYTES // 2**20
        raise RefusalError(Exit.EX_DATAERR, f"the mail is larger than the limit of {limit} MiB")
