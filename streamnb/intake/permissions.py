"""What an actor may ask for, as far as the request itself shows. engine/resolving.py checks the rest."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamnb.errors import ForbiddenError, InputError
from streamnb.ledger.entries import (
    DEFAULT_SOURCE,
    PAGE_SOURCES,
    Actor,
    Delete,
    Feedback,
    Forget,
    Label,
    Revoke,
    Ruling,
)
from streamnb.ledger.ranks import from_queue
from streamnb.storage.account_rows import Directory


def narrowed(by: Actor, tenant: str | None) -> Sequence[str] | None:
    """The tenants to look in: the one that was asked for, or else the actor's. None means all."""
    if tenant is None:
        return by.tenants
    if by.tenants is not None and tenant not in by.tenants:
        raise ForbiddenError(f"the account {by.name} may not use that tenant")
    return [tenant]


def tenant_for(by: Actor, tenant: str | None) -> str | None:
    """The tenant of a text that the actor sends. An account with one tenant need not name it."""
    tenants = narrowed(by, tenant)
    if tenants and len(tenants) > 1:
        raise InputError(f"the account {by.name} has several tenants: give the tenant")
    return tenants[0] if tenants else None


def as_given_by(by: Actor, entry: Feedback, accounts: Directory) -> Feedback:
    """The entry with the source, tenant and actor that it has when this actor gives it.

    It may change the entry in place. Raises `ForbiddenError` if the actor may not give it, and `InputError`
    if it lacks a tenant or a reporter.
    """
    if isinstance(entry, Ruling):
        if by.role == "scorer":
            raise ForbiddenError("a scorer makes no rules")
        if by.tenants is not None and entry.rule.tenant is None:
            raise ForbiddenError(f"the account {by.name} makes rules only for its tenants: give the tenant")
        source = _source(by, entry.rule.source or DEFAULT_SOURCE)
        return replace(entry, rule=replace(entry.rule, source=source), by=_within(by, entry.rule.tenant))
    if isinstance(entry, Label) and entry.document:
        entry.tenant = tenant_for(by, entry.tenant)
    by = _within(by, entry.tenant)
    if isinstance(entry, Delete):
        if by.role == "moderator":
            raise ForbiddenError("a deletion is the author's, and a moderator cannot pass one on")
    elif by.role == "scorer":
        _make_report(entry, accounts)
    elif isinstance(entry, Label):
        by = replace(by, from_queue=from_queue(entry.source))
        entry.source = _source(by, entry.source)
    entry.by = by
    return entry


def as_undone_by(by: Actor, entry: Revoke) -> Revoke:
    """The revocation as this actor may give it. Raises `ForbiddenError`.

    With an undo key the source is replaced as in `as_given_by`, so that it finds the labels that were stored.
    """
    source = _source(by, entry.source) if entry.undo_key else entry.source
    if by.role != "admin" and (entry.relearns or source != by.name):
        raise ForbiddenError("a moderator takes back only labels of their own, by undo_key or ids")
    return replace(entry, source=source, by=_within(by, entry.tenant))


def _within(by: Actor, tenant: str | None) -> Actor:
    """The actor, limited to the tenant that its request names."""
    return by if by.tenants is None else replace(by, tenants=narrowed(by, tenant))


def _source(by: Actor, sent: str) -> str:
    """The source to store. A moderator labels under their own name; an admin may pass on others' labels."""
    nameless = sent in (DEFAULT_SOURCE, *PAGE_SOURCES)
    return by.name if by.role == "moderator" or (by.is_account and nameless) else sent


def _make_report(entry: Label | Forget, accounts: Directory) -> None:
    """Check that a scorer's entry is a user's report, and keep that user from passing for a moderator."""
    reporter = entry.source if isinstance(entry, Label) else entry.reporter
    if reporter is None or (isinstance(entry, Label) and (not entry.report or entry.weight != 1)):
        raise ForbiddenError(
            'a scorer passes on only users\' reports: send "report": true, without auto or weight'
        )
    if reporter == DEFAULT_SOURCE:
        raise InputError("name the user who reported it in source")
    # Users choose their names, and may choose that of an account or of the review page.
    if reporter in PAGE_SOURCES or from_queue(reporter) or reporter.casefold() in accounts.by_name:
        reporter = f"user:{reporter}"
    if isinstance(entry, Label):
        entry.source, entry.relayed = reporter, True
    else:
        entry.reporter = reporter
