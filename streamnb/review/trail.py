"""Search and export the audit trail."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime

import msgspec

from streamnb.data.accounts import Event
from streamnb.engine.engine import Engine
from streamnb.intake.clock import milliseconds, moment
from streamnb.storage.trail_rows import EventSearch


class Events(msgspec.Struct, tag_field="type", tag="events"):
    """A page of the audit trail."""

    events: list[Event]
    """The latest first. For the next page, ask for those `before` the last one's number."""


def events(
    engine: Engine,
    limit: int,
    search: str | None = None,
    by: str | None = None,
    action: str | None = None,
    tenant: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
) -> list[Event]:
    """The latest that match all that is given."""
    start, end = (None if time is None else milliseconds(time) for time in (since, until))
    with engine.query() as tables:
        rows = tables.trail.find(EventSearch(search, by, action, tenant, start, end, before), limit)
    return [Event(row.number or 0, moment(row.time), *row[1:8]) for row in rows]


def as_csv(listed: Iterable[Event]) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(Event.__struct_fields__)
    writer.writerows(map(_cell, msgspec.structs.astuple(event)) for event in listed)
    return text.getvalue()


def _cell(value: object) -> str:
    """Strangers choose ids and names, and a spreadsheet would run one that begins like a formula."""
    text = value.isoformat() if isinstance(value, datetime) else "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
