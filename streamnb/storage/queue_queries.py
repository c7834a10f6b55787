"""Queries for what waits in the review queue. A message is open until a moderator labels its version."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from streamnb.storage.batched import IN_TENANTS, OF_TENANTS, listed
from streamnb.storage.ledger_rows import Row, Rows
from streamnb.storage.narrowed_queries import NarrowedQueries
from streamnb.storage.remembered import COLUMNS, Remembered

# An earlier release's verdict on Kafka has no version, so a label on any version counts for it.
_SAME_VERSION = """ledger.id = recent.id AND (ledger.tenant IS NULL OR ledger.tenant IS recent.tenant)
    AND recent.version IN ('', ledger.version)"""
_SETTLED = f"EXISTS (SELECT 1 FROM ledger WHERE {_SAME_VERSION} AND NOT auto AND NOT report)"
_OPEN = f"document IS NOT NULL AND {OF_TENANTS} AND NOT {_SETTLED}"
_HELD = f"action = 'review' AND {_OPEN}"
_HELD_IN_WAVES = f"recent INDEXED BY recent_by_wave WHERE {_HELD}"
_WANTED = "number NOT IN (SELECT value FROM json_each(:without))"


class Current(NamedTuple):
    """The latest version of a remembered message."""

    id: str
    tenant: str | None
    version: str
    number: int
    settled: bool


def is_appeal(label: str, action: str) -> bool:
    """Whether a user's report with this label is an appeal against an action."""
    return label != "spam" and action != "accept"


class Disputed(NamedTuple):
    """An open message with a standing report that asks for another action than it has."""

    number: int
    action: str
    score: float
    wave: str | None
    """The wave that it is held with, if any."""
    reports: list[Row]
    """All that stand, of either class."""

    @property
    def reporters(self) -> set[str]:
        return {row.source for row in self.reports if row.label == "spam"}

    @property
    def appeal(self) -> bool:
        return any(is_appeal(row.label, self.action) for row in self.reports)


class HeldWave(NamedTuple):
    id: str
    first: int
    """The number of its oldest open copy."""
    copies: int


class Backlog(NamedTuple):
    """The queue's items of one kind."""

    items: int
    since: int | None
    """When the oldest began to wait."""


class QueueQueries(NarrowedQueries):
    def held(
        self, limit: int, without: Collection[int], wave: str | None = None, audit: bool = False
    ) -> list[Remembered]:
        """Open held messages, least confident first, less the numbers in `without`.

        They are those of a `wave`, or else those of no wave that are inside or outside the `audit` sample.
        """
        alone = f"recent INDEXED BY recent_to_review WHERE {_HELD} AND audit = :audit"
        query = f"""SELECT {COLUMNS} FROM {_HELD_IN_WAVES if wave else alone}
                    AND wave {"=" if wave else "IS"} :wave AND {_WANTED} ORDER BY confidence LIMIT :limit"""
        found = self._execute(query, limit=limit, without=listed(without), wave=wave, audit=audit)
        return list(map(Remembered.from_row, found))

    def count_uncertain(self, at_most: int, without: Collection[int]) -> Backlog:
        """The `held` messages that are in no wave and not in the audit sample."""
        query = f"""SELECT count(*), min(held) FROM (
                        SELECT held FROM recent INDEXED BY recent_held
                        WHERE held > 0 AND NOT audit AND wave IS NULL AND {_WANTED} AND {_HELD}
                        ORDER BY held LIMIT :limit)"""
        return Backlog(*self._execute(query, limit=at_most, without=listed(without)).fetchone())

    def disputed(self, reports: int) -> list[Disputed]:
        """By the last so many standing `reports`, oldest first."""
        query = f"""
            SELECT number, action, score, iif(action = 'review', wave, NULL), json_group_array(position)
            FROM (SELECT position, id, tenant, version, label FROM ledger INDEXED BY ledger_standing_reports
                  WHERE report AND stands AND (tenant IS NULL OR {OF_TENANTS})
                  ORDER BY position DESC LIMIT :limit) AS ledger
            CROSS JOIN recent INDEXED BY recent_by_id ON {_SAME_VERSION}
            WHERE deleted IS NULL AND (:tenants IS NULL OR recent.{IN_TENANTS})
            GROUP BY number
            HAVING max(action != iif(ledger.label = 'spam', 'reject', 'accept')) AND NOT {_SETTLED}
            ORDER BY number"""
        found = [(seen, msgspec.json.decode(own)) for *seen, own in self._execute(query, limit=reports)]
        rows = Rows(self._connection).at({position for _, own in found for position in own})
        return [Disputed._make((*seen, [rows[position] for position in own])) for seen, own in found]

    def held_waves(self) -> list[HeldWave]:
        """The waves with open copies in review, the largest first."""
        query = f"""SELECT wave, min(number), count(*) FROM {_HELD_IN_WAVES} AND wave IS NOT NULL
                    GROUP BY wave ORDER BY 3 DESC, 2"""
        return list(map(HeldWave._make, self._execute(query)))

    def count_held_waves(self) -> Backlog:
        """It reads only the first open copy of each, so a large wave costs little."""
        query = f"""SELECT count(since), min(since) FROM (
                        SELECT (SELECT held FROM {_HELD_IN_WAVES} AND wave = name
                                ORDER BY number LIMIT 1) AS since
                        FROM (SELECT DISTINCT wave AS name FROM recent WHERE wave IS NOT NULL))"""
        return Backlog(*self._execute(query).fetchone())

    def held_copies(self, wave: str, limit: int) -> list[Remembered]:
        """The oldest of each tenant in turn."""
        query = f"""SELECT {COLUMNS} FROM recent WHERE number IN (
                        SELECT number FROM {_HELD_IN_WAVES} AND wave = :wave
                        ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY number), number LIMIT :limit)
                    ORDER BY number"""
        return list(map(Remembered.from_row, self._execute(query, wave=wave, limit=limit)))

    def open_audits(self) -> list[tuple[int, str, int]]:
        """The number, id and time of each open message of the audit sample."""
        query = f"SELECT number, id, time FROM recent INDEXED BY recent_to_audit WHERE audit AND {_OPEN}"
        return self._execute(query).fetchall()

    def holds(self, source: str) -> dict[int, bool]:
        """For the number of each message whose hold has not ended, whether this source has labelled it."""
        query = f"""SELECT number, EXISTS (SELECT 1 FROM ledger INDEXED BY ledger_by_id
                    WHERE {_SAME_VERSION} AND source = :source) FROM recent WHERE held > 0"""
        return dict(self._execute(query, source=source))

    def current(self, ids: Collection[str]) -> Iterator[Current]:
        """The messages that have any of these ids."""
        query = f"""SELECT id, tenant, version, number, {_SETTLED} FROM recent
                    WHERE id IN (SELECT value FROM json_each(:ids)) AND deleted IS NULL AND {OF_TENANTS}"""
        return map(Current._make, self._execute(query, ids=listed(ids)))

    def count_remembered(self) -> int:
        """It needs `tenants`."""
        return int(self._execute(f"SELECT count(*) FROM recent WHERE {IN_TENANTS}").fetchone()[0])
