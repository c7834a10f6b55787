"""The features of how a text looks: its shape, its ends, and traits such as its length.

Each function writes features to `out` and returns how many. For an explanation, `spans` is not empty and
gets the `span` of each. The shifted constants only seed the hashes, to keep the families of features apart.
"""

from itertools import accumulate

import numpy as np

from streamnb.features import kinds as k
from streamnb.features.folding import Ints
from streamnb.features.kinds import Features
from streamnb.features.mixing import feature, roll, span
from streamnb.jit.decorators import int64, loop, step
from streamnb.text import characters as c

OPENING_CHARS = 300
"""Looks matter in short messages, where words are few. Further on they would only cost time."""
_EDGE_SHAPE_CHARS = 40
_TRICKS = (c.DISGUISED, c.STYLED, c.RESPELLED, c.INVISIBLE, c.ACCENTED)
_STEPS = list(accumulate(range(19), lambda limit, _: limit + limit // 2 + 1, initial=0))
_SCALE = np.searchsorted(_STEPS, np.arange(_STEPS[-1] + 2)).astype(np.uint8)
"""The logarithm of each count, to a base of about 1.5."""


@step
def _shape_of(entry: int) -> int:
    """A letter's case, 0 for a digit, and a mark as it is."""
    letter = ord("A") if entry & c.UPPER else ord("a")
    other = ord("字") if entry & c.IDEOGRAPH else entry & c.CODE
    return ord("0") if entry & c.DIGIT else letter if entry & c.WORD else other


@loop
def shape(text: Ints, out: Ints) -> int:
    for i in range(len(text)):
        out[i] = _shape_of(text[i])
    return len(text)


@loop
def edges(text: Ints, out: Features, spans: Ints) -> int:
    """The first one to four characters, and the last: greetings, tags and signatures."""
    head, tail = 1 << 30, 1 << 31
    sizes = min(4, len(text))
    for i in range(sizes):
        head, tail = roll(head, text[i] & c.CODE), roll(tail, text[-1 - i] & c.CODE)
        out[2 * i], out[2 * i + 1] = feature(head, k.EDGE), feature(tail, k.EDGE)
        if len(spans):
            spans[2 * i], spans[2 * i + 1] = span(0, i + 1), span(len(text) - 1 - i, len(text))
    return 2 * sizes


@loop
def edge_shapes(text: Ints, out: Features, spans: Ints) -> int:
    """The shapes that the text opens and ends with, a run counting once: `[字]`, or `a: 0`."""
    n = 0
    for backwards in range(2):
        state, last, sizes = 1 << 25 + backwards, -1, 0
        for i in range(min(len(text), _EDGE_SHAPE_CHARS)):
            at = len(text) - 1 - i if backwards else i
            if _shape_of(text[at]) != last:
                last = _shape_of(text[at])
                state = roll(state, last)
                out[n] = feature(state, k.EDGE)
                if len(spans):
                    spans[n] = span(at, len(text)) if backwards else span(0, at + 1)
                n, sizes = n + 1, sizes + 1
                if sizes == 4:
                    break
    return n


@loop
def edge_words(words: Features, word_spans: Ints, out: Features, spans: Ints) -> int:
    """The first three words and the last three. In `words`, each but the first is followed by a pair."""
    count = (len(words) + 1) // 2
    for n in range(2 * min(count, 3)):
        at = max(2 * (count - 1 - n // 2 if n % 2 else n // 2) - 1, 0)
        out[n] = feature(roll(1 + n % 2 << 40, words[at]), k.EDGE)
        if len(spans):
            spans[n] = word_spans[at]
    return 2 * min(count, 3)


@loop
def marks(text: Ints, out: Features, spans: Ints) -> int:
    """Each punctuation mark and symbol, apart for short, middling and long texts."""
    n, state = 0, 3 + _rough_length(text) << 40
    for i in range(min(len(text), OPENING_CHARS)):
        if text[i] & (c.PUNCTUATION | c.SYMBOL):
            out[n] = feature(roll(state, text[i] & c.CODE), k.TRAIT)
            if len(spans):
                spans[n] = span(i, i + 1)
            n += 1
    return n


@loop
def traits(text: Ints, field: int, has_link: bool, out: Features) -> int:
    """How long the text is, how many digits, capitals, marks and words it opens with, and any tricks."""
    # `word` and `number` are the lengths of the current runs. A mask resets them, where a branch would be
    # mispredicted. `mixes` counts the places where a letter and a digit meet.
    digits = capitals = punctuation = symbols = words = numbers = mixes = 0
    number = longest_number = word = longest_word = before = flags = 0
    opening = min(len(text), OPENING_CHARS)
    for i in range(opening):
        entry = text[i]
        digits += entry & c.DIGIT != 0
        capitals += entry & c.UPPER != 0
        punctuation += entry & c.PUNCTUATION != 0
        symbols += entry & c.SYMBOL != 0
        word = (word + 1) & -int64(entry & c.WORD != 0)
        words += word == 1
        longest_word = max(longest_word, word)
    for i in range(opening if digits else 0):
        number = (number + 1) & -int64(text[i] & c.DIGIT != 0)
        numbers += number == 1
        longest_number = max(longest_number, number)
        mixes += (text[i] | before) & (c.DIGIT | c.LATIN) == c.DIGIT | c.LATIN
        before = text[i]
    for i in range(len(text)):
        flags |= text[i]
    length, rough_digits, rough_capitals = _scale(len(text)), _scale(digits) // 3, _scale(capitals) // 3
    values = (
        # Overlapping ranges, so that similar lengths share some.
        *(length, (length + 1) // 2, length // 2, (length + 2) // 4, length // 4),
        *(_scale(digits), _scale(capitals), _scale(punctuation), _scale(symbols), _scale(numbers)),
        *(min(longest_number, 16), _scale(longest_word), _scale(mixes), opening // (words + 1)),
        *(10 * capitals // opening, 25 * punctuation // opening),
        # Pairs of traits: a link means one thing in a short text, and another in a long one.
        *(length << 8 | has_link, length << 8 | rough_digits, length << 8 | rough_capitals),
        *(
            rough_digits << 8 | rough_capitals,
            rough_digits << 8 | has_link,
            _shape_of(text[-1]) << 8 | length,
        ),
        int64(flags & (c.DISGUISED | c.STYLED | c.RESPELLED) != 0),
    )
    n = len(values)
    for i in range(n):
        out[i] = feature(roll(64 * field + i << 32, values[i]), k.TRAIT)
    for trick in _TRICKS:
        if flags & trick:
            out[n] = feature(roll(trick, field), k.TRAIT)
            out[n + 1] = feature(roll(trick, 1 + _rough_length(text) << 8 | field), k.TRAIT)
            n += 2
    return n


@step
def _rough_length(text: Ints) -> int:
    return int64(len(text) >= 40) + int64(len(text) >= 100)


@step
def _scale(count: int) -> int:
    return int64(_SCALE[np.uint64(min(count, len(_SCALE) - 1))])
