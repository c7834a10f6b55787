"""Decide `@media` and `@supports` for a desktop browser with a light theme and scripts off."""

import operator
from collections.abc import Callable
from typing import Any

import tinycss2

from streamnb.mail.html.lengths import HEIGHT, WIDTH, keyword, pixels, significant, split
from streamnb.mail.html.properties import PROPERTIES, declared
from streamnb.mail.work_limit import cached_by_mode

Truth = bool | None
"""None is CSS's "unknown", which stays unknown under `not` and is false in the end."""

_NUMBERS = {
    "width": WIDTH, "height": HEIGHT, "aspect-ratio": WIDTH / HEIGHT,
    "device-width": WIDTH, "device-height": HEIGHT, "device-aspect-ratio": WIDTH / HEIGHT,
    "color": 8, "color-index": 0, "monochrome": 0, "grid": 0,
    "resolution": 1, "-webkit-device-pixel-ratio": 1,
}  # fmt: skip
_WORDS = {
    "orientation": "landscape", "prefers-color-scheme": "light", "scripting": "none",
    "hover": "hover", "any-hover": "hover", "pointer": "fine", "any-pointer": "fine",
    "prefers-reduced-motion": "no-preference", "prefers-contrast": "no-preference",
    "forced-colors": "none", "display-mode": "browser", "update": "fast", "color-gamut": "srgb",
}  # fmt: skip
_RESOLUTIONS = {"dppx": 1, "x": 1, "dpi": 1 / 96, "dpcm": 2.54 / 96}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


@cached_by_mode
def holds(condition: str, supports: bool) -> bool:
    """Whether a list of media queries, or else the condition of `@supports`, is true."""
    if "[" in condition or "{" in condition:  # No condition needs them, and they could nest without bound.
        return False
    try:
        tokens = significant(tinycss2.parse_component_value_list(condition.lower()))
        if supports:
            return bool(_combine(tokens, _is_supported))
        return not tokens or any(map(_query, split(tokens, ",")))
    except (ValueError, ArithmeticError):  # a number of hundreds of digits, or a ratio to zero
        return False


def _query(tokens: list[Any]) -> Truth:
    words = [keyword(token) for token in tokens]
    start = 1 if words[:1] in (["not"], ["only"]) else 0
    if len(words) <= start or not words[start]:
        return _combine(tokens, _feature)
    truth: Truth = words[start] in ("all", "screen")
    if rest := tokens[start + 1 :]:
        if words[start + 1] != "and" or len(rest) == 1:
            return None
        truth = truth and _combine(rest[1:], _feature)
    return not truth if words[0] == "not" and truth is not None else truth


def _combine(tokens: list[Any], test: Callable[[list[Any]], Truth]) -> Truth:
    """Tests in brackets, after one `not`, or joined by all `and` or all `or`."""

    def bracket(token: Any) -> Truth:
        if token.type != "() block":
            return True if token.type == "function" and token.name == "selector" else None
        inside = significant(token.content)
        nested = bool(inside) and (inside[0].type == "() block" or keyword(inside[0]) == "not")
        return _combine(inside, test) if nested else test(inside)

    words = [keyword(token) for token in tokens]
    if len(words) == 2 and words[0] == "not":
        truth = bracket(tokens[1])
        return None if truth is None else not truth
    joiners = set(words[1::2])
    if len(words) % 2 == 0 or joiners not in (set(), {"and"}, {"or"}):
        return None
    truths, decisive = [bracket(token) for token in tokens[::2]], "or" in joiners
    return decisive if decisive in truths else None if None in truths else not decisive


def _is_supported(tokens: list[Any]) -> Truth:
    """A property that is not read here is taken to be supported, unless it is another browser's."""
    if len(tokens) < 3 or tokens[0].type != "ident" or tokens[1] != ":":
        return False
    if tokens[0].value in PROPERTIES:
        return bool(declared[False](" ".join(token.serialize() for token in tokens))[0])
    return not tokens[0].value.startswith(("-moz-", "-ms-", "-o-", "mso-"))


def _feature(tokens: list[Any]) -> Truth:
    name = keyword(tokens[0]) if tokens else ""
    if len(tokens) == 1:
        value = _NUMBERS.get(name, _WORDS.get(name))
        return None if value is None else value not in (0, "none", "no-preference")
    if tokens[1:2] != [":"]:
        return _range(tokens)
    if name in _WORDS:
        return len(tokens) == 3 and keyword(tokens[2]) == _WORDS[name]
    actual, wanted = _NUMBERS.get(name.replace("min-", "").replace("max-", "")), _number(tokens[2:])
    if actual is None or wanted is None:
        return None
    return bool(_COMPARISONS[">=" if "min-" in name else "<=" if "max-" in name else "="](actual, wanted))


def _range(tokens: list[Any]) -> Truth:
    """A comparison such as `400px <= width < 700px`."""
    operands: list[list[Any]] = [[]]
    signs: list[str] = []
    for token in tokens:
        if token not in ("<", ">", "="):
            operands[-1].append(token)
        elif operands[-1] or not signs:
            operands.append([])
            signs.append(token.value)
        else:
            signs[-1] += token.value
    values = [_NUMBERS.get("".join(map(keyword, operand)), _number(operand)) for operand in operands]
    known = [value for value in values if value is not None]
    if not signs or known != values or not set(signs) <= set(_COMPARISONS):
        return None
    return all(_COMPARISONS[sign](*known[i : i + 2]) for i, sign in enumerate(signs))


def _number(tokens: list[Any]) -> float | None:
    if len(tokens) == 3 and tokens[1] == "/" and tokens[0].type == tokens[2].type == "number":
        return float(tokens[0].value / tokens[2].value)
    if len(tokens) != 1:
        return None
    if tokens[0].type == "dimension" and tokens[0].unit in _RESOLUTIONS:
        return float(tokens[0].value * _RESOLUTIONS[tokens[0].unit])
    return pixels(tokens[0], bare=True)
