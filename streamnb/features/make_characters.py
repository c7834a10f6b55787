"""Write the character table: `python -m streamnb.features.make_characters`, under Python 3.11.

Look-alike letters come from Unicode's confusables data, through the confusable-homoglyphs package.
A different table gives different features, so `FEATURE_VERSION` must rise with it.
"""

import re
import string
import unicodedata

import numpy as np
from confusable_homoglyphs.confusables import confusables_data
from numpy.typing import NDArray

from streamnb.features import characters as c

UNICODE_VERSION = "14.0.0"

_BASE64 = string.ascii_letters + string.digits + "+/="
_IDEOGRAPHS = ((0x2E80, 0x2FDF), (0x3040, 0x312F), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
# Default-ignorable characters that are not in category Cf, the blank Braille pattern, and loose accents.
_UNSEEN = re.compile(
    "[\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0000-\U000e0fff]"
)
_DECORATED = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|NEGATIVE (?:CIRCLED|SQUARED) LATIN CAPITAL LETTER) ([A-Z])"
)
# Unicode has no small capital F or Q in common fonts, so "fancy text" tools use these in their place.
_STAND_IN_F, _STAND_IN_Q = "ғ", "ǫ"


def build() -> NDArray[np.int64]:
    entries = []
    folds: list[int] = []
    for code in range(c.CODE_POINTS):
        parts = _entries(chr(code))
        if len(parts) == 1:
            entries.append(parts[0])
        else:
            entries.append(c.SEVERAL | c.CODE_POINTS + len(folds))
            folds += [*parts, 0]
    return np.array(entries + folds, np.int64)


def _entries(char: str) -> list[int]:
    category = unicodedata.category(char)
    if char.isspace() or category == "Cc":
        return [c.SPACE | ord(" ")]
    if category == "Cf" or _UNSEEN.match(char):
        return [c.INVISIBLE]
    plain = _undecorated(char)
    folded = "".join(part for part in plain.casefold() if not _UNSEEN.match(part))
    if not 0 < len(folded) <= c.LONGEST_FOLD or " " in folded:
        plain = folded = char
    flags = 0 if char in _BASE64 else c.NOT_BASE64
    flags |= c.UPPER if plain.isupper() else c.LOWER if plain.islower() else 0
    if plain != char and plain.isascii() and plain.isalpha() and len(plain) == 1:
        flags |= c.STYLED
    entries = []
    for part in folded:
        base = unicodedata.normalize("NFD", part)[0]
        if base != part and base in string.ascii_lowercase:
            entries.append(flags | c.ACCENTED | c.LATIN | ord(base))
        else:
            entries.append(flags | _kind(part) | ord(part))
    if len(entries) == 1 and entries[0] & (c.LATIN | c.LETTER):
        entries[0] |= _twin(plain) << c.TWIN_SHIFT
    return entries


def _undecorated(char: str) -> str:
    decorated = _DECORATED.fullmatch(unicodedata.name(char, ""))
    if decorated:
        return decorated[1].lower()
    return "q" if char == _STAND_IN_Q else unicodedata.normalize("NFKC", char)


def _kind(char: str) -> int:
    category = unicodedata.category(char)
    if char in string.ascii_lowercase:
        return c.LATIN
    if any(first <= ord(char) <= last for first, last in _IDEOGRAPHS):
        return c.IDEOGRAPH
    if category[0] in "LM":
        return c.LETTER | (c.CYRILLIC if _is_cyrillic(char) else 0)
    if category[0] == "N":
        return c.DIGIT
    return c.SYMBOL if category in ("Sc", "So", "Cn", "Co") else c.PUNCTUATION


def _is_cyrillic(char: str) -> bool:
    return unicodedata.name(char, "").startswith("CYRILLIC")


def _twin(char: str) -> int:
    if char == _STAND_IN_F:
        return ord("f")
    alike = [found["c"] for found in confusables_data.get(char, ()) if len(found["c"]) == 1]
    if char.isascii():
        cyrillic = sorted(other.lower() for other in alike if "а" <= other.lower() <= "я")
        return ord(cyrillic[0]) if cyrillic else 0
    for other in map(_undecorated, alike):
        if other in string.ascii_letters:
            # The data maps every upright stroke to "l", but a capital one stands in for "I".
            return ord("i" if other == "l" and char.isupper() else other.lower())
    return 0


def main() -> None:
    if unicodedata.unidata_version != UNICODE_VERSION:
        raise SystemExit(f"this needs a Python with Unicode {UNICODE_VERSION}")
    differences = np.diff(build(), prepend=0)
    firsts = np.flatnonzero(np.diff(differences, prepend=0))
    np.savez_compressed(
        c.FILE, differences=differences[firsts], repeats=np.diff(firsts, append=len(differences))
    )


if __name__ == "__main__":
    main()
