"""The commands that look after a database: status, verify, revoke, rebuild, snapshot and restore."""

import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from streamnb.cli import topics
from streamnb.cli.options import DEFAULT_DB, Db, groups, verdict_settings
from streamnb.cli.output import emit, printable
from streamnb.errors import DatabaseError, InputError
from streamnb.settings import KEEP_EVERYTHING, Settings

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class _Cluster(NamedTuple):
    servers: str
    prefix: str
    config: Path | None


def _cluster(
    kafka: Annotated[
        str | None,
        typer.Option(
            metavar="SERVERS",
            help="Ask every replica on these brokers, not one file.",
            rich_help_panel="Kafka",
        ),
    ] = None,
    prefix: topics.Prefix = "streamnb",
    kafka_config: topics.KafkaConfig = None,
) -> _Cluster | None:
    return None if kafka is None else _Cluster(kafka, prefix, kafka_config)


@groups(cluster=_cluster)
def status(cluster: _Cluster | None, db: Db = DEFAULT_DB) -> None:
    """Show the labels, whether the model is ready, and its digest."""
    if cluster:
        emit([topics.replicas(*cluster)])
        return
    from streamnb.api import Filter

    with Filter(db, readonly=True) as spam_filter:
        emit([spam_filter.status()])


def verify(db: Db = DEFAULT_DB) -> None:
    """Check the file, and that the tables are the sum of the ledger."""
    from streamnb.api import Filter

    with Filter(db, readonly=True) as spam_filter:
        emit([found := spam_filter.verify()])
    raise typer.Exit(0 if found.ok else 1)


@groups(cluster=_cluster, settings=verdict_settings)
def revoke(
    cluster: _Cluster | None,
    settings: Settings,
    source: Annotated[str, typer.Option(metavar="NAME", help="Whose labels to take back.")],
    since: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Only from then on: 2026-03-01T14:00Z (local time without a zone), or an age such as 2h.",
        ),
    ] = None,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Only for this message.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Take back all that a source taught. Labels that it overrode return."""
    from streamnb.api import Filter

    start = None if since is None else _moment(since)
    if cluster and not dry_run:  # any replica's file can answer a dry run
        emit(
            [topics.revoke_everywhere(*cluster, source, round(start.timestamp() * 1000) if start else 0, id)]
        )
        return
    with Filter(_existing(db), readonly=dry_run, **vars(settings) | KEEP_EVERYTHING) as spam_filter:
        emit([spam_filter.revoke(source, since=start, id=id, dry_run=dry_run)])


@groups(cluster=_cluster)
def rebuild(cluster: _Cluster | None, db: Db = DEFAULT_DB) -> None:
    """Learn the ledger afresh, as if removed labels had never been given."""
    if cluster:
        emit([topics.rebuild_everywhere(*cluster)])
        return
    from streamnb.api import Filter

    with Filter(_existing(db), readonly=False, **KEEP_EVERYTHING) as spam_filter:
        spam_filter.rebuild()
        emit([spam_filter.status()])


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
    _copy(_existing(source), db, "restore")


def _copy(source: Path, target: Path, job: str) -> None:
    from streamnb.api import Filter

    with Filter(source, readonly=True) as original:
        if job == "restore" and (problems := original.verify().problems):
            raise DatabaseError(f"{source} is damaged: {problems[0]}")
        original.snapshot(target)
    with Filter(target, readonly=True) as copy:
        found = copy.status()
    emit(
        [
            {
                "type": job,
                "path": printable(str(target)),
                "labels": found.labels,
                "model": found.model,
                "digest": found.digest,
            }
        ]
    )


def _existing(db: Path) -> Path:
    if not db.exists():
        raise DatabaseError(f"{db} does not exist")
    return db


def _moment(text: str) -> datetime:
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) *([mhdw])", text):
            return datetime.now().astimezone() - timedelta(**{_UNITS[age[2]]: float(age[1])})
        if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
            return datetime.fromtimestamp(float(text)).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(
            f"--since {text!r} is not a time. Write it like 2026-03-01, 2026-03-01T14:00Z, 30m, 2h or 7d."
        ) from None
