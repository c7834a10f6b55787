"""Fold text to what a reader takes it for: no case, accents, invisible characters or look-alike letters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.text import characters as c
from streamnb.text.compiled import kernel, step

Ints = NDArray[np.int64]

DISGUISED = 1 << 36
"""Set on a character that came after an invisible one inside a word, or that stood in for another."""
ARMOUR = c.SYMBOL | 0xFFFC
"""The one character that is left of a block of base64, such as a PGP body."""

_ARMOUR_LINE = 48  # Encoders wrap at 64 or 76 characters; no word is this long.
_BLANK = c.SPACE | 32


class Folded:
    """Several texts, folded and laid end to end.

    `chars` holds entries of the character table, and text `i` is `chars[bounds[i]:bounds[i + 1]]`.
    `places` holds each one's offset in its original text. The first character of a text that had
    invisible ones carries their flag.
    """

    __slots__ = ("bounds", "chars", "places")

    def __init__(self, texts: Sequence[str]) -> None:
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        self.chars, self.places, self.bounds = _fold_all(codes, lengths, c.table())


@kernel
def _fold_all(codes: NDArray[np.uint32], lengths: Ints, table: Ints) -> tuple[Ints, NDArray[np.int32], Ints]:
    room = len(codes)
    for code in codes:
        room += (c.LONGEST_FOLD - 1) * (code > 127)
    chars = np.empty(room, np.int64)
    places = np.empty(room, np.int32)
    bounds = np.zeros(len(lengths) + 1, np.int64)
    start = 0
    for i, length in enumerate(lengths):
        n = bounds[i]
        if length:
            n += _fold(codes[start : start + length], table, chars[n:], places[n:])
        bounds[i + 1] = n
        start += length
    return chars, places, bounds


@kernel
def _fold(codes: NDArray[np.uint32], table: Ints, chars: Ints, places: NDArray[np.int32]) -> int:
    """Fold one text, with a single blank between its tokens. Returns the folded length."""
    n = 0
    token = 0  # where the current run of characters without white space began
    flags = 0  # all that its characters are
    hidden = 0
    for i in range(len(codes) + 1):
        entry = table[codes[i]] if i < len(codes) else _BLANK
        if not entry & (c.SPACE | c.INVISIBLE | c.SEVERAL):
            chars[np.uint64(n)] = entry | hidden
            places[np.uint64(n)] = i
            n += 1
            flags |= entry
            hidden = 0
        elif entry & c.SPACE:
            if n == token:
                continue
            if flags & c.LETTER and flags & c.LATIN:
                _unmix_words(chars[token:n])
            elif not flags & c.NOT_BASE64 and (
                n - token >= _ARMOUR_LINE or chars[max(token - 2, 0)] == ARMOUR
            ):
                n = _drop_armour(chars, token, n, flags)
            if i == len(codes):
                return n
            chars[n] = _BLANK
            places[n] = i
            n += 1
            token, flags, hidden = n, 0, 0
        elif entry & c.INVISIBLE:
            hidden = DISGUISED if n > token and chars[n - 1] & c.LATIN else 0
            if n:
                chars[0] |= c.INVISIBLE
        else:
            part = entry & c.CODE
            while table[part]:
                chars[n] = table[part]
                places[n] = i
                n += 1
                flags |= table[part]
                part += 1
    return max(n - 1, 0)


@kernel
def _drop_armour(chars: Ints, token: int, end: int, flags: int) -> int:
    """Reduce a token of base64 characters to `ARMOUR` if it is encoded data. Returns the new end."""
    length = end - token
    mixed = flags & c.UPPER and flags & c.LOWER
    if token >= 2 and chars[token - 2] == ARMOUR:
        padded = chars[token] & c.CODE == ord("=") or chars[end - 1] & c.CODE == ord("=")
        last_line = length % 4 == 0 and length > 8 and mixed
        return token - 1 if padded or last_line or length >= _ARMOUR_LINE else end
    if length >= _ARMOUR_LINE and mixed and flags & c.DIGIT:
        chars[token] = ARMOUR
        return token + 1
    return end


@kernel
def _unmix_words(token: Ints) -> None:
    start = 0
    for end in range(len(token) + 1):
        if end == len(token) or not token[end] & c.WORD:
            _unmix(token[start:end])
            start = end + 1


@step
def _unmix(word: Ints) -> None:
    """Write a word that mixes scripts in Latin letters if it can pass for Latin, or else in Cyrillic."""
    latin = foreign = 0
    as_latin = as_cyrillic = True
    for entry in word:
        has_twin = entry >> c.TWIN_SHIFT != 0
        if entry & c.LATIN:
            latin += 1
            as_cyrillic &= has_twin
        elif entry & c.LETTER:
            foreign += 1
            as_latin &= has_twin
            as_cyrillic &= entry & c.CYRILLIC != 0
    if not (latin and foreign and (as_latin or as_cyrillic)):
        return
    to_latin = as_latin and (latin >= foreign or not as_cyrillic)
    old, new = (c.LETTER, c.LATIN) if to_latin else (c.LATIN, c.LETTER)
    for i, entry in enumerate(word):
        if entry & old:
            word[i] = entry & (c.UPPER | c.LOWER) | new | DISGUISED | entry >> c.TWIN_SHIFT
