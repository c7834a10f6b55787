"""How many verdicts of each action were given in each minute, for the dashboard."""

from collections import Counter
from collections.abc import Sequence

from streamnb.data.durations import MINUTE
from streamnb.storage.remembered import Remembered
from streamnb.storage.table_base import Table

ACTIVITY_DAYS = 30
"""How long these counts are kept, and those of scores.py."""
AUDITED = "audit"
"""Counted beside the actions: the verdicts that were drawn for the audit sample."""


class Activity(Table):
    def add(self, messages: Sequence[Remembered]) -> None:
        counts: Counter[tuple[int, str]] = Counter((seen.time // MINUTE, seen.action) for seen in messages)
        counts.update((seen.time // MINUTE, AUDITED) for seen in messages if seen.audit)
        query = """INSERT INTO activity VALUES (?, ?, ?)
                   ON CONFLICT (minute, action) DO UPDATE SET verdicts = verdicts + excluded.verdicts"""
        self._execute_many(query, ((*key, count) for key, count in counts.items()))

    def drop(self, before: int) -> None:
        self._execute("DELETE FROM activity WHERE minute < ?", (before // MINUTE,))
