"""Work out how a tag looks from its name, its attributes and the simple rules of the style sheets."""

import re
import struct
import zlib
from functools import lru_cache

from streamnb.text.html import layout as lay
from streamnb.text.html.colours import colour

_BLOCKS = """address article aside blockquote center dd details dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hr li main menu nav ol p pre section summary table ul"""
_FLAGS = {
    lay.VOID: "area base basefont br col embed hr img input link meta param source track wbr",
    lay.BLOCK: f"{_BLOCKS} br caption option td textarea th title tr",
    lay.PARAGRAPH: "p",
    lay.ITEM: "li dd dt",
    lay.LIST: "ul ol dl dir menu",
    lay.CELL: "td th",
    lay.ROW: "tr",
    lay.TABLE: "table",
    lay.ANCHOR: "a",
    lay.ROOT: "html body",
}
_ENDS = {lay.PARAGRAPH: _BLOCKS, lay.ITEM: "li dd dt", lay.CELL: "td th tr", lay.ROW: "tr", lay.ANCHOR: "a"}
_NEVER_SHOWN = {"template", "noembed", "noframes", "iframe"}
_PAINTED = {"body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"}

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->")
_BRACE = re.compile(r"([{}])")
_SELECTOR = re.compile(r"[\w-]*+(?:[.#][\w-]++)?")
_LENGTH = re.compile(r"(-?(?:\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}))([a-z%]*)")
_SHORTHAND_SIZE = re.compile(r"(?<!\S)(?:[\d.]++(?:[a-z]++|%)|0(?![^\s/]))")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "rem": 16, "mm": 3.8, "cm": 38, "in": 96}
_PERCENT = {"%": 1, "em": 100, "ex": 50}
_RULE_CHARS = 1000


class Sheet:
    """The rules of a page whose selector is a tag, a class, an id, or a tag with one of those."""

    def __init__(self, source: str) -> None:
        self.rules: dict[str, str] = {}
        self.background = 0xFFFFFF
        """The colour of the page; unknown if a rule that is not understood may paint some of it."""
        depth, selectors = 0, ""
        pieces = _BRACE.split(_COMMENT.sub(" ", source.lower()))
        for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
            if brace == "{":
                selectors = "@" if depth else text.rpartition(";")[2]
                depth += 1
            elif depth:
                depth -= 1
                self._add(selectors, text[:_RULE_CHARS])

    def _add(self, selectors: str, declarations: str) -> None:
        for selector in map(str.strip, selectors.split(",")):
            if _SELECTOR.fullmatch(selector):
                self.rules[selector] = f"{self.rules.get(selector, '')};{declarations}"[-_RULE_CHARS:]
            elif "background" in declarations and ":" not in selector and selector != "@":
                self.background = lay.UNKNOWN

    def look(self, tag: str) -> bytes:
        if "\t" not in tag:
            return look(tag, self.rules[tag]) if tag in self.rules else look(tag)
        rules = "".join(filter(None, map(self.rules.get, _selectors(tag))))[-_RULE_CHARS:]
        return look(tag, rules) if rules else look(tag)


@lru_cache(maxsize=4096)
def _selectors(tag: str) -> tuple[str, ...]:
    """The selectors that match a tag, the weakest first."""
    name, attributes = _parse(tag)
    marks = [f".{word}" for word in attributes.get("class", "").split()[:8]]
    marks.append(f"#{attributes.get('id', '')}")
    return name, *(selector for mark in marks for selector in (mark, name + mark))


def _parse(tag: str) -> tuple[str, dict[str, str]]:
    name, *pairs = tag.split("\t")
    # Of a repeated attribute, the first counts.
    return name, dict(pair.partition("=")[::2] for pair in reversed(pairs))


def _flags(table: dict[int, str]) -> dict[str, int]:
    names = {name for listed in table.values() for name in listed.split()}
    return {name: sum(flag for flag, listed in table.items() if name in listed.split()) for name in names}


_FLAGS_OF, _ENDS_OF = _flags(_FLAGS), _flags(_ENDS)


@lru_cache(maxsize=4096)
def look(tag: str, rules: str = "") -> bytes:
    """A row of `layout`'s looks, for a tag as `tokenize` lists it and the declarations that select it."""
    name, attributes = _parse(tag)
    closing = name.startswith("/")
    name = name.removeprefix("/")
    style = _declarations(f"{rules};{attributes.get('style', '')}") if rules or "style" in attributes else {}
    flags = _FLAGS_OF.get(name, 0) | lay.CLOSING * closing
    unshown = name in _NEVER_SHOWN or ("hidden" in attributes and "display" not in style)
    return struct.pack(
        f"{lay.COLUMNS}i",
        zlib.crc32(name.encode()) >> 1,
        flags,
        _ENDS_OF.get(name, 0),
        unshown or (bool(style) and _is_gone(style)),
        {"hidden": 1, "collapse": 1, "visible": 0}.get(style.get("visibility", ""), lay.INHERIT),
        _font(style.get("font-size", "")),
        _text_colour(name, attributes, style),
        _background(name, attributes, style),
    )


def _declarations(source: str) -> dict[str, str]:
    style: dict[str, str] = {}
    important: dict[str, str] = {}
    for declaration in (_COMMENT.sub(" ", source) if "/*" in source else source).split(";"):
        name, _, value = declaration.partition(":")
        value, bang, _ = value.partition("!")
        name, value = name.strip(), value.strip()
        if name == "font" and (size := _SHORTHAND_SIZE.search(value)):
            name, value = "font-size", size[0]
        if value:
            (important if bang else style)[name] = value
    return style | important


def _number(value: str | None, default: float) -> float:
    found = _LENGTH.fullmatch(value) if value else None
    return float(found[1]) if found else default


def _is_gone(style: dict[str, str]) -> bool:
    """Whether nothing inside the element can be seen, whatever its children ask for."""
    if style.get("display") == "none" or _number(style.get("opacity"), 1) < 0.05:
        return True
    if style.get("overflow") == "hidden":
        sides = ("height", "max-height", "width", "max-width")
        if any(_number(style.get(side), 1) == 0 or style.get(side) == "1px" for side in sides):
            return True
    offsets = ("text-indent", "left", "top") if "position" in style else ("text-indent",)
    return any(_number(style.get(offset), 0) <= -999 for offset in offsets)


def _font(size: str) -> int:
    found = _LENGTH.fullmatch(size)
    if found is None or size.startswith("-"):
        return 16 * lay.FONT_UNIT if size.endswith(("small", "medium", "large")) else lay.INHERIT
    number, unit = min(float(found[1]), 1000), found[2]
    if unit in _PERCENT:
        percent = min(round(number * _PERCENT[unit]), 1000)
        return -percent if percent > 1 else 0
    return round(number * _PIXELS.get(unit, 16) * lay.FONT_UNIT)


def _text_colour(name: str, attributes: dict[str, str], style: dict[str, str]) -> int:
    if "color" in style:
        found = colour(style["color"])
        return lay.CLEAR if found is None else found
    value = attributes.get("text" if name == "body" else "color") if name in ("body", "font") else None
    if value:
        found = colour(value.strip(), legacy=True)
        return lay.INHERIT if found is None else found
    return lay.UNKNOWN if name == "a" else lay.INHERIT


def _background(name: str, attributes: dict[str, str], style: dict[str, str]) -> int:
    painted = name in _PAINTED
    if style.get("background-image", "none") != "none" or (painted and attributes.get("background")):
        return lay.UNKNOWN
    if "url(" in style.get("background", ""):
        return lay.UNKNOWN
    found = None
    if value := style.get("background-color") or style.get("background"):
        found = colour(value)
    elif painted and (value := attributes.get("bgcolor")):
        found = colour(value.strip(), legacy=True)
    return lay.INHERIT if found is None else found
