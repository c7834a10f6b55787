"""The serve command: HTTP, spamd and Kafka around one Engine."""

import dataclasses
import functools
import gc
import logging
import signal
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any, Literal

from streamnb.cli.options import (
    DEFAULT_DB,
    Db,
    groups,
    keeping_settings,
    model_settings,
    option,
    verdict_settings,
)
from streamnb.cli.topics import KafkaConfig, Prefix
from streamnb.settings import Settings

if TYPE_CHECKING:
    from streamnb.service import Service

DEFAULT_HTTP = "127.0.0.1:8700"

_log = logging.getLogger("streamnb")
_http = functools.partial(option, "HTTP")
_spamd = functools.partial(option, "spamd")
_kafka = functools.partial(option, "Kafka")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def http_options(
    http: Annotated[
        str | None, _http("--http", "Serve the API and the review page here.", metavar="HOST:PORT")
    ] = None,
    token: Annotated[
        str | None,
        _http("--token", "Require this token. Prefer STREAMNB_TOKEN: ps shows flags.", metavar="SECRET"),
    ] = None,
    score_token: Annotated[
        str | None, _http("--score-token", "A token that can only score.", metavar="SECRET")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        _http("--allow-host", "Another host name that browsers use. Repeatable.", metavar="NAME"),
    ] = None,
    label_rate: Annotated[
        int | None,
        _http(
            "--label-rate",
            "Labels a minute for each source; 0 is no limit.",
            metavar="N",
            min=0,
            show_default="20000",
        ),
    ] = None,
) -> dict[str, Any]:
    return _given(
        address=http, token=token, score_token=score_token, allowed_hosts=allow_host, label_rate=label_rate
    )


def spamd_options(
    spamd: Annotated[
        str | None,
        _spamd("--spamd", "Speak SpamAssassin's protocol here, or on a socket path.", metavar="HOST:PORT"),
    ] = None,
    allow_tell: Annotated[bool, _spamd("--allow-tell", "Let clients teach, as with spamc -L.")] = False,
    spamd_connections: Annotated[
        int | None, _spamd("--spamd-connections", "The most connections at once.", metavar="N", min=1)
    ] = None,
    spamd_timeout: Annotated[
        float | None, _spamd("--spamd-timeout", "Seconds that a client may take.", metavar="S", min=0.01)
    ] = None,
) -> dict[str, Any]:
    return _given(
        address=spamd, allow_tell=allow_tell, max_connections=spamd_connections, timeout=spamd_timeout
    )


@groups(
    spamd_server=spamd_options,
    http_server=http_options,
    settings=verdict_settings,
    keeping=keeping_settings,
    model=model_settings,
)
def serve(
    http_server: dict[str, Any],
    spamd_server: dict[str, Any],
    settings: Settings,
    keeping: dict[str, Any],
    model: dict[str, Any],
    db: Db = DEFAULT_DB,
    kafka: Annotated[str | None, _kafka("--kafka", "Consume from these brokers.", metavar="SERVERS")] = None,
    role: Annotated[Literal["scorer", "labeler", "all"], _kafka("--role", "What this process does.")] = "all",
    prefix: Prefix = "streamnb",
    kafka_config: KafkaConfig = None,
) -> None:
    """Run the service until SIGTERM or Ctrl-C. Without --http, --spamd or --kafka: HTTP on 127.0.0.1:8700."""
    from streamnb.engine.engine import Engine
    from streamnb.service import Service

    if kafka is None and "address" not in spamd_server:
        http_server.setdefault("address", DEFAULT_HTTP)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as running:
        engine = running.enter_context(Engine(db, dataclasses.replace(settings, **keeping), model=model))
        engine.warm_up()
        service = Service(engine)
        if kafka is not None:
            from streamnb_consumers import KafkaService, KafkaSettings

            service = KafkaService(engine, KafkaSettings.load(kafka, prefix, kafka_config), role)
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: service.stopping.set())
        # Kafka's client threads wake often and briefly, and by default each would wait 5 ms for its turn.
        sys.setswitchinterval(0.0005)
        running.enter_context(service)
        addresses = _listen(running, service, http_server, spamd_server)
        gc.freeze()  # a full collection over everything imported would pause scoring for tens of ms
        gc.set_threshold(2000)  # and so would a collection of many young objects
        _log.info("serving", extra={"db": str(db), **addresses})
        service.stopping.wait()
    if service.error is not None:
        raise service.error
    _log.info("stopped")


def _listen(
    running: ExitStack, service: "Service", http: dict[str, Any], spamd: dict[str, Any]
) -> dict[str, str]:
    addresses = {}
    if "address" in http:
        from streamnb.servers.http import HttpServer

        addresses["http"] = f"http://{running.enter_context(HttpServer(service, **http)).address}"
    if "address" in spamd:
        from streamnb.servers.spamd import SpamdServer

        addresses["spamd"] = running.enter_context(SpamdServer(service, **spamd)).address
    return addresses
