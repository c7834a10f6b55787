"""One message in full."""

from datetime import datetime

import msgspec

from streamnb.data.answers import Action, DecidedBy, Verdict
from streamnb.data.document import FIELD_CHARS, HEAD_CHARS, LINE_CHARS, TEXT_CHARS, Document
from streamnb.data.message import Message
from streamnb.engine.engine import Engine
from streamnb.intake.clock import moment
from streamnb.review.lookups import kept_text
from streamnb.review.moderation import moderators_label
from streamnb.review.queue_items import held_until
from streamnb.review.scope import EVERYTHING, Scope
from streamnb.storage.ledger_rows import Row
from streamnb.storage.remembered import Remembered

_VERSIONS = 20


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
    decided_by: DecidedBy | None
    """What decided `action`, if that is known."""
    revised_by: DecidedBy | None
    """What decided its last revision, even one that gave it `action` again."""
    held_until: datetime | None
    """When its score will decide it, if it is held."""


class Version(msgspec.Struct):
    """One of the texts that a message has had."""

    version: str
    time: datetime
    """When it was scored."""
    action: Action
    """As last revised."""
    excerpt: str
    label: str | None
    """A moderator's label on this text."""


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
    """One version of a remembered or labelled message."""

    id: str
    document: Document
    """What is kept of it."""
    verdict: Verdict
    """The verdict that it would get now, with its clues."""
    scored: Scored | None
    """The verdict that it got, if it is remembered."""
    labels: list[GivenLabel]
    """Every label that this version has, oldest first."""
    tenant: str | None
    cuts: dict[str, int | None]
    """The fields of `document` that were too long to keep whole, each with the offset of the gap if known."""
    version: str | None
    edited_to: str | None = None
    """The message's latest version, if it has been edited since this one."""
    versions: list[Version] = []
    """If it has been edited, the last 20 texts that are remembered, oldest first."""


def message(
    engine: Engine, id: str, teachers: bool, scope: Scope = EVERYTHING, version: str | None = None
) -> MessageView | None:
    """None if this file holds no such text. Raises `InputError` if the id needs a tenant."""
    with engine.query(current=True) as tables:
        own = kept_text(tables, id, scope, version)
        if own is None or own.document is None:
            return None
        # A message that was asked for without a tenant shows the labels of all tenants.
        rows = tables.ledger.of(id, (own.tenant or scope.tenants[0]) if scope.tenants else None)
        versions = tables.recent.versions(id, own.tenant, _VERSIONS)
    seen = own if isinstance(own, Remembered) else None
    shown = seen.message() if seen else Message(id, own.document, own.version, own.tenant)
    view = _view(engine, shown, rows, scope, teachers)
    view.scored, view.version = _scored(engine, seen) if seen else None, own.version or None
    # A label may have brought a text that is later than the remembered one.
    later = (s for s in versions[-1:] if isinstance(own, Remembered) or s.model >= own.position)
    view.edited_to = next((s.version for s in later if s.version not in ("", own.version)), None)
    view.versions = [_version(one, rows) for one in versions] if len(versions) > 1 else []
    return view


def _version(seen: Remembered, rows: list[Row]) -> Version:
    decided = moderators_label(rows, seen.tenant, seen.version)
    excerpt = seen.document.excerpt() if seen.document else ""
    return Version(seen.version, moment(seen.time), seen.action, excerpt, decided.label if decided else None)


def _scored(engine: Engine, seen: Remembered) -> Scored:
    given = seen.given or seen.action
    causes = (seen.given_by, seen.decided_by) if seen.given else (seen.decided_by, None)
    revised = None if seen.action == given else seen.action
    return Scored(
        moment(seen.time), seen.label, given, seen.score, revised, *causes, held_until(engine, seen)
    )


def draft(engine: Engine, given: Message, scope: Scope) -> MessageView:
    """The view of a message that a moderator pasted. It is not remembered."""
    with engine.query() as tables:
        rows = tables.ledger.of(given.id, given.tenant)
    return _view(engine, given, rows, scope, teachers=True)


def _view(engine: Engine, m: Message, rows: list[Row], scope: Scope, teachers: bool) -> MessageView:
    """Of the id's `rows`, the view lists the labels on this version and those that compete with them."""
    [verdict] = engine.score([m], explain=True, teachers=teachers, among=scope.among or scope.allowed)
    edits = {row.edit_key for row in rows if row.version == m.version}
    allowed = (row for row in rows if not scope.limited or row.owner in (None, m.tenant))
    labels = [_given(row) for row in allowed if row.edit_key in edits]
    return MessageView(m.id, m.document, verdict, None, labels, m.tenant, _cuts(m.document), m.version)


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
