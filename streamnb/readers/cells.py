"""What a table's cell means: a number, a label, a boolean, a time, or nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

from streamnb.errors import InputError

_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "?", "-"))
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y"), True),
    **dict.fromkeys(("false", "f", "no", "n"), False),
}
_TICKS = {
    **dict.fromkeys("x ✓ ✔ on checked report reported wahr vrai verdadero ja oui sí".split(), True),
    **dict.fromkeys("off unchecked falsch faux falso nein non".split(), False),
    **dict.fromkeys(_MISSING - {"?"}, False),
}
"""Further ways to say yes and no: by hand, from a form, and from a spreadsheet in another language."""
_EPOCH = re.compile(r"([0-9]{10})(?:\.[0-9]+|[0-9]{3})?")  # from 2001 on
_SPAM_WORDS = {"spam": "spam", "true": "spam", "ham": "ham", "false": "ham"}
_ORNAMENTS = str.maketrans({"−": "-", **dict.fromkeys("$€£¥ '’")})
_NUMBER = re.compile(r"[+-]?(?!0\d)(\d[\d.,]*|[.,]\d+)(e[+-]?\d{1,3})?%?", re.ASCII | re.IGNORECASE)
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
"""Scripts without spaces between words: Thai, Lao, Burmese, Khmer, Japanese and Chinese."""
_IN_CODES = re.compile(r"[\d/@_]")
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d*)(\.\d*)?"),
    ",": re.compile(r"([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d+)?"),
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    """Whether the test holds for most of the cells that have a value."""
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(test(cell)) for cell in present) > len(present)


def as_numbers(cell: str) -> dict[str, float]:
    """The cell's value for each decimal mark under which it is a number. A code like 007 is no number."""
    if len(cell) > 40:
        return {}
    plain = unicodedata.normalize("NFKC", cell).translate(_ORNAMENTS)
    if not (match := _NUMBER.fullmatch(plain)):
        return {}
    scale = (-1 if plain[0] == "-" else 1) * (100 if plain[-1] == "%" else 1)
    return {
        mark: float(match[1].replace(grouping, "").replace(mark, ".") + (match[2] or "")) / scale
        for mark, grouping in (".,", ",.")
        if _WITH_DECIMAL_MARK[mark].fullmatch(match[1]) and not (match[2] and grouping in match[1])
    }


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The point or the comma, if some cells are numbers only with it, and none only with the other."""
    marks = {mark for values in map(as_numbers, cells) if len(values) == 1 for mark in values}
    return marks.pop() if len(marks) == 1 else None


def number(cell: str, mark: str | None) -> float | None:
    """None if the cell is no number. Raises `InputError` if its value depends on an unknown `mark`."""
    values = as_numbers(cell)
    if len(set(values.values())) < 2:
        return next(iter(values.values()), None)
    if mark is None:
        raise InputError(
            f"{cell!r} could be {values['.']:g} or {values[',']:g}: write it without a thousands separator"
        )
    return values[mark]


def is_spam_or_ham(cell: str) -> bool:
    return cell.lower() in ("spam", "ham")


def spam_label(cell: str) -> str | None:
    """`spam` or `ham` for the ways in which tables spell them, such as TRUE and 1.0."""
    if word := _SPAM_WORDS.get(cell.lower()):
        return word
    return {1.0: "spam", 0.0: "ham"}.get(as_numbers(cell).get(".", -1))


def as_boolean(cell: str) -> bool | None:
    """True or False for the ways in which people and programs write a boolean, such as yes, f and 1.0."""
    word = _BOOLEANS.get(cell.lower())
    return {1.0: True, 0.0: False}.get(as_numbers(cell).get(".", -1)) if word is None else word


def ticked(cell: str) -> bool | None:
    """`as_boolean` for a column of ticks, in which a blank cell means no."""
    return _TICKS.get(cell.lower(), as_boolean(cell))


def epoch(cell: str) -> datetime | None:
    """The time, if the cell is seconds or milliseconds since 1970."""
    return datetime.fromtimestamp(int(found[1]), UTC) if (found := _EPOCH.fullmatch(cell)) else None


def is_prose(cells: Sequence[str]) -> bool:
    """Whether the cells average over two words, unlike names, addresses, dates and codes."""
    counts = [_words(cell[:200]) for cell in cells if cell]
    return sum(counts) > 2 * len(counts)


def _words(cell: str) -> float:
    if unspaced := len(_UNSPACED.findall(cell)):
        return unspaced / 2  # about the length of a word in these scripts
    words = [word for word in cell.split() if not _IN_CODES.search(word) and any(map(str.isalpha, word))]
    # A person's name is capitalised throughout, and a date or a browser's name is largely codes.
    return 1 if cell.istitle() or 3 * len(words) < 2 * len(cell.split()) - 1 else len(words)


def spelled_alike(cells: Iterable[str]) -> tuple[str, str] | None:
    """Two values that differ only in letter case, width or a full stop, and so may be meant as one."""
    first: dict[str, str] = {}
    for cell in cells:
        other = first.setdefault(unicodedata.normalize("NFKC", cell).casefold().rstrip("."), cell)
        if other != cell:
            return other, cell
    return None
