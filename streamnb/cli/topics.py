"""The commands that work on Kafka's topics: send, tail and publish, and the --kafka form of others."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from streamnb.cli.options import DEFAULT_DB, Db, Paths, groups, option
from streamnb.cli.output import emit
from streamnb.cli.reading import label_options, message_options, read_options
from streamnb.readers.options import ReadOptions
from streamnb.records import Revocation
from streamnb.settings import ModelSettings

if TYPE_CHECKING:
    from streamnb_consumers import KafkaSettings

KafkaServers = Annotated[str, option("Kafka", "--kafka", "The brokers: HOST:PORT,...", metavar="SERVERS")]
Prefix = Annotated[
    str, option("Kafka", "--prefix", "Topics are P.messages, P.verdicts and so on.", metavar="P")
]
KafkaConfig = Annotated[
    Path | None,
    option("Kafka", "--kafka-config", "A TOML file with TLS, SASL and topic settings.", metavar="FILE"),
]


def _cluster(
    kafka: KafkaServers, prefix: Prefix = "streamnb", kafka_config: KafkaConfig = None
) -> "KafkaSettings":
    import logging

    from streamnb_consumers import KafkaSettings

    # A command ends with one line that names the cause; the client would log each attempt before it.
    logging.getLogger("kafka").propagate = False
    return KafkaSettings.load(kafka, prefix, kafka_config)


@groups(cluster=_cluster, files=message_options, labels=label_options)
def send(
    paths: Paths,
    cluster: "KafkaSettings",
    files: ReadOptions,
    labels: ReadOptions,
    multiclass: Annotated[
        bool, typer.Option("--multiclass", help="Tables hold other labels than spam and ham.")
    ] = False,
) -> None:
    """Put the messages and labels of files on the topics."""
    from streamnb.readers import read
    from streamnb_consumers import commands

    sent = commands.Sent()
    batches = read(paths, read_options(ModelSettings(multiclass=multiclass), files, labels))
    for failures in commands.send(cluster, batches, sent):
        emit(failures)
    emit([sent])
    raise typer.Exit(1 if sent.errors else 0)


@groups(cluster=_cluster)
def tail(
    cluster: "KafkaSettings",
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest, not the next.")
    ] = False,
    count: Annotated[int | None, typer.Option(metavar="N", min=1, help="Stop after this many.")] = None,
    dead_letters: Annotated[
        bool, typer.Option("--dead-letters", help="Watch the bad records instead.")
    ] = False,
) -> None:
    """Watch verdicts and receipts, until Ctrl-C."""
    from streamnb_consumers import commands

    with suppress(KeyboardInterrupt):
        for answers in commands.tail(cluster, dead_letters=dead_letters, from_start=from_start):
            emit(answers[:count])
            if count is not None and (count := count - len(answers)) <= 0:
                break


@groups(cluster=_cluster)
def publish(cluster: "KafkaSettings", db: Db = DEFAULT_DB) -> None:
    """Copy a database's labels to an empty label log, so that Kafka mode starts with what it learned."""
    from streamnb.engine.engine import Engine
    from streamnb_consumers import publishing

    with Engine(db, readonly=True) as engine:
        emit([publishing.publish(engine, cluster)])


def replicas(servers: str, prefix: str, config: Path | None) -> dict[str, Any]:
    """What every replica last reported, and whether they agree."""
    from streamnb_consumers import reporter

    return reporter.replicas(_cluster(servers, prefix, config))


def revoke_everywhere(
    servers: str, prefix: str, config: Path | None, source: str, since_ms: int = 0, id: str | None = None
) -> Revocation:
    from streamnb.engine.parsing import revocation
    from streamnb_consumers import commands

    entry = revocation(source, id=id)
    entry.since = since_ms
    return cast(Revocation, commands.order(_cluster(servers, prefix, config), entry))


def rebuild_everywhere(servers: str, prefix: str, config: Path | None) -> dict[str, Any]:
    from streamnb.engine.log import Rebuild
    from streamnb_consumers import commands

    return cast(dict[str, Any], commands.order(_cluster(servers, prefix, config), Rebuild()))
