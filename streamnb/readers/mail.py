"""Single mails, Apple Mail's .emlx and mbox files, as records that hold each mail's bytes."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamnb.data.answers import Failure
from streamnb.data.records import MAX_MESSAGE_BYTES, Record
from streamnb.readers.folder_flags import Flag, apple_flag, header_block
from streamnb.readers.formats import EMLX_LENGTH, is_binary

# Many writers leave a body's "From " unescaped, so a separator must also look like one: a sender alone or
# with a time, and then a header.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\s]{1,300}[ \t]{0,9}\r?|(?=[^\n]{0,300}\d:\d\d)[^\n]{1,400})\n(?=>?[!-9;-~]{1,100}:)"
)
_SEPARATOR_BYTES = 512
_ENVELOPE = re.compile(rb"\s*From (?![ \t]*:)[^\n]*\n")
_ESCAPED = re.compile(rb"\n>(>*From )")
_LINES = re.compile(rb"(?s:.){1,65536}+.*+")
_TOO_LARGE = f"the mail is larger than the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
_PLIST = re.compile(rb"\s*(<\?xml|<plist|\Z)")
_FOLDER_DATA = re.compile(rb"^X-IMAP: \d+ \d+", re.MULTILINE)
"""UW IMAP and Dovecot keep a mailbox's counters in a first message, which no mail program shows."""


class Mail(NamedTuple):
    place: str
    record: Record | Failure
    flag: Flag | None = None
    """What the file says of the mail, apart from the mail's own headers."""

    @property
    def raw(self) -> bytes:
        """Empty for a bad mail."""
        return b"" if isinstance(self.record, Failure) else self.record.raw or b""


def read_eml(chunks: Iterable[bytes], place: str) -> Mail:
    return _mail(_whole(chunks), place)


def read_emlx(chunks: Iterable[bytes], place: str) -> Mail:
    """A line with the mail's length in bytes, then the mail, then a property list."""
    data = _whole(chunks)
    if not data:
        return _mail(data, place)
    if length := EMLX_LENGTH.match(data):
        end = length.end() + int(length[1])
        if not _PLIST.match(data, end) and data.rstrip().endswith(b"</plist>"):
            end = data.rfind(b"<?xml")  # a copy with other line ends has another length
        if length.end() <= end <= len(data) and _PLIST.match(data, end):
            return _mail(data[length.end() : end], place)._replace(flag=apple_flag(data[end:]))
    return failed_mail(place, "its first line is not the length of its mail, as in an .emlx file")


def read_mbox(chunks: Iterable[bytes], prefix: str) -> Iterator[Mail]:
    """A mail ends where the next one starts, or with the input."""
    for number, raw in enumerate(_split(chunks), 1):
        if raw is not None:
            if number == 1:
                raw = raw.removeprefix(codecs.BOM_UTF8)
                raw = raw[envelope.end() :] if (envelope := _ENVELOPE.match(raw)) else raw
                if _FOLDER_DATA.search(headers := header_block(raw)) and b"FOLDER INTERNAL DATA" in headers:
                    continue
            if raw.endswith((b"\n\n", b"\r\n\r\n")):  # the blank line belongs to the mbox
                raw = raw[:-1].removesuffix(b"\r")
            raw = _unescaped(raw) if b">From " in raw else raw
        yield _mail(raw, f"{prefix}message {number}")


def _unescaped(raw: bytes) -> bytes:
    """Some lines at a time, since a substitution holds some 200 bytes for each match."""
    whole = io.BytesIO()
    whole.writelines(_ESCAPED.sub(rb"\n\1", lines[0]) for lines in _LINES.finditer(raw))
    return whole.getvalue()


def _whole(chunks: Iterable[bytes]) -> bytes | None:
    """None stands for a file over the limit, which is not held."""
    pieces = []
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_MESSAGE_BYTES:
            return None
        pieces.append(chunk)
    return b"".join(pieces).removeprefix(codecs.BOM_UTF8)


def _mail(raw: bytes | None, place: str) -> Mail:
    if raw is None:
        return failed_mail(place, _TOO_LARGE)
    if not raw or raw.isspace():
        return failed_mail(place, "the mail is empty")
    if is_binary(raw):
        return failed_mail(place, "it is binary data, not mail: decrypt or convert it first")
    return Mail(place, Record(raw=raw))


def failed_mail(place: str, problem: str) -> Mail:
    return Mail(place, Failure(None, f"{place}: {problem}"))


def _split(chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    """None stands for a mail over the limit, which is not held."""
    held = bytearray()
    too_large = False
    for chunk in chunks:
        searched = max(0, len(held) - _SEPARATOR_BYTES)
        held += chunk
        start = 0
        for end, following in [separator.span() for separator in _SEPARATOR.finditer(held, searched)]:
            if held[start:end].strip() or too_large or start:
                yield None if too_large or end - start > MAX_MESSAGE_BYTES else bytes(held[start : end + 1])
            start, too_large = following, False
        del held[:start]
        if too_large or len(held) > MAX_MESSAGE_BYTES + _SEPARATOR_BYTES:
            too_large = True
            del held[:-_SEPARATOR_BYTES]
    if held or too_large:
        yield None if too_large else bytes(held)
