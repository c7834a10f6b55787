"""The queries behind the review page. They only read."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from streamnb.storage.recent import COLUMNS, Sighting

# No person has labelled the message. A machine's label leaves the decision open.
_OPEN = "NOT EXISTS (SELECT 1 FROM ledger WHERE ledger.id = recent.id AND NOT ledger.auto)"
_UNCERTAIN = f"""recent INDEXED BY recent_to_review
    WHERE action = 'review' AND NOT audit AND document IS NOT NULL AND {_OPEN}"""


class SourceCounts(NamedTuple):
    source: str
    labels: int
    standing: int
    auto: int
    judged: int
    disagreed: int
    last: int


class Checked(NamedTuple):
    """A remembered message that a person has labelled."""

    number: int
    time: int
    audit: bool
    wrong: bool
    """Whether the latest such label contradicts the verdict."""
    source: str
    """Who labelled it first."""


class ReviewQueries:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def uncertain(self, limit: int) -> list[Sighting]:
        """Open messages that went to review, least confident first, less those of the audit sample."""
        query = f"SELECT {COLUMNS} FROM {_UNCERTAIN} ORDER BY confidence LIMIT ?"
        return list(map(Sighting.from_row, self._execute(query, (limit,))))

    def count_uncertain(self, at_most: int) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM {_UNCERTAIN} LIMIT ?)"
        return int(self._execute(query, (at_most,)).fetchone()[0])

    def open_audits(self) -> list[str]:
        """The ids of the audit sample's open messages."""
        query = f"""SELECT id FROM recent INDEXED BY recent_to_audit
                    WHERE audit AND document IS NOT NULL AND {_OPEN}"""
        return [id for (id,) in self._execute(query)]

    def sources(self) -> Iterator[SourceCounts]:
        query = """SELECT source, count(*), count(applied), sum(auto), count(belief),
                          coalesce(sum(belief < 0.5), 0), max(time)
                   FROM ledger INDEXED BY ledger_by_source GROUP BY source"""
        return map(SourceCounts._make, self._execute(query))

    def sampled_labels(self, size: int) -> list[tuple[str, str, bytes]]:
        """The source, label and sketch of the last `size` rows and about as many others, in log order."""
        # Positions are scrambled, so that sources that take turns are all sampled.
        query = """SELECT source, label, sketch FROM ledger WHERE position IN (
                       SELECT position FROM ledger INDEXED BY ledger_by_id
                       WHERE position > (SELECT max(position) FROM ledger) - :size
                          OR position * 40503 % 65536 < 65536 * :size / (SELECT count(*) FROM ledger))
                   ORDER BY position"""
        return self._execute(query, {"size": size}).fetchall()

    def disagreements(self, last: int) -> list[tuple[str, int, bool]]:
        """The source and time of the last labels, and whether each disagreed with the model, in order."""
        query = """SELECT source, time, belief < 0.5 FROM ledger
                   WHERE position > (SELECT max(position) FROM ledger) - ? AND belief IS NOT NULL
                   ORDER BY position"""
        return self._execute(query, (last,)).fetchall()

    def activity(self, first_minute: int, step: int) -> list[tuple[int, str, int]]:
        """The verdicts of each action in each run of `step` minutes, numbered from `first_minute`."""
        query = """SELECT (minute - :first) / :step, action, sum(verdicts) FROM activity
                   WHERE minute >= :first GROUP BY 1, 2"""
        return self._execute(query, {"first": first_minute, "step": step}).fetchall()

    def checked(self) -> list[Checked]:
        """In the order in which they were scored."""
        query = """
            SELECT recent.number, recent.time, recent.audit, recent.label IS NOT latest.label, first.source
            FROM (SELECT number, min(position) AS earliest, max(position) AS last
                  FROM recent CROSS JOIN ledger USING (id) WHERE NOT auto GROUP BY recent.id) AS labelled
            JOIN recent USING (number)
            JOIN ledger AS first ON first.position = earliest
            JOIN ledger AS latest ON latest.position = last
            ORDER BY recent.number"""
        return list(map(Checked._make, self._execute(query)))

    def audit_times(self, since: int) -> list[int]:
        query = "SELECT time FROM recent INDEXED BY recent_to_audit WHERE audit AND time >= ?"
        return [time for (time,) in self._execute(query, (since,))]

    def numbers(self) -> range:
        """The numbers that remembered messages have. An id that was scored again leaves a gap."""
        query = "SELECT (SELECT min(number) FROM recent), (SELECT max(number) FROM recent)"
        first, last = self._execute(query).fetchone()
        return range(0) if first is None else range(first, last + 1)

    def review_numbers(self, first: int) -> list[int]:
        query = (
            "SELECT number FROM recent INDEXED BY recent_to_review WHERE action = 'review' AND number >= ?"
        )
        return [number for (number,) in self._execute(query, (first,))]

    def time_at(self, number: int) -> int:
        """When the first message with at least this number was scored."""
        query = "SELECT time FROM recent WHERE number >= ? ORDER BY number LIMIT 1"
        return int(self._execute(query, (number,)).fetchone()[0])
