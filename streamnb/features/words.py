"""The folded words of a text, for models that keep an exact vocabulary."""

import numpy as np
from numpy.typing import NDArray

from streamnb.compiled import kernel
from streamnb.features import characters as c
from streamnb.features.folding import Ints, folded


def words(text: str) -> list[str]:
    """Runs of letters and digits, folded. Each ideograph, emoji and currency sign is a word.

    >>> words("WIN £5 免费 pаypal!")
    ['win', '£', '5', '免', '费', 'paypal']
    """
    return [word for word, _, _ in placed_words(text)]


def placed_words(text: str) -> list[tuple[str, int, int]]:
    """Each of `words`, with its start and end in the text."""
    chars, places = folded(text, True)
    plain = (chars & c.CODE).astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return [(plain[first:last], start, end) for first, last, start, end in _find(chars, places).tolist()]


@kernel
def _find(chars: Ints, places: NDArray[np.int32]) -> Ints:
    found = np.empty((len(chars), 4), np.int64)
    n = first = 0
    for i, entry in enumerate(chars):
        if not entry & c.WORD:
            first = i
        if entry & (c.IDEOGRAPH | c.SYMBOL) or (
            entry & c.WORD and (i + 1 == len(chars) or not chars[i + 1] & c.WORD)
        ):
            ends = np.int64(places[first]), np.int64(places[i])  # an override may have swapped them
            found[n] = first, i + 1, min(ends), max(ends) + 1
            n += 1
        if not entry & c.WORD:
            first = i + 1
    return found[:n]
