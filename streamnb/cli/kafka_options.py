"""The Kafka options of serve."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from streamnb.cli.arguments import moment
from streamnb.cli.kafka_commands import PIPELINE_OPTION, KafkaConfig, Prefix
from streamnb.cli.options import setting
from streamnb.errors import InputError
from streamnb.intake import clock

if TYPE_CHECKING:
    from streamnb.engine.engine import Engine
    from streamnb.service.embedded import Service

_kafka = functools.partial(setting, panel="Kafka")
Replica = Callable[["Engine"], "Service"]


def replica_options(
    kafka: Annotated[
        str | None, _kafka("--kafka SERVERS", "Consume from these brokers: HOST:PORT,...")
    ] = None,
    role: Annotated[
        Literal["scorer", "labeler", "all"],
        _kafka(
            "--role", "A scorer scores messages. A labeler writes the label log and has the review queue."
        ),
    ] = "all",
    prefix: Prefix = "streamnb",
    kafka_config: KafkaConfig = None,
    pipeline: Annotated[Path | None, PIPELINE_OPTION] = None,
    shadow: Annotated[
        str | None, _kafka("--shadow NAME", "Score beside the live scorers, and affect nothing.")
    ] = None,
    start: Annotated[
        str | None,
        _kafka(
            "--start TIME", "Where a shadow first begins: latest, earliest, a time, or an age such as 2h."
        ),
    ] = None,
) -> Replica | None:
    """What makes the service. The files are read now, so that a mistake leaves no new database behind."""
    if start is not None and shadow is None:
        raise InputError("--start is for a --shadow. Live scorers take theirs from the pipeline file.")
    if shadow is not None and role == "labeler":
        raise InputError("a shadow only scores: leave out --role")
    if kafka is None:
        if pipeline or shadow is not None:
            raise InputError("--pipeline and --shadow need --kafka")
        return None
    from streamnb_consumers import KafkaSettings
    from streamnb_consumers.replica.kafka_service import KafkaService
    from streamnb_consumers.shadow.shadow_service import ShadowService

    settings = KafkaSettings.load(kafka, prefix, kafka_config)
    settings = settings.with_pipeline(pipeline) if pipeline else settings

    def live(engine: "Engine") -> "Service":
        if role == "labeler":  # on a machine that it shares, no verdict is to wait for it
            os.nice(10)
        return KafkaService(engine, settings, role)

    if shadow is None:
        return live
    begin: Any = (start or "latest").lower()
    if begin not in ("earliest", "latest") and (time := moment("--start", start)):
        begin = max(0, clock.milliseconds(time))
    return lambda engine: ShadowService(engine, settings, shadow, begin)
