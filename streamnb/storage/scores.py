"""Counts by rounded score, from which engine/losses.py estimates the mistakes.

They cover the verdicts that a score decided, and the labels that moderators gave those messages.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.data.durations import HOUR
from streamnb.storage.batched import IN_TENANTS, OF_TENANTS, listed
from streamnb.storage.dashboard_queries import FROM_QUEUE
from streamnb.storage.ledger_rows import Scored
from streamnb.storage.remembered import BY_SCORE, Remembered
from streamnb.storage.table_base import Table

FARTHEST = 15
"""A score beyond this counts as this."""

Counts = defaultdict[Any, NDArray[np.int64]]
"""For each key, a count for each whole score from -`FARTHEST` up."""

_DECIDED = (*BY_SCORE, "timeout")


class Scores(Table):
    def add(self, messages: Iterable[Remembered]) -> None:
        counts = Counter(
            (s.time // HOUR, s.action, _whole(s.score)) for s in messages if s.decided_by in _DECIDED
        )
        query = """INSERT INTO scores VALUES (?, ?, ?, ?)
                    ON CONFLICT (hour, action, score) DO UPDATE SET verdicts = verdicts + excluded.verdicts"""
        self._execute_many(query, ((*key, count) for key, count in counts.items()))

    def drop(self, before: int) -> None:
        self._execute("DELETE FROM scores WHERE hour < ?", (before // HOUR,))

    def verdicts(self, since: int, tenants: Collection[str] | None) -> Counts:
        """The verdicts by action. For some `tenants`, they reach only as far as messages are remembered."""
        query = f"SELECT action, score, sum(verdicts) FROM scores WHERE hour >= :since / {HOUR}"
        if tenants is not None:
            query = f"""SELECT iif(decided_by = 'timeout', action, coalesce(given, action)), round(score),
                        count(*) FROM recent WHERE time >= :since AND {IN_TENANTS}
                        AND (decided_by IN {_DECIDED} OR given_by IN {BY_SCORE})"""
        values = {"since": since, "tenants": listed(tenants)}
        return _counts(self._execute(f"{query} GROUP BY 1, 2", values))

    def labels(self, since: int, tenants: Collection[str] | None) -> Counts:
        """The last label on each message that is no report, by the verdict's action and the label.

        A message that the queue offered as an audit counts under `review`, whatever its action was.
        """
        time, action, audit, score = map(_scored, ("time", "action", "audit", "score"))
        query = f"""
            SELECT iif({audit} AND {FROM_QUEUE}, 'review', {action}), label, round({score}), count(*)
            FROM (SELECT max(position), label, source, CAST(scored AS TEXT) AS verdict
                  FROM ledger INDEXED BY ledger_scored
                  WHERE scored IS NOT NULL AND NOT report AND time >= :since AND {OF_TENANTS}
                  GROUP BY id, tenant, version)
            WHERE {time} >= :since AND {score} IS NOT NULL
            GROUP BY 1, 2, 3"""
        rows = self._execute(query, {"since": since, "tenants": listed(tenants)})
        return _counts(((action, label), *rest) for action, label, *rest in rows)


def _scored(field: str) -> str:
    """SQL for a field of `verdict`, which is a `Scored` as a JSON array."""
    return f"json_extract(verdict, '$[{Scored.__struct_fields__.index(field)}]')"


def _counts(rows: Iterable[tuple[Any, ...]]) -> Counts:
    counts: Counts = defaultdict(lambda: np.zeros(2 * FARTHEST + 1, np.int64))
    for key, score, count in rows:
        counts[key][FARTHEST + _whole(score)] += count
    return counts


def _whole(score: float) -> int:
    return round(score) if -FARTHEST < score < FARTHEST else FARTHEST if score > 0 else -FARTHEST
