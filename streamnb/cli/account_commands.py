"""The commands for accounts, and for the audit trail."""

import logging
from typing import Annotated

import msgspec
import typer

from streamnb.cli.arguments import moment
from streamnb.cli.changing import existing, order
from streamnb.cli.kafka_commands import OptionalCluster, optional_cluster
from streamnb.cli.options import DEFAULT_DB, Db, Since, Until, groups, option
from streamnb.cli.output import emit
from streamnb.data.accounts import Account, EventAction, Role

user = typer.Typer(help="Add, list and remove the accounts of the HTTP server.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The account's name.")]
_PAGE = 10_000


@user.command("add")
@groups(cluster=optional_cluster)
def add(
    cluster: OptionalCluster,
    name: _Name,
    role: Annotated[Role, option("--role", "What the account may do.")],
    tenant: Annotated[
        list[str] | None, option("--tenant NAME", "Limit the account to this tenant. Repeatable.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Add an account, and show its token once. From then on every request needs a token."""
    from streamnb.intake.accounts import addition

    change, token = addition(name, role, tenant or ())
    if not cluster and not db.exists():
        logging.getLogger("streamnb").warning("%s is a new database: a server on another one ignores it", db)
    account = order(change, cluster, db, create=True)
    assert isinstance(account, Account)
    typer.echo(msgspec.json.encode(msgspec.structs.replace(account, token=token)).decode())


@user.command("list")
@groups(cluster=optional_cluster)
def list_accounts(cluster: OptionalCluster, db: Db = DEFAULT_DB) -> None:
    """List the accounts."""
    if cluster:
        from streamnb_consumers.cluster import one_off

        emit(one_off.accounts(cluster).accounts)
        return
    from streamnb.engine.engine import Engine

    with Engine(existing(db), readonly=True) as engine:
        emit(list(engine.accounts.by_name.values()))


@user.command("remove")
@groups(cluster=optional_cluster)
def remove(cluster: OptionalCluster, name: _Name, db: Db = DEFAULT_DB) -> None:
    """Remove an account, and end its token. Its labels and rules stay until they are revoked."""
    from streamnb.intake.accounts import removal

    emit([order(removal(name), cluster, db)])


def audit(
    search: Annotated[
        str | None, typer.Argument(help="Only events with this in a name, id or detail.")
    ] = None,
    by: Annotated[str | None, option("--by NAME", "Only what this account or local user did.")] = None,
    action: Annotated[EventAction | None, option("--action", "Only events of this kind.")] = None,
    tenant: Annotated[str | None, option("--tenant NAME", "Only for this mailbox or community.")] = None,
    since: Since = None,
    until: Until = None,
    db: Db = DEFAULT_DB,
) -> None:
    """List who labelled, undid, revoked, erased, or changed a rule or an account, the latest first."""
    from streamnb.engine.engine import Engine
    from streamnb.intake.content import checked_name
    from streamnb.review.trail import events

    for name in filter(None, (search, by, tenant)):
        checked_name("search", name)
    asked, before = (search, by, action, tenant, moment("--since", since), moment("--until", until)), None
    with Engine(existing(db), readonly=True) as engine:
        while page := events(engine, _PAGE, *asked, before):
            emit(page)
            before = page[-1].number
