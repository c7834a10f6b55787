"""Queries for the dashboard: verdicts over time, and the labels that show which of them were wrong."""

from typing import NamedTuple

import msgspec

from streamnb.data.message import Reading
from streamnb.storage.activity import AUDITED
from streamnb.storage.batched import IN_TENANTS, OF_TENANTS
from streamnb.storage.narrowed_queries import NarrowedQueries
from streamnb.storage.remembered import decode_readings

FROM_QUEUE = "(json_extract(verdict, '$[6]') OR source || ':' GLOB 'review:*')"
"""Whether a label was given in the queue, where `verdict` is its `scored` as text. Its source tells, unless
that is an account's name: then `Scored.from_queue` does."""
_FIRST_ACTION = "coalesce(given, action)"


class FirstVerdict(msgspec.Struct, gc=False):
    """A verdict, as it was before any revision."""

    id: str
    tenant: str | None
    version: str
    time: int
    action: str
    reading: Reading | None


class Check(NamedTuple):
    """A label on a message whose verdict was known."""

    position: int
    id: str
    tenant: str | None
    version: str
    label: str
    source: str
    report: bool
    from_queue: bool
    time: int
    """When the message was scored. The other fields that follow are of that verdict too."""
    action: str
    audit: bool
    taken_for: str | None
    """The class that the action implies. Delivered spam is a mistake, even if the model leant to spam."""


class DashboardQueries(NarrowedQueries):
    def activity(self, first_minute: int, step: int) -> list[tuple[int, str, int]]:
        """The verdicts of each action, and the `AUDITED`, in runs of `step` minutes from `first_minute`."""
        query = """SELECT (minute - :first) / :step, action, sum(verdicts) FROM activity
                   WHERE minute >= :first GROUP BY 1, 2"""
        if self.tenants is not None:  # known only as far back as messages are remembered
            query = f"""WITH verdicts AS (
                            SELECT (time / 60000 - :first) / :step AS step, {_FIRST_ACTION} AS action, audit
                            FROM ({_versions("time, given, action, audit", IN_TENANTS)})
                            WHERE time / 60000 >= :first)
                        SELECT step, action, count(*) FROM verdicts GROUP BY 1, 2
                        UNION ALL SELECT step, :audited, count(*) FROM verdicts WHERE audit GROUP BY 1"""
        return self._execute(query, first=first_minute, step=step, audited=AUDITED).fetchall()

    def latest(self, limit: int) -> list[FirstVerdict]:
        """The last verdicts, oldest first. Each version of a message has one."""
        columns = f"number, id, tenant, version, time, {_FIRST_ACTION}, readings"
        query = f"{_versions(columns, OF_TENANTS)} ORDER BY number DESC LIMIT :limit"
        rows = self._execute(query, limit=limit)
        found = [
            FirstVerdict(id, tenant, version, time, action, _first_reading(readings))
            for _, id, tenant, version, time, action, readings in rows
        ]
        return found[::-1]

    def checks(self, multiclass: bool) -> list[Check]:
        """In log order. An id is left out if its one label confirms a verdict outside the audit sample."""
        checks = f"""
            SELECT position, id, tenant, version, label, source, report, {FROM_QUEUE},
                   json_extract(verdict, '$[0]'), action, json_extract(verdict, '$[3]') AS audit,
                   iif(:multiclass OR action = 'review', json_extract(verdict, '$[1]'),
                       iif(action = 'accept', 'ham', 'spam')) AS taken_for
            FROM (SELECT *, CAST(scored AS TEXT) AS verdict,
                         json_extract(CAST(scored AS TEXT), '$[2]') AS action
                  FROM ledger INDEXED BY ledger_scored WHERE scored IS NOT NULL AND {OF_TENANTS})"""
        query = f"""{checks} WHERE id IN (
                        SELECT id FROM ({checks}) WHERE audit OR label IS NOT taken_for
                        UNION ALL SELECT id FROM ledger GROUP BY id HAVING count(*) > 1)
                    ORDER BY position"""
        return list(map(Check._make, self._execute(query, multiclass=multiclass)))

    def count_unmatched(self, since: int) -> int:
        """People's labels that may be complaints, but whose message was not remembered when they came."""
        given = f"time >= :since AND NOT auto AND {OF_TENANTS}"
        query = f"""SELECT (SELECT count(*) FROM parked WHERE {given}) + (SELECT count(*) FROM ledger
                    INDEXED BY ledger_by_source WHERE belief < 0.5 AND {given} AND scored IS NULL)"""
        return int(self._execute(query, since=since).fetchone()[0])

    def oldest_standing(self, label: str) -> int:
        """When the oldest standing label of a class was given."""
        query = """SELECT time FROM ledger INDEXED BY ledger_standing WHERE stands AND label = :label
                   ORDER BY position LIMIT 1"""
        return int(next(self._execute(query, label=label), [0])[0])

    def count_reports(self, since: int) -> dict[str, int]:
        """By label."""
        query = f"""SELECT label, count(*) FROM ledger INDEXED BY ledger_reports
                    WHERE report AND time >= :since AND {OF_TENANTS} GROUP BY label"""
        return dict(self._execute(query, since=since))


def _first_reading(readings: bytes | None) -> Reading | None:
    return next(iter(decode_readings(readings)), None) if readings else None


def _versions(columns: str, condition: str) -> str:
    """A query over both the latest versions of remembered messages and the earlier ones."""
    tables = ("recent", "edited")
    return " UNION ALL ".join(f"SELECT {columns} FROM {table} WHERE {condition}" for table in tables)
