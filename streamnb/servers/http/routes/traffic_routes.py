"""The routes about messages that have already been scored: revisions, search and look-alikes."""

import hashlib
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from streamnb.data.answers import Action, Match, Revisions
from streamnb.intake.permissions import narrowed
from streamnb.ledger.entries import Actor
from streamnb.review import lookups
from streamnb.review.scope import Scope
from streamnb.servers.http.request_bodies import Query
from streamnb.servers.http.responses import Refusal
from streamnb.servers.http.routes.handlers import NO_TEXT, Handlers, OneMessage, OneTenant

_WORK_SECONDS = 0.5
"""How long a request for revisions works on pending ones, before it answers with those that are ready."""

_Limit = Annotated[int, Meta(ge=1, le=lookups.MAX_MATCHES, description="The most messages to list.")]


class RevisionsQuery(Query):
    after: Annotated[int, Meta(ge=0, description="The cursor of the last page that was dealt with.")] = 0
    limit: Annotated[int, Meta(ge=1, le=10_000, description="The most revisions to list.")] = 1000
    tenant: OneTenant = None


class SearchQuery(Query):
    words: Annotated[str, Meta(description="Words that it has. One that ends in * is a prefix.")] = ""
    subject: Annotated[str, Meta(description="Words of its subject.")] = ""
    message_id: Annotated[str, Meta(description="A mail's Message-ID.")] = ""
    recipient: Annotated[str, Meta(description="An address that a mail was for, or its user or domain.")] = ""
    sender: Annotated[str | None, Meta(description="Its sender's whole name, display name or address.")] = (
        None
    )
    tenant: Annotated[str | None, Meta(description="Its mailbox or community.")] = None
    action: Annotated[Action | None, Meta(description="Its action, as last revised.")] = None
    wave: Annotated[str | None, Meta(description="The id of its wave.")] = None
    since: Annotated[datetime | None, Meta(description="Sent at or after this RFC 3339 time.")] = None
    until: Annotated[datetime | None, Meta(description="Sent before this RFC 3339 time.")] = None
    limit: _Limit = 50


class LikeQuery(OneMessage):
    limit: _Limit = 50


class Matches(msgspec.Struct, tag_field="type", tag="matches"):
    """The messages that a look-up found."""

    matches: list[Match]
    """The latest or the most alike first."""


class TrafficRoutes(Handlers):
    def revisions(self, by: Actor, query: RevisionsQuery) -> Revisions:
        """List the earlier verdicts that have changed: spam to pull, and good messages to restore.

        Act on a page, keep its cursor, and ask for those after it. Cursors survive restarts. A scorer gets
        `tenant_hash` in the place of a tenant that neither its account nor the query names.
        """
        tenants = narrowed(by, query.tenant)
        page = self.service.engine.revisions(query.after, query.limit, _WORK_SECONDS, tenants)
        for one in page.revisions if by.role == "scorer" and tenants is None else ():
            one.tenant, one.tenant_hash = None, one.tenant and hashlib.sha256(one.tenant.encode()).hexdigest()
        return page

    def search(self, by: Actor, query: SearchQuery) -> Matches:
        """Find remembered and labelled messages that match all that is given, the latest first."""
        asked = asdict(query)
        tenants = narrowed(by, asked.pop("tenant"))
        return Matches(lookups.search(self.service.engine, tenants=tenants, **asked))

    def like(self, by: Actor, query: LikeQuery) -> Matches:
        """Find the remembered and labelled messages that are most like one."""
        scope = Scope.of(by, query.tenant, query.among)
        if (found := lookups.like(self.service.engine, query.id, query.limit, scope, query.version)) is None:
            raise Refusal(404, NO_TEXT)
        return Matches(found)
