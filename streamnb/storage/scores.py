"""Verdicts, and the answers to their reviews, counted by whole score. Only where the score decided."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.storage.batched import IN_TENANTS, OF_TENANTS, listed
from streamnb.storage.dashboard_queries import FROM_QUEUE
from streamnb.storage.recent import BY_SCORE, Remembered

HOUR = 3_600_000
FARTHEST = 15
"""A score beyond this counts as this."""

Counts = defaultdict[Any, NDArray[np.int64]]
"""For each key, a number for each score from the lowest up."""

_DECIDED = (*BY_SCORE, "timeout")


class Scores:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def add(self, messages: Iterable[Remembered]) -> None:
        counts = Counter(
            (s.time // HOUR, s.action, _whole(s.score)) for s in messages if s.decided_by in _DECIDED
        )
        query = """INSERT INTO scores VALUES (?, ?, ?, ?)
                    ON CONFLICT (hour, action, score) DO UPDATE SET verdicts = verdicts + excluded.verdicts"""
        self._connection.executemany(query, ((*key, count) for key, count in counts.items()))

    def drop(self, before: int) -> None:
        self._connection.execute("DELETE FROM scores WHERE hour < ?", (before // HOUR,))

    def verdicts(self, since: int, tenants: Collection[str] | None) -> Counts:
        """By action. Those of some tenants are known only as far back as messages are remembered."""
        query = f"SELECT action, score, sum(verdicts) FROM scores WHERE hour >= :since / {HOUR}"
        if tenants is not None:
            query = f"""SELECT iif(decided_by = 'timeout', action, coalesce(given, action)), round(score),
                        count(*) FROM recent WHERE time >= :since AND {IN_TENANTS}
                        AND (decided_by IN {_DECIDED} OR given_by IN {BY_SCORE})"""
        values = {"since": since, "tenants": listed(tenants)}
        return _counts(self._connection.execute(f"{query} GROUP BY 1, 2", values))

    def labels(self, since: int, tenants: Collection[str] | None) -> Counts:
        """The last label on each message, by its action and the label. An audit in the queue is a review."""
        query = f"""
            SELECT iif(json_extract(verdict, '$[3]')
                       AND {FROM_QUEUE}, 'review',
                       json_extract(verdict, '$[2]')), label, round(json_extract(verdict, '$[4]')), count(*)
            FROM (SELECT max(position), label, source, CAST(scored AS TEXT) AS verdict
                  FROM ledger INDEXED BY ledger_scored
                  WHERE scored IS NOT NULL AND NOT report AND time >= :since AND {OF_TENANTS}
                  GROUP BY id, tenant, version)
            WHERE json_extract(verdict, '$[0]') >= :since AND json_extract(verdict, '$[4]') IS NOT NULL
            GROUP BY 1, 2, 3"""
        rows = self._connection.execute(query, {"since": since, "tenants": listed(tenants)})
        return _counts(((action, label), *rest) for action, label, *rest in rows)


def _counts(rows: Iterable[tuple[Any, ...]]) -> Counts:
    counts: Counts = defaultdict(lambda: np.zeros(2 * FARTHEST + 1, np.int64))
    for key, score, count in rows:
        counts[key][FARTHEST + _whole(score)] += count
    return counts


def _whole(score: float) -> int:
    return round(score) if -FARTHEST < score < FARTHEST else FARTHEST if score > 0 else -FARTHEST
