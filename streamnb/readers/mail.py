"""Single mails and mbox files, as records that hold each mail's bytes."""

import codecs
import re
from collections.abc import Iterable, Iterator

from streamnb.records import MAX_MESSAGE_BYTES, Failure, Record

# Many writers leave a body's "From " unescaped, so a separator must also look like one: a sender alone or
# with a time, and then a header.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\s]{1,300}[ \t]{0,9}\r?|(?=[^\n]{0,300}\d:\d\d)[^\n]{1,400})\n(?=>?[!-9;-~]{1,100}:)"
)
_SEPARATOR_BYTES = 512
_ENVELOPE = re.compile(rb"\s*From (?![ \t]*:)[^\n]*\n")
_ESCAPED = re.compile(rb"\n>(>*From )")
_TOO_LARGE = f"the mail is larger than the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"


def read_mail(chunks: Iterable[bytes], place: str) -> Record | Failure:
    pieces = []
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_MESSAGE_BYTES:
            return Failure(None, f"{place}: {_TOO_LARGE}")
        pieces.append(chunk)
    return _record(b"".join(pieces).removeprefix(codecs.BOM_UTF8), place)


def read_mbox(chunks: Iterable[bytes], prefix: str) -> Iterator[tuple[str, Record | Failure]]:
    """Each mail with its place. A mail ends where the next one starts, or with the input."""
    for number, raw in enumerate(_split(chunks), 1):
        place = f"{prefix}message {number}"
        if raw is None:
            yield place, Failure(None, f"{place}: {_TOO_LARGE}")
            continue
        if number == 1:
            raw = raw.removeprefix(codecs.BOM_UTF8)
            raw = raw[envelope.end() :] if (envelope := _ENVELOPE.match(raw)) else raw
        if raw.endswith((b"\n\n", b"\r\n\r\n")):  # the blank line belongs to the mbox
            raw = raw[:-1].removesuffix(b"\r")
        yield place, _record(_ESCAPED.sub(rb"\n\1", raw), place)


def _record(raw: bytes, place: str) -> Record | Failure:
    return Failure(None, f"{place}: the mail is empty") if not raw or raw.isspace() else Record(raw=raw)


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
