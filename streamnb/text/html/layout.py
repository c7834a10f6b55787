"""Follow the open elements of a page, and sort its text into what is seen and what is hidden."""

import numpy as np
from numpy.typing import NDArray

from streamnb.text.compiled import kernel, step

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
    top = start = n_seen = n_hidden = 0
    parted = True  # whether the hidden text so far ends in a break
    for t in range(len(tags) + 1):
        piece = text[start : tags[t, 0] if t < len(tags) else len(text)]
        start += len(piece)
        if len(piece) and _is_hidden(stack[top]):
            hidden[n_hidden] = _SPACE
            n_hidden += parted
            n_hidden += _copy(piece, hidden[n_hidden:])
            parted = False
            # Text that only blends in still takes up room between its neighbours.
            if not stack[top, GONE] and stack[top, FONT] >= _SMALLEST_FONT:
                seen[n_seen] = _SPACE
                n_seen += 1
        elif len(piece):
            n_seen += _copy(piece, seen[n_seen:])
            parted = True
        if t == len(tags):
            break
        look = looks[tags[t, 1]]
        if look[FLAGS] & CLOSING:
            gone = stack[top, GONE]
            top = _close(stack, top, look)
        else:
            top = _open(stack, top, look)
            gone = stack[top, GONE] or look[GONE]
        if look[FLAGS] & BLOCK:
            parted = True
            if not gone:
                seen[n_seen] = _SPACE if look[FLAGS] & CELL else _NEWLINE
                n_seen += 1
    return seen[:n_seen], hidden[:n_hidden]


@step
def _copy(piece: Bytes, out: Bytes) -> int:
    for i, byte in enumerate(piece):
        out[np.uint64(i)] = byte
    return len(piece)


@step
def _is_hidden(state: Ints) -> bool:
    if state[GONE] or state[INVISIBLE] or state[FONT] < _SMALLEST_FONT or state[COLOUR] == CLEAR:
        return True
    contrast = 0
    for shift in (0, 8, 16):
        contrast += abs((state[COLOUR] >> shift & 255) - (state[BACKGROUND] >> shift & 255))
    return bool(contrast < _LEAST_CONTRAST and state[COLOUR] != UNKNOWN and state[BACKGROUND] != UNKNOWN)


@step
def _open(stack: Ints, top: int, look: Ints) -> int:
    if look[ENDS]:
        fence = TABLE if look[FLAGS] & (CELL | ROW) else TABLE | CELL | LIST
        for i in range(top, max(top - _REACH, 0), -1):
            if stack[i, FLAGS] & look[ENDS]:
                top = i - 1
            elif stack[i, FLAGS] & fence:
                break
    if look[FLAGS] & VOID or top + 1 == len(stack):
        return top
    parent, state = stack[top], stack[top + 1]
    for column in range(COLUMNS):
        state[column] = parent[column] if look[column] == INHERIT else look[column]
    state[GONE] |= parent[GONE]
    if look[FONT] < INHERIT:
        state[FONT] = min(parent[FONT] * -look[FONT] // 100, 1000 * FONT_UNIT)
    return top + 1


@step
def _close(stack: Ints, top: int, look: Ints) -> int:
    if look[FLAGS] & ROOT:
        return top
    fence = TABLE if look[FLAGS] & (CELL | ROW | TABLE) else TABLE | CELL
    found = top
    for i in range(top, max(top - _REACH, 0), -1):
        if stack[i, NAME] == look[NAME]:
            found = i - 1
            break
        if stack[i, FLAGS] & fence:
            break
    return found
