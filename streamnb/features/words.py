"""The folded words of a text, for models that keep an exact vocabulary."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.features.folding import Ints, fold_one, folded
from streamnb.jit.decorators import Codes, kernel, laid_out, text_of
from streamnb.text import characters as c


def words(text: str) -> list[str]:
    """Runs of letters and digits, folded. Each ideograph, emoji and currency sign is a word.

    >>> words("WIN £5 免费 pаypal!")
    ['win', '£', '5', '免', '费', 'paypal']
    """
    return word_lines([text], respelled=True)[0].split()


def word_lines(texts: Sequence[str], *, respelled: bool) -> list[str]:
    """The `words` of each text, with a blank after each word.

    With `respelled`, spaced-out words are joined, and digits that stand for letters become those letters.
    """
    return text_of(_lines(*laid_out(texts), respelled, c.table())).split("\n")[:-1]


def placed_words(text: str) -> list[tuple[str, int, int]]:
    """Each of `words`, with its start and end in the text."""
    chars, places = folded(text, True)
    plain = text_of((chars & c.CODE).astype("<u4"))
    return [(plain[first:last], start, end) for first, last, start, end in _find(chars, places).tolist()]


@kernel
def _lines(codes: Codes, starts: Ints, respelled: bool, table: Ints) -> Codes:
    lines, n = np.empty(2 * c.LONGEST_FOLD * len(codes) + len(starts), np.uint32), 0
    for index in range(len(starts) - 1):
        chars, places = fold_one(codes[starts[index] : starts[index + 1]], respelled, table)
        for first, last, _, _ in _find(chars, places):
            for i in range(first, last):
                lines[n] = chars[i] & c.CODE
                n += 1
            lines[n] = ord(" ")
            n += 1
        lines[n] = ord("\n")
        n += 1
    return lines[:n]


@kernel
def _find(chars: Ints, places: NDArray[np.int32]) -> Ints:
    # A row for each word: its start and end in `chars`, and its start and end in the original text.
    found = np.empty((len(chars), 4), np.int64)
    n = first = 0
    for i, entry in enumerate(chars):
        if not entry & c.WORD:
            first = i
        if entry & (c.IDEOGRAPH | c.SYMBOL) or (
            entry & c.WORD and (i + 1 == len(chars) or not chars[i + 1] & c.WORD)
        ):
            ends = np.int64(places[first]), np.int64(places[i])  # right-to-left text may swap them
            found[n] = first, i + 1, min(ends), max(ends) + 1
            n += 1
        if not entry & c.WORD:
            first = i + 1
    return found[:n]
