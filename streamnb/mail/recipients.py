"""Keep `Document.recipients`, by which an erasure finds a mailbox's mail, within its bound."""

import re

from msgspec.structs import replace

from streamnb.document import FIELD_CHARS, Document

_MOST_READ = 20 * FIELD_CHARS
_NOT_AN_ADDRESS = re.compile(r"[ \t][^\s@]*+(?!@)")


def fitted(lines: str) -> str:
    """Too long a list loses its display names, and then its last addresses. Half of one could be another."""
    if len(lines) <= FIELD_CHARS:
        return lines
    kept = _NOT_AN_ADDRESS.sub("", f"{lines}\n"[:_MOST_READ])[: FIELD_CHARS + 1]
    return kept[: max(0, *map(kept.rfind, " ,\n"))]


def also_for(lines: str, document: Document) -> Document:
    """With these recipients before its own. So too the mail inside, since a label may keep only that."""
    wrapped, forwarded = (one and also_for(lines, one) for one in (document.wrapped, document.forwarded))
    distinct = dict.fromkeys(filter(None, f"{lines}\n{document.recipients}".split("\n")))
    return replace(document, recipients=fitted("\n".join(distinct)), wrapped=wrapped, forwarded=forwarded)
