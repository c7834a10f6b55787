"""A sender's record: people's labels on a sender's earlier messages are evidence on the next."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.layers.taught import key_of, tally
from streamnb.storage.ledger import Row
from streamnb.text.senders import sender_key

SPAM, HAM = 6.0, 1.5
"""The most log-odds that a record adds, or takes away. Ham counts less, since senders are forged, and
accounts are stolen."""
HALFWAY = 4
"""A record of this many points gives half of that. A moderator's label is 2 points, and a report 1."""
_SPAM_SHIFT = 32


def _key(sender: str | None, tenant: str | None) -> int:
    return key_of(f"{sender}\0{tenant or ''}")


def points_for(row: Row) -> tuple[int, int] | None:
    """Whose record a label goes on, and with how many points. A tenant's labels count only for it."""
    if not row.document.sender or row.auto:
        return None
    return _key(sender_key(row.document.sender), row.tenant), 1 if row.report else 2


class Senders:
    def __init__(self) -> None:
        self.records: Counter[int] = Counter()
        """The points of both classes in one number, which takes half the memory of a pair."""

    def add(self, points: tuple[int, int], label: str, sign: int) -> None:
        tally(self.records, points[0], sign * points[1] << _SPAM_SHIFT * (label == "spam"))

    def evidence(self, senders: Sequence[str], tenants: Sequence[str | None]) -> list[float]:
        """The log-odds that each message's sender adds."""
        added, get = [], self.records.get
        for sender, tenant in zip(senders, tenants, strict=True):
            name = sender_key(sender)
            record = (get(_key(name, None), 0) + (get(_key(name, tenant), 0) if tenant else 0)) if name else 0
            spam, ham = divmod(record, 1 << _SPAM_SHIFT)
            added.append((SPAM * spam - HAM * ham) / (HALFWAY + spam + ham))
        return added

    def dump(self) -> NDArray[np.uint8]:
        keys, records = (np.fromiter(column, np.int64) for column in (self.records, self.records.values()))
        return np.column_stack([keys, records])[keys.argsort()].ravel().view(np.uint8)

    def load(self, dump: NDArray[np.uint8]) -> None:
        numbers = dump.view(np.int64).tolist()
        self.records = Counter(dict(zip(numbers[::2], numbers[1::2], strict=True)))
