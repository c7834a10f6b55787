"""Find a table's delimiter, and the row that names its columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice

from streamnb.readers.cells import is_missing, readings, spam_label, truth
from streamnb.readers.options import ReadOptions
from streamnb.readers.rows import Row, Rows
from streamnb.records import MAX_FEATURES

# Each role has its usual names, in groups. A later group counts only if no column is in an earlier one.
_TEXTS = "message msg body content comment sms query utterance sentence tweet post review question"
TEXT_NAMES = (
    {"text"},
    {*_TEXTS.split(), *(f"{name}text" for name in (*_TEXTS.split(), "email", "mail")), "messagebody"}
    | {"内容", "文本", "短信", "查询", "查询词", "搜索词"},
    {"email", "mail", "emailbody", "title", "headline", "description", "subject", "标题"},
)
LABEL_NAMES = (
    {"label"},
    {"labels", "class", "category", "target", "spam", "isspam", "spamham", "intent", "标签", "类别", "分类"},
    {"type", "emailtype", "topic", "channel", "tag", "y", "频道"},
)
ID_NAMES = ({"id"}, {"messageid", "commentid"}, {f"{name}id" for name in (*_TEXTS.split(), "email", "mail")})
_KNOWN = frozenset().union(*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES)

SAMPLE_ROWS = 500
_PREAMBLE_ROWS = 20
_DELIMITERS = "\t,;|"
_NAME = re.compile(r"[^\W\d][\w./()%-]{0,30}( [\w./()%-]{1,20}){0,3}")
_ONE_WORD = re.compile(r"[A-Za-z_][\w.-]{0,30}", re.ASCII)


def key(name: str) -> str:
    """`Comment ID` and `comment_id` are the same name."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def sample_rows(lines: list[str], delimiter: str | None, count: int = SAMPLE_ROWS) -> list[tuple[int, Row]]:
    """The first rows that hold anything, with their line numbers and with their cells stripped."""
    whole = ((n, row) for n, row in Rows([lines], delimiter) if isinstance(row, list))
    rows = ((n, [cell.strip() for cell in row[: MAX_FEATURES + 1]]) for n, row in whole)
    return list(islice(((n, row) for n, row in rows if any(row)), count))


def filled_width(row: Row) -> int:
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell), 0)


def find_delimiter(lines: list[str]) -> str | None:
    """The one that sets labels and names apart or, failing that, gives the most rows the same width."""

    def merit(delimiter: str) -> tuple[int, int]:
        rows = [row for _, row in sample_rows(lines, delimiter, 100)]
        split = [row for row in rows if len(row) > 1]
        if not split or 2 * len(split) < len(rows) - _PREAMBLE_ROWS // 4:
            return 0, 0
        if len(rows[0]) == 1 and key(rows[0][0]) in TEXT_NAMES[0] | TEXT_NAMES[1]:
            return 0, 0
        telling = sum(any(key(cell) in _KNOWN or key(cell) == "ham" for cell in row) for row in split)
        alike = Counter(map(len, split)).most_common(1)[0][1]
        return telling, alike if telling or 2 * alike > len(rows) else 0

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=merits.__getitem__)
    return best if any(merits[best]) else None


def find_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """Which row names the columns. Those above it are a title or notes."""
    if options.header is False:
        return None
    asked = (options.text_column, options.label_column, options.weight_column, options.id_column)
    names = {key(name) for name in asked if name and not name.isdecimal()}
    width = Counter(map(filled_width, rows)).most_common(1)[0][0]
    candidates = []
    for i, row in enumerate(rows[:_PREAMBLE_ROWS]):
        keys = set(map(key, row))
        if names and names <= keys:
            return i
        if filled_width(row) >= min(width, 2) and sum(map(bool, row)) >= min(width, 2):
            if _is_data(row, rows[i + 1 :]):
                break
            candidates.append(i)
    # Only a row that is all names can stand below another: a message may well be the word "text".
    named = [i for i in candidates if all(_NAME.fullmatch(c) or not c for c in rows[i]) or i == candidates[0]]
    known = {i: len(_KNOWN.intersection(map(key, rows[i]))) for i in named}
    # If no row was recognised as data, a lower row needs two familiar names to be the header.
    all_could_be = len(candidates) == len(rows)
    if best := [i for i in named if known[i] >= (2 if all_could_be and i != candidates[0] else 1)]:
        return max(best, key=known.__getitem__)
    full = [i for i in candidates if filled_width(rows[i]) >= width]
    if names or options.header:
        return full[0] if full else 0
    if not full:
        return None
    if options.features:
        return max(full[:2], key=lambda i: sum(map(bool, rows[i])))
    return full[0] if _stands_out(rows[full[0]], rows[full[0] + 1 :]) else None


def mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    """Whether the test holds for most of the cells that have a value."""
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(test(cell)) for cell in present) > len(present)


def column(rows: Sequence[Row], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row)]


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """A row is data if a cell is of the same kind as those under it."""
    for i, cell in enumerate(row):
        cells = column(below[:50], i)
        if readings(cell) and (not below or mostly(readings, cells)):
            return True
        if cell.lower() in ("spam", "ham"):  # also the name of a column of 1 and 0
            beside_a_name = any(key(other) in _KNOWN for other in row if other != cell)
            if beside_a_name and any(truth(other) is not None for other in cells):
                continue
            if any(other.lower() in ("spam", "ham") for other in cells):
                return True
            if cell.lower() == "ham" or not beside_a_name:
                return not mostly(lambda other: truth(other) is not None, cells)
        elif cell and cell in cells and key(cell) not in _KNOWN:
            return True
    return False


def _stands_out(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of unfamiliar words is a header all the same, like `v1,v2`."""
    filled = [(cell, column(below, i)) for i, cell in enumerate(row) if cell]
    if not all(_NAME.fullmatch(cell) for cell, _ in filled):
        return False
    if any(mostly(readings, cells) for _, cells in filled):
        return True
    one_word = all(_ONE_WORD.fullmatch(cell) or (" " not in cell and len(cell) < 5) for cell, _ in filled)
    if any(mostly(lambda cell: spam_label(cell) or truth(cell) is not None, cells) for _, cells in filled):
        return one_word or all(cell[0].isupper() for cell, _ in filled)
    repeats = any(0 < 2 * len(set(cells)) <= len(cells) for _, cells in filled)
    prose = any(mostly(lambda cell: not _ONE_WORD.fullmatch(cell), cells) for _, cells in filled)
    return repeats and prose and all(_ONE_WORD.fullmatch(cell) for cell, _ in filled)
