"""What each Unicode character counts as: one 64-bit entry for each code point.

The table ships with the package instead of coming from `unicodedata`, whose answers change between
Python versions. A label must yield the same features on every replica, and on the day it is subtracted.
`tests/text/make_characters.py` writes it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Entries = NDArray[np.int64]

FILE = Path(__file__).with_name("characters.npz")

CODE = (1 << 21) - 1
"""The low bits: the folded code point or, with `SEVERAL`, the index of the first of its entries."""

SPACE = 1 << 21
LATIN = 1 << 22
"""A letter that folds to a-z."""
LETTER = 1 << 23
"""Any other letter, or a mark that belongs to one."""
DIGIT = 1 << 24
IDEOGRAPH = 1 << 25
"""A Chinese or Japanese character: a word by itself."""
SYMBOL = 1 << 26
"""An emoji or a currency sign: also a word by itself."""
PUNCTUATION = 1 << 27
INVISIBLE = 1 << 28
SEVERAL = 1 << 29
"""Folds to none or several characters, whose entries stand after the last code point and end with a 0."""
UPPER = 1 << 30
LOWER = 1 << 31
ACCENTED = 1 << 32
STYLED = 1 << 33
"""A decorative form of a Latin letter, such as a small capital or a mathematical bold."""
NOT_BASE64 = 1 << 34
CYRILLIC = 1 << 35
DISGUISED = 1 << 36
"""Set by folding on a letter that stood in for another, or had an invisible character after it in a word."""
RESPELLED = 1 << 37
"""Set by folding on a letter that was spaced out, or written as a digit or symbol."""
TWIN_SHIFT = 40
"""From this bit on: the letter that this one can pass for. Cyrillic for a Latin letter, else Latin."""

GONE = "\uffff"
"""Takes the place of markup, so that offsets in a text hold. It folds to nothing, and is no disguise."""

WORD = LATIN | LETTER | DIGIT
CODE_POINTS = 0x110000
LONGEST_FOLD = 3


@cache
def table() -> Entries:
    """The entries. The file holds runs of equal differences between neighbours."""
    with np.load(FILE) as stored:
        entries: Entries = np.repeat(stored["differences"], stored["repeats"]).cumsum()
    return entries
