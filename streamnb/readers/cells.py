"""What a table's cell means: a number, a label, or nothing."""

import re
import unicodedata
from collections.abc import Iterable

from streamnb.errors import InputError

_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "?", "-"))
_SPAM_WORDS = {"spam": "spam", "true": "spam", "ham": "ham", "false": "ham"}
_ORNAMENTS = str.maketrans({"−": "-", **dict.fromkeys("$€£¥ '’")})
_NUMBER = re.compile(r"[+-]?(?!0\d)(\d[\d.,]*|[.,]\d+)(e[+-]?\d{1,3})?%?", re.ASCII | re.IGNORECASE)
_WITH_MARK = {
    ".": re.compile(r"([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d*)(\.\d*)?"),
    ",": re.compile(r"([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?"),
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value for each decimal mark under which it is a number. A code like 007 is none."""
    if len(cell) > 40:
        return {}
    plain = unicodedata.normalize("NFKC", cell).translate(_ORNAMENTS)
    if not (match := _NUMBER.fullmatch(plain)):
        return {}
    scale = (-1 if plain[0] == "-" else 1) * (100 if plain[-1] == "%" else 1)
    return {
        mark: float(match[1].replace(grouping, "").replace(mark, ".") + (match[2] or "")) / scale
        for mark, grouping in (".,", ",.")
        if _WITH_MARK[mark].fullmatch(match[1]) and not (match[2] and grouping in match[1])
    }


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells use, if they show one and only one."""
    marks = {mark for values in map(readings, cells) if len(values) == 1 for mark in values}
    return marks.pop() if len(marks) == 1 else None


def number(cell: str, mark: str | None) -> float | None:
    """None if the cell is no number. Raises `InputError` if only the unknown `mark` could tell which."""
    values = readings(cell)
    if len(set(values.values())) < 2:
        return next(iter(values.values()), None)
    if mark is None:
        raise InputError(
            f"{cell!r} could be {values['.']:g} or {values[',']:g}: write it without a thousands separator"
        )
    return values[mark]


def spam_label(cell: str) -> str | None:
    """`spam` or `ham` for the ways in which tables spell them, such as TRUE and 1.0."""
    if word := _SPAM_WORDS.get(cell.lower()):
        return word
    return {1.0: "spam", 0.0: "ham"}.get(readings(cell).get(".", -1))


def spelled_alike(cells: Iterable[str]) -> tuple[str, str] | None:
    """Two values that differ only in letter case, width or a full stop, and so may be meant as one."""
    first: dict[str, str] = {}
    for cell in cells:
        other = first.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        if other != cell:
            return other, cell
    return None
