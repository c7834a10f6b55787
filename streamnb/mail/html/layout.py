"""Work out each element's style from its parent's, and sort the text into what is seen and what is hidden."""

import numpy as np

from streamnb.jit.decorators import kernel, loop, step
from streamnb.mail.html import tag_row as c
from streamnb.mail.html.properties import OFF_SCREEN
from streamnb.mail.html.tokens import TEXT_END, Bytes, Ints, copy
from streamnb.mail.html.tree import BEFORE, BODY, HTML, ITS_ROW, ORIGIN, OWNER, PARENT, is_blank
from streamnb.text.spacing import squeeze

# The columns of an element's computed style. _BLOCK is the block that its text is laid out in.
_DISPLAY, _BLOCK, _SHOWN, _FOLDED, _CUT, _VISIBILITY, _OPACITY, _FONT = range(8)
_COLOUR, _FILL, _SHADOW, _BACKGROUND, _X, _Y, _INDENT, _QUOTED, _COMPUTED = range(8, 17)
# _CUT: a box of no size cuts off what is inside it, but what is positioned may escape.
_UNLESS_ABSOLUTE, _UNLESS_FIXED, _ALWAYS = 1, 2, 3
# _FOLDED: a closed `details` shows its first summary and nothing else.
_AWAITS_SUMMARY, _HAS_SUMMARY = 1, 2

_SMALLEST_FONT = 3 * c.FONT_UNIT
_LEAST_CONTRAST = 40  # summed over red, green and blue
_LEAST_OPACITY = 5  # percent; for text whose colours are not known
_FAR_RIGHT = 4000  # pixels; beyond the widest screens
_FARTHEST = 10**8
_WHITE, _BLUE = c.OPAQUE | 0xFFFFFF, c.OPAQUE | 0x0000EE
_NEWLINE, _SPACE = b"\n "

QUOTE_MARK = "\ufdd0"
"""Starts each quoted line. Unicode keeps this code point for a program's own use."""
_QUOTE_START = np.frombuffer(f"{QUOTE_MARK} ".encode(), np.uint8)


@kernel
def lay_out(text: Bytes, tags: Ints, elements: Ints, runs: Ints, rows: Ints) -> tuple[Bytes, Bytes]:
    """The text that is seen and the text that is hidden. `ITS_ROW` is an element's index in `rows`."""
    seen = np.empty(len(text) + (1 + len(_QUOTE_START)) * len(runs) + len(elements), np.uint8)
    hidden = np.empty(len(text) + len(runs) + 1, np.uint8)
    styles = np.empty((len(elements), _COMPUTED), np.int32)
    styles[0] = 0
    styles[0, _DISPLAY], styles[0, _SHOWN], styles[0, _OPACITY] = c.BLOCK, 1, 100
    styles[0, _FONT], styles[0, _COLOUR], styles[0, _BACKGROUND] = c.USUAL_FONT, c.OPAQUE, _WHITE
    link = rows[elements[BODY, ITS_ROW], c.LINK_COLOUR] or _BLUE
    start = n_seen = n_hidden = block = quoted = 0
    styled = 1
    parted = True  # whether the hidden text so far ends in a break
    new_line = True  # whether the current line of seen text is still blank
    for t in range(len(runs)):
        while styled < runs[t, BEFORE]:
            _compute(styles, styled, elements, rows, link)
            if styles[styled, _BLOCK] == styled:
                parted = True
                if styles[styled, _SHOWN]:
                    # Cells share a line, unless that would join a quote and the author's own text.
                    beside = styles[styled, _DISPLAY] == c.TABLE_CELL and styles[styled, _QUOTED] == quoted
                    seen[n_seen] = _SPACE if beside else _NEWLINE
                    new_line |= not beside
                    n_seen, block = n_seen + 1, styled
            styled += 1
        end, owner = tags[t, TEXT_END] if t < len(tags) else len(text), runs[t, OWNER]
        if end == start:
            continue
        if _is_hidden(styles, owner):
            hidden[n_hidden] = _SPACE
            n_hidden = copy(text, start, end, hidden, n_hidden + parted)
            parted = False
            # Text that only blends in still takes up room between its neighbours.
            if styles[owner, _SHOWN] and styles[owner, _FONT] >= _SMALLEST_FONT:
                seen[n_seen] = _SPACE
                n_seen += 1
        else:
            if not is_blank(text, start, end):
                if styles[owner, _BLOCK] != block:
                    seen[n_seen] = _NEWLINE
                    n_seen, block, new_line = n_seen + 1, styles[owner, _BLOCK], True
                if new_line:
                    quoted, new_line = styles[owner, _QUOTED], False
                    if quoted:
                        n_seen = copy(_QUOTE_START, 0, len(_QUOTE_START), seen, n_seen)
            n_seen = copy(text, start, end, seen, n_seen)
            parted = True
        start = end
    return squeeze(seen[:n_seen]), squeeze(hidden[:n_hidden])


@loop
def _compute(styles: Ints, element: int, elements: Ints, rows: Ints, link: int) -> None:
    own, row = styles[element], rows[elements[element, ITS_ROW]]
    parent = styles[elements[element, PARENT]]
    for column in range(_COMPUTED):
        own[column] = parent[column]
    display = row[c.DISPLAY] or row[c.USUAL_DISPLAY]
    if display == c.AS_PARENT:
        display = parent[_DISPLAY]
    set_apart = row[c.POSITION] >= c.ABSOLUTE or row[c.FLOATS] or parent[_DISPLAY] == c.FLEX
    if set_apart and display in (c.INLINE, c.INLINE_BLOCK, c.TABLE_CELL):
        display = c.BLOCK
    if display == c.CONTENTS and element == HTML:
        display = c.BLOCK
    own[_DISPLAY] = display
    if c.BLOCK <= display <= c.TABLE_CELL:
        own[_BLOCK] = elements[element, ORIGIN]
    if parent[_FOLDED] == _AWAITS_SUMMARY and row[c.FLAGS] & c.SUMMARY:
        parent[_FOLDED] = _HAS_SUMMARY
    elif parent[_FOLDED]:
        own[_SHOWN] = 0
    own[_FOLDED] = _AWAITS_SUMMARY if row[c.FLAGS] & c.FOLDED else 0
    if display == c.NONE:
        own[_SHOWN] = 0
    if row[c.FLAGS] & c.QUOTE:
        own[_QUOTED] = 1
    own[_VISIBILITY] = row[c.VISIBILITY] or parent[_VISIBILITY]
    own[_SHADOW] = row[c.SHADOW] or parent[_SHADOW]
    own[_INDENT] = row[c.INDENT] or parent[_INDENT]
    own[_FILL] = row[c.FILL] or parent[_FILL]
    font, colour = row[c.FONT], row[c.COLOUR]
    if font:
        own[_FONT] = font - 1 if font > 0 else min(parent[_FONT] * (-font - 1) // 100, 1000 * c.FONT_UNIT)
    if colour and colour != c.CURRENT:
        from_body = colour == c.BODY_COLOUR and element > BODY
        own[_COLOUR] = link if colour == c.LINK else styles[BODY, _COLOUR] if from_body else colour
    if display != c.CONTENTS:
        _paint(own, row)
        _place(own, row, element)


@step
def _paint(own: Ints, row: Ints) -> None:
    if not row[c.ANIMATED]:  # An animation often fades text in.
        own[_OPACITY] = own[_OPACITY] * (100 - row[c.FADE]) * (100 - row[c.FILTER_FADE]) // 10_000
    background = own[_COLOUR] if row[c.BACKGROUND] == c.CURRENT else row[c.BACKGROUND]
    if row[c.IMAGE_IN_TEXT] and (row[c.IMAGE] or background):
        own[_SHADOW] = c.YES
    elif row[c.IMAGE]:
        own[_BACKGROUND] = c.UNKNOWN
    elif background:
        own[_BACKGROUND] = _over(background, own[_BACKGROUND])


@step
def _place(own: Ints, row: Ints, element: int) -> None:
    """Whether the element's box is cut off, and how far it is moved."""
    display, position = own[_DISPLAY], row[c.POSITION]
    if position >= c.ABSOLUTE and 0 < own[_CUT] < position:
        own[_CUT] = 0
    boxed = c.INLINE_BLOCK <= display <= c.FLEX
    flat = (row[c.NO_HEIGHT] | row[c.NO_MAX_HEIGHT]) & ~(row[c.MIN_HEIGHT] | row[c.PADDED_BELOW])
    thin = (row[c.NO_WIDTH] | row[c.NO_MAX_WIDTH]) & ~row[c.MIN_WIDTH]
    # The overflow of the body is that of the window.
    if boxed and element > BODY and (row[c.CLIPS_X] | row[c.CLIPS_Y]) & (flat | thin):
        own[_CUT] = max(own[_CUT], _UNLESS_ABSOLUTE)
    if position and own[_CUT]:
        own[_CUT] = max(own[_CUT], _UNLESS_FIXED)
    if (
        row[c.CLIPPED_BY_PATH]
        or (position >= c.ABSOLUTE and row[c.CLIPPED])
        or (boxed and row[c.CONTENT_HIDDEN])
        or (display != c.INLINE and row[c.TRANSFORMED_AWAY] | row[c.SCALED_AWAY] and not row[c.ANIMATED])
    ):
        own[_CUT] = _ALWAYS
    x = row[c.MARGIN_LEFT] if display != c.TABLE_CELL else 0
    y = row[c.MARGIN_TOP] if display not in (c.INLINE, c.TABLE_CELL) else 0
    if position:
        x += row[c.LEFT] or -row[c.RIGHT]
        y += row[c.TOP] or -row[c.BOTTOM]
    own[_X] = min(max(own[_X] + x, -_FARTHEST), _FARTHEST)
    own[_Y] = min(max(own[_Y] + y, -_FARTHEST), _FARTHEST)


@step
def _over(colour: int, background: int) -> int:
    """What is seen of a colour on an opaque background."""
    alpha = (colour >> 24) - 1
    if colour < 0 or alpha == 100:
        return colour
    if background < 0:
        return background
    mixed = c.OPAQUE
    for shift in range(0, 24, 8):
        mixed |= (
            (colour >> shift & 255) * alpha + (background >> shift & 255) * (100 - alpha)
        ) // 100 << shift
    return mixed


@loop
def _is_hidden(styles: Ints, element: int) -> bool:
    own = styles[element]
    if not own[_SHOWN] or own[_FOLDED] or own[_CUT] or own[_VISIBILITY] == c.NO:
        return True
    x = own[_X] + styles[element if own[_DISPLAY] == c.INLINE_BLOCK else own[_BLOCK], _INDENT]
    if own[_FONT] < _SMALLEST_FONT or min(x, own[_Y]) <= -OFF_SCREEN or x >= _FAR_RIGHT:
        return True
    colour = own[_FILL] if own[_FILL] and own[_FILL] != c.CURRENT else own[_COLOUR]
    if colour < 0 or own[_SHADOW] == c.YES:
        return bool(own[_OPACITY] < _LEAST_OPACITY)
    opacity, background = own[_OPACITY] * ((colour >> 24) - 1) // 100, own[_BACKGROUND]
    if background < 0:
        return bool(opacity < _LEAST_OPACITY)
    contrast = 0
    for shift in range(0, 24, 8):
        contrast += abs((colour >> shift & 255) - (background >> shift & 255))
    return bool(contrast * opacity < _LEAST_CONTRAST * 100)
