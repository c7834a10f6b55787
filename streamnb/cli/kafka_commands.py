"""The commands that work on Kafka's topics, and the options that name a cluster."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from streamnb.cli.file_options import feedback_options, read_options
from streamnb.cli.options import DEFAULT_DB, Db, Paths, groups, option, setting
from streamnb.cli.output import emit
from streamnb.data.settings import ModelSettings
from streamnb.readers.read_options import ReadOptions

if TYPE_CHECKING:
    from streamnb_consumers import KafkaSettings

Cluster: TypeAlias = "KafkaSettings"
OptionalCluster: TypeAlias = "KafkaSettings | None"

KAFKA_OPTION = setting("--kafka SERVERS", "The brokers: HOST:PORT,...", "Kafka")
PIPELINE_OPTION = setting(
    "--pipeline FILE", "A TOML file that names your own topics and their fields.", "Kafka"
)
Prefix = Annotated[str, setting("--prefix P", "Topics are P.messages, P.verdicts and so on.", "Kafka")]
KafkaConfig = Annotated[
    Path | None, setting("--kafka-config FILE", "A TOML file with TLS, SASL and topic settings.", "Kafka")
]


def cluster_settings(
    kafka: Annotated[str, KAFKA_OPTION], prefix: Prefix = "streamnb", kafka_config: KafkaConfig = None
) -> Cluster:
    from streamnb_consumers import KafkaSettings

    # A command ends with one line that names the cause; the client would log each attempt before it.
    logging.getLogger("kafka").propagate = False
    return KafkaSettings.load(kafka, prefix, kafka_config)


def optional_cluster(
    kafka: Annotated[
        str | None,
        option("--kafka SERVERS", "Act on all replicas on these brokers, not on one file.", "All replicas"),
    ] = None,
    prefix: Prefix = "streamnb",
    kafka_config: KafkaConfig = None,
) -> OptionalCluster:
    """STREAMNB_KAFKA is ignored, so that a command meant for one file never reaches all replicas."""
    return None if kafka is None else cluster_settings(kafka, prefix, kafka_config)


@groups(cluster=cluster_settings, files=feedback_options)
def send(
    paths: Paths,
    cluster: Cluster,
    files: ReadOptions,
    multiclass: Annotated[bool, option("--multiclass", "Allow labels other than spam and ham.")] = False,
) -> None:
    """Put the messages and labels of files on the topics."""
    from streamnb.readers import read
    from streamnb_consumers.cluster import one_off

    sent = one_off.Sent()
    batches = read(paths, read_options(ModelSettings(multiclass=multiclass), files))
    for failures in one_off.send(cluster, batches, sent):
        emit(failures)
    emit([sent])
    raise typer.Exit(1 if sent.errors else 0)


@groups(cluster=cluster_settings)
def tail(
    cluster: Cluster,
    from_start: Annotated[
        bool, option("--from-start", "Begin with the oldest record, not the next.")
    ] = False,
    count: Annotated[int | None, option("--count N", "Stop after this many records.", min=1)] = None,
    dead_letters: Annotated[bool, option("--dead-letters", "Watch the bad records instead.")] = False,
) -> None:
    """Watch verdicts and receipts, until Ctrl-C."""
    from streamnb_consumers.cluster import one_off

    with suppress(KeyboardInterrupt):
        for answers in one_off.tail(cluster, dead_letters=dead_letters, from_start=from_start):
            emit(answers[:count])
            if count is not None and (count := count - len(answers)) <= 0:
                break


@groups(cluster=cluster_settings)
def publish(cluster: Cluster, db: Db = DEFAULT_DB) -> None:
    """Copy a database's labels to an empty label log, so that Kafka mode starts with what it learned."""
    from streamnb.engine.engine import Engine
    from streamnb_consumers.log import publishing

    with Engine(db, readonly=True) as engine:
        emit([publishing.publish(engine, cluster)])


@groups(cluster=cluster_settings)
def shorten(cluster: Cluster) -> None:
    """Replace the label log by the labels that count now, so that erased and forgotten text leaves it."""
    from streamnb_consumers.cluster import one_off

    emit([one_off.shorten(cluster)])
