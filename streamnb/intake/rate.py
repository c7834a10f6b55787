"""The limit on how fast each source may label."""

import math
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable, Mapping

from streamnb.errors import RateError
from streamnb.ledger.entries import DEFAULT_SOURCE, Delete, Feedback, Forget, Label, Ruling


def by_source(entries: Iterable[Feedback]) -> Counter[str]:
    """How many of the entries each source gave. Deletions have no source, and are not limited."""
    return Counter(_source(entry) or DEFAULT_SOURCE for entry in entries if not isinstance(entry, Delete))


def _source(entry: Label | Forget | Ruling) -> str | None:
    if isinstance(entry, Ruling):
        return entry.rule.source
    return entry.source if isinstance(entry, Label) else entry.reporter


class LabelRate:
    """Each source may spend a minute's labels at once, and earns them back evenly. 0 is no limit."""

    def __init__(self, per_minute: int) -> None:
        self._limit = per_minute
        self._lock = threading.Lock()
        self._spent: OrderedDict[str, tuple[float, float]] = OrderedDict()
        """How many labels each source had spent, and when: the longest idle first."""

    def spend(self, labels: Mapping[str, int], now: float) -> None:
        """Count the labels of every source, or raise `RateError` and count none. `now` is in seconds."""
        if not self._limit:
            return
        with self._lock:
            while self._spent and next(iter(self._spent.values()))[1] <= now - 60:
                self._spent.popitem(last=False)
            totals = {source: self._owed(source, now) + count for source, count in labels.items()}
            for source, total in totals.items():
                limit = f"the source {source[:100]!r} may give {self._limit:,} labels a minute"
                if labels[source] > self._limit:
                    raise RateError(f"{limit}, and this batch alone has more; none was learned", None)
                if total > self._limit:
                    wait = math.ceil((total - self._limit) * 60 / self._limit)
                    raise RateError(f"{limit}; none was learned, so send them again in {wait} s", wait)
            for source, total in totals.items():
                self._spent[source] = (total, now)
                self._spent.move_to_end(source)

    def refund(self, labels: Mapping[str, int]) -> None:
        """Give back what was spent on labels that could not be stored."""
        with self._lock:
            for source in labels.keys() & self._spent.keys():
                spent, then = self._spent[source]
                self._spent[source] = (spent - labels[source], then)

    def _owed(self, source: str, now: float) -> float:
        """The labels that a source has spent and not yet earned back."""
        spent, then = self._spent.get(source, (0, now))
        return max(spent - abs(now - then) * self._limit / 60, 0)
