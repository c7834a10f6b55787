"""Read one CSS declaration, if its property can hide text or show it again.

A value that a browser would drop must be dropped here too, or it would undo the declaration before it.
"""

from collections.abc import Callable
from typing import Any

import tinycss2

from streamnb.mail.html import tag_row as c
from streamnb.mail.html.colours import css_colour
from streamnb.mail.html.lengths import keyword, pixels, significant, split
from streamnb.mail.work_limit import cached_by_mode

Settings = tuple[tuple[int, int], ...]
"""Pairs of a column and its value."""
Reader = Callable[[list[Any], bool], tuple[int | None, ...]]
"""From a value's tokens, and whether the page is in quirks mode, to its columns' values. None is invalid."""

_SMALLEST_BOX = 2  # pixels; a box of 1 px is the usual way to hide text from all but screen readers
_SMALLEST_SCALE = 0.15  # makes 16 px text smaller than the smallest that counts as seen
OFF_SCREEN = 999
"""How many pixels to the left or up take text off the page."""

_DISPLAYS = {
    c.NONE: "none table-column table-column-group",
    c.INLINE: "inline ruby ruby-text math",
    c.INLINE_BLOCK: "inline-block inline-flex inline-grid inline-table -webkit-inline-box",
    c.BLOCK: "block flow flow-root list-item table-caption -webkit-box",
    c.FLEX: "flex grid -webkit-flex",
    c.TABLE_BOX: "table table-row table-row-group table-header-group table-footer-group",
    c.TABLE_CELL: "table-cell",
    c.CONTENTS: "contents",
}
_DISPLAY_OF = {name: display for display, names in _DISPLAYS.items() for name in names.split()}
_INNER_DISPLAYS = ("flow", "flow-root", "flex", "grid", "table", "list-item")
# Which of one to four values stands for the top, the right, the bottom and the left.
_SIDES = {1: (0, 0, 0, 0), 2: (0, 1, 0, 1), 3: (0, 1, 2, 1), 4: (0, 1, 2, 3)}
_FONT_SIZES = {"xx-small": 9, "x-small": 10, "small": 13, "medium": 16, "large": 18, "x-large": 24}
_FONT_SIZES |= {"xx-large": 32, "xxx-large": 48}
_FONT_SHARES = {"smaller": 83, "larger": 120, "em": 100, "ex": 50, "ch": 50}
_SYSTEM_FONTS = ("caption", "icon", "menu", "message-box", "small-caption", "status-bar")
_BACKGROUND_WORDS = """none repeat repeat-x repeat-y no-repeat space round scroll fixed local left right top
    bottom center auto cover contain border-box padding-box content-box text""".split()
_AUTOMATIC = ("auto", "none", "min-content", "max-content", "fit-content", "-webkit-fill-available")
_OVERFLOWS = {"visible": 0, "hidden": 1, "clip": 1, "scroll": 1, "auto": 1}
_INITIAL = {
    c.DISPLAY: c.INLINE,
    c.VISIBILITY: c.YES,
    c.FONT: c.USUAL_FONT + 1,
    c.COLOUR: c.OPAQUE,
    c.FILL: c.CURRENT,
    c.SHADOW: c.NO,
    c.INDENT: 1,
}
_EVERYWHERE = {
    "initial": _INITIAL,
    "inherit": {c.DISPLAY: c.AS_PARENT},
    "unset": {c.DISPLAY: c.INLINE},
    "revert": {},
    "revert-layer": {},
}


@cached_by_mode
def declared(source: str, quirks: bool) -> tuple[Settings, bool]:
    """What a declaration sets, and whether it is `!important`."""
    try:
        found = tinycss2.parse_one_declaration(source, skip_comments=True)
        if found.type != "declaration" or found.lower_name not in PROPERTIES:
            return (), False
        columns, read = PROPERTIES[found.lower_name]
        tokens = significant(found.value)
        if len(tokens) == 1 and keyword(tokens[0]) in _EVERYWHERE:
            values = tuple(_EVERYWHERE[keyword(tokens[0])].get(column, 0) for column in columns)
            return tuple(zip(columns, values, strict=True)), found.important
        given = read(tokens, quirks) if tokens else ()
    except (ValueError, ArithmeticError):  # a number of hundreds of digits
        return (), False
    valid = [value for value in given if value is not None]
    return tuple(zip(columns, valid, strict=True)) if len(valid) == len(columns) else (), found.important


def _one(read: Callable[[Any, bool], int | None]) -> Reader:
    return lambda tokens, quirks: (read(tokens[0], quirks),) if len(tokens) == 1 else ()


def _choice(table: dict[str, int]) -> Reader:
    return _one(lambda token, _: table.get(keyword(token)))


def _sides(read: Callable[[Any, bool], int | None], *wanted: int) -> Reader:
    """A shorthand for the top, right, bottom and left, of which those numbered `wanted` are kept."""

    def read_sides(tokens: list[Any], quirks: bool) -> tuple[int | None, ...]:
        values = [read(token, quirks) for token in tokens]
        if len(values) > 4 or None in values:
            return ()
        return tuple(values[_SIDES[len(values)][side]] for side in wanted)

    return read_sides


def _display(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    outer, *inner = sorted(map(keyword, tokens), key=lambda word: word not in ("block", "inline"))
    if not inner:
        return (_DISPLAY_OF.get(outer),)
    if outer not in ("block", "inline") or inner[1:] or inner[0] not in _INNER_DISPLAYS:
        return ()
    if outer == "block":
        return (_DISPLAY_OF[inner[0]],)
    return (c.INLINE if inner[0] in ("flow", "list-item") else c.INLINE_BLOCK,)


def _share(token: Any) -> float | None:
    """A number or a percentage, where 100% is 1."""
    return None if token.type == "dimension" else pixels(token, 1, bare=True)


def _fade(token: Any, _: bool = False) -> int | None:
    opacity = _share(token)
    return None if opacity is None else round(100 * (1 - min(max(opacity, 0), 1)))


def _calls(tokens: list[Any]) -> list[tuple[str, list[Any]]] | None:
    """The names and arguments of a list of functions, as in `filter` and `transform`."""
    if len(tokens) == 1 and (keyword(tokens[0]) == "none" or tokens[0].type == "url"):
        return []
    if any(token.type != "function" for token in tokens):
        return None
    return [(call.lower_name, [t for t in significant(call.arguments) if t != ","]) for call in tokens]


def _filter(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    calls = _calls(tokens)
    if calls is None or any(name == "alpha" for name, _ in calls):  # only Internet Explorer has that
        return ()
    return (max((_fade(given[0]) or 0 for name, given in calls if name == "opacity" and given), default=0),)


def _shrinks(tokens: list[Any]) -> bool:
    return any((share := _share(token)) is not None and abs(share) < _SMALLEST_SCALE for token in tokens[:2])


def _transform(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    calls = _calls(tokens)
    if calls is None:
        return ()
    shrunk = any(_shrinks(given) for name, given in calls if name in ("scale", "scalex", "scaley", "scale3d"))
    moves = [pixels(t, 0) or 0 for name, given in calls if name.startswith("translate") for t in given[:2]]
    return (shrunk or sum(moves) <= -OFF_SCREEN,)


def _clip(token: Any, quirks: bool) -> int | None:
    if keyword(token) == "auto":
        return 0
    calls = _calls([token])
    if not calls or calls[0][0] != "rect" or len(calls[0][1]) != 4:
        return None
    top, right, bottom, left = (pixels(side, bare=quirks) for side in calls[0][1])
    spans = ((top, bottom), (left, right))
    return any(end is not None and end - (start or 0) < _SMALLEST_BOX for start, end in spans)


def _clip_path(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    calls = _calls(tokens[:1])
    if not calls:
        return () if calls is None else (0,)
    name, given = calls[0]
    sizes = [size for token in given if (size := pixels(token, 10**4)) is not None]
    if name == "inset" and 0 < len(sizes) == len(given) <= 4:
        top, right, bottom, left = (sizes[side] for side in _SIDES[len(sizes)])
        return (max(top + bottom, left + right) >= 10**4,)
    if name == "polygon":
        return (len(set(zip(sizes[::2], sizes[1::2], strict=False))) < 3,)
    return (name in ("circle", "ellipse") and bool(given) and pixels(given[0]) == 0,)


def _font_size(token: Any, quirks: bool) -> int | None:
    word = keyword(token)
    if word in _FONT_SIZES:
        return _FONT_SIZES[word] * c.FONT_UNIT + 1
    if word in ("smaller", "larger"):
        return -_FONT_SHARES[word] - 1
    size = pixels(token, 16, quirks)
    if size is None or (size < 0 and token.type != "function"):
        return None
    size = min(max(size, 0), 1000)
    if token.type == "percentage" or (token.type == "dimension" and token.lower_unit in _FONT_SHARES):
        return -round(100 * size / 16) - 1
    return round(size * c.FONT_UNIT) + 1


def _font(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    """The shorthand: styles and a weight, the size, perhaps `/` and a line height, and then families."""
    if len(tokens) == 1 and keyword(tokens[0]) in _SYSTEM_FONTS:
        return (c.USUAL_FONT + 1,)
    for i, token in enumerate(tokens):
        if (size := _font_size(token, False)) is not None:
            families = tokens[i + 3 :] if tokens[i + 1 : i + 2] == ["/"] else tokens[i + 1 :]
            named = all(f and all(t.type in ("ident", "string") for t in f) for f in split(families, ","))
            return (size,) if named else ()
    return ()


def _colour(token: Any, quirks: bool) -> int | None:
    found = css_colour(token)
    if found is None and quirks and token.type in ("ident", "number", "dimension"):
        # Without a doctype, the # may be missing.
        digits = token.serialize() if token.type == "ident" else token.serialize().zfill(6)
        if len(digits) in (3, 6):
            return css_colour(tinycss2.parse_one_component_value(f"#{digits}"))
    return found


def _is_image(token: Any) -> bool:
    if token.type != "function":
        return bool(token.type == "url")
    return bool(token.lower_name.endswith(("url", "gradient", "image-set")))


def _background(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    others = [
        token
        for token in tokens
        if not (_is_image(token) or keyword(token) in _BACKGROUND_WORDS or token in (",", "/"))
        and pixels(token) is None
    ]
    if len(others) > 1:
        return ()
    return css_colour(others[0]) if others else 0, any(map(_is_image, tokens))


def _image(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    return (1,) if any(map(_is_image, tokens)) else (0,) if keyword(tokens[0]) == "none" else ()


def _overflow(tokens: list[Any], _: bool) -> tuple[int | None, ...]:
    return () if tokens[2:] else (_OVERFLOWS.get(keyword(tokens[0])), _OVERFLOWS.get(keyword(tokens[-1])))


def _offset(token: Any, quirks: bool) -> int | None:
    size = 0 if keyword(token) == "auto" else pixels(token, bare=quirks)
    return None if size is None else round(size)


def _indent(token: Any, quirks: bool) -> int | None:
    size = pixels(token, bare=quirks)
    return None if size is None else round(size) | 1


def _tiny(token: Any, quirks: bool) -> int | None:
    if keyword(token) in _AUTOMATIC:
        return 0
    size = pixels(token, bare=quirks)
    return None if size is None or size < 0 else size < _SMALLEST_BOX


def _tiny_height(token: Any, quirks: bool) -> int | None:
    """A percentage of a parent that grows with its content, as most do, sets no height."""
    return 0 if token.type == "percentage" and not quirks else _tiny(token, quirks)


def _roomy(token: Any, quirks: bool) -> int | None:
    tiny = _tiny(token, quirks)
    return None if tiny is None else not (tiny or keyword(token))


def _unless_none(yes: int, no: int) -> Reader:
    return lambda tokens, _: (no if keyword(tokens[0]) == "none" else yes,)


_POSITIONS = {"static": 0, "sticky": 0, "relative": c.RELATIVE, "absolute": c.ABSOLUTE, "fixed": c.FIXED}
_BOXES = {"text": 1, "border-box": 0, "padding-box": 0, "content-box": 0}
PROPERTIES: dict[str, tuple[tuple[int, ...], Reader]] = {
    "all": (tuple(range(c.DISPLAY, c.COLUMNS)), lambda *_: ()),
    "display": ((c.DISPLAY,), _display),
    "visibility": ((c.VISIBILITY,), _choice({"visible": c.YES, "hidden": c.NO, "collapse": c.NO})),
    "content-visibility": ((c.CONTENT_HIDDEN,), _choice({"visible": 0, "auto": 0, "hidden": 1})),
    "opacity": ((c.FADE,), _one(_fade)),
    "filter": ((c.FILTER_FADE,), _filter),
    "animation": ((c.ANIMATED,), _unless_none(1, 0)),
    "animation-name": ((c.ANIMATED,), _unless_none(1, 0)),
    "font": ((c.FONT,), _font),
    "font-size": ((c.FONT,), _one(_font_size)),
    "color": ((c.COLOUR,), _one(_colour)),
    "-webkit-text-fill-color": ((c.FILL,), _one(lambda token, _: css_colour(token))),
    "text-shadow": ((c.SHADOW,), _unless_none(c.YES, c.NO)),
    "background": ((c.BACKGROUND, c.IMAGE), _background),
    "background-color": ((c.BACKGROUND,), _one(_colour)),
    "background-image": ((c.IMAGE,), _image),
    "background-clip": ((c.IMAGE_IN_TEXT,), _choice(_BOXES)),
    "-webkit-background-clip": ((c.IMAGE_IN_TEXT,), _choice(_BOXES)),
    "overflow": ((c.CLIPS_X, c.CLIPS_Y), _overflow),
    "overflow-x": ((c.CLIPS_X,), _choice(_OVERFLOWS)),
    "overflow-y": ((c.CLIPS_Y,), _choice(_OVERFLOWS)),
    "width": ((c.NO_WIDTH,), _one(_tiny)),
    "max-width": ((c.NO_MAX_WIDTH,), _one(_tiny)),
    "min-width": ((c.MIN_WIDTH,), _one(_roomy)),
    "height": ((c.NO_HEIGHT,), _one(_tiny_height)),
    "max-height": ((c.NO_MAX_HEIGHT,), _one(_tiny_height)),
    "min-height": ((c.MIN_HEIGHT,), _one(_roomy)),
    "padding": ((c.PADDED_BELOW,), _sides(_roomy, 2)),
    "padding-bottom": ((c.PADDED_BELOW,), _one(_roomy)),
    "position": ((c.POSITION,), _choice(_POSITIONS)),
    "float": ((c.FLOATS,), _choice({"none": 0, "left": 1, "right": 1})),
    "inset": ((c.TOP, c.RIGHT, c.BOTTOM, c.LEFT), _sides(_offset, 0, 1, 2, 3)),
    "top": ((c.TOP,), _one(_offset)),
    "right": ((c.RIGHT,), _one(_offset)),
    "bottom": ((c.BOTTOM,), _one(_offset)),
    "left": ((c.LEFT,), _one(_offset)),
    "margin": ((c.MARGIN_TOP, c.MARGIN_LEFT), _sides(_offset, 0, 3)),
    "margin-top": ((c.MARGIN_TOP,), _one(_offset)),
    "margin-left": ((c.MARGIN_LEFT,), _one(_offset)),
    "text-indent": ((c.INDENT,), _one(_indent)),
    "clip": ((c.CLIPPED,), _one(_clip)),
    "clip-path": ((c.CLIPPED_BY_PATH,), _clip_path),
    "transform": ((c.TRANSFORMED_AWAY,), _transform),
    "scale": ((c.SCALED_AWAY,), lambda tokens, _: (_shrinks(tokens),)),
}
