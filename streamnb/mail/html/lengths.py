"""Turn the lengths of CSS into pixels, on the screen that the reader is taken to have."""

import math
from typing import Any

WIDTH, HEIGHT = 1280, 720
_PIXELS = {
    "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945,
    "em": 16, "rem": 16, "ex": 8, "ch": 8, "lh": 18,
    "vw": WIDTH / 100, "vh": HEIGHT / 100, "vmin": HEIGHT / 100, "vmax": WIDTH / 100,
}  # fmt: skip
_FARTHEST = 10**6  # far off any screen, and small enough to add up in 32 bits


def significant(tokens: list[Any]) -> list[Any]:
    return [token for token in tokens if token.type not in ("whitespace", "comment")]


def keyword(token: Any) -> str:
    """The token in lower case if it is a word, or else nothing."""
    return str(token.lower_value) if token.type == "ident" else ""


def split(tokens: list[Any], separator: str) -> list[list[Any]]:
    groups: list[list[Any]] = [[]]
    for token in tokens:
        if token == separator:
            groups.append([])
        else:
            groups[-1].append(token)
    return groups


def pixels(token: Any, whole: float = WIDTH, bare: bool = False) -> float | None:
    """A token of tinycss2 as a length, or None. 100% is `whole`; with `bare`, a number needs no unit."""
    value = None
    if token.type == "dimension" and token.lower_unit in _PIXELS:
        value = token.value * _PIXELS[token.lower_unit]
    elif token.type == "percentage":
        value = token.value * whole / 100
    elif token.type == "number" and (bare or token.value == 0):
        value = token.value
    elif token.type == "function" and token.lower_name in ("calc", "min", "max", "clamp"):
        sums = [_sum(part, whole) for part in split(token.arguments, ",")]
        known = sorted(part for part in sums if part is not None)
        if len(known) == len(sums):
            value = known[{"min": 0, "max": -1}.get(token.lower_name, len(known) // 2)]
    return None if value is None or math.isnan(value) else float(min(max(value, -_FARTHEST), _FARTHEST))


def _sum(tokens: list[Any], whole: float) -> float | None:
    tokens = significant(tokens)
    if len(tokens) % 2 == 0:
        return None
    terms: list[float] = []
    for operator, token in zip(["+", *tokens[1::2]], tokens[::2], strict=True):
        value = _sum(token.content, whole) if token.type == "() block" else pixels(token, whole, bare=True)
        if value is None:
            return None
        if operator in ("+", "-"):
            terms.append(value if operator == "+" else -value)
        elif operator == "*":
            terms[-1] *= value
        elif operator == "/":
            terms[-1] *= 1 / value if value else _FARTHEST
        else:
            return None
    return sum(terms)
