"""The commands for rules and tenants."""

from typing import Annotated, Literal

import msgspec
import typer

import streamnb
from streamnb.cli.changing import put_rule
from streamnb.cli.kafka_commands import OptionalCluster, optional_cluster
from streamnb.cli.options import DEFAULT_DB, Db, groups, option
from streamnb.cli.output import emit
from streamnb.data.records import Rule
from streamnb.errors import InputError

_Tenant = Annotated[str | None, option("--tenant NAME", "Only for this mailbox or community.")]


@groups(cluster=optional_cluster)
def rule(
    cluster: OptionalCluster,
    action: Annotated[
        Literal["allow", "deny", "thresholds", "remove"], typer.Argument(help="What the rule does.")
    ],
    sender: Annotated[
        str | None, option("--sender NAME", "A sender's name or mail address, in any letter case.")
    ] = None,
    domain: Annotated[str | None, option("--domain NAME", "A sender's domain, with those under it.")] = None,
    host: Annotated[str | None, option("--host NAME", "A link's host, with those under it.")] = None,
    tenant: _Tenant = None,
    source: Annotated[str | None, option("--source NAME", "Who makes the rule, for revoke.")] = None,
    unauthenticated: Annotated[
        bool, option("--unauthenticated", "Allow mail even if no trusted server vouches for its sender.")
    ] = False,
    accept_below: Annotated[
        float | None, option("--accept-below P", "Accept under this probability of spam.")
    ] = None,
    reject_above: Annotated[
        float | None, option("--reject-above P", "Reject over this probability of spam.")
    ] = None,
    ham_cost: Annotated[
        float | None,
        option("--ham-cost N", "Instead: how many delivered spams one lost good message is worth."),
    ] = None,
    review_share: Annotated[
        float | None,
        option("--review-share SHARE", "The share of the traffic that autopilot may send to review."),
    ] = None,
    reviews_per_day: Annotated[
        float | None, option("--reviews-per-day N", "That budget as a number.")
    ] = None,
    everyone: Annotated[bool, option("--everyone", "With remove: the thresholds rule for all.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Allow or deny a sender, a domain or a link's host, set thresholds, or remove such a rule.

    A thresholds rule replaces the whole of the earlier one, for its tenant or for everyone.
    """
    from streamnb.intake.rule_checks import checked_rule

    if everyone != (action == "remove" and {sender, domain, host, tenant} == {None}):
        raise InputError("remove takes a --sender, --domain, --host or --tenant, or else --everyone alone")
    limits = accept_below, reject_above, ham_cost, review_share, reviews_per_day
    asked = Rule(action, sender, domain, host, tenant, source, unauthenticated, *limits)
    checked = checked_rule(msgspec.to_builtins(asked), multiclass=False)
    receipt = put_rule(checked, cluster, db)
    emit([receipt])
    raise typer.Exit(1 if receipt.result == "refused" else 0)


def rules(tenant: _Tenant = None, db: Db = DEFAULT_DB) -> None:
    """List the rules in force."""
    with streamnb.Filter(db, readonly=True) as spam_filter:
        emit(spam_filter.rules(tenant))


def tenants(
    search: Annotated[str, option("--search TEXT", "Only names that contain this.")] = "",
    limit: Annotated[int, option("--limit N", "The most to list.", min=1)] = 100,
    db: Db = DEFAULT_DB,
) -> None:
    """List the tenants, with their labels, rules and remembered messages."""
    with streamnb.Filter(db, readonly=True) as spam_filter:
        emit([spam_filter.tenants(search, limit)])
