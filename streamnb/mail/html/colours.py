"""Read the colours of HTML and CSS."""

import re
from typing import Any

from tinycss2 import color4

from streamnb.mail.html import tag_row as c
from streamnb.mail.html.lengths import keyword
from streamnb.mail.work_limit import cached

_NOT_HEX = re.compile("[^0-9a-f]")
_SYSTEM = {
    **dict.fromkeys(("canvas", "window", "field"), 0xFFFFFF),
    **dict.fromkeys(("canvastext", "windowtext", "fieldtext", "buttontext"), 0),
}
_UNREAD_FUNCTIONS = ("color-mix", "light-dark", "rgb", "rgba", "hsl", "hsla")


def css_colour(token: Any) -> int | None:
    """A token of tinycss2 as a colour, or None if it is not one."""
    if keyword(token) in _SYSTEM:
        return c.OPAQUE | _SYSTEM[token.lower_value]
    if token.type == "function" and token.lower_name in _UNREAD_FUNCTIONS:
        computed = any(part.type in ("function", "ident") for part in token.arguments)
        if computed or "-" in token.lower_name:
            return c.UNKNOWN
    found = color4.parse_color(token)
    if found is None or isinstance(found, str):
        return c.CURRENT if found else None
    alpha = round(100 * min(max(found.alpha, 0), 1))
    if found.space in ("srgb", "hsl", "hwb"):
        channels = found.to("srgb").coordinates
    elif found.space.endswith(("lab", "lch")) and not found.coordinates[1] and not found.coordinates[2]:
        channels = [(found.coordinates[0] or 0) / (1 if found.space.startswith("ok") else 100)] * 3  # a grey
    elif alpha:
        return c.UNKNOWN
    else:
        channels = (0, 0, 0)
    red, green, blue = (round(255 * min(max(channel, 0), 1)) for channel in channels)
    return int(alpha + 1 << 24 | red << 16 | green << 8 | blue)


@cached
def attribute_colour(value: str) -> int:
    """The colour of `color`, `bgcolor` and the like, where the HTML standard makes one of any text."""
    value = value.strip()[:128]
    if value in ("", "transparent"):
        return 0
    if value.isalpha() and isinstance(named := color4.parse_color(value), color4.Color):
        red, green, blue = (round(255 * channel) for channel in named.coordinates)
        return int(c.OPAQUE | red << 16 | green << 8 | blue)
    if len(value) == 4 and value[0] == "#" and not _NOT_HEX.search(value, 1):
        value = "".join(2 * digit for digit in value[1:])
    digits = _NOT_HEX.sub("0", value.removeprefix("#"))
    width = max(-(-len(digits) // 3), 1)
    parts = [digits[i * width : (i + 1) * width].ljust(width, "0")[-8:] for i in range(3)]
    while len(parts[0]) > 2 and all(part[0] == "0" for part in parts):
        parts = [part[1:] for part in parts]
    return c.OPAQUE | int("".join(part[:2].zfill(2) for part in parts), 16)
