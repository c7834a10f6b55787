"""List the places that a page's links lead to."""

import re

from streamnb.mail.html.tokens import BASE, PLAIN, REFRESH
from streamnb.mail.work_limit import Budget
from streamnb.text.plain_urls import plain_link
from streamnb.text.urls import Link, destinations

_REFRESH = re.compile(r"""\s*+[\d.]++[\s;,]++(?:url\s*+=\s*+)?["']?([^"']++)""", re.I)


def add_links(links: str, places: list[Link], budget: Budget) -> None:
    """Add the places of `Tokens.links`. What was added before an `OverBudgetError` stays."""
    budget.spend(links.count("\n") + len(links) // 128)
    base = links.partition(BASE)[2].partition("\n")[0] if BASE in links else ""
    base = base if base and destinations(base) else ""
    for link in dict.fromkeys(links.split("\n")):
        is_plain = link.startswith(PLAIN)
        if not is_plain:
            if link.startswith(REFRESH):
                link = found[1] if (found := _REFRESH.match(link, 1)) else ""
            if not link or link.startswith((BASE, "#", "cid:", "data:")):
                continue
        budget.spend(5 + (len(link) + len(base)) // 12 + 2 * link.count("&") + 10 * link.count("//"))
        places += (plain_link(link.partition("//")[2]),) if is_plain else destinations(link, base)
