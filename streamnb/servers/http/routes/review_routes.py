"""The routes behind the review page."""

import time
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from streamnb.data.answers import Failure
from streamnb.errors import InputError
from streamnb.ledger.entries import Actor
from streamnb.review import dashboard, messages, queue, reports, sources
from streamnb.review.claims import Claims, Named, find
from streamnb.review.dashboard import Dashboard
from streamnb.review.messages import MessageView
from streamnb.review.queue import Queue
from streamnb.review.queue_items import MAX_COPIES, MAX_ITEMS
from streamnb.review.reports import Reporter, Reports
from streamnb.review.scope import Scope
from streamnb.review.sources import SourceHistory, Sources
from streamnb.servers.http.request_bodies import Body, Query, read_batch
from streamnb.servers.http.responses import Refusal
from streamnb.servers.http.routes.handlers import NO_TEXT, Among, Handlers, Name, OneMessage, OneTenant
from streamnb.servers.http.routes.scoring_routes import ExplainQuery, messages_of

MAX_SKIPPED = 20_000


class QueueQuery(Query):
    tenant: OneTenant = None
    limit: Annotated[int, Meta(ge=1, le=MAX_ITEMS, description="The most items to list.")] = 50


class DeskRequest(msgspec.Struct, forbid_unknown_fields=True):
    """What one moderator has on show, and wants to be offered."""

    desk: Name
    """A name of your choosing for this moderator's screen."""
    claim: Annotated[list[Name | Named], Meta(max_length=MAX_COPIES + 1)] = []
    """The message on show, and then its copies. It replaces the desk's last claim. A bare id means all
    messages that have it."""
    without: Annotated[list[Name | Named], Meta(max_length=MAX_SKIPPED)] = []
    """The messages that the moderator has skipped."""
    tenant: str | None = None
    """Only this mailbox or community."""
    limit: Annotated[int, Meta(ge=0, le=MAX_ITEMS)] = 50
    """The most items to list. With 0 the call is quick, and only claims and counts."""


class ReportsQuery(Query):
    tenant: OneTenant = None
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most messages to list.")] = 50
    unhandled: Annotated[bool, Meta(description="Only those not handled yet, among the last 10,000.")] = False
    source: Annotated[Name | None, Meta(description="Only those that this user reported.")] = None


class ReporterQuery(Query):
    source: Annotated[Name, Meta(description="The user, as the source of the reports.")]
    tenant: OneTenant = None


class MessageQuery(OneMessage):
    teachers: Annotated[bool, Meta(description="Add the labelled messages most like it.")] = False


class DraftQuery(ExplainQuery):
    among: Among = None


class SourcesQuery(Query):
    search: Annotated[str, Meta(description="A part of the name, in any letter case.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most sources to list.")] = 100


class SourceQuery(Query):
    source: Annotated[Name, Meta(description="The source's name.")]


class DashboardQuery(Query):
    tenant: OneTenant = None
    hours: Annotated[int, Meta(ge=1, le=dashboard.MAX_HOURS, description="How far back.")] = 24


@dataclass(frozen=True)
class ReviewRoutes(Handlers):
    claims: Claims = field(default_factory=Claims)

    def queue(self, by: Actor, query: QueueQuery) -> Queue:
        """List what to label next.

        Held waves come first. Then reported messages, appeals and the most uncertain messages take turns,
        the last with their near-copies folded in. Every fifth is drawn from the audit sample. Label them all
        with the `source` review or review:NAME, and each with its `tenant` and `version`.
        """
        return queue.queue(self.service.engine, query.limit, Scope.of(by, query.tenant))

    def desk(self, by: Actor, body: DeskRequest) -> Queue:
        """Claim a message, and list what no other moderator has.

        Claim a message before you show it, and take the next if it comes back in `lost`. A claim
        ends after a minute, so repeat it while the message is on show. It never refuses a label.
        """
        engine = self.service.engine
        meant, done = find(engine, body.claim, scope := Scope.of(by, body.tenant))
        taken = self.claims.claim(f"{by.name} {body.desk}", meant, time.monotonic())
        taken = {one for one in taken if scope.tenants is None or one.tenant in scope.tenants}
        lost = [name for name, own in zip(body.claim, meant, strict=True) if own & taken or name in done]
        found = queue.queue(engine, body.limit, scope, [*taken, *body.without])
        return replace(found, claimed=len(taken), lost=lost)

    def reports(self, by: Actor, query: ReportsQuery) -> Reports:
        """List the messages that end users last reported."""
        scope = Scope.of(by, query.tenant)
        return reports.reports(self.service.engine, query.limit, scope, query.source, query.unhandled)

    def reporter(self, by: Actor, query: ReporterQuery) -> Reporter:
        """Count how often moderators agreed with one user's reports."""
        return reports.reporter(self.service.engine, query.source, Scope.of(by, query.tenant))

    def message(self, by: Actor, query: MessageQuery) -> MessageView:
        """Read one message, with its clues and every label that it has."""
        scope = Scope.of(by, query.tenant, query.among)
        found = messages.message(self.service.engine, query.id, query.teachers, scope, query.version)
        if found is None:
            raise Refusal(404, NO_TEXT)
        return found

    def draft(self, by: Actor, query: DraftQuery, body: Body) -> MessageView | Failure:
        """Read one message that you send: what is kept of it, its clues and its teachers.

        Nothing is remembered or counted.
        """
        batch, engine = read_batch(body, asdict(query) | {"among": None}, 1), self.service.engine
        if not batch.single:
            raise InputError("send one record, not a list")
        [given] = messages_of(engine, by, batch.items)
        if isinstance(given, Failure):
            return given
        return messages.draft(engine, given, Scope.of(by, None, query.among))

    def sources(self, query: SourcesQuery) -> Sources:
        """List who has taught the model, and how often each disagreed with it."""
        return sources.sources(self.service.engine, query.search, query.limit)

    def source(self, query: SourceQuery) -> SourceHistory:
        """Count one source's labels over time."""
        return sources.history(self.service.engine, query.source)

    def dashboard(self, by: Actor, query: DashboardQuery) -> Dashboard:
        """Report volume, verdict mix, error rates and drift alarms."""
        return dashboard.dashboard(self.service.engine, query.hours, Scope.of(by, query.tenant))
