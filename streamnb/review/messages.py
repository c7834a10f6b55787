"""One message in full, and the list of those that end users have reported."""

from collections import Counter
from datetime import datetime

import msgspec

from streamnb.document import FIELD_CHARS, HEAD_CHARS, LINE_CHARS, TEXT_CHARS, Document
from streamnb.engine.clock import moment
from streamnb.engine.engine import Engine
from streamnb.message import Message
from streamnb.records import Action, Verdict
from streamnb.storage.ledger import Row
from streamnb.storage.recent import Remembered
from streamnb.storage.review import ReviewQueries


class Scored(msgspec.Struct):
    """The verdict that a message got when it came."""

    time: datetime
    """When it was scored."""
    label: str | None
    """The likeliest class."""
    action: Action
    """What was to be done with it."""
    score: float
    """As in a verdict."""
    revised: Action | None
    """The action that a revision has given it since, if any."""


class GivenLabel(msgspec.Struct):
    """A label in the ledger."""

    label: str
    """`spam`, `ham` or, with many classes, the name of one."""
    source: str
    """Who gave it."""
    time: datetime
    """When it was given."""
    auto: bool
    """Whether it is a machine's."""
    stands: bool
    """Whether it is in the model. One that is not would return if those above it were revoked."""
    report: bool
    """Whether it is an end user's report."""
    tenant: str | None
    """The mailbox or community that it holds for."""
    position: int
    """Its place in the label log, by which it alone can be revoked."""


class MessageView(msgspec.Struct, tag_field="type", tag="message"):
    """A remembered or labelled message."""

    id: str
    document: Document
    """What is kept of it."""
    verdict: Verdict
    """The verdict that it would get now, with its clues."""
    scored: Scored | None
    """The verdict that it got, if it is remembered."""
    labels: list[GivenLabel]
    """Every label that it has, oldest first."""
    tenant: str | None
    cuts: dict[str, int | None]
    """The fields of `document` that were too long to keep whole, each with the offset of the gap if known."""


class Reported(msgspec.Struct):
    """A message that end users have reported."""

    id: str
    tenant: str | None
    time: datetime
    """When it was last reported."""
    excerpt: str
    reporters: dict[str, int]
    """How many users gave it each label."""
    moderated: str | None
    """The label that a moderator gave it, which outranks the reports."""


class Reports(msgspec.Struct, tag_field="type", tag="reports"):
    """What end users have reported."""

    messages: list[Reported]
    """The last reported comes first."""


def message(engine: Engine, id: str, teachers: bool) -> MessageView | None:
    """None if this file holds no text for the id."""
    with engine.query(current=True) as tables:
        seen, rows = next(reversed(tables.recent.of(id)), None), tables.ledger.of(id)
    document = (seen and seen.document) or next((r.document for r in rows if r.stands), None)
    if document is None:
        return None
    known = (
        seen.message()
        if seen and seen.document
        else Message(id, document, document.version(), rows[-1].tenant)
    )
    return _view(engine, known, _scored(seen) if seen else None, rows, teachers)


def _scored(seen: Remembered) -> Scored:
    given = seen.given or seen.action
    return Scored(
        moment(seen.time), seen.label, given, seen.score, None if seen.action == given else seen.action
    )


def draft(engine: Engine, given: Message) -> MessageView:
    """The view of a message that a moderator pasted. It is not remembered."""
    with engine.query() as tables:
        rows = tables.ledger.of(given.id)
    return _view(engine, given, None, rows, teachers=True)


def _view(engine: Engine, m: Message, scored: Scored | None, rows: list[Row], teachers: bool) -> MessageView:
    [verdict] = engine.score([m], explain=True, teachers=teachers)
    return MessageView(
        m.id, m.document, verdict, scored, list(map(_given, rows)), m.tenant, _cuts(m.document)
    )


def _cuts(document: Document) -> dict[str, int | None]:
    """The fields that were cut. A document does not record that, but such a field has its greatest length."""
    bounds = dict.fromkeys(("subject", "sender"), LINE_CHARS)
    bounds |= dict.fromkeys(("headers", "markup", "links", "attachments", "hidden"), FIELD_CHARS)
    cuts: dict[str, int | None] = {name: n for name, n in bounds.items() if len(getattr(document, name)) >= n}
    if len(document.text) >= TEXT_CHARS - 1:  # a mail of several parts has its gaps in other places
        cuts["text"] = HEAD_CHARS if document.text[HEAD_CHARS] == "\n" else None
    return cuts


def _given(r: Row) -> GivenLabel:
    return GivenLabel(r.label, r.source, moment(r.time), r.auto, r.stands, r.report, r.tenant, r.position)


def reports(engine: Engine, limit: int, tenant: str | None) -> Reports:
    with engine.query() as tables:
        seats = ReviewQueries(tables.connection, tenant).reported(limit)
        return Reports([_reported(tables.ledger.in_seat((*seat, 0))) for seat in seats])


def _reported(rows: list[Row]) -> Reported:
    said = {row.source: row for row in rows if row.report}
    last = max(said.values(), key=lambda row: row.position)
    moderated = next((row.label for row in rows if row.stands and not row.report), None)
    reporters = Counter(row.label for row in said.values())
    return Reported(last.id, last.tenant, moment(last.time), last.document.excerpt(), reporters, moderated)
