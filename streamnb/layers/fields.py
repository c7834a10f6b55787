"""Keep the mere presence of a field from coming to mean a class.

If only spam reports carry `features`, or a sender, every value of it is seen in spam alone. So one-sided
feedback hides such a field from the model until the other class's labels have it too.
"""

from msgspec.structs import replace

from streamnb.document import Document
from streamnb.features.extraction import extract
from streamnb.features.sketch import Hashed
from streamnb.models.base import SPAM_CLASSES

_FIELDS = {"subject": "", "sender": "", "headers": "", "features": None}
"""The optional fields of a document, and their empty values. In a set of them, each has a bit."""
_RARE = 10
"""A field is hidden if fewer than one in this many labels of the other class have it."""

Stored = list[tuple[tuple[str, int], int]]


def fields_of(d: Document) -> int:
    return bool(d.subject) | bool(d.sender) << 1 | bool(d.headers) << 2 | bool(d.features) << 3


def without(x: Hashed, hidden: int) -> Hashed:
    """The sketch stays, since near-copies are still known by it."""
    emptied = {name: empty for bit, (name, empty) in enumerate(_FIELDS.items()) if hidden >> bit & 1}
    return replace(x, features=extract([replace(x.document, **emptied)])[0])


class Fields:
    """How many labels of each class have shown the model each set of fields."""

    def __init__(self, stored: Stored | None = None) -> None:
        self._counts = dict(stored or ())

    def add(self, label: str, fields: int, sign: int) -> None:
        self._counts[label, fields] = self._counts.get((label, fields), 0) + sign

    def to_hide(self, label: str, fields: int) -> int:
        other = SPAM_CLASSES[label == "ham"]
        theirs = [(shown, count) for (name, shown), count in self._counts.items() if name == other]
        total = sum(count for _, count in theirs)
        rare = (
            bit
            for bit in range(len(_FIELDS))
            if _RARE * sum(count for shown, count in theirs if shown >> bit & 1) < total
        )
        return fields & sum(1 << bit for bit in rare)

    def dump(self) -> Stored:
        return sorted(item for item in self._counts.items() if item[1])
