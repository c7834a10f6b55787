"""Whom a mail was for: `Document.recipients`, by which an erasure or a search finds a mailbox's mail."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from streamnb.data.document import FIELD_CHARS, Document
from streamnb.text.senders import addresses

HEADERS = ("delivered-to", "x-original-to", "envelope-to", "to", "cc")
_MOST_READ = 20 * FIELD_CHARS
_NOT_AN_ADDRESS = re.compile(r"[ \t][^\s@]*+(?!@)")


def recipients_of(document: Document) -> str:
    """The recipients' header lines. A mail that an earlier release stored has them only in `headers`."""
    lines = (line for line in document.headers.splitlines() if line.partition(":")[0] in HEADERS)
    return "\n".join((document.recipients, *lines))


def mailboxes(lines: str, *headers: str) -> Iterator[str]:
    """Each way in which a mailbox may be named after the addresses in these headers, in lower case."""
    for line in lines.lower().splitlines():
        name, _, value = line.partition(": ")
        if name in headers:
            yield value.strip()
            for tagged, domain in addresses(value):
                user = tagged.partition("+")[0]
                yield from (f"{tagged}@{domain}", f"{user}@{domain}", user, domain)


def fitted(lines: str) -> str:
    """Too long a list loses its display names, and then whole addresses: half of one could be another."""
    if len(lines) <= FIELD_CHARS:
        return lines
    kept = _NOT_AN_ADDRESS.sub("", f"{lines}\n"[:_MOST_READ])[: FIELD_CHARS + 1]
    return kept[: max(0, *map(kept.rfind, " ,\n"))]


def also_for(lines: str, document: Document) -> Document:
    """Add recipients to a document, and to any mail that it carries, since a label may keep only that one."""
    wrapped, forwarded = (one and also_for(lines, one) for one in (document.wrapped, document.forwarded))
    distinct = dict.fromkeys(filter(None, f"{lines}\n{document.recipients}".split("\n")))
    return replace(document, recipients=fitted("\n".join(distinct)), wrapped=wrapped, forwarded=forwarded)
