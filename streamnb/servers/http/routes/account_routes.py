"""The routes about who may do what, and who did."""

from datetime import datetime
from typing import Annotated, cast

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from streamnb.data.accounts import Account, Accounts, EventAction, Role
from streamnb.errors import InputError
from streamnb.intake import accounts
from streamnb.ledger.entries import Actor
from streamnb.review import trail
from streamnb.review.trail import Events
from streamnb.servers.http.request_bodies import Query
from streamnb.servers.http.responses import Csv
from streamnb.servers.http.routes.handlers import Handlers, Name, OneTenant

MAX_EXPORTED = 200_000


class Caller(msgspec.Struct, tag_field="type", tag="caller"):
    """Who the server takes you for."""

    name: str | None
    """The account. Null for the main token and the scoring token, and where none is needed."""
    role: Role
    """What you may do."""
    tenants: list[str]
    """The only tenants that you may use. Empty for all."""


class NewAccount(msgspec.Struct, forbid_unknown_fields=True):
    """An account to add."""

    name: str
    """Up to 100 letters, digits and `._@+-`. Letter case does not tell two apart."""
    role: Role
    """What it may do."""
    tenants: list[str] = []
    """The only tenants that a moderator or a scorer may use. Without any it has all."""


class Removal(msgspec.Struct, forbid_unknown_fields=True):
    """An account to remove."""

    name: str
    """Its name."""


class ExportQuery(Query):
    search: Annotated[Name | None, Meta(description="A part of any name, id or detail.")] = None
    by: Annotated[Name | None, Meta(description="Who did it.")] = None
    action: Annotated[EventAction | None, Meta(description="What kind of thing was done.")] = None
    tenant: OneTenant = None
    since: Annotated[datetime | None, Meta(description="At or after this RFC 3339 time.")] = None
    until: Annotated[datetime | None, Meta(description="Before this RFC 3339 time.")] = None


class TrailQuery(ExportQuery):
    before: Annotated[
        Annotated[int, Meta(ge=0, le=2**62)] | None, Meta(description="Only lower numbers.")
    ] = None
    limit: Annotated[int, Meta(ge=1, le=10_000, description="The most events to list.")] = 100


class AccountRoutes(Handlers):
    def me(self, by: Actor) -> Caller:
        """Tell who you are taken for."""
        return Caller(by.name if by.is_account else None, by.role, list(by.tenants or ()))

    def users(self) -> Accounts:
        """List the accounts."""
        return Accounts(list(self.service.engine.accounts.by_name.values()))

    def add_user(self, by: Actor, body: NewAccount) -> Account:
        """Add an account, and show its token once.

        From then on every request needs a token, on loopback too.
        """
        change, token = accounts.addition(**asdict(body))
        return replace(cast(Account, self.service.order(replace(change, by=by))), token=token)

    def remove_user(self, by: Actor, body: Removal) -> Account:
        """Remove an account.

        Its token ends at once. Its labels and rules stay, until they are revoked.
        """
        return cast(Account, self.service.order(replace(accounts.removal(body.name), by=by)))

    def audit(self, query: TrailQuery) -> Events:
        """Search the audit trail: who labelled, undid, revoked, erased, or changed a rule or an account."""
        return Events(trail.events(self.service.engine, **asdict(query)))

    def export_audit(self, query: ExportQuery) -> Csv:
        """Export the audit trail as CSV, the latest first."""
        found = trail.events(self.service.engine, MAX_EXPORTED + 1, **asdict(query))
        if len(found) > MAX_EXPORTED:
            raise InputError(f"over {MAX_EXPORTED:,} events match: narrow the search, or use streamnb audit")
        return Csv(trail.as_csv(found))
