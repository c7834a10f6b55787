"""Turn one HTML part into its visible text, hidden text, markup and link hosts."""

import re
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np

from streamnb.mail.html.cascade import Cascade
from streamnb.mail.html.elements import rows_of
from streamnb.mail.html.layout import QUOTE_MARK, lay_out
from streamnb.mail.html.link_targets import add_links
from streamnb.mail.html.selector_matching import Matcher
from streamnb.mail.html.tokens import tokenize
from streamnb.mail.html.tree import ITS_ROW, build
from streamnb.mail.work_limit import WORK, Budget, OverBudgetError
from streamnb.text.urls import Link

MAX_ELEMENTS = 400_000
"""For the whole mail. The 8 MiB of HTML that are read hold fewer, unless they are little but tags."""
_NESTING_PER_STEP = 300

# A page without a doctype, or with one of the nineties, is laid out in "quirks mode".
_MODERN = re.compile(
    r"""[\s\ufeff]*+(?:<(?:\?[^>]*+|!--.*?--)>\s*+)*+<!doctype\s*+html\s*+
    (?!public\s*+["'][-+]//(?:w3c//dtd[ ]
    (?:html\ (?:3|4\.0\ [tf]|4\.01\ [tf][^"']*+["']\s*+>)|w3)|(?!w3c)))""",
    re.I | re.S | re.X,
)


class Page(msgspec.Struct, frozen=True, gc=False):
    text: str
    hidden: str = ""
    markup: str = ""
    links: Sequence[Link] = ()


def read_page(source: str, budget: Budget) -> Page:
    """Past the budget, styles and links are no longer read, and the text that is left counts as seen."""
    room = max(MAX_ELEMENTS - budget.elements, 0)
    tokens = tokenize(source, 2 * room)
    quirks = not _MODERN.match(source, 0, 2000)
    rows = rows_of(tokens.distinct, quirks, budget)
    # Half of the budget at most, so that deep nesting leaves some for the styles.
    most_steps = max(budget.left // 2, 1000) * _NESTING_PER_STEP
    elements, runs, steps = build(tokens.text, tokens.tags, rows, room, most_steps)
    budget.elements += len(elements)
    if not tokens.whole or len(runs) <= len(tokens.tags):
        budget.reach(WORK)
    places: list[Link] = []
    with suppress(OverBudgetError):
        budget.spend(steps // _NESTING_PER_STEP)
        if tokens.links:
            add_links(tokens.links, places, budget)
        if tokens.sheets or "--" in tokens.distinct:
            budget.spend(30 + len(elements) // 16)
            matcher = Matcher(tokens, rows, elements, runs, quirks, budget)
            cascade = Cascade(matcher, elements[:, ITS_ROW].copy(), quirks, budget)
            if cascade.read(tokens.sheets, tokens.distinct):
                rows = cascade.rows(rows)
                elements[:, ITS_ROW] = np.arange(len(elements))
    seen, hidden = lay_out(tokens.text, tokens.tags, elements, runs, rows)
    return Page(_with_quotes(seen.tobytes().decode()), hidden.tobytes().decode(), tokens.markup, places)


def _with_quotes(text: str) -> str:
    """Start quoted lines with `>`, as plain text does. Blank ones go, so they cannot fill a document."""
    return text.replace(f"{QUOTE_MARK}\n", "").removesuffix(QUOTE_MARK).rstrip("\n").replace(QUOTE_MARK, ">")
