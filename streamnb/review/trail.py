"""Search and export the audit trail."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime

import msgspec

from streamnb.data.accounts import Event
from streamnb.engine.engine import Engine
from streamnb.intake.clock import milliseconds, moment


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
    names = {"search": search, "by": by, "action": action, "tenant": tenant}
    with engine.query() as tables:
        rows = tables.trail.find({**names, "since": start, "until": end, "before": before}, limit)
    return [Event(row.number or 0, moment(row.time), *row[1:8]) for row in rows]


def as_csv(listed: Iterable[Event]) -> str:
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(Event.__struct_fields__)
    for number, time, *names in map(msgspec.structs.astuple, listed):
        writer.writerow((number, time.isoformat(), *(name and _as_text(name) for name in names)))
    return text.getvalue()


def _as_text(cell: str) -> str:
    """Strangers choose ids and names, and a spreadsheet would run one that begins like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
