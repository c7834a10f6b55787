"""Fold text to what a reader takes it for: no case, accents, invisible characters or look-alike letters."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.text import characters as c
from streamnb.text.compiled import kernel, loop

Ints = NDArray[np.int64]

DISGUISED = 1 << 36
"""Set on a letter that had an invisible character after it inside a word, or that stood in for another."""
ARMOUR = c.SYMBOL | 0xFFFC
"""The one character that is left of a block of base64, such as a PGP body."""

_ARMOUR_LINE = 48  # Encoders wrap at 64 or 76 characters; no word is this long.


class Folded:
    """Several texts, folded and laid end to end.

    `chars` holds entries of the character table, and text `i` is `chars[bounds[i]:bounds[i + 1]]`.
    `places` holds each one's offset in its original text. The first character of a text that had
    invisible ones carries their flag.
    """

    __slots__ = ("bounds", "chars", "places")

    def __init__(self, texts: Sequence[str]) -> None:
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
        lengths = np.array(list(map(len, texts)), np.int64)
        self.chars, self.places, self.bounds = _fold_all(codes, lengths, c.table())


@kernel
def _fold_all(codes: NDArray[np.uint32], lengths: Ints, table: Ints) -> tuple[Ints, NDArray[np.int32], Ints]:
    room = len(codes)
    for i in range(len(codes)):
        room += (c.LONGEST_FOLD - 1) * (codes[i] > 127)
    chars = np.empty(room, np.int64)
    places = np.empty(room, np.int32)
    bounds = np.zeros(len(lengths) + 1, np.int64)
    _fold_each(codes, lengths, table, chars, places, bounds)
    return chars, places, bounds


@loop
def _fold_each(
    codes: NDArray[np.uint32],
    lengths: Ints,
    table: Ints,
    chars: Ints,
    places: NDArray[np.int32],
    bounds: Ints,
) -> None:
    start = n = 0
    for i in range(len(lengths)):
        if lengths[i]:
            n += _fold(codes[start : start + lengths[i]], table, chars[n:], places[n:])
            start += lengths[i]
        bounds[i + 1] = n


@loop
def _fold(codes: NDArray[np.uint32], table: Ints, chars: Ints, places: NDArray[np.int32]) -> int:
    """Fold one text, with a single blank between its tokens. Returns the folded length."""
    n = flags = 0
    previous = c.SPACE
    for i in range(len(codes)):
        entry = table[codes[i]]
        if not entry & (c.INVISIBLE | c.SEVERAL):
            chars[np.uint64(n)], places[np.uint64(n)] = entry, i
            n += entry & previous & c.SPACE == 0  # no branch: where a blank comes cannot be predicted
            flags |= entry
            previous = entry
        elif entry & c.SEVERAL:
            part = entry & c.CODE
            while table[part]:
                chars[n], places[n] = table[part], i
                previous = table[part]
                flags |= previous
                n += 1
                part += 1
        else:
            flags |= c.INVISIBLE
            if previous & c.LATIN and i + 1 < len(codes) and table[codes[i + 1]] & c.LATIN:
                chars[n - 1] |= DISGUISED
    n -= n > 0 and previous & c.SPACE != 0
    if flags & c.LATIN and flags & c.LETTER:
        _unmix_words(chars[:n])
    if _may_hold_armour(chars[:n]):
        n = _drop_armour(chars[:n], places)
    if n:
        chars[0] |= flags & c.INVISIBLE
    return n


@loop
def _may_hold_armour(chars: Ints) -> bool:
    """A line of base64 covers at least one whole block of half its length."""
    for block in range(len(chars) // (_ARMOUR_LINE // 2)):
        flags = 0
        for i in range(_ARMOUR_LINE // 2):
            flags |= chars[np.uint64(block * (_ARMOUR_LINE // 2) + i)]
        if not flags & (c.NOT_BASE64 | c.SPACE):
            return True
    return False


@loop
def _drop_armour(chars: Ints, places: NDArray[np.int32]) -> int:
    """Reduce each run of tokens that are encoded data to one `ARMOUR`. Returns the new length."""
    n = start = flags = 0
    inside = 0  # the length of the last token, if it was encoded
    for end in range(len(chars) + 1):
        if end < len(chars) and not chars[end] & c.SPACE:
            flags |= chars[end]
            continue
        encoded = _is_encoded(chars[start:end], flags, inside)
        if not (encoded and inside):
            if n:
                chars[n], places[n] = c.SPACE | ord(" "), places[start] - 1
                n += 1
            for i in range(start, start + 1 if encoded else end):
                chars[n], places[n] = ARMOUR if encoded else chars[i], places[i]
                n += 1
        inside, start, flags = encoded * (end - start), end + 1, 0
    return n


@loop
def _is_encoded(token: Ints, flags: int, encoded_before: int) -> bool:
    """Whether it is a full line of base64, the shorter line that ends a block, or a checksum after that."""
    if flags & c.NOT_BASE64:
        return False
    if encoded_before:
        last_line = encoded_before >= _ARMOUR_LINE and len(token) % 4 == 0
        return last_line or len(token) >= _ARMOUR_LINE or token[0] & c.CODE == ord("=")
    mixed = c.UPPER | c.LOWER | c.DIGIT
    return len(token) >= _ARMOUR_LINE and flags & mixed == mixed


@loop
def _unmix_words(chars: Ints) -> None:
    start = flags = 0
    for end in range(len(chars) + 1):
        if end < len(chars) and chars[end] & c.WORD:
            flags |= chars[end]
            continue
        if flags & c.LATIN and flags & c.LETTER:
            _unmix(chars[start:end])
        start, flags = end + 1, 0


@loop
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
