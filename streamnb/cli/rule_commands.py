"""The commands for rules and tenants."""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer

from streamnb.cli import kafka_commands
from streamnb.cli.changing import put_rule
from streamnb.cli.options import DEFAULT_DB, Db, groups
from streamnb.cli.output import emit
from streamnb.data.records import Rule
from streamnb.errors import InputError

if TYPE_CHECKING:
    from streamnb_consumers import KafkaSettings

_Tenant = Annotated[str | None, typer.Option(metavar="NAME", help="Only for this mailbox or community.")]


@groups(cluster=kafka_commands.optional_cluster)
def rule(
    cluster: "KafkaSettings | None",
    action: Annotated[
        Literal["allow", "deny", "thresholds", "remove"], typer.Argument(help="What the rule does.")
    ],
    sender: Annotated[str | None, typer.Option(metavar="NAME", help="A sender or mail address.")] = None,
    domain: Annotated[
        str | None, typer.Option(metavar="NAME", help="A sender's domain, with those under it.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="A link's host, with those under it.")
    ] = None,
    tenant: _Tenant = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Who makes the rule.")] = None,
    unauthenticated: Annotated[
        bool, typer.Option("--unauthenticated", help="Allow mail even if no trusted server vouches for it.")
    ] = False,
    accept_below: Annotated[float | None, typer.Option(metavar="P", help="A threshold.")] = None,
    reject_above: Annotated[float | None, typer.Option(metavar="P", help="A threshold.")] = None,
    ham_cost: Annotated[float | None, typer.Option(metavar="N", help="The cost of a lost message.")] = None,
    review_share: Annotated[float | None, typer.Option(metavar="SHARE", help="The review budget.")] = None,
    reviews_per_day: Annotated[float | None, typer.Option(metavar="N", help="The same as a number.")] = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Remove the thresholds rule for all.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Allow or deny a sender, a domain or a link host, set thresholds and budget, or remove such a rule."""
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
    from streamnb.api import Filter

    with Filter(db, readonly=True) as spam_filter:
        emit(spam_filter.rules(tenant))


def tenants(
    search: Annotated[str, typer.Option(metavar="TEXT", help="A part of the name.")] = "",
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="The most to list.")] = 100,
    db: Db = DEFAULT_DB,
) -> None:
    """List the tenants, with their labels, rules and remembered messages."""
    from streamnb.api import Filter

    with Filter(db, readonly=True) as spam_filter:
        emit([spam_filter.tenants(search, limit)])
