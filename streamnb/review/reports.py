"""What end users have reported, and how often each of them was right."""

from collections import Counter
from datetime import datetime
from itertools import islice

import msgspec

from streamnb.engine.engine import Engine
from streamnb.intake.clock import moment
from streamnb.review.moderation import agreements, moderators_label
from streamnb.review.queue import MAX_REPORTS
from streamnb.review.scope import Scope
from streamnb.storage.label_queries import LabelQueries
from streamnb.storage.ledger_rows import EditKey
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
    teaches: bool | None
    """Whether new reports still teach. Null for an account that does not have all tenants."""


def reports(engine: Engine, limit: int, scope: Scope, source: str | None, unhandled: bool) -> Reports:
    with engine.query(current=True) as tables:
        queries = LabelQueries(tables.connection, scope.tenants)
        edits = queries.reported(MAX_REPORTS if unhandled else limit, source)
        found = (_reported(tables, edit) for edit in edits)
        return Reports(list(islice((one for one in found if not (unhandled and one.handled)), limit)))


def _reported(tables: Tables, edit: EditKey) -> Reported:
    by_source = {row.source: row for row in tables.ledger.on_edit(edit) if row.report}
    last = max(by_source.values(), key=lambda row: row.position)
    rows = tables.ledger.of_version(last.id, last.tenant, last.version)
    decided = moderators_label(rows, last.tenant, last.version)
    reporters = Counter(row.label for row in by_source.values())
    asked = {"reject" if label == "spam" else "accept" for label in reporters}
    actions = {seen.action for seen in tables.recent.of(last.id, last.tenant) if seen.version == last.version}
    return Reported(
        last.id,
        last.tenant,
        moment(last.time),
        last.document.excerpt(),
        reporters,
        sorted(by_source),
        decided.label if decided and not decided.report else None,
        decided is not None or actions == asked,
        last.version,
    )


def reporter(engine: Engine, source: str, scope: Scope) -> Reporter:
    with engine.query() as tables:
        reported = LabelQueries(tables.connection, scope.tenants).last_labels(source, reports=True)
        agreed = agreements(tables.ledger, reported, source)
    teaches = None if scope.limited else engine.learns_from(source)
    return Reporter(source, len(reported), agreed.count(True), agreed.count(False), teaches)
