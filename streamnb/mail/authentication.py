"""Whether a trusted mail server vouches for a mail's From, by its Authentication-Results (RFC 8601)."""

import re
from collections.abc import Collection

_HEAD_BYTES = 65_536
"""Servers put the header on top."""
_BLANK_LINE = re.compile(rb"\n\r?\n")
_RESULTS = re.compile(rb"^authentication-results[ \t]*+:(.*+(?:\n[ \t].*+)*+)\n(?![ \t]|\Z)", re.I | re.M)
_PIECE = re.compile(r'\\.|[()"]|[^\\()"]++', re.S)
_PROPERTY = re.compile(r"(?<!\S)([\w./-]++)\s*+=\s*+(\S*+)")


def vouches(raw: bytes, servers: Collection[str], domain: str) -> bool:
    """Only the topmost header of one of the `servers` counts: the sender may have written any below it."""
    head = _BLANK_LINE.split(raw[:_HEAD_BYTES], maxsplit=1)[0] + b"\n."
    for value in _RESULTS.findall(head) if domain else ():
        server, *results = _bare(value.decode("latin-1").lower()).split(";")
        if next(iter(server.split()), "") in servers:
            return _passes([_PROPERTY.findall(result) for result in results], domain)
    return False


def _bare(value: str) -> str:
    """Without comments and quoted strings, into which a server copies the sender's own words."""
    kept, depth, quoted = [], 0, False
    for piece in _PIECE.findall(value):
        if piece == '"' and not depth:
            quoted = not quoted
        elif piece in "()" and not quoted:
            depth = max(depth + (1 if piece == "(" else -1), 0)
        elif not depth and not quoted and piece[0] != "\\":
            kept.append(piece)
    return "".join(kept)


def _passes(results: list[list[tuple[str, str]]], domain: str) -> bool:
    """A pass counts only if it is for the From's domain, and DMARC has not failed."""
    named = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}
    passed = False
    for (method, result), *properties in filter(None, results):
        method = method.partition("/")[0]
        if (method, result) == ("dmarc", "fail"):
            return False
        value = next((value for name, value in properties if name in named.get(method, ())), "")
        signer = value.rpartition("@")[2]
        passed |= result == "pass" and "." in signer and f".{domain}".endswith(f".{signer}")
    return passed
