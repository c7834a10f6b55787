"""What end users have reported, and how often each of them was right."""

from collections import Counter
from datetime import datetime
from itertools import islice

import msgspec

from streamnb.engine.engine import Engine
from streamnb.intake.clock import moment
from streamnb.ledger.ranks import moderates
from streamnb.review.queue import MAX_REPORTS
from streamnb.review.scope import Scope
from streamnb.storage.ledger_rows import EditKey
from streamnb.storage.review_queries import ReviewQueries
from streamnb.storage.tables import Tables


class Reported(msgspec.Struct):
    """A version of a message that end users have reported."""

    id: str
    tenant: str | None
    time: datetime
    """When it was last reported."""
    excerpt: str
    reporters: dict[str, int]
    """How many users gave it each label."""
    sources: list[str]
    """Those users."""
    moderated: str | None
    """The label that a moderator gave it, which outranks the reports."""
    handled: bool
    """Whether a moderator has decided it, or it has the action that all its reports ask for."""
    version: str


class Reports(msgspec.Struct, tag_field="type", tag="reports"):
    """What end users have reported."""

    messages: list[Reported]
    """The last reported comes first."""


class Reporter(msgspec.Struct, tag_field="type", tag="reporter"):
    """One user's record, by the reports that are in the ledger."""

    source: str
    """The user."""
    reports: int
    """How many messages the user has reported or appealed."""
    confirmed: int
    """Those of them that a moderator gave the same label."""
    overruled: int
    """Those that a moderator gave another."""
    heard: bool | None
    """Whether new reports still teach. Null for an account that does not have all tenants."""


def reports(engine: Engine, limit: int, scope: Scope, source: str | None, unhandled: bool) -> Reports:
    with engine.query(current=True) as tables:
        queries = ReviewQueries(tables.connection, scope.tenants)
        found = (
            _reported(tables, seat) for seat in queries.reported(MAX_REPORTS if unhandled else limit, source)
        )
        return Reports(list(islice((one for one in found if not (unhandled and one.handled)), limit)))


def _reported(tables: Tables, seat: EditKey) -> Reported:
    said = {row.source: row for row in tables.ledger.on_edit(seat) if row.report}
    last = max(said.values(), key=lambda row: row.position)
    rows = tables.ledger.of_version(last.id, last.tenant, last.version)
    on_it = (r for r in rows if r.edit_key == seat or (r.tenant is None and r.version == last.version))
    decisive = sorted((r for r in on_it if r.stands and moderates(r)), key=lambda row: row.tenant is None)
    reporters = Counter(row.label for row in said.values())
    asked = {"reject" if label == "spam" else "accept" for label in reporters}
    actions = {seen.action for seen in tables.recent.of(last.id, last.tenant) if seen.version == last.version}
    return Reported(
        last.id,
        last.tenant,
        moment(last.time),
        last.document.excerpt(),
        reporters,
        sorted(said),
        next((row.label for row in decisive if not row.report), None),
        bool(decisive) or actions == asked,
        last.version,
    )


def reporter(engine: Engine, source: str, scope: Scope) -> Reporter:
    with engine.query() as tables:
        record = ReviewQueries(tables.connection, scope.tenants).record_of(source)
    agreed = [said == moderated for said, moderated in record if moderated]
    heard = None if scope.limited else engine.learns_from(source)
    return Reporter(source, len(record), agreed.count(True), agreed.count(False), heard)
