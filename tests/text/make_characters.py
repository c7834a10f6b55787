"""Write the character table: `python -m tests.text.make_characters`, under Python 3.11.

Look-alike letters come from Unicode's confusables data, through the confusable-homoglyphs package.
A different table gives different features, so `FEATURE_VERSION` must rise with it.
"""

import re
import string
import unicodedata

import numpy as np
from confusable_homoglyphs.confusables import confusables_data
from numpy.typing import NDArray

from streamnb.text import characters as c

UNICODE_VERSION = "14.0.0"

_BASE64 = string.ascii_letters + string.digits + "+/="
_IDEOGRAPHS = ((0x2E80, 0x2FDF), (0x3040, 0x312F), (0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF))
# Default-ignorable characters that are not in category Cf, the blank Braille pattern, and the loose accents,
# strokes and frames that can be put on any letter.
_UNSEEN = re.compile(
    "[\u0300-\u036f\u0488\u0489\u115f\u1160\u17b4\u17b5\u180b-\u180f\u1ab0-\u1aff\u1dc0-\u1dff\u2065"
    "\u20d0-\u20ff\u2800\u3164\ua670-\ua672\ufe00-\ufe0f\ufe20-\ufe2f\uffa0\U000e0000-\U000e0fff]"
)
# Hebrew's and Arabic's vowel points, which writers may leave out, and Arabic's stretching stroke.
_OPTIONAL = re.compile(
    f"[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670{c.GONE}]"
)
_ACCENTED = re.compile(r"LATIN (?:SMALL|CAPITAL) (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]|AE|OE)(?: WITH .*)?")
_DECORATED = re.compile(
    r"(?:.*LATIN (?:\w+ )?LETTER|MODIFIER LETTER|REGIONAL INDICATOR SYMBOL LETTER)"
    r"(?: SMALL| CAPITAL| TURNED| REVERSED| INVERTED| SCRIPT| OPEN)* ([A-Z])"
)
_BORROWED = ("CANADIAN SYLLABICS", "CHEROKEE", "LISU")
"""Scripts that "fancy text" tools write whole words of Latin in. Their own text loses nothing by folding."""
_STAND_INS = {
    # Letters that those tools use, and that Unicode does not give as look-alikes.
    **dict(zip("ǫᗩᑕᕮᗴᕼᒍᗰᑎᑫᖇᔕᘔ", "qaceehjmnqrsz", strict=True)),
    **dict(zip("ᏗᏰᎴᏋᎦᎶᏂᎥᏠᏦᏝᎷᏁᎧᎮᎤᏒᏕᏖᏬᏉᏇᎩ", "abdefghijklmnopqrstuvwy", strict=True)),
    # Outlined letters and digits, which are newer than the Unicode of this table.
    **dict(zip(map(chr, range(0x1CCD6, 0x1CCFA)), string.ascii_uppercase + string.digits, strict=True)),
}
_STAND_IN_F = "ғ"
"""Common fonts have no small capital F. This is a letter of Kazakh, so it folds only in a Latin word."""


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
    if _OPTIONAL.match(char):
        return []
    plain = _undecorated(char)
    folded = "".join(map(_unaccented, plain.casefold()))
    if not 0 < len(folded) <= c.LONGEST_FOLD or " " in folded:
        plain = folded = char
    flags = 0 if char in _BASE64 else c.NOT_BASE64
    flags |= c.UPPER if plain.isupper() else c.LOWER if plain.islower() else 0
    if folded.isascii() and folded.isalpha():
        is_flag = "REGIONAL INDICATOR" in unicodedata.name(char, "")  # two of them show as a country's flag
        flags |= c.ACCENTED * (folded != plain.casefold())
        flags |= c.STYLED * (plain != char and len(plain) == 1 and plain.isascii() and not is_flag)
    entries = [flags | _kind(part) | ord(part) for part in folded]
    if len(entries) == 1 and entries[0] & (c.LATIN | c.LETTER):
        entries[0] |= _twin(plain) << c.TWIN_SHIFT
    return entries


def _undecorated(char: str) -> str:
    name = unicodedata.name(char, "")
    if char in _STAND_INS:
        return _STAND_INS[char]
    if name.startswith(_BORROWED) and (twin := _twin(char)):
        return chr(twin)
    if (digit := unicodedata.digit(char, None)) is not None:
        return str(digit)
    plain = unicodedata.normalize("NFKC", char)
    if plain.isascii() and len(plain) == 1:
        return plain
    # A raised small capital, say, is first reduced to a small capital.
    names = (unicodedata.name(one, "") for one in (char, plain) if len(one) == 1)
    decorated = next(filter(None, map(_DECORATED.fullmatch, names)), None)
    return decorated[1].lower() if decorated else plain


def _unaccented(char: str) -> str:
    """Marks that make another letter or syllable, as in Hindi and Japanese, stay."""
    if accented := _ACCENTED.fullmatch(unicodedata.name(char, "")):
        return accented[1].lower()
    parts = unicodedata.normalize("NFD", char)
    bare = "".join(part for part in parts if not (_UNSEEN.match(part) or _OPTIONAL.match(part)))
    return char if bare == parts or unicodedata.category(char)[0] == "S" else bare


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
    for other in (unicodedata.normalize("NFKC", other) for other in alike):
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
