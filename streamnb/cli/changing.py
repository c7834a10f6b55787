"""Where a rule or an order goes: to the replicas on Kafka, to a running `serve`, or else to the file."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from streamnb.data.answers import Receipt
from streamnb.data.records import Rule
from streamnb.data.settings import KEEP_EVERYTHING, Settings
from streamnb.errors import DatabaseError
from streamnb.servers.local.client import running_server

if TYPE_CHECKING:
    from streamnb.ledger.entries import Order
    from streamnb_consumers import KafkaSettings


def order(
    entry: "Order",
    cluster: "KafkaSettings | None",
    db: Path,
    settings: Settings | None = None,
    *,
    create: bool = False,
) -> object:
    """Apply the entry, and return the record to print. For a rebuild of one file, that is its status."""
    from streamnb.intake.local_user import local_actor

    entry.by = local_actor()
    if cluster:
        from streamnb_consumers.cluster import one_off

        return one_off.order(cluster, entry)
    with running_server(db) as server:
        if server:
            return server.order(entry)
    from streamnb.engine.engine import Engine

    with Engine(
        db if create else existing(db), dataclasses.replace(settings or Settings(), **KEEP_EVERYTHING)
    ) as engine:
        engine.refuse_replica()
        return engine.order(entry) or engine.status()


def put_rule(rule: Rule, cluster: "KafkaSettings | None", db: Path) -> Receipt:
    from streamnb.intake.local_user import local_actor

    if cluster:
        from streamnb_consumers.cluster import one_off

        return one_off.rule(cluster, rule, local_actor())
    with running_server(db) as server:
        if server:
            return server.rule(rule, local_actor())
    from streamnb.api import Filter

    with Filter(db, readonly=False, **KEEP_EVERYTHING) as spam_filter:
        return spam_filter.rule(**msgspec.structs.asdict(rule))


def existing(db: Path) -> Path:
    try:
        db.stat()
    except FileNotFoundError:
        raise DatabaseError(f"{db} does not exist") from None
    return db
