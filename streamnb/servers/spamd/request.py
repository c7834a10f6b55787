"""Read one request: bytes in, events out."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

MAX_HEAD_BYTES = 8192
"""The longest request line with its headers."""
MAX_MAIL_BYTES = 256 * 2**20
"""The most that spamc can be set to send. Only the start of so large a mail is judged."""

_COMMANDS = {"PING", "SKIP", "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL"}
_FIRST_LINE = re.compile(r"([A-Z_]{1,20}) SPAMC/(\d{1,3})\.(\d{1,3})")
_INFLATE_STEP = 2**16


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


class RequestReader:
    """Yields the pieces of the mail as they come, and the `Request` once the mail is complete."""

    def __init__(self) -> None:
        self._unread, self._head_bytes = b"", 0
        self._request: Request | None = None
        self._mail: _Mail | None = None

    def receive(self, data: bytes) -> Iterator[bytes | Request]:
        """Empty `data` is the end of the client's bytes. Raises `RefusalError`."""
        ended = not data
        if self._mail is None:
            self._unread += data
            self._mail = self._read_head()
            if self._mail is None:
                if ended and (self._unread or self._head_bytes):
                    raise RefusalError(Exit.EX_PROTOCOL, "the request ended inside its headers")
                return
            data, self._unread = self._unread, b""
        yield from self._mail.receive(data)
        if self._request and self._mail.is_complete(ended):
            yield self._request

    def _read_head(self) -> "_Mail | None":
        """Take the lines that have come. Returns the reader of the mail once the head is complete."""
        while (line := self._line()) is not None:
            if self._request is None:
                self._request = _first_line(line)
                if self._request.command in ("PING", "SKIP"):
                    return _Mail({"content-length": "0"})
            elif not line:
                return _Mail(self._request.headers)
            else:
                name, colon, value = line.partition(":")
                if not colon or name.lower() in self._request.headers:
                    raise RefusalError(Exit.EX_PROTOCOL, "a request header has no colon, or comes twice")
                self._request.headers[name.lower()] = value.strip()
        return None

    def _line(self) -> str | None:
        room = MAX_HEAD_BYTES - self._head_bytes
        end = self._unread.find(b"\n", 0, room)
        if end < 0:
            if len(self._unread) >= room:
                raise RefusalError(Exit.EX_PROTOCOL, f"the request's headers are over {MAX_HEAD_BYTES} bytes")
            return None
        line, self._unread = self._unread[:end], self._unread[end + 1 :]
        self._head_bytes += end + 1
        return line.decode(errors="replace").rstrip()


def _first_line(line: str) -> Request:
    found = _FIRST_LINE.fullmatch(line)
    if found is None or found[1] not in _COMMANDS:
        raise RefusalError(Exit.EX_PROTOCOL, "expected a line such as CHECK SPAMC/1.5")
    return Request(found[1], (int(found[2]), int(found[3])), {})


class _Mail:
    """Without a length, the mail lasts until the client closes its side."""

    def __init__(self, headers: dict[str, str]) -> None:
        self._length = _length(headers.get("content-length"))
        if headers.get("compress", "zlib").lower() != "zlib":
            raise RefusalError(Exit.EX_PROTOCOL, "the only compression is zlib")
        self._inflater = zlib.decompressobj() if "compress" in headers else None
        self._received = self._inflated = 0

    def receive(self, data: bytes) -> Iterator[bytes]:
        data = data if self._length is None else data[: self._length - self._received]
        self._received += len(data)
        _check_size(self._received)
        if self._inflater is None:
            yield data
            return
        try:
            while not self._inflater.eof and (piece := self._inflater.decompress(data, _INFLATE_STEP)):
                data = self._inflater.unconsumed_tail
                self._inflated += len(piece)
                _check_size(self._inflated)
                yield piece
        except zlib.error:
            raise RefusalError(Exit.EX_PROTOCOL, "the mail is not valid zlib data") from None

    def is_complete(self, ended: bool) -> bool:
        if self._received != self._length:
            if not ended:
                return False
            if self._length is not None:
                reason = f"the mail ended after {self._received} of {self._length} bytes"
                raise RefusalError(Exit.EX_PROTOCOL, reason)
        if self._inflater is not None and not self._inflater.eof:
            raise RefusalError(Exit.EX_PROTOCOL, "the compressed mail is cut short")
        return True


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
