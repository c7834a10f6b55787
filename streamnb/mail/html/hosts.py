"""List the hosts that a page's links lead to."""

import re

import numpy as np

from streamnb.compiled import Codes, code_points, kernel, loop
from streamnb.links import hosts_of
from streamnb.mail.budget import Budget
from streamnb.mail.html.tokens import BASE, REFRESH
from streamnb.plain_links import plain_host

_HOST = "\x03"
"""What a line starts with if it holds a host in the place of its link."""
_HOST_MARK, _NEWLINE = f"{_HOST}\n".encode()
_HTTP, _SLASHES = tuple(b"http"), tuple(b"://")
_REFRESH = re.compile(r"""\s*+[\d.]++[\s;,]++(?:url\s*+=\s*+)?["']?([^"']++)""", re.I)


def add_hosts(links: str, hosts: dict[str, None], budget: Budget) -> None:
    """`links` are as `tokenize` lists them. Raises `OverBudgetError`, and keeps what it has added."""
    budget.spend(links.count("\n") + len(links) // 128)
    base = links.partition(BASE)[2].partition("\n")[0] if BASE in links else ""
    base = base if base and hosts_of(base) else ""
    lines = np.empty(len(links), np.uint32)
    size = _shorten_plain(code_points(links), lines)
    for link in dict.fromkeys(lines[:size].tobytes().decode("utf-32-le").split("\n")):
        if link.startswith(_HOST):
            hosts[link[1:].lower()] = None
            continue
        if link.startswith(REFRESH):
            link = found[1] if (found := _REFRESH.match(link, 1)) else ""
        if link and not link.startswith((BASE, "#", "cid:", "data:")):
            budget.spend(15 + (len(link) + len(base)) // 12 + 2 * link.count("&") + 10 * link.count("//"))
            for host in hosts_of(link, base):
                hosts[host] = None


@kernel
def _shorten_plain(links: Codes, out: Codes) -> int:
    """Copy the lines, with `_HOST` and its host in the place of each plain link. Returns the length."""
    n = start = 0
    for end in range(len(links)):
        if links[end] == _NEWLINE:
            n += _shorten(links[start:end], out[n:])
            start = end + 1
    return n


@loop
def _shorten(link: Codes, out: Codes) -> int:
    start = _after_scheme(link)
    size = plain_host(link[start:]) if start else 0
    out[0] = _HOST_MARK
    kept, first = (link[start : start + size], 1) if size else (link, 0)
    for i in range(len(kept)):
        out[np.uint64(first + i)] = kept[i]
    out[first + len(kept)] = _NEWLINE
    return first + len(kept) + 1


@loop
def _after_scheme(link: Codes) -> int:
    """The length of `http://` or `https://` if the link starts with one, or else 0."""
    if len(link) < 8:
        return 0
    colon = 4 + (link[4] == ord("s"))
    found = True
    for i in range(4):
        found &= link[i] == _HTTP[i]
    for i in range(3):
        found &= link[colon + i] == _SLASHES[i]
    return colon + 3 if found else 0
