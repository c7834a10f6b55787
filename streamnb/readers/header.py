"""The names that columns usually have, and the row of a table that holds them."""

import re
from collections import Counter
from collections.abc import Sequence

from streamnb.readers.cells import as_boolean, as_numbers, is_prose, is_spam_or_ham, mostly
from streamnb.readers.read_options import ReadOptions
from streamnb.readers.rows import Row, column, filled_width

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

_TITLE_ROWS = 20
_NAME = re.compile(r"[^\W\d][\w./()%-]{0,30}( [\w./()%-]{1,20}){0,3}")


def name_key(name: str) -> str:
    """`Comment ID` and `comment_id` are the same name."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def is_text_name(name: str) -> bool:
    return name_key(name) in TEXT_NAMES[0] | TEXT_NAMES[1]


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def usual_width(rows: Sequence[Row]) -> int:
    """Unquoted separators in the text make some rows wider, so the narrowest usual width counts."""
    widths = Counter(map(filled_width, rows))
    usual = [width for width, count in widths.items() if 5 * count >= len(rows) and width > 1]
    return min(usual, default=widths.most_common(1)[0][0])


def find_header(rows: Sequence[Row], options: ReadOptions) -> int | None:
    """Which row names the columns. Those above it are a title or notes.

    The libraries' `has_header` looks for columns of numbers or of one length, which tables of text lack.
    """
    if options.header is False:
        return None
    asked = {name_key(name) for name in options.columns.values() if not name.isdecimal()}
    top = rows[:_TITLE_ROWS]
    for i, row in enumerate(top):
        keys = set(map(name_key, row))
        # Further down, one familiar name is not enough: a message may well be the word "text".
        is_familiar = len(keys & _KNOWN) > 1 or (i < 2 and len(row) == 1 and is_text_name(row[0]))
        if (asked and asked <= keys) or (is_familiar and not _is_data(rows, i)):
            return i
    # A title does not fill its row. A header may lack one name, over an index that some program added.
    width = usual_width(rows)
    least = max(width - 1, min(width, 2))
    at = next((i for i, row in enumerate(top) if len(row) >= width and sum(map(bool, row)) >= least), 0)
    if asked or options.header:
        return at
    is_named = options.features or not _KNOWN.isdisjoint(map(name_key, rows[at])) or _stands_out(rows, at)
    return at if is_named and not _is_data(rows, at) else None


def _is_data(rows: Sequence[Row], at: int) -> bool:
    """Whether the row has a number, a label, or an unfamiliar value that comes again in its column."""
    others = [row for row in rows[at + 1 :] if row != rows[at]]
    for i, cell in enumerate(rows[at]):
        below = column(others, i)
        if as_numbers(cell) or (cell and cell in below and name_key(cell) not in _KNOWN):
            return True
        # `spam` may name a column too: one of 1 and 0, or one beside `text` at the very top.
        is_top_name = at == 0 and cell.lower() == "spam" and any(map(is_text_name, rows[at]))
        if is_spam_or_ham(cell) and not is_top_name and all(as_boolean(other) is None for other in below):
            return True
    return False


def _stands_out(rows: Sequence[Row], at: int) -> bool:
    """Whether a row of unfamiliar words is a header all the same, like `v1,v2` above labels or prose."""
    names = {i: cell for i, cell in enumerate(rows[at]) if cell}
    is_table = 2 * len(column(rows, 1)) > len(rows) + 1
    if not is_table or not all(map(_could_be_name, names.values())):
        return False
    columns = (column(rows[at + 1 :], i) for i in names)
    return any(mostly(lambda c: is_spam_or_ham(c) or not _could_be_name(c), cells) for cells in columns)


def _could_be_name(cell: str) -> bool:
    return bool(_NAME.fullmatch(cell)) and (" " not in cell or cell[0].isupper()) and not is_prose([cell])
