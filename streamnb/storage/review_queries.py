"""The queries behind the review page. They only read."""

import sqlite3
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec

from streamnb.data.message import Reading
from streamnb.storage.batched import IN_TENANTS, OF_TENANTS, listed
from streamnb.storage.ledger_rows import EditKey, Row, Rows, Scored, decode_scored
from streamnb.storage.recent import AUDITED, COLUMNS, Remembered, decode_readings

_GIVEN = "coalesce(given, action)"
# A label is on this version of the message. An earlier release's verdict on Kafka has no version.
_ON_IT = """ledger.id = recent.id AND (ledger.tenant IS NULL OR ledger.tenant IS recent.tenant)
    AND recent.version IN ('', ledger.version)"""
# A moderator has labelled it. A machine's label or a report leaves the decision open.
_SETTLED = f"EXISTS (SELECT 1 FROM ledger WHERE {_ON_IT} AND NOT auto AND NOT report)"
_OPEN = f"{OF_TENANTS} AND NOT {_SETTLED}"
_UNCERTAIN = f"""action = 'review' AND NOT audit AND wave IS NULL AND document IS NOT NULL
    AND number NOT IN (SELECT value FROM json_each(:without)) AND {_OPEN}"""
_HELD = f"recent INDEXED BY recent_by_wave WHERE action = 'review' AND document IS NOT NULL AND {_OPEN}"


class Current(NamedTuple):
    """The latest version of a remembered message."""

    id: str
    tenant: str | None
    version: str
    number: int
    settled: bool


class Given(NamedTuple):
    """A verdict, as it was before any revision."""

    number: int
    id: str
    tenant: str | None
    version: str
    time: int
    action: str
    reading: Reading | None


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


class Audit(NamedTuple):
    """A message of the audit sample."""

    id: str
    time: int


class Sampled(NamedTuple):
    """A label, as much as a second opinion needs of it."""

    source: str
    label: str
    sketch: bytes
    time: int
    tenant: str | None
    stands: bool


class Check(NamedTuple):
    """A label on a message whose verdict was known."""

    position: int
    id: str
    tenant: str | None
    version: str
    label: str
    source: str
    report: bool
    scored: Scored


class ReviewQueries:
    """Those about messages are narrowed to some `tenants`, if those are given."""

    def __init__(self, connection: sqlite3.Connection, tenants: Collection[str] | None = None) -> None:
        self._connection, self.tenants = connection, tenants

    def _execute(self, query: str, **values: object) -> sqlite3.Cursor:
        return self._connection.execute(query, {"tenants": listed(self.tenants), **values})

    def uncertain(self, limit: int, without: Collection[int]) -> list[Remembered]:
        """Open messages that went to review, least confident first, less those of the audit sample."""
        query = f"""SELECT {COLUMNS} FROM recent INDEXED BY recent_to_review WHERE {_UNCERTAIN}
                    ORDER BY confidence LIMIT :limit"""
        return list(map(Remembered.from_row, self._execute(query, limit=limit, without=listed(without))))

    def count_uncertain(self, at_most: int, without: Collection[int]) -> Backlog:
        query = f"""SELECT count(*), min(held) FROM (SELECT held FROM recent INDEXED BY recent_held
                    WHERE held > 0 AND {_UNCERTAIN} ORDER BY held LIMIT :limit)"""
        return Backlog(*self._execute(query, limit=at_most, without=listed(without)).fetchone())

    def disputed(self, reports: int) -> list[Disputed]:
        """By the last so many standing `reports`, oldest first."""
        query = f"""
            SELECT number, action, score, iif(action = 'review', wave, NULL), json_group_array(position)
            FROM (SELECT position, id, tenant, version, label FROM ledger INDEXED BY ledger_standing_reports
                  WHERE report AND stands AND (tenant IS NULL OR {OF_TENANTS})
                  ORDER BY position DESC LIMIT :limit) AS ledger
            CROSS JOIN recent INDEXED BY recent_by_id ON {_ON_IT}
            WHERE deleted IS NULL AND (:tenants IS NULL OR recent.{IN_TENANTS})
            GROUP BY number
            HAVING max(action != iif(ledger.label = 'spam', 'reject', 'accept')) AND NOT {_SETTLED}
            ORDER BY number"""
        found = [(seen, msgspec.json.decode(own)) for *seen, own in self._execute(query, limit=reports)]
        rows = Rows(self._connection).at({position for _, own in found for position in own})
        return [Disputed._make((*seen, [rows[position] for position in own])) for seen, own in found]

    def held_waves(self) -> list[HeldWave]:
        """The waves with open copies in review, the largest first."""
        query = f"""SELECT wave, min(number), count(*) FROM {_HELD} AND wave IS NOT NULL
                    GROUP BY wave ORDER BY 3 DESC, 2"""
        return list(map(HeldWave._make, self._execute(query)))

    def count_held_waves(self) -> Backlog:
        """It reads only the first open copy of each, so a large wave costs little."""
        query = f"""SELECT count(since), min(since) FROM (
                        SELECT (SELECT held FROM {_HELD} AND wave = name ORDER BY number LIMIT 1) AS since
                        FROM (SELECT DISTINCT wave AS name FROM recent WHERE wave IS NOT NULL))"""
        return Backlog(*self._execute(query).fetchone())

    def held_copies(self, wave: str, limit: int) -> list[Remembered]:
        """The oldest of each tenant in turn."""
        query = f"""SELECT {COLUMNS} FROM recent WHERE number IN (SELECT number FROM {_HELD} AND wave = :wave
                    ORDER BY row_number() OVER (PARTITION BY tenant ORDER BY number), number LIMIT :limit)
                    ORDER BY number"""
        return list(map(Remembered.from_row, self._execute(query, wave=wave, limit=limit)))

    def open_audits(self) -> dict[int, Audit]:
        """The audit sample's open messages, by number."""
        query = f"""SELECT number, id, time FROM recent INDEXED BY recent_to_audit
                    WHERE audit AND document IS NOT NULL AND {_OPEN}"""
        return {number: Audit(id, time) for number, id, time in self._execute(query)}

    def unanswered(
        self, limit: int, without: Collection[int], wave: str | None = None, audit: bool = False
    ) -> list[Remembered]:
        """Held messages that no moderator has labelled, least confident first: those of a wave, or else
        those inside or outside the audit sample."""
        kind = "recent_by_wave WHERE" if wave else "recent_to_review WHERE audit = :audit AND"
        query = f"""SELECT {COLUMNS} FROM recent INDEXED BY {kind} wave {"=" if wave else "IS"} :wave
                    AND action = 'review' AND document IS NOT NULL AND version != ''
                    AND number NOT IN (SELECT value FROM json_each(:without))
                    AND NOT {_SETTLED}
                    ORDER BY confidence LIMIT :limit"""
        found = self._execute(query, limit=limit, without=listed(without), wave=wave, audit=audit)
        return list(map(Remembered.from_row, found))

    def holds(self, source: str) -> dict[int, bool]:
        """For the number of each message whose time of holding is not over, whether a source labelled it."""
        query = f"""SELECT number, EXISTS (SELECT 1 FROM ledger INDEXED BY ledger_by_id
                    WHERE {_ON_IT} AND source = :source) FROM recent WHERE held > 0"""
        return dict(self._execute(query, source=source))

    def last_numbered(self, source: str, prefix: str) -> int:
        """The highest number that follows this prefix in the undo keys of a source, or 0."""
        query = """SELECT max(CAST(substr(undo_key, length(:prefix) + 1) AS INTEGER)) FROM ledger
                   WHERE source = :source AND undo_key GLOB :prefix || '*'"""
        return int(self._execute(query, source=source, prefix=prefix).fetchone()[0] or 0)

    def second_looks(self, source: str, since: int) -> list[tuple[str, list[Row]]]:
        """Each label of a source since a time, with the labels of people on the same text, in log order."""
        query = """SELECT label, (
                       SELECT json_group_array(position) FROM ledger INDEXED BY ledger_by_id
                       WHERE id = own.id AND version = own.version AND (tenant IS NULL OR tenant = own.tenant)
                       AND NOT auto)
                   FROM ledger AS own WHERE source = :source AND time >= :since AND """
        found = self._execute(query + OF_TENANTS, source=source, since=since).fetchall()
        rows = Rows(self._connection)
        return [
            (own, [] if at == "[]" else [*rows.at(msgspec.json.decode(at)).values()]) for own, at in found
        ]

    def current(self, ids: Collection[str]) -> Iterator[Current]:
        """The messages that have any of these ids."""
        query = f"""SELECT id, tenant, version, number, {_SETTLED} FROM recent
                    WHERE id IN (SELECT value FROM json_each(:ids)) AND deleted IS NULL AND {OF_TENANTS}"""
        return map(Current._make, self._execute(query, ids=listed(ids)))

    def sources(self) -> list[tuple[Any, ...]]:
        """Each source's name, its counts in the order of the query, and the time of its last entry."""
        query = """
            SELECT source, sum(labels), sum(standing), sum(auto), sum(judged), sum(disagreed),
                   sum(reports), sum(parked), sum(rules), max(last) FROM (
                SELECT source, count(*) AS labels, count(stands) AS standing, sum(auto) AS auto,
                       count(belief) AS judged, coalesce(sum(belief < 0.5), 0) AS disagreed,
                       0 AS reports, 0 AS parked, 0 AS rules, max(time) AS last
                    FROM ledger INDEXED BY ledger_by_source GROUP BY source
                UNION ALL SELECT source, 0, 0, 0, 0, 0, count(*), 0, 0, 0
                    FROM ledger INDEXED BY ledger_reports WHERE report GROUP BY source
                UNION ALL SELECT source, 0, 0, 0, 0, 0, 0, count(*), 0, max(time) FROM parked GROUP BY source
                UNION ALL SELECT source, 0, 0, 0, 0, 0, 0, 0, count(*), max(time) FROM rules GROUP BY source)
            GROUP BY source"""
        return self._execute(query).fetchall()

    def times_of(self, source: str) -> list[int]:
        """When the source gave each of its labels, parked labels and rules."""
        query = " UNION ALL ".join(
            f"SELECT time FROM {table} WHERE source = :source" for table in ("ledger", "parked", "rules")
        )
        return [time for (time,) in self._execute(query, source=source)]

    def sampled_labels(self, size: int) -> list[Sampled]:
        """The last `size` rows of the ledger and about as many others, in log order."""
        # Positions are scrambled, so that sources that take turns are all sampled.
        query = """SELECT source, label, sketch, time, tenant, stands FROM ledger WHERE position IN (
                       SELECT position FROM ledger INDEXED BY ledger_by_id
                       WHERE position > (SELECT max(position) FROM ledger) - :size
                          OR position * 40503 % 65536 < 65536 * :size / (SELECT count(*) FROM ledger))
                   ORDER BY position"""
        return list(map(Sampled._make, self._execute(query, size=size)))

    def activity(self, first_minute: int, step: int) -> list[tuple[int, str, int]]:
        """The verdicts of each action, and the `AUDITED`, in runs of `step` minutes from `first_minute`."""
        query = """SELECT (minute - :first) / :step, action, sum(verdicts) FROM activity
                   WHERE minute >= :first GROUP BY 1, 2"""
        if self.tenants is not None:  # known only as far back as messages are remembered
            mine = f"SELECT time, {_GIVEN} AS action, audit FROM {{}} WHERE {IN_TENANTS}".format
            counted = f"""SELECT (time / 60000 - :first) / :step, {{}}, count(*)
                          FROM ({mine("recent")} UNION ALL {mine("edited")})
                          WHERE time / 60000 >= :first AND {{}} GROUP BY 1, 2"""
            query = f"{counted.format('action', 1)} UNION ALL {counted.format(':audited', 'audit')}"
        return self._execute(query, first=first_minute, step=step, audited=AUDITED).fetchall()

    def checks(self) -> Iterator[Check]:
        """In log order."""
        query = f"""SELECT position, id, tenant, version, label, source, report, scored
                    FROM ledger INDEXED BY ledger_scored
                    WHERE scored IS NOT NULL AND {OF_TENANTS} ORDER BY position"""
        return (Check._make((*row[:-1], decode_scored(row[-1]))) for row in self._execute(query))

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
        query = f"""SELECT label, count(*) FROM ledger INDEXED BY ledger_reports
                    WHERE report AND time >= :since AND {OF_TENANTS} GROUP BY label"""
        return dict(self._execute(query, since=since))

    def reported(self, limit: int, source: str | None) -> list[EditKey]:
        """The seats that were last reported, by anybody or by one source, newest first."""
        query = f"""SELECT id, tenant, edit FROM ledger INDEXED BY ledger_reports
                    WHERE report AND {OF_TENANTS} {"AND source = :source" * (source is not None)}
                    GROUP BY id, tenant, edit ORDER BY max(position) DESC LIMIT :limit"""
        return self._execute(query, limit=limit, source=source).fetchall()

    def record_of(self, source: str) -> list[tuple[str, str | None]]:
        """A reporter's last word on each message, and a moderator's label on it if there is one."""
        query = f"""SELECT label, max(position), (
                        SELECT label FROM ledger INDEXED BY ledger_by_id WHERE id = own.id AND stands
                        AND version = own.version AND (tenant IS NULL OR tenant = own.tenant)
                        AND NOT auto AND NOT report ORDER BY tenant IS NULL)
                    FROM ledger AS own INDEXED BY ledger_reports
                    WHERE report AND source = :source AND {OF_TENANTS} GROUP BY id, tenant, edit"""
        return [(said, moderated) for said, _, moderated in self._execute(query, source=source)]

    def count_standing(self) -> dict[str, int]:
        """By label."""
        query = f"""SELECT label, count(*) FROM ledger INDEXED BY ledger_standing
                    WHERE stands AND {OF_TENANTS} GROUP BY label"""
        return dict(self._execute(query))

    def count_remembered(self) -> int:
        """It needs `tenants`."""
        return int(self._execute(f"SELECT count(*) FROM recent WHERE {IN_TENANTS}").fetchone()[0])

    def count_reviews(self, since: int) -> dict[str | None, int]:
        """By tenant, how often moderators have decided remembered messages. One undo key is one decision."""
        query = """SELECT tenant, count(*) FROM (
                       SELECT min(tenant) AS tenant FROM ledger INDEXED BY ledger_scored
                       WHERE scored IS NOT NULL AND time >= :since AND NOT report AND NOT auto
                       GROUP BY source, coalesce(undo_key, position))
                   GROUP BY tenant"""
        return dict(self._execute(query, since=since))

    def last_messages(self, limit: int) -> list[Remembered]:
        query = f"""SELECT {COLUMNS} FROM recent WHERE deleted IS NULL AND {IN_TENANTS if self.tenants else 1}
                    ORDER BY number DESC LIMIT :limit"""
        return list(map(Remembered.from_row, self._execute(query, limit=limit)))

    def latest(self, limit: int) -> list[Given]:
        """The last verdicts, oldest first. Each version of a message has one."""
        columns = f"number, id, tenant, version, time, {_GIVEN}, readings"
        mine = f"SELECT {columns} FROM {{}} WHERE {OF_TENANTS}".format
        query = f"{mine('recent')} UNION ALL {mine('edited')} ORDER BY number DESC LIMIT :limit"
        found = reversed(self._execute(query, limit=limit).fetchall())
        return [Given._make((*row[:-1], _first_reading(row[-1]))) for row in found]


def _first_reading(readings: bytes | None) -> Reading | None:
    return next(iter(decode_readings(readings)), None) if readings else None
