"""What a tag means by its name and its attributes, before any style sheet applies."""

import zlib
from array import array

import numpy as np

from streamnb.mail.html import tag_row as c
from streamnb.mail.html.colours import attribute_colour
from streamnb.mail.html.properties import declared
from streamnb.mail.html.syntax import cost_of_cutting, inline_declarations
from streamnb.mail.html.tokens import Ints
from streamnb.mail.work_limit import Budget, OverBudgetError, cached, cached_by_mode

_HEADINGS = "h1 h2 h3 h4 h5 h6"
_SECTIONS = f"""article aside blockquote center dd details dir dl dt fieldset figcaption figure footer form
    header hgroup hr li listing main menu nav ol plaintext pre search section summary ul xmp {_HEADINGS}"""
_BLOCKS = f"{_SECTIONS} address dialog div p"
_TABLE_PARTS = "caption col colgroup tbody td tfoot th thead tr"
_SCOPES = "applet caption foreignobject marquee object select table td template th"
_METADATA = "base basefont bgsound link meta noframes script style title"
_FORMATTING = "b big code em i nobr s small strike strong tt u"
_FLAGS = {
    c.VOID: """area base basefont bgsound br col colgroup embed hr image img input keygen link meta param
        source track wbr""",
    c.SPECIAL: f"{_BLOCKS} {_SCOPES} {_TABLE_PARTS} button noscript textarea",
    c.SCOPE: _SCOPES,
    c.ENDS_PARAGRAPH: _BLOCKS,
    c.PARAGRAPH: "p",
    c.ITEM: "li",
    c.TERM: "dd dt",
    c.KEEPS_ITEM: f"{_SECTIONS} {_SCOPES} button noscript",
    c.LIST: "ol ul",
    c.HEADING: _HEADINGS,
    c.FORMATTING: f"{_FORMATTING} a font",
    c.UNNESTED: "a button nobr option rp rt",
    c.BUTTON: "button",
    c.FORM: "form",
    c.TABLE: "table",
    c.SECTION: "tbody tfoot thead",
    c.ROW: "tr",
    c.CELL: "td th",
    c.TABLE_PART: _TABLE_PARTS,
    c.TEMPLATE: "template",
    c.METADATA: _METADATA,
    c.ROOT: "body html",
    c.IGNORED: "frame frameset head",
    c.ENDS_SVG: f"""{_FORMATTING} {_HEADINGS} blockquote br center dd div dl dt embed hr img li listing menu
        meta ol p pre ruby span sub sup table ul var""",
    c.BREAK: "br",
    c.SUMMARY: "summary",
    c.QUOTE: "blockquote",
}
_DISPLAYS = {
    c.NONE: f"{_METADATA} datalist head noembed rp",
    c.BLOCK: f"{_BLOCKS} body br caption html legend optgroup option text textarea",
    c.INLINE_BLOCK: "button marquee select svg",
    c.TABLE_BOX: "table tbody tfoot thead tr",
    c.TABLE_CELL: "td th",
}
_DISPLAY_OF = {name: display for display, names in _DISPLAYS.items() for name in names.split()}
_FLAGS_OF = {
    name: sum(flag for flag, listed in _FLAGS.items() if name in listed.split())
    for name in " ".join(_FLAGS.values()).split()
}
# A browser draws these itself, and not what is inside them.
_REPLACED = ("audio", "meter", "progress", "template", "video")
_CONTROL = {c.FONT: 13 * c.FONT_UNIT + 1, c.COLOUR: c.OPAQUE, c.BACKGROUND: c.OPAQUE | 0xEFEFEF, c.INDENT: 1}
# The browser's own style sheet. In a drawing, only `text` and `foreignObject` show their text.
_DEFAULTS: dict[str, dict[int, int]] = {
    **dict.fromkeys(("button", "select", "textarea"), _CONTROL),
    **{name: {c.FONT: -84} for name in ("small", "sub", "sup")},
    **{name: {c.FILL: c.CURRENT} for name in ("text", "foreignobject")},
    "svg": {c.FILL: 1 << 24},
    "big": {c.FONT: -121},
    "h1": {c.FONT: -201},
    "h2": {c.FONT: -151},
    "mark": {c.COLOUR: c.OPAQUE, c.BACKGROUND: c.OPAQUE | 0xFFFF00},
    "dialog": {c.COLOUR: c.OPAQUE, c.BACKGROUND: c.OPAQUE | 0xFFFFFF},
}
_QUIRKY_TABLE = {c.FONT: c.USUAL_FONT + 1, c.COLOUR: c.BODY_COLOUR}
_PAINTED = ("body", "marquee", "table", "tbody", "td", "tfoot", "th", "thead", "tr")

INLINE, INLINE_IMPORTANT = 2, 4
"""The strength of a declaration in a `style` attribute. One in a style sheet has 1 or, if important, 3."""


def name_hash(name: str) -> int:
    return zlib.crc32(name.encode()) >> 1


def attributes_of(tag: str) -> tuple[str, dict[str, str]]:
    """The name and the attributes of a tag as `tokenize` lists it. Of a repeated one, the first counts."""
    name, *pairs = tag.split("\t")
    return name, dict(pair.partition("=")[::2] for pair in reversed(pairs))


@cached
def declarations_of(tag: str) -> tuple[str, ...]:
    return inline_declarations(attributes_of(tag)[1].get("style", ""))


def rows_of(listing: str, quirks: bool, budget: Budget) -> Ints:
    """A row for each distinct tag. Once the budget is spent, the rest count by their names alone."""
    tags, paid = listing.split("\n"), 0
    try:
        budget.spend(10 * len(tags) + 10 * listing.count("color="))
        if "\tstyle=" in listing:
            budget.spend(cost_of_cutting(listing))
            for paid, tag in enumerate(tags):  # noqa: B007
                if "\tstyle=" in tag:
                    for declaration in declarations_of(tag):
                        budget.spend_on_css(declaration)
    except OverBudgetError:
        tags[paid:] = (tag.partition("\t")[0] for tag in tags[paid:])
    return np.frombuffer(bytearray().join(map(_row[quirks], tags)), np.int32).reshape(len(tags), -1)


@cached_by_mode
def _row(tag: str, quirks: bool) -> bytes:
    name, attributes = attributes_of(tag)
    row, strengths = array("i", bytes(4 * c.COLUMNS)), array("i", bytes(4 * c.COLUMNS))
    flags = c.END_TAG * name.startswith("/") | c.STYLED * bool(attributes)
    name = name.removeprefix("/")
    flags |= _FLAGS_OF.get(name, 0) | c.VOID * ("/" in attributes)
    if name == "details" and "open" not in attributes:
        flags |= c.FOLDED
    if name == "table" and not quirks:
        flags |= c.ENDS_PARAGRAPH
    row[c.NAME], row[c.FLAGS], row[c.USUAL_DISPLAY] = name_hash(name), flags, _DISPLAY_OF.get(name, c.INLINE)
    for column, value in _presentation(name, attributes, quirks).items():
        row[column] = value
    for declaration in declarations_of(tag) if "style" in attributes else ():
        settings, important = declared[quirks](declaration)
        strength = INLINE_IMPORTANT if important else INLINE
        for column, value in settings:
            if strength >= strengths[column]:
                row[column], strengths[column] = value, strength
    if name in _REPLACED:
        row[c.DISPLAY], strengths[c.DISPLAY] = c.NONE, INLINE_IMPORTANT + 1
    return (row + strengths).tobytes()


def _presentation(name: str, attributes: dict[str, str], quirks: bool) -> dict[int, int]:
    """What the browser's own style sheet and the attributes of old HTML set. Any CSS overrides it."""
    style = dict(_QUIRKY_TABLE if name == "table" and quirks else _DEFAULTS.get(name, {}))
    if attributes.get("hidden") == "until-found":
        style[c.CONTENT_HIDDEN] = 1
    elif "hidden" in attributes or "popover" in attributes or (name == "dialog" and "open" not in attributes):
        style[c.DISPLAY] = c.NONE
    if name == "a" and "href" in attributes:
        style[c.COLOUR] = c.LINK
    if name == "font" and attributes.get("size", "").strip(" +-")[:1].isdigit():
        style[c.FONT] = c.USUAL_FONT + 1  # The smallest of these sizes is 10 px.
    if name in _PAINTED and attributes.get("background"):
        style[c.IMAGE] = 1
    for column, attribute, applies in (
        (c.BACKGROUND, "bgcolor", name in _PAINTED),
        (c.COLOUR, "color", name == "font"),
        (c.COLOUR, "text", name == "body"),
        (c.LINK_COLOUR, "link", name == "body"),
    ):
        if applies and attribute in attributes:
            style[column] = attribute_colour(attributes[attribute])
    return style
