"""Turn one HTML part into its visible text, hidden text, markup and link hosts."""

import re
from contextlib import suppress

import msgspec
import numpy as np

from streamnb.mail.budget import WORK, Budget, OverBudgetError
from streamnb.mail.html import columns as c
from streamnb.mail.html.cascade import Cascade
from streamnb.mail.html.elements import looks_of
from streamnb.mail.html.hosts import add_hosts
from streamnb.mail.html.layout import lay_out
from streamnb.mail.html.matching import Matcher
from streamnb.mail.html.tokens import tokenize
from streamnb.mail.html.tree import ITS_LOOK, build
from streamnb.mail.spacing import squeeze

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
    hosts: tuple[str, ...] = ()


def read_page(source: str, budget: Budget) -> Page:
    """Past the budget, styles and links are no longer read, and the text that is left counts as seen."""
    html = np.frombuffer(source.encode(), np.uint8)
    room = max(MAX_ELEMENTS - budget.elements, 0)
    text, tags, lists, whole = tokenize(html, 2 * room)
    listing, markup, links, *sheets = lists.tobytes().decode(errors="ignore").split("\0")
    quirks = not _MODERN.match(source, 0, 2000)
    looks = looks_of(listing, quirks, budget)
    rows = np.frombuffer(bytearray().join([look.row for look in looks]), np.int32).reshape(-1, c.COLUMNS)
    # Half of the budget at most, so that deep nesting leaves some for the styles.
    elements, runs, steps = build(text, tags, rows, room, max(budget.left // 2, 1000) * _NESTING_PER_STEP)
    budget.elements += len(elements)
    if not whole or len(runs) <= len(tags):
        budget.reach(WORK)
    hosts: dict[str, None] = {}
    with suppress(OverBudgetError):
        budget.spend(steps // _NESTING_PER_STEP)
        if links:
            add_hosts(links, hosts, budget)
        if sheets or "--" in listing:
            budget.spend(30 + len(elements) // 16)
            matcher = Matcher(html, tags, rows, elements, runs, quirks, budget)
            cascade = Cascade(matcher, elements[:, ITS_LOOK].copy(), quirks, budget)
            if cascade.read(sheets, listing):
                rows = cascade.rows(looks, rows)
                elements[:, ITS_LOOK] = np.arange(len(elements))
    seen, hidden = lay_out(text, tags, elements, runs, rows)
    return Page(squeeze(seen), squeeze(hidden), markup.rstrip(), tuple(hosts))
