"""The commands that look after a database: status, verify, revoke, erase, rebuild, snapshot and restore."""

from pathlib import Path
from typing import Annotated

import typer

import streamnb
from streamnb.cli.arguments import moment
from streamnb.cli.changing import existing, order
from streamnb.cli.kafka_commands import OptionalCluster, optional_cluster
from streamnb.cli.options import DEFAULT_DB, Db, Since, groups, option, verdict_settings
from streamnb.cli.output import emit
from streamnb.cli.supervision import unwind_on_signals
from streamnb.cli.terminal import printable
from streamnb.data.settings import KEEP_EVERYTHING, Settings
from streamnb.errors import DatabaseError

_DryRun = Annotated[bool, option("--dry-run", "Show what would change, and change nothing.")]


@groups(cluster=optional_cluster)
def status(cluster: OptionalCluster, db: Db = DEFAULT_DB) -> None:
    """Show the labels of each class, whether the model is ready, and its digest."""
    if cluster:
        from streamnb_consumers.cluster import replica_status

        emit([replica_status.replicas(cluster)])
        return
    with streamnb.Filter(db, readonly=True) as spam_filter:
        emit([spam_filter.status()])


def verify(db: Db = DEFAULT_DB) -> None:
    """Check every page of the file, and that the model's tables are the sum of its labels."""
    with streamnb.Filter(db, readonly=True) as spam_filter:
        emit([found := spam_filter.verify()])
    raise typer.Exit(0 if found.ok else 1)


@groups(cluster=optional_cluster, settings=verdict_settings)
def revoke(
    cluster: OptionalCluster,
    settings: Settings,
    source: Annotated[str, option("--source NAME", "Whose labels and rules to take back.")],
    since: Since = None,
    id: Annotated[str | None, option("--id ID", "Only for this message.")] = None,
    tenant: Annotated[str | None, option("--tenant NAME", "Only for this mailbox or community.")] = None,
    dry_run: _DryRun = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Take back all that a source taught. The labels that it overrode return."""
    start = moment("--since", since)
    from streamnb.intake.parsing import revocation

    if dry_run:  # with --kafka too, since any replica's file can answer it
        with streamnb.Filter(existing(db), readonly=True, **vars(settings) | KEEP_EVERYTHING) as spam_filter:
            emit([spam_filter.revoke(source, since=start, id=id, tenant=tenant, dry_run=True)])
    else:
        emit([order(revocation(source, start, id, tenant), cluster, db, settings)])


@groups(cluster=optional_cluster)
def erase(
    cluster: OptionalCluster,
    id: Annotated[str | None, option("--id ID", "Erase this message.")] = None,
    sender: Annotated[
        str | None, option("--sender NAME", "Erase all from this sender or mail address.")
    ] = None,
    tenant: Annotated[
        str | None, option("--tenant NAME", "Erase this mailbox or community or, with --id, its one message.")
    ] = None,
    dry_run: _DryRun = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Remove messages from the file for good, and subtract all that they taught."""
    from streamnb.intake.parsing import erasure

    if dry_run:
        with streamnb.Filter(existing(db), readonly=True) as spam_filter:
            emit([spam_filter.erase(id=id, sender=sender, tenant=tenant, dry_run=True)])
    else:
        emit([order(erasure(id, sender, tenant), cluster, db)])


@groups(cluster=optional_cluster)
def rebuild(cluster: OptionalCluster, db: Db = DEFAULT_DB) -> None:
    """Learn all labels afresh, as if the removed ones had never been given."""
    from streamnb.ledger.entries import Rebuild

    emit([order(Rebuild(), cluster, db)])


def snapshot(
    target: Annotated[Path, typer.Argument(metavar="SNAPSHOT", help="The file to create.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Copy the database to one new file, even while it is in use."""
    _copy(db, target, "snapshot")


def restore(
    source: Annotated[Path, typer.Argument(metavar="SNAPSHOT", help="The file to read.")], db: Db = DEFAULT_DB
) -> None:
    """Create a database from a snapshot. It never replaces an existing one."""
    _copy(existing(source), db, "restore")


def _copy(source: Path, target: Path, job: str) -> None:
    unwind_on_signals()
    with streamnb.Filter(source, readonly=True) as original:
        if job == "restore" and (problems := original.verify().problems):
            raise DatabaseError(f"{source} is damaged: {problems[0]}")
        original.snapshot(target)
    with streamnb.Filter(target, readonly=True) as copy:
        found = copy.status()
    facts = {"labels": found.labels, "model": found.model, "digest": found.digest}
    emit([{"type": job, "path": printable(str(target)), **facts}])
