"""Read one request from the bytes of a connection."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from streamnb.records import MAX_MESSAGE_BYTES

MAX_HEAD_BYTES = 8192
"""The longest request line with its headers."""

_COMMANDS = {"PING", "SKIP", "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL"}
_FIRST_LINE = re.compile(r"([A-Z_]{1,20}) SPAMC/(\d{1,3})\.(\d{1,3})")
_INFLATE_STEP = 2**20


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
    mail: bytes


def read_request(receive: Callable[[], bytes], reserve: Callable[[int], None]) -> Request | None:
    """Read a request, or None if the client hung up without a word. Raises `RefusalError`.

    `receive` gives the next bytes, or none at the end. `reserve` is told the size of each piece of
    the mail before it is kept, and may raise.
    """
    lines = _Lines(receive)
    if lines.at_end():
        return None
    found = _FIRST_LINE.fullmatch(lines.next())
    if found is None or found[1] not in _COMMANDS:
        raise RefusalError(Exit.EX_PROTOCOL, "expected a line such as CHECK SPAMC/1.5")
    command, version = found[1], (int(found[2]), int(found[3]))
    headers: dict[str, str] = {}
    if command in ("PING", "SKIP"):
        return Request(command, version, headers, b"")
    while line := lines.next():
        name, colon, value = line.partition(":")
        if not colon or name.lower() in headers:
            raise RefusalError(Exit.EX_PROTOCOL, "a request header has no colon, or comes twice")
        headers[name.lower()] = value.strip()
    return Request(command, version, headers, _read_mail(headers, lines.rest, receive, reserve))


class _Lines:
    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive = receive
        self._room = MAX_HEAD_BYTES
        self.rest = b""

    def at_end(self) -> bool:
        self.rest = self.rest or self._receive()
        return not self.rest

    def next(self) -> str:
        while (end := self.rest.find(b"\n", 0, self._room)) < 0:
            if len(self.rest) >= self._room:
                raise RefusalError(Exit.EX_PROTOCOL, f"the request's headers are over {MAX_HEAD_BYTES} bytes")
            if not (more := self._receive()):
                raise RefusalError(Exit.EX_PROTOCOL, "the request ended inside its headers")
            self.rest += more
        line, self.rest = self.rest[:end], self.rest[end + 1 :]
        self._room -= end + 1
        return line.decode(errors="replace").rstrip()


def _read_mail(
    headers: dict[str, str], piece: bytes, receive: Callable[[], bytes], reserve: Callable[[int], None]
) -> bytes:
    """Without a length, the mail lasts until the client closes its side."""
    length = _length(headers.get("content-length"))
    if headers.get("compress", "zlib").lower() != "zlib":
        raise RefusalError(Exit.EX_PROTOCOL, "the only compression is zlib")
    inflater = zlib.decompressobj() if "compress" in headers else None
    mail = bytearray()
    received = 0
    while received != length and (piece := piece or receive()):
        piece = piece if length is None else piece[: length - received]
        received += len(piece)
        _check_size(received)
        while piece:
            part, piece = (piece, b"") if inflater is None else _inflate(inflater, piece)
            _check_size(len(mail) + len(part))
            reserve(len(part))
            mail += part
    if length is not None and received < length:
        raise RefusalError(Exit.EX_PROTOCOL, f"the mail ended after {received} of {length} bytes")
    if inflater is not None and not inflater.eof:
        raise RefusalError(Exit.EX_PROTOCOL, "the compressed mail is cut short")
    return bytes(mail)


def _inflate(inflater: "zlib._Decompress", piece: bytes) -> tuple[bytes, bytes]:
    """A bounded part of the mail, and the input that is left."""
    try:
        if not inflater.eof:
            return inflater.decompress(
                piece, _INFLATE_STEP
            ), b"" if inflater.eof else inflater.unconsumed_tail
    except zlib.error:
        raise RefusalError(Exit.EX_PROTOCOL, "the mail is not valid zlib data") from None
    return b"", b""


def _length(value: str | None) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,20}", value):
        raise RefusalError(Exit.EX_PROTOCOL, "Content-length is not a number of bytes")
    _check_size(int(value))
    return int(value)


def _check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        limit = MAX_MESSAGE_BYTES // 2**20
        raise RefusalError(Exit.EX_DATAERR, f"the mail is larger than the limit of {limit} MiB")
