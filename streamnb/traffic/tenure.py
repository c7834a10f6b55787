"""*Tenure*: the good reputation that a sender earns by having messages accepted over time.

Senders are known only by a hash, their `account`.
"""

import threading
from collections.abc import Iterable, Sequence

from streamnb.data.durations import DAY, MINUTE
from streamnb.storage.tenure_rows import Record, TenureRows

POINTS, GAP = 3, 10 * MINUTE
"""A sender has tenure after so many accepted messages, each at least this long after the one before."""
CREDIT = 2.0
"""The log-odds that tenure takes off a score."""
MAX_SENDERS = 200_000
"""Beyond this a quarter are dropped: those without tenure first, and then those silent longest."""
_REFRESH = DAY
"""How often a regular's time is renewed. It only decides who is dropped."""
_NEW = (0, -GAP)


class Tenure:
    """Threads may share it."""

    def __init__(self, records: dict[int, Record]) -> None:
        self._records, self._lock = records, threading.Lock()
        self._unsaved: set[int] = set()

    def has(self, account: int) -> bool:
        return self._records.get(account, _NEW)[0] >= POINTS

    def independent(self, messages: Sequence[tuple[int, int]]) -> int:
        """How many of the messages, each an account and a time, can be judged together.

        That ends before a message whose sender may have gained tenure by the earlier ones. So verdicts are
        the same however the messages are batched.
        """
        hoped: dict[int, Record] = {}
        for at, (account, sent) in enumerate(messages):
            if account and not self.has(account):
                if (record := hoped.get(account) or self._records.get(account, _NEW))[0] >= POINTS:
                    return at
                hoped[account] = _after(record, sent)
        return len(messages)

    def earn(self, accepted: Iterable[tuple[int, int]]) -> None:
        with self._lock:
            for account, sent in accepted:
                if (after := _after(before := self._records.get(account, _NEW), sent)) is not before:
                    self._records[account] = after
                    self._unsaved.add(account)
                    if len(self._records) > MAX_SENDERS:
                        self._drop(sorted(self._records, key=self._records.__getitem__)[: MAX_SENDERS // 4])

    def erase(self, accounts: Iterable[int]) -> None:
        with self._lock:
            self._drop(accounts)

    def _drop(self, accounts: Iterable[int]) -> None:
        for account in accounts:
            self._records.pop(account, None)
            self._unsaved.add(account)

    def save(self, rows: TenureRows) -> None:
        if self._unsaved:
            with self._lock:
                changed, self._unsaved = {a: self._records.get(a) for a in self._unsaved}, set()
            rows.put(changed)


def _after(record: Record, sent: int) -> Record:
    points, last = record
    return (
        (min(points + 1, POINTS), sent) if sent >= last + (GAP if points < POINTS else _REFRESH) else record
    )
