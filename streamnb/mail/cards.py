"""Read the words of an invitation (iCalendar) or a contact (vCard), which share their syntax."""

import re
from contextlib import suppress

from streamnb.mail.work_limit import Budget, OverBudgetError

_FOLD = re.compile(rb"\r?\n[ \t]")
_BEGIN = re.compile(r"^BEGIN:V", re.I | re.M)
_SHOWN = re.compile(
    r"""^(?:\w++\.)?(summary|description|x-alt-desc|location|comment|url|attach|organizer|fn|org|title|note)
        ((?:;(?:[^":\n]++|"[^"\n]*+")*+)?):(.++)""",
    re.I | re.M | re.X,
)
_COMMON_NAME = re.compile(r';cn=(?:"([^"]*+)|([^;]*+))', re.I)


def unfold(data: bytes) -> bytes:
    """Join continued lines. This comes before the charset, since a line may end inside a character."""
    return _FOLD.sub(b"", data)


def read_card(source: str, budget: Budget) -> tuple[str, str]:
    """The text of the fields that a program shows, and any description in HTML."""
    if not _BEGIN.search(source):
        return source, ""
    texts: dict[str, None] = {}  # A recurring event repeats its fields for each exception.
    pages = []
    with suppress(OverBudgetError):
        for found in _SHOWN.finditer(source):
            budget.spend(3)
            name, parameters, value = found[1].lower(), found[2], _unescape(found[3])
            if name == "x-alt-desc":
                pages.append(value)
            elif name == "organizer":
                if person := _COMMON_NAME.search(parameters):
                    texts[person[1] or person[2] or ""] = None
            elif "encoding=b" not in parameters.lower():  # which is a file, in base64
                texts[value] = None
    return "\n".join(texts), "\n".join(pages)


def _unescape(value: str) -> str:
    value = value.replace("\0", "").replace("\\\\", "\0").replace("\\n", "\n").replace("\\N", "\n")
    return value.replace("\\,", ",").replace("\\;", ";").replace("\0", "\\")
