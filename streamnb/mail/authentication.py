"""For which domains a trusted mail server vouches, by its Authentication-Results (RFC 8601).

The `authres` library refuses Microsoft 365's header, which names no server, and overflows the stack on
deeply nested comments.
"""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from streamnb.text.senders import organisation_of

UNNAMED = "unnamed"
"""Stands for a server that leaves its name out, as Microsoft 365 does."""

_WITH_ONE_HEADER = (UNNAMED, "mx.google.com")
"""These servers put all results in one header, and Gmail has the sender's own headers right below it."""
_HEAD_BYTES = 65_536
"""How much of a mail is searched. Servers put their header at the top."""
_BLANK_LINE = re.compile(rb"\n\r?\n")
_TRACE = re.compile(
    rb"^(?:received|(authentication-results))[ \t]*+:(.*+(?:\n[ \t].*+)*+)\n(?![ \t]|\Z)", re.I | re.M
)
_PIECE = re.compile(r'\\.|[()"]|[^\\()"]++', re.S)
_SYNTAX = re.compile(r"[\s;=()]")
_PROPERTY = re.compile(r"(?<!\S)([\w./-]++)\s*+=\s*+(\S*+)", re.A)
_NAMING = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}
"""The properties in which each method names the domain that it has checked."""


class Checked(NamedTuple):
    passed: set[str]
    """The organisations for which DMARC, DKIM or SPF has passed."""
    forged: bool
    """Whether DMARC has failed, so that the From is not what it says."""

    def vouches(self, domain: str) -> bool:
        """Whether a check has passed for the domain's organisation, as in DMARC's relaxed alignment."""
        return bool(self.passed and domain) and organisation_of(domain) in self.passed


def checked_by(servers: Collection[str], raw: bytes, arriving: bool = False) -> Checked | None:
    """What the trusted `servers` have checked, or None if the mail has no header of theirs.

    Each of a server's checkers adds a header of its own, and for each method the topmost counts. An
    `arriving` mail has no Received yet between those headers and the sender's, so only its first is read.
    """
    passed, forged, seen = set(), False, set[str]()
    if not (headers := list(islice(_trusted(raw, servers), 1 if arriving else None))):
        return None
    for header in headers:
        results = [found for result in header if (found := _PROPERTY.findall(result))]
        above = seen.copy()
        for (name, result), *properties in results:
            seen.add(method := name.partition("/")[0])
            forged |= (method, result) == ("dmarc", "fail")
            named = next((value for name, value in properties if name in _NAMING.get(method, ())), "")
            if result == "pass" and method not in above and "." in (domain := named.rpartition("@")[2]):
                passed.add(organisation_of(domain))
    return Checked(passed, forged)


def _trusted(raw: bytes, servers: Collection[str]) -> Iterator[list[str]]:
    """The results of the topmost header of one of the `servers`, and of their others down to the next
    Received. The sender may have written any below that."""
    head, begun, topmost = _BLANK_LINE.split(raw[:_HEAD_BYTES], maxsplit=1)[0] + b"\n.", False, True
    for has_results, value in _TRACE.findall(head):
        if not has_results:
            if begun:
                return
            continue
        first, *results = _bare(value.decode("latin-1").lower()).split(";")
        server = next(iter(first.split()), "")
        if "=" in first:
            server, results = UNNAMED, [first, *results]
        if server not in servers:
            server = server.partition("/")[0]  # OpenDKIM and OpenDMARC can add `/JOBID`
        if server in servers and (topmost or server != UNNAMED):
            begun = True
            yield results
            if server in _WITH_ONE_HEADER:
                return
        topmost = False


def _bare(value: str) -> str:
    """Without comments, and with each quoted string as one word: a server copies the sender's words there.

    Some servers do not escape those words. Where they may have opened or closed a comment, the rest counts
    as a failure.
    """
    kept, depth, quoted = [" "], 0, False
    for piece in _PIECE.findall(value):
        if piece == '"':
            quoted = not quoted
        elif piece in "()" and not quoted:
            if not depth:  # `shop.example(.evil.example` is not `shop.example`
                kept.append("_" if "." in kept[-1].rpartition("=")[2] and kept[-1][-1] not in "; \t" else " ")
            depth += 1 if piece == "(" else -1
            if depth < 0:
                break
        elif piece in "()" and depth:
            break
        elif not depth:
            kept.append("_" if piece[0] == "\\" else _SYNTAX.sub("_", piece) if quoted else piece)
    return "".join(kept) + ("; dmarc=fail" if depth or quoted else "")
