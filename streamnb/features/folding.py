"""Fold text to what a reader takes it for: no case, accents, invisible characters or disguised letters.

Folded text is an array of entries of the table in text/characters.py, each a code point with flags. `places`
runs beside it, and has each entry's offset in the original text.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.features.direction import Places, is_control, reading_order
from streamnb.features.spelling import join_spaced, undo_leet
from streamnb.jit.decorators import Codes, code_points, kernel, loop, step
from streamnb.text import characters as c

Ints = NDArray[np.int64]

ARMOUR = c.SYMBOL | 0xFFFC
"""The one character that is left of a block of base64, such as a PGP body."""

_ARMOUR_LINE = 48  # Encoders wrap at 64 or 76 characters; no word is this long.


def folded(text: str, is_prose: bool) -> tuple[Ints, Places]:
    """The text as entries of the character table, and the offset of each in the original."""
    return fold_one(code_points(text), is_prose, c.table())


@kernel
def fold_one(codes: Codes, is_prose: bool, table: Ints) -> tuple[Ints, Places]:
    """`folded`, for kernels."""
    chars = np.empty(c.LONGEST_FOLD * len(codes), np.int64)
    places = np.empty(len(chars), np.int32)
    size = fold(codes, is_prose, table, chars, places)
    return chars[:size], places[:size]


@step
def fold(codes: Codes, is_prose: bool, table: Ints, chars: Ints, places: Places) -> int:
    """Fill `chars` and `places`, which need room for `LONGEST_FOLD` times the text. Returns the length.

    The first character of a text that had invisible ones carries their flag. Only prose is respelled: in
    hosts, ids and codes a digit is a digit.
    """
    size = _fold(codes, is_prose, table, chars, places)
    if size and chars[0] & c.INVISIBLE and _has_controls(codes):
        order = reading_order(codes, table)
        reordered = np.empty(len(codes), np.uint32)
        for i in range(len(codes)):
            reordered[i] = codes[order[i]]
        size = _fold(reordered, is_prose, table, chars, places)
        for i in range(size):
            places[i] = order[places[i]]
    return size


@loop
def _has_controls(codes: Codes) -> bool:
    found = False
    for code in codes:
        found |= is_control(code)
    return found


@loop
def _fold(codes: Codes, is_prose: bool, table: Ints, chars: Ints, places: Places) -> int:
    """Fold one text, with a single blank between its tokens. Returns the folded length."""
    n = flags = 0
    previous = c.SPACE
    for i in range(len(codes)):
        entry = table[np.uint64(codes[i])]
        if not entry & (previous & c.SPACE | c.INVISIBLE | c.SEVERAL):
            chars[np.uint64(n)], places[np.uint64(n)] = entry, i
            n += 1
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
        elif entry & c.INVISIBLE:
            flags |= c.INVISIBLE
            if previous & c.LATIN and i + 1 < len(codes) and table[codes[i + 1]] & c.LATIN:
                chars[n - 1] |= c.DISGUISED
    n -= n > 0 and previous & c.SPACE != 0
    if is_prose:
        n = join_spaced(chars[:n], places)
    if flags & c.LATIN and flags & c.LETTER:
        _unmix_words(chars[:n])
    if _holds_armour(chars[:n]):
        n = _drop_armour(chars[:n], places)
    if is_prose:
        undo_leet(chars[:n])
    if n:
        chars[0] |= flags & c.INVISIBLE
    return n


@loop
def _holds_armour(chars: Ints) -> bool:
    """Whether there is a line of base64. Any such line covers a multiple of `_ARMOUR_LINE`, so look there."""
    end = 0
    for probe in range(_ARMOUR_LINE - 1, len(chars), _ARMOUR_LINE):
        if probe < end:
            continue
        start, end, flags = probe, probe, 0
        while end < len(chars) and not chars[np.uint64(end)] & (c.NOT_BASE64 | c.SPACE):
            flags |= chars[np.uint64(end)]
            end += 1
        if end < len(chars) and not chars[end] & c.SPACE:
            continue
        while start and not chars[np.uint64(start - 1)] & (c.NOT_BASE64 | c.SPACE):
            start -= 1
            flags |= chars[np.uint64(start)]
        if (start == 0 or chars[start - 1] & c.SPACE) and _is_encoded(chars[start:end], flags, 0):
            return True
    return False


@loop
def _drop_armour(chars: Ints, places: Places) -> int:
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
    """Write a word that mixes scripts in Latin if all its letters have a look-alike there, or in Cyrillic."""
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
            word[i] = entry & (c.UPPER | c.LOWER) | new | c.DISGUISED | entry >> c.TWIN_SHIFT
