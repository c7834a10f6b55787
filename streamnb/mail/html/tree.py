"""Nest a page's tags into elements, by the HTML standard's rules for tags that are missing or misplaced.

Unlike there, nothing is moved once it is read, so a parent always comes before its children. An element
that the standard would move is continued in a copy, and stray text in a table keeps its place in the
order, though not its parent.
"""

import numpy as np

from streamnb.jit.decorators import kernel, loop, step
from streamnb.mail.html import tag_row as c
from streamnb.mail.html.elements import name_hash
from streamnb.mail.html.tokens import IMPLIED, TAG_ROW, TEXT_END, Bytes, Ints

# The columns of an element. Its TAG is -1 if none was written; ORIGIN is the element that it continues.
PARENT, ITS_ROW, TAG, ORIGIN = range(4)
# Element 0 is the document, which selectors never match.
HTML, BODY = 1, 3  # with an empty head between them
# The columns of the text before a tag: the element that holds it, and how many elements came before it.
OWNER, BEFORE = range(2)

# The columns of an open element. _BASE is where the formatting elements outside it begin to wait.
_ELEMENT, _FLAGS, _NAME, _BASE = range(4)
# `state`: counters, then how many elements are open for each hash of a name, then the formatting elements
# that wait to be opened again. Those from _FIRST on belong to the current table cell.
_TOP, _COUNT, _STEPS, _FIRST, _LAST, _IN_FORM = range(6)
_OPEN, _HASHES = 8, 256
_WAITING, _STATE_SIZE = _OPEN + _HASHES, 1024
_DEEPEST = 512  # Chromium puts a deeper element beside its parent.
_SAME_WAITING = 3  # the standard's bound on equal formatting elements
_COPIES = 32  # for each tag; far more than pages with unclosed `font` tags need
_P, _TABLE, _SVG, _BODY, _NOSCRIPT = map(name_hash, ("p", "table", "svg", "body", "noscript"))
_IMPLIED_ROOTS = tuple(map(IMPLIED.index, ("html", "html", "head", "body")))
_IMPLIED_TBODY, _IMPLIED_TR = map(IMPLIED.index, ("tbody", "tr"))
_HOLDS_NO_TEXT = c.TABLE | c.SECTION | c.ROW
_ENDED = c.IGNORED  # on an open element: it closes as soon as those inside it have


@kernel
def build(text: Bytes, tags: Ints, rows: Ints, most: int, steps: int) -> tuple[Ints, Ints, int]:
    """The elements, a row for the text before each tag and after the last, and the steps taken.

    It stops at `most` elements or after `steps` visits to open elements. The rows of text are then fewer.
    """
    room = min(most, _COPIES * len(tags)) + 2 * _STATE_SIZE
    elements, stack = np.empty((room, 4), np.int32), np.empty((room, 4), np.int32)
    runs = np.empty((len(tags) + 1, 2), np.int32)
    state = np.zeros(_STATE_SIZE, np.int32)
    state[_FIRST] = state[_LAST] = _WAITING
    state[_TOP], state[_COUNT] = BODY, BODY + 1
    for element, row in enumerate(_IMPLIED_ROOTS):
        elements[element, PARENT], elements[element, ITS_ROW] = HTML * (element > HTML), row
        elements[element, TAG], elements[element, ORIGIN] = -1, element
        stack[element, _ELEMENT], stack[element, _FLAGS], stack[element, _NAME] = element, 0, 0
    start, in_body = 0, False
    for t in range(len(tags)):
        end, row = tags[t, TEXT_END], tags[t, TAG_ROW]
        flags = rows[row, c.FLAGS]
        if not is_blank(text, start, end):
            in_body = True
            _reopen(state, stack, elements, rows)
            runs[t, OWNER] = _parent(state, stack, elements, 0)
        else:
            runs[t, OWNER] = stack[state[_TOP], _ELEMENT]
        runs[t, BEFORE], start = state[_COUNT], end
        if state[_COUNT] + state[_TOP] > room - _STATE_SIZE or state[_STEPS] > steps:
            return elements[: state[_COUNT]], runs[: t + 1], state[_STEPS]
        if flags & c.ROOT:
            root = BODY if rows[row, c.NAME] == _BODY else HTML
            styled = rows[elements[root, ITS_ROW], c.FLAGS] & c.STYLED
            if not flags & c.END_TAG and (elements[root, TAG] < 0 or (flags & c.STYLED and not styled)):
                elements[root, ITS_ROW], elements[root, TAG] = row, t
            in_body |= root == BODY
        elif flags & c.END_TAG and not flags & c.BREAK:
            _end(state, stack, elements, rows, row)
        elif not flags & c.IGNORED and (in_body or not flags & c.METADATA):
            in_body = True
            _start(state, stack, elements, rows, row, t)
        while stack[state[_TOP], _FLAGS] & _ENDED:
            _close(state, stack, elements, state[_TOP])
    _reopen(state, stack, elements, rows)
    runs[-1, OWNER], runs[-1, BEFORE] = _parent(state, stack, elements, 0), state[_COUNT]
    return elements[: state[_COUNT]], runs, state[_STEPS]


@step
def is_blank(text: Bytes, start: int, end: int) -> bool:
    while start < end and text[np.uint64(start)] == ord(" "):
        start += 1
    return start == end


@loop
def _start(state: Ints, stack: Ints, elements: Ints, rows: Ints, row: int, tag: int) -> None:
    flags = rows[row, c.FLAGS]
    if flags & c.ENDS_SVG:
        _close(state, stack, elements, _find(state, stack, _SVG, c.SCOPE))
    if flags & c.TABLE_PART:
        kept = _find(state, stack, _TABLE, c.TEMPLATE)
        if not kept:
            return
        for needs, holder, implied in (
            (c.ROW | c.CELL, c.SECTION, _IMPLIED_TBODY),
            (c.CELL, c.ROW, _IMPLIED_TR),
        ):
            if flags & needs:
                kept += 1
                if kept > state[_TOP] or not stack[kept, _FLAGS] & holder:
                    _close(state, stack, elements, kept)
                    _open(state, stack, elements, rows, implied, -1)
        _close(state, stack, elements, kept + 1)
    elif flags & c.FORM:
        if state[_IN_FORM]:
            return
        state[_IN_FORM] = 1
        if stack[state[_TOP], _FLAGS] & _HOLDS_NO_TEXT:
            return
    elif flags & c.TABLE:
        _close(state, stack, elements, _find(state, stack, _TABLE, c.SCOPE))
    elif flags & (c.ITEM | c.TERM):
        _close(state, stack, elements, _find_kind(state, stack, flags & (c.ITEM | c.TERM), c.KEEPS_ITEM))
    elif flags & c.UNNESTED:
        _end(state, stack, elements, rows, row)
    if flags & c.ENDS_PARAGRAPH:
        _close(state, stack, elements, _find(state, stack, _P, c.SCOPE | c.BUTTON))
        if flags & stack[state[_TOP], _FLAGS] & c.HEADING:
            _close(state, stack, elements, state[_TOP])
    elif not flags & (c.TABLE | c.TABLE_PART | c.METADATA):
        _reopen(state, stack, elements, rows)
    _open(state, stack, elements, rows, row, tag)


@loop
def _end(state: Ints, stack: Ints, elements: Ints, rows: Ints, row: int) -> None:
    flags, name = rows[row, c.FLAGS], rows[row, c.NAME]
    if flags & c.FORMATTING:
        _end_formatting(state, stack, elements, rows, name)
        return
    if flags & c.TEMPLATE:
        fence = 0
    elif flags & (c.TABLE | c.TABLE_PART):
        fence = c.TABLE | c.TEMPLATE
    elif flags & c.SPECIAL and name != _NOSCRIPT:
        fence = c.SCOPE | (c.LIST if flags & c.ITEM else c.BUTTON if flags & c.PARAGRAPH else 0)
    else:
        fence = c.SPECIAL
    at = _find_kind(state, stack, c.HEADING, fence) if flags & c.HEADING else _find(state, stack, name, fence)
    if flags & c.PARAGRAPH and not at:
        _open(state, stack, elements, rows, row, -1)
        at = state[_TOP]
    if flags & c.FORM:
        # What is open inside a form stays open, but for a paragraph or an item.
        if at and state[_IN_FORM]:
            stack[at, _FLAGS] |= _ENDED
            while stack[state[_TOP], _FLAGS] & (c.PARAGRAPH | c.ITEM | c.TERM):
                _close(state, stack, elements, state[_TOP])
        state[_IN_FORM] = 0
    else:
        _close(state, stack, elements, at)


@loop
def _end_formatting(state: Ints, stack: Ints, elements: Ints, rows: Ints, name: int) -> None:
    """End a formatting element alone: the blocks that are open inside it go on outside."""
    state[_STEPS] += state[_LAST] - state[_FIRST]
    for i in range(state[_LAST] - 1, state[_FIRST] - 1, -1):
        if rows[elements[state[i], ITS_ROW], c.NAME] == name:
            state[_LAST] -= 1
            for j in range(i, state[_LAST]):
                state[j] = state[j + 1]
            return
    at = _find(state, stack, name, c.SCOPE)
    if not at:
        return
    last = state[_TOP]
    while last > at and not stack[last, _FLAGS] & c.SPECIAL:
        last -= 1
    _close(state, stack, elements, last + 1)
    state[_TOP] = at - 1
    for i in range(at, last + 1):
        element, flags = stack[i, _ELEMENT], stack[i, _FLAGS]
        state[_OPEN + stack[i, _NAME] % _HASHES] -= 1
        if i > at and flags & (c.SPECIAL | c.FORMATTING):
            _open(state, stack, elements, rows, elements[element, ITS_ROW], elements[element, TAG])
            elements[state[_COUNT] - 1, ORIGIN] = elements[element, ORIGIN]


@loop
def _find(state: Ints, stack: Ints, name: int, fence: int) -> int:
    """The place in the stack of the innermost open element of this name, or 0 if a fence comes first."""
    for i in range(state[_TOP] if state[_OPEN + name % _HASHES] else 0, BODY, -1):
        if stack[i, _NAME] == name:
            return i
        if stack[i, _FLAGS] & fence:
            break
        state[_STEPS] += 1
    return 0


@loop
def _find_kind(state: Ints, stack: Ints, kind: int, fence: int) -> int:
    for i in range(state[_TOP], BODY, -1):
        if stack[i, _FLAGS] & kind:
            return i
        if stack[i, _FLAGS] & fence:
            break
        state[_STEPS] += 1
    return 0


@loop
def _parent(state: Ints, stack: Ints, elements: Ints, flags: int) -> int:
    """The element that takes new content. What has no place in a table goes outside it."""
    at = state[_TOP]
    if not stack[at, _FLAGS] & _HOLDS_NO_TEXT or flags & (c.TABLE_PART | c.METADATA | c.TEMPLATE):
        return int(stack[at, _ELEMENT])
    while not stack[at, _FLAGS] & c.TABLE:
        at -= 1
    return int(elements[stack[at, _ELEMENT], PARENT])


@loop
def _open(state: Ints, stack: Ints, elements: Ints, rows: Ints, row: int, tag: int) -> None:
    flags, name, element = rows[row, c.FLAGS], rows[row, c.NAME], state[_COUNT]
    parent = _parent(state, stack, elements, flags)
    if state[_TOP] > _DEEPEST:
        parent = elements[parent, PARENT]
    elements[element, PARENT], elements[element, ITS_ROW] = parent, row
    elements[element, TAG], elements[element, ORIGIN] = tag, element
    state[_COUNT] += 1
    if not flags & c.VOID:
        top = state[_TOP] = state[_TOP] + 1
        stack[top, _ELEMENT], stack[top, _FLAGS] = element, flags
        stack[top, _NAME], stack[top, _BASE] = name, state[_FIRST]
        state[_OPEN + name % _HASHES] += 1
        if flags & c.SCOPE and not flags & c.TABLE:
            state[_FIRST] = state[_LAST]


@loop
def _close(state: Ints, stack: Ints, elements: Ints, at: int) -> None:
    """Close the open element at this place and those inside it; none if `at` is 0."""
    while at and state[_TOP] >= at:
        top = state[_TOP]
        element, flags = stack[top, _ELEMENT], stack[top, _FLAGS]
        state[_TOP] -= 1
        state[_OPEN + stack[top, _NAME] % _HASHES] -= 1
        if flags & c.SCOPE and not flags & c.TABLE:
            state[_LAST], state[_FIRST] = state[_FIRST], stack[top, _BASE]
        elif flags & c.FORMATTING and state[_LAST] < _STATE_SIZE:
            state[_STEPS] += 2 * (state[_LAST] - state[_FIRST])
            same = 0
            for i in range(state[_FIRST], state[_LAST]):
                same += elements[state[i], ITS_ROW] == elements[element, ITS_ROW]
            if same < _SAME_WAITING:
                for i in range(state[_LAST], state[_FIRST], -1):
                    state[i] = state[i - 1]
                state[state[_FIRST]] = element
                state[_LAST] += 1


@loop
def _reopen(state: Ints, stack: Ints, elements: Ints, rows: Ints) -> None:
    for i in range(state[_FIRST], state[_LAST]):
        _open(state, stack, elements, rows, elements[state[i], ITS_ROW], elements[state[i], TAG])
    state[_LAST] = state[_FIRST]
