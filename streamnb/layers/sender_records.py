"""What moderators have said of each sender. traffic/tenure.py has the rest of their reputation."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from streamnb.layers.taught import tally
from streamnb.text.senders import key_of

SPAM, HAM = 6.0, 1.5
"""The most log-odds that labels add, or take away. Ham counts less, since senders are forged, and accounts
are stolen."""
HALFWAY = 2
"""This many labels give half of that."""
_SPAM_SHIFT = 32


def record_key(account: int, tenant: str | None) -> int:
    """A tenant's labels count only for it."""
    return account and account ^ key_of(tenant or "")


class Senders:
    def __init__(self) -> None:
        self.records: Counter[int] = Counter()
        """The labels of both classes in one number, which takes half the memory of a pair."""

    def add(self, key: int, label: str, sign: int) -> None:
        tally(self.records, key, sign << _SPAM_SHIFT * (label == "spam"))

    def labels(self, account: int, tenant: str | None) -> tuple[int, int]:
        """How many of its messages are labelled spam, and how many ham."""
        get = self.records.get
        own = get(record_key(account, tenant), 0) if tenant else 0
        return divmod(get(record_key(account, None), 0) + own, 1 << _SPAM_SHIFT)

    def evidence(self, account: int, tenant: str | None) -> float:
        """The log-odds that they add to its next message."""
        spam, ham = self.labels(account, tenant)
        return (SPAM * spam - HAM * ham) / (HALFWAY + spam + ham)

    def dump(self) -> NDArray[np.uint8]:
        keys, records = (np.fromiter(column, np.int64) for column in (self.records, self.records.values()))
        return np.column_stack([keys, records])[keys.argsort()].ravel().view(np.uint8)

    def load(self, dump: NDArray[np.uint8]) -> None:
        numbers = dump.view(np.int64).tolist()
        self.records = Counter(dict(zip(numbers[::2], numbers[1::2], strict=True)))
