"""Find the parts of a mail that a reader is shown, within limits and whatever the damage."""

import binascii
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from streamnb.errors import InputError
from streamnb.text.charsets import decode_base64, decode_header, decode_text
from streamnb.text.document import LINE_CHARS
from streamnb.text.headers import Head, read_head

MAX_DEPTH = 32
"""How deeply multiparts and forwarded messages may nest."""
MAX_PARTS = 5000
HEADER_BYTES = 8192
"""How much of one header is decoded: more than `LINE_CHARS` characters take in any encoding."""

_TYPE = re.compile(rb"""[\s"']*([\w.+-]{1,60})\s*/\s*([\w.+-]{1,100})""")
_VALUE = rb"""\s*=\s*(?:"([^"]*)|([^;\s]*))"""
_CHARSET = re.compile(rb"""charset\s*=[\s"']*(?:3D"?)?([\w.:-]{1,40})""", re.I)
_BOUNDARY = re.compile(rb"[;\s]boundary" + _VALUE, re.I)
_NAME = re.compile(rb"""[;\s](?:file)?name(\*\d{1,3})?(\*)?\s*=\s*(?:"([^"]*)|([^;]*))""", re.I)
_WRAPPED = re.compile(rb"""[\s"']*(?:(base64)|quoted-printable)""", re.I)
_BOUNDARY_END = re.compile(rb"(--)?[ \t]*+(?=\n|\Z)")
_LONGEST_BOUNDARY = 250
_LISTED_ATTACHMENTS = 200
_CR = ord("\r")


class Body(NamedTuple):
    """A part that is shown as text, not yet decoded."""

    data: memoryview
    transfer_encoding: bytes
    charset: bytes
    is_html: bool

    def text(self, limit: int) -> str:
        """The text, or that of the first and last lines if the part is longer than `limit` bytes."""
        data = self.data
        if len(data) <= limit:
            return self._decode(data.tobytes())
        first, last = data[: limit * 3 // 4].tobytes(), data[-(limit // 4) :].tobytes()
        return self._decode(first) + "\n" + self._decode(last[last.find(b"\n") + 1 :])

    def _decode(self, data: bytes) -> str:
        text = decode_text(_unwrap(data, self.transfer_encoding), self.charset)
        return text.replace("\r\n", "\n") if "\r" in text else text


class Parts:
    """The bodies and attachments of a mail with LF line ends.

    fast-mail-parser and the standard library build the whole tree before any limit can apply, and the
    first gives up on a mail for one damaged part.
    """

    __slots__ = ("_count", "attachments", "bodies")

    def __init__(self, mail: bytes, head: Head, start: int) -> None:
        self.attachments: list[str] = []
        self._count = 0
        self.bodies = self._read(mail, head, start, len(mail), 0, b"text/plain")

    def _read(self, mail: bytes, head: Head, start: int, end: int, depth: int, kind: bytes) -> list[Body]:
        self._count += 1
        if self._count > MAX_PARTS:
            raise InputError(f"the mail has more than the limit of {MAX_PARTS:,} MIME parts")
        if depth > MAX_DEPTH:
            raise InputError(f"the mail's MIME parts nest deeper than the limit of {MAX_DEPTH} levels")
        declared, charset = _content_type(head.content_type[:HEADER_BYTES])
        kind = declared or kind
        if kind.startswith(b"multipart/"):
            bodies = self._multipart(mail, head, start, end, depth, kind)
            if bodies is not None:
                return bodies
        elif kind not in (b"text/plain", b"text/html") or _is_attached(head):
            if len(self.attachments) < _LISTED_ATTACHMENTS:
                self.attachments.append(f"{kind.decode()} {_filename(head)}".rstrip())
            if kind in (b"message/rfc822", b"message/global"):
                return self._forwarded(mail, head, start, end, depth)
            # Mail programs show an attached text when there is nothing else.
            if not (depth == 0 and kind.startswith(b"text/")):
                return []
        body = Body(memoryview(mail)[start:end], head.transfer_encoding, charset, kind == b"text/html")
        return [_plain(head.stray), body] if head.stray else [body]

    def _multipart(
        self, mail: bytes, head: Head, start: int, end: int, depth: int, kind: bytes
    ) -> list[Body] | None:
        """None if the boundary never comes: the content is then plain text."""
        found = _BOUNDARY.search(head.content_type)
        boundary = (found[1] or found[2] or b"").rstrip() if found else b""
        default = b"message/rfc822" if kind == b"multipart/digest" else b"text/plain"
        children = []
        for first, last in _sections(mail, boundary[:_LONGEST_BOUNDARY], start, end):
            inner, body = read_head(mail, first, last)
            children.append(self._read(mail, inner, body, last, depth + 1, default))
        if not children:
            return None
        if kind == b"multipart/alternative":
            # The last alternative is the one preferred, and HTML is preferred to plain text.
            return max(reversed(children), key=lambda c: max((1 + b.is_html for b in c if b.data), default=0))
        return [body for child in children for body in child]

    def _forwarded(self, mail: bytes, head: Head, start: int, end: int, depth: int) -> list[Body]:
        if _WRAPPED.match(head.transfer_encoding):
            # Each level is a copy, so only as much is unwrapped as could be read.
            wrapped = mail[start : min(end, start + (2**23 >> depth // 2))]
            mail = with_newlines(_unwrap(wrapped, head.transfer_encoding))
            start, end = 0, len(mail)
        inner, body = read_head(mail, after_envelope(mail, start, end), end)
        subject = _plain(header_text(inner.subject, inner).encode())
        return [subject, *self._read(mail, inner, body, end, depth + 1, b"text/plain")]


def with_newlines(raw: bytes) -> bytes:
    """The mail with LF line ends."""
    if _CR not in raw:
        return raw
    if b"\n" not in raw:
        return raw.replace(b"\r", b"\n")
    mail = raw.replace(b"\r\n", b"\n")
    if _CR not in mail:
        return mail
    # Each careless conversion has added one more CR.
    while b"\r\r" in mail:
        mail = mail.replace(b"\r\r", b"\r")
    return mail.replace(b"\r\n", b"\n")


_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:)[^\n]*\n){0,4}")


def after_envelope(mail: bytes, start: int, end: int) -> int:
    """Where the headers begin: after a byte order mark and the `From ` line of an mbox."""
    found = _ENVELOPE.match(mail, start, end)
    return found.end() if found else start


def header_text(value: bytes, head: Head) -> str:
    """One of the header values in `head`, decoded and cut to a line."""
    text = value.decode("latin-1")
    if not text.isascii() or "=?" in text or "\x1b" in text:
        charset = _content_type(head.content_type[:HEADER_BYTES])[1]
        text = decode_header(value.strip()[:HEADER_BYTES], charset)
    return " ".join(text.split())[:LINE_CHARS]


@lru_cache(maxsize=256)
def _content_type(value: bytes) -> tuple[bytes, bytes]:
    """The type and the charset, each empty if it is not given."""
    kind, charset = _TYPE.match(value), _CHARSET.search(value)
    return b"/".join(kind.groups()).lower() if kind else b"", charset[1] if charset else b""


def _is_attached(head: Head) -> bool:
    return bool(head.disposition) and head.disposition.lstrip()[:10].lower() == b"attachment"


def _plain(data: bytes) -> Body:
    return Body(memoryview(data), b"", b"", False)


def _unwrap(data: bytes, transfer_encoding: bytes) -> bytes:
    found = _WRAPPED.match(transfer_encoding)
    if found is None:
        return data
    return decode_base64(data) if found[1] else binascii.a2b_qp(data)


def _sections(mail: bytes, boundary: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The start and end of each part of a multipart. The last needs no closing boundary."""
    if not boundary:
        return
    marker = b"\n--" + boundary
    first = -1
    at = mail.find(marker, max(start - 1, 0), end)
    while at >= 0:
        rest = _BOUNDARY_END.match(mail, at + len(marker), end)
        if rest is None:
            # Another boundary starts like this one. A pattern is slow to compile, but skips them all.
            rest = re.compile(re.escape(marker) + _BOUNDARY_END.pattern).search(mail, at, end)
            if rest is None:
                break
            at = rest.start()
        if first >= 0:
            yield first, max(first, at)
        if rest[1]:
            return
        first = min(rest.end() + 1, end)
        at = mail.find(marker, rest.end(), end)
    if first >= 0:
        yield first, end


def _filename(head: Head) -> str:
    """The part's file name, which may come in numbered and percent-encoded pieces (RFC 2231)."""
    pieces = _NAME.findall(head.disposition[:HEADER_BYTES]) or _NAME.findall(head.content_type[:HEADER_BYTES])
    pieces = [piece for piece in pieces if piece[0] or piece[1]] or pieces[:1]
    name, name_charset = b"", b""
    for _, encoded, quoted, bare in sorted(pieces, key=lambda piece: int(piece[0][1:] or 0)):
        value = quoted or bare.strip()
        if encoded and not name and value.count(b"'") >= 2:
            name_charset, _, value = value.split(b"'", 2)
        name += unquote_to_bytes(value) if encoded else value
    text = decode_header(name, name_charset)
    # The extension says the most, so a long name loses its middle.
    return text if len(text) <= 100 else text[:80] + text[-20:]
