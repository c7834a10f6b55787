"""Read the colours of HTML and CSS."""

import re

from streamnb.text.html.layout import INHERIT, UNKNOWN

# The sixteen colours of HTML 4, and the names for near white, which can hide text on an
# ordinary page. Any other name is a colour that is taken to be readable.
_NAMES = {
    "aqua": 0x00FFFF, "black": 0x000000, "blue": 0x0000FF, "fuchsia": 0xFF00FF, "gray": 0x808080,
    "green": 0x008000, "lime": 0x00FF00, "maroon": 0x800000, "navy": 0x000080, "olive": 0x808000,
    "purple": 0x800080, "red": 0xFF0000, "silver": 0xC0C0C0, "teal": 0x008080, "white": 0xFFFFFF,
    "yellow": 0xFFFF00, "aliceblue": 0xF0F8FF, "azure": 0xF0FFFF, "floralwhite": 0xFFFAF0,
    "ghostwhite": 0xF8F8FF, "honeydew": 0xF0FFF0, "ivory": 0xFFFFF0, "lavenderblush": 0xFFF0F5,
    "lightcyan": 0xE0FFFF, "lightyellow": 0xFFFFE0, "mintcream": 0xF5FFFA, "oldlace": 0xFDF5E6,
    "seashell": 0xFFF5EE, "snow": 0xFFFAFA, "whitesmoke": 0xF5F5F5, "grey": 0x808080,
    "inherit": INHERIT, "currentcolor": UNKNOWN,
}  # fmt: skip
_HEX = re.compile(r"(#?)([0-9a-f]{3,8})")
_RGB = re.compile(r"rgba?\(([^()]*)\)")
_CHANNEL = re.compile(r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})(%?)")
_CLEAR = 0.05


def colour(value: str, legacy: bool = False) -> int | None:
    """A lower-case colour as 0xRRGGBB, `INHERIT` or `UNKNOWN`; None if it is transparent.

    `legacy` is for attributes, where the `#` may be missing.
    """
    if value in ("transparent", "none"):
        return None
    if (found := _HEX.fullmatch(value)) and (found[1] or legacy) and len(found[2]) in (3, 4, 6, 8):
        digits = found[2] if len(found[2]) > 4 else "".join(2 * digit for digit in found[2])
        return _blend(int(digits[:6], 16), int(digits[6:] or "ff", 16) / 255)
    if (found := _RGB.fullmatch(value)) and len(channels := _CHANNEL.findall(found[1])) in (3, 4):
        red, green, blue = (min(round(float(n) * (2.55 if unit else 1)), 255) for n, unit in channels[:3])
        number, unit = channels[3] if channels[3:] else ("1", "")
        return _blend(red << 16 | green << 8 | blue, float(number) / (100 if unit else 1))
    return _NAMES.get(value, UNKNOWN)


def _blend(rgb: int, alpha: float) -> int | None:
    return None if alpha < _CLEAR else rgb if alpha > 0.9 else UNKNOWN
