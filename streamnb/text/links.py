"""Find the links in a text: all that a reader could click, or would type.

A kernel picks the few tokens that could hold one, takes their disguises off, and reads them by the grammar in
`link_syntax.py`. Python sees only the links.
"""

import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from publicsuffixlist import PSLFILE

from streamnb.jit.decorators import Codes, Laid, find_byte, kernel, laid_out, loop, step, text_of
from streamnb.text import characters as c
from streamnb.text.link_syntax import Keys, Kinds, keys_of, kind_of, links_in_token
from streamnb.text.plain_urls import is_plain, plain_link
from streamnb.text.urls import Link, destinations, host_named

_DOT, _SLASH = b"./"
_STOP = ord("。")
"""The full stop of Chinese, which browsers also take for a dot."""
_KEYCAP, _GONE = 0x20E3, ord(c.GONE)
_OPENING = tuple(b"([{")
_DOT_WORDS = tuple(b"dot"), tuple(b"DOT")
_LAST_MARKS = ".,;:!?'*_~"
_RESERVED = ("example", "internal", "invalid", "local", "localhost", "test")
"""Top-level domains that are set aside, and so are not in the public suffix list."""
_CACHED_CHARS = 300

# A token with decorated or look-alike letters has three readings: as it is written, for the link that a
# reader would type, and for the one that a click on the same letters would reach. Others have only one.
_ONLY, _WRITTEN, _TYPED, _CLICKED = range(4)
# The forms of a link. A disguised one has a user's name or an escape in its host.
_PLAIN, _OTHER, _DISGUISED = range(3)
_SPAN = struct.Struct("7i")
"""The index of a link's text, the start of its token, its reading, its three places and its form."""


class Written(msgspec.Struct, frozen=True, gc=False):
    """One link of a text."""

    host: str
    leads_to: tuple[Link, ...]
    """Its own place, then any that it redirects to."""
    disguise: str = ""
    """Its text from `://` on, if that shows another host than it reaches, or more than one."""


Found = tuple[list[Written], list[int]]
"""The links of a text, and where in that text the token of each starts."""


def links_in(texts: Sequence[str], laid: Laid | None = None) -> dict[int, Found]:
    """The links of each text that has any, by its index. `laid` spares laying them out again."""
    codes, spans = _find_links(*(laid or laid_out(texts)), c.table(), _top_level_keys())
    tokens = text_of(codes)
    found: dict[int, Found] = {}
    written: set[tuple[int, int, str]] = set()
    for index, offset, reading, begin, start, end, form in _SPAN.iter_unpack(spans.data):
        resolve = _cached_link if end - begin <= _CACHED_CHARS else _link
        if (link := resolve(tokens[begin:end], start - begin, form)) is None:
            continue
        if reading == _WRITTEN:
            written.add((index, offset, link.host))
        elif reading and (
            (index, offset, link.host) in written or (reading == _TYPED and "xn--" in link.host)
        ):
            continue
        links, offsets = found.get(index) or found.setdefault(index, ([], []))
        links.append(link)
        offsets.append(offset)
    return found


def _link(text: str, start: int, form: int) -> Written | None:
    """The host begins at `start`, after any `://` and user's name. None if no browser can go there."""
    address = text[start:].rstrip(_LAST_MARKS)
    if not (places := (plain_link(address),) if form == _PLAIN else destinations(f"http://{address}")):
        return None
    is_disguised = form == _DISGUISED or len(places) > 1
    return Written(places[0].host, places, text[:start] + address if is_disguised else "")


_cached_link = lru_cache(maxsize=4096)(_link)


def candidates(texts: Sequence[str]) -> list[tuple[int, str]]:
    """The tokens that may hold a link, each with the index of its text."""
    return [
        (index, texts[index][start:end]) for index, start, end in _candidates(*laid_out(texts), c.table())
    ]


@cache
def top_level_domains() -> frozenset[str]:
    """In Unicode and in punycode. Features depend on them, so the list's package is pinned."""
    rules = (line for line in Path(PSLFILE).read_text("utf-8").splitlines() if line and line[0] != "/")
    names = {rule.rpartition(".")[2] for rule in rules}
    return frozenset((*_RESERVED, *names, *(host_named(name) for name in names if not name.isascii())))


@cache
def _top_level_keys() -> Keys:
    return keys_of(top_level_domains())


@kernel
def _find_links(
    codes: Codes, starts: NDArray[np.int64], table: c.Entries, tops: Keys
) -> tuple[Codes, NDArray[np.int32]]:
    """The tokens that have links, end to end, and where in them each link is."""
    tokens = _candidates(codes, starts, table)
    room = 0
    for _, start, end in tokens:
        room += end - start
    out, kinds, kept = np.empty(2 * room, np.uint32), np.empty(room + 1, np.uint8), 0
    found: list[int] = []
    for index, start, end in tokens:
        size = _copy_visible(codes[starts[index] + start : starts[index] + end], table, out[kept:])
        written, typed, before = out[kept : kept + size], out[kept + size : kept + 2 * size], len(found)
        has_lookalikes = _copy_typed(written, table, typed)
        for reading in range(_WRITTEN, _CLICKED + 1) if has_lookalikes else range(_ONLY + 1):
            letters, at = written if reading <= _WRITTEN else typed, kept + size * (reading == _TYPED)
            _write_kinds(letters, table, kinds)
            for begin, first, last, is_disguised in links_in_token(kinds, letters, tops):
                form = (
                    _DISGUISED
                    if is_disguised
                    else _PLAIN
                    if is_plain(out[at + first : at + last])
                    else _OTHER
                )
                found.extend((index, start, reading, at + begin, at + first, at + last, form))
        if len(found) > before:
            kept += size * (1 + has_lookalikes)
    return out[:kept], np.array(found, np.int32)


@kernel
def _candidates(codes: Codes, starts: NDArray[np.int64], table: c.Entries) -> list[tuple[int, int, int]]:
    marks = np.zeros(len(codes), np.uint8)
    _mark(codes, codes[1:], marks)
    found = []
    for index in range(len(starts) - 1):
        first, last = starts[index], starts[index + 1]
        start, end = _next_candidate(codes[first:last], marks[first:last], 0, table)
        while start < end:
            found.append((index, start, end))
            start, end = _next_candidate(codes[first:last], marks[first:last], end, table)
    return found


@loop
def _mark(codes: Codes, following: Codes, marks: NDArray[np.uint8]) -> None:
    """Mark the only characters that `_joins` need look at. Without a branch, this is done many at a time."""
    for i in range(min(len(codes), len(following), len(marks))):
        code = codes[i]
        marks[i] = (
            (code == _SLASH) | (code > 127) | ((code == _DOT) | _is_closing(code)) & (following[i] > ord(" "))
        )


@step
def _is_closing(code: int) -> bool:
    return (code == ord(")")) | (code == ord("]")) | (code == ord("}"))


@loop
def _next_candidate(text: Codes, marks: NDArray[np.uint8], at: int, table: c.Entries) -> tuple[int, int]:
    """The start and end of the first token from `at` on that may hold a link. Both are 0 if there is none."""
    while at < len(text):
        at += find_byte(marks[at:], 1)
        if _joins(text, at, table):
            start = end = at
            while start and not _ends_token(text, start - 1, table):
                start -= 1
            while end < len(text) and not _ends_token(text, end, table):
                end += 1
            return start, end
        at += 1
    return 0, 0


@loop
def _joins(text: Codes, i: int, table: c.Entries) -> bool:
    """Whether this character is, or ends, a dot between two labels or the `:/` of a scheme."""
    if not 0 < i < len(text) - 1:
        return False
    before, own, after = table[text[i - 1]], table[text[i]] & c.CODE, table[text[i + 1]]
    if own == _DOT and before & after & c.DIGIT:  # not in a price, but in an IP address
        dots = 0
        for following in text[i + 2 : i + 5]:
            dots += table[following] & c.CODE == own
        return dots > 0
    if own == _DOT:
        return not (before | after) & c.SPACE and before & c.CODE != _DOT and after & c.CODE != _DOT
    if own == _STOP:
        return bool(before & c.WORD and after & c.WORD)
    if own == _SLASH:
        return bool(before & c.CODE == ord(":"))
    return bool(before & c.CODE == ord("t") and after & c.WORD and _is_closing(own))


@step
def _ends_token(text: Codes, i: int, table: c.Entries) -> bool:
    """A blank ends a token, and so does the punctuation of scripts that have no blanks."""
    code = text[np.uint64(i)]
    entry = table[code]
    if code > 127 and entry & c.PUNCTUATION and entry & c.CODE not in (_DOT, _SLASH, ord(":")):
        return not _joins(text, i, table)
    return bool(entry & c.SPACE)


@loop
def _copy_visible(token: Codes, table: c.Entries, out: Codes) -> int:
    """Copy a token without invisible characters, with plain punctuation, and `.` for `[.]` or `(dot)`."""
    n = after_dot = 0
    for code in token:
        entry = table[code]
        # A loose accent belongs to its letter, and a keycap makes an emoji of its digit.
        if (entry & c.INVISIBLE and not (0x300 <= code <= 0x36F or code == _KEYCAP)) or code == _GONE:
            continue
        plain = entry & c.CODE if code > 127 and entry & c.PUNCTUATION else code
        out[np.uint64(n)] = plain
        n += 1
        size = _written_dot(out[after_dot:n]) if _is_closing(plain) else 0
        if size:
            n -= size - 1
            out[n - 1], after_dot = _DOT, n
    return n


@loop
def _written_dot(text: Codes) -> int:
    """The length of the dot or `dot` in brackets with which the text ends, or else 0."""
    if len(text) >= 3 and text[-2] == _DOT and text[-3] in _OPENING:
        return 3
    return (
        5 if len(text) >= 5 and (text[-4], text[-3], text[-2]) in _DOT_WORDS and text[-5] in _OPENING else 0
    )


@loop
def _copy_typed(written: Codes, table: c.Entries, out: Codes) -> bool:
    """Copy a token as a reader would type it. Returns whether that differs."""
    differs = False
    for i, code in enumerate(written):
        typed, entry = code, table[code]
        if code > 127 and not entry & c.ACCENTED:
            twin = _DOT if code == _STOP else entry >> c.TWIN_SHIFT
            typed = entry & c.CODE if entry & (c.LATIN | c.DIGIT) else twin or code
            differs |= typed != code
        out[i] = typed
    return differs


@loop
def _write_kinds(token: Codes, table: c.Entries, kinds: Kinds) -> None:
    for i, code in enumerate(token):
        kinds[i] = kind_of(code, table[code])
    kinds[len(token)] = 0
