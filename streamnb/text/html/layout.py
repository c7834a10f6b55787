"""Follow the open elements of a page, and sort its text into what is seen and what is hidden."""

import numpy as np
from numpy.typing import NDArray

from streamnb.text.compiled import kernel, loop

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]

# The columns of a tag's look. From GONE on, they are also the state of an open element.
NAME, FLAGS, ENDS, GONE, INVISIBLE, FONT, COLOUR, BACKGROUND = range(8)
COLUMNS = 8

# FLAGS. ENDS holds those of the open elements that a start tag closes, as `<li>` does the previous one.
CLOSING, VOID, BLOCK, PARAGRAPH, ITEM, LIST, CELL, ROW, TABLE, ANCHOR, ROOT = (1 << bit for bit in range(11))

INHERIT = -1
UNKNOWN = -2
"""A colour that cannot be told, such as that of an image."""
CLEAR = -3
"""The colour of transparent text."""
FONT_UNIT = 100
"""FONT is in hundredths of a pixel or, below INHERIT, minus a percentage of the parent's size."""

_SMALLEST_FONT = 3 * FONT_UNIT
_LEAST_CONTRAST = 40  # summed over red, green and blue
_REACH = 64  # How far up an end tag looks for its element; this keeps the cost linear.
_DEEPEST = 2**14
_NEWLINE, _SPACE = b"\n "


@kernel
def lay_out(text: Bytes, tags: Ints, looks: Ints, background: int) -> tuple[Bytes, Bytes]:
    """The text that is seen and the text that is hidden, given `tokenize`'s results and each tag's look."""
    seen = np.empty(len(text) + len(tags), np.uint8)
    hidden = np.empty(len(text) + len(tags) + 1, np.uint8)
    stack = np.zeros((min(len(tags), _DEEPEST) + 1, COLUMNS), np.int32)
    stack[0, FONT], stack[0, BACKGROUND] = 16 * FONT_UNIT, background
    top = start = n_seen = n_hidden = len(tags) * 0  # a literal would be a type to compile for
    parted = True  # whether the hidden text so far ends in a break
    for t in range(len(tags) + 1):
        end = tags[t, 0] if t < len(tags) else len(text)
        if end > start and _is_hidden(stack, top):
            hidden[n_hidden] = _SPACE
            n_hidden = _copy(text, start, end, hidden, n_hidden + parted)
            parted = False
            # Text that only blends in still takes up room between its neighbours.
            if not stack[top, GONE] and stack[top, FONT] >= _SMALLEST_FONT:
                seen[n_seen] = _SPACE
                n_seen += 1
        elif end > start:
            n_seen = _copy(text, start, end, seen, n_seen)
            parted = True
        if t == len(tags):
            break
        start, tag = end, tags[t, 1]
        flags = looks[tag, FLAGS]
        if flags & CLOSING:
            gone = stack[top, GONE]
            top = _close(stack, top, looks[tag, NAME], flags)
        else:
            top = _open(stack, top, looks, tag)
            gone = stack[top, GONE] | looks[tag, GONE]
        if flags & BLOCK:
            parted = True
            if not gone:
                seen[n_seen] = _SPACE if flags & CELL else _NEWLINE
                n_seen += 1
    return seen[:n_seen], hidden[:n_hidden]


@loop
def _copy(text: Bytes, start: int, end: int, out: Bytes, n: int) -> int:
    for i in range(end - start):
        out[np.uint64(n + i)] = text[np.uint64(start + i)]
    return n + end - start


@loop
def _is_hidden(stack: Ints, top: int) -> bool:
    colour, background = stack[top, COLOUR], stack[top, BACKGROUND]
    contrast = 0
    for shift in range(0, 24, 8):
        contrast += abs((colour >> shift & 255) - (background >> shift & 255))
    blends = (colour == CLEAR) | (contrast < _LEAST_CONTRAST) & (colour != UNKNOWN) & (background != UNKNOWN)
    return bool(blends | stack[top, GONE] | stack[top, INVISIBLE] | (stack[top, FONT] < _SMALLEST_FONT))


@loop
def _open(stack: Ints, top: int, looks: Ints, tag: int) -> int:
    """Returns the new top of the stack, as does `_close`."""
    flags, ends, font = looks[tag, FLAGS], looks[tag, ENDS], looks[tag, FONT]
    fence = TABLE if flags & (CELL | ROW) else TABLE | CELL | LIST
    for i in range(top, max(top - _REACH, 0) if ends else top, -1):
        if stack[i, FLAGS] & ends:
            top = i - 1
        elif stack[i, FLAGS] & fence:
            break
    if flags & VOID or top + 1 == len(stack):
        return top
    for column in range(COLUMNS):
        stack[top + 1, column] = stack[top, column] if looks[tag, column] == INHERIT else looks[tag, column]
    stack[top + 1, GONE] |= stack[top, GONE]
    if font < INHERIT:
        stack[top + 1, FONT] = min(stack[top, FONT] * -font // 100, 1000 * FONT_UNIT)
    return top + 1


@loop
def _close(stack: Ints, top: int, name: int, flags: int) -> int:
    fence = TABLE if flags & (CELL | ROW | TABLE) else TABLE | CELL
    for i in range(top, top if flags & ROOT else max(top - _REACH, 0), -1):
        if stack[i, NAME] == name:
            return i - 1
        if stack[i, FLAGS] & fence:
            break
    return top
