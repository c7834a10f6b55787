"""Queries about who has given which labels: sources, reporters, moderators and the machine reviewer."""

from typing import Any, NamedTuple

from streamnb.storage.batched import OF_TENANTS
from streamnb.storage.ledger_rows import EditKey
from streamnb.storage.narrowed_queries import NarrowedQueries


class Sampled(NamedTuple):
    """As much of a label as is needed to compare it with others."""

    source: str
    label: str
    sketch: bytes
    time: int
    tenant: str | None
    stands: bool


class LastLabel(NamedTuple):
    """A source's last label on one version of a message."""

    id: str
    tenant: str | None
    version: str
    label: str
    shared: bool
    """Whether another person has labelled the id too."""


class LabelQueries(NarrowedQueries):
    def sources(self) -> list[dict[str, Any]]:
        """Each source's name, its counts, and the time of its last entry."""
        query = """
            SELECT source, sum(labels) AS labels, sum(standing) AS standing, sum(auto) AS auto,
                   sum(judged) AS judged, sum(disagreed) AS disagreed, sum(reports) AS reports,
                   sum(parked) AS parked, sum(rules) AS rules, max(last) AS last FROM (
                SELECT source, count(*) AS labels, count(stands) AS standing, sum(auto) AS auto,
                       count(belief) AS judged, coalesce(sum(belief < 0.5), 0) AS disagreed,
                       0 AS reports, 0 AS parked, 0 AS rules, max(time) AS last
                    FROM ledger INDEXED BY ledger_by_source GROUP BY source
                UNION ALL SELECT source, 0, 0, 0, 0, 0, count(*), 0, 0, 0
                    FROM ledger INDEXED BY ledger_reports WHERE report GROUP BY source
                UNION ALL SELECT source, 0, 0, 0, 0, 0, 0, count(*), 0, max(time) FROM parked GROUP BY source
                UNION ALL SELECT source, 0, 0, 0, 0, 0, 0, 0, count(*), max(time) FROM rules GROUP BY source)
            GROUP BY source"""
        rows = self._execute(query)
        names = [column[0] for column in rows.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    def times_of(self, source: str) -> list[int]:
        """When the source gave each of its labels, parked labels and rules."""
        query = " UNION ALL ".join(
            f"SELECT time FROM {table} WHERE source = :source" for table in ("ledger", "parked", "rules")
        )
        return [time for (time,) in self._execute(query, source=source)]

    def sampled(self, size: int) -> list[Sampled]:
        """The last `size` rows of the ledger and about as many others, in log order."""
        # Positions are scrambled, so that sources that take turns are all sampled.
        query = """SELECT source, label, sketch, time, tenant, stands FROM ledger WHERE position IN (
                       SELECT position FROM ledger INDEXED BY ledger_by_id
                       WHERE position > (SELECT max(position) FROM ledger) - :size
                          OR position * 40503 % 65536 < 65536 * :size / (SELECT count(*) FROM ledger))
                   ORDER BY position"""
        return list(map(Sampled._make, self._execute(query, size=size)))

    def last_labels(self, source: str, since: int = 0, *, reports: bool) -> list[LastLabel]:
        """A source's reports, or else its other labels: the last on each version."""
        query = f"""SELECT id, tenant, version, label, EXISTS (
                        SELECT 1 FROM ledger INDEXED BY ledger_by_id
                        WHERE id = own.id AND source != :source AND NOT auto), max(position)
                    FROM ledger AS own
                    WHERE source = :source AND time >= :since AND report = :reports AND {OF_TENANTS}
                    GROUP BY id, tenant, edit"""
        found = self._execute(query, source=source, since=since, reports=reports)
        return [LastLabel._make(row[:-1]) for row in found]

    def reported(self, limit: int, source: str | None) -> list[EditKey]:
        """The versions that were last reported, by anybody or by one source, newest first."""
        query = f"""SELECT id, tenant, edit FROM ledger INDEXED BY ledger_reports
                    WHERE report AND {OF_TENANTS} {"AND source = :source" * (source is not None)}
                    GROUP BY id, tenant, edit ORDER BY max(position) DESC LIMIT :limit"""
        return self._execute(query, limit=limit, source=source).fetchall()

    def count_standing(self) -> dict[str, int]:
        """By label."""
        query = f"""SELECT label, count(*) FROM ledger INDEXED BY ledger_standing
                    WHERE stands AND {OF_TENANTS} GROUP BY label"""
        return dict(self._execute(query))

    def count_reviews(self, since: int) -> dict[str | None, int]:
        """By tenant, how often moderators have decided remembered messages. One undo key is one decision."""
        query = """SELECT tenant, count(*) FROM (
                       SELECT min(tenant) AS tenant FROM ledger INDEXED BY ledger_scored
                       WHERE scored IS NOT NULL AND time >= :since AND NOT report AND NOT auto
                       GROUP BY source, coalesce(undo_key, position))
                   GROUP BY tenant"""
        return dict(self._execute(query, since=since))

    def last_numbered(self, source: str, prefix: str) -> int:
        """The highest number that follows this prefix in the undo keys of a source, or 0."""
        query = """SELECT max(CAST(substr(undo_key, length(:prefix) + 1) AS INTEGER)) FROM ledger
                   WHERE source = :source AND undo_key GLOB :prefix || '*'"""
        return int(self._execute(query, source=source, prefix=prefix).fetchone()[0] or 0)
