"""The serve command: HTTP, spamd, the milter and Kafka around one Engine."""

import dataclasses
import functools
import gc
import logging
import os
import secrets
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli import supervision
from streamnb.cli.kafka_options import Replica, replica_options
from streamnb.cli.logs import limit_repeats
from streamnb.cli.options import (
    DEFAULT_DB,
    Db,
    Trial,
    groups,
    model_settings,
    only_given,
    service_settings,
    setting,
)
from streamnb.cli.reviewer_options import REVIEWER_SHARE, reviewer_options
from streamnb.data.settings import MilterTenant, Settings
from streamnb.errors import InputError

if TYPE_CHECKING:
    from streamnb.service.embedded import Service

DEFAULT_HTTP = "127.0.0.1:8700"

_log = logging.getLogger("streamnb")
_http = functools.partial(setting, panel="HTTP")
_spamd = functools.partial(setting, panel="spamd")
_milter = functools.partial(setting, panel="Milter")


def http_options(
    http: Annotated[str | None, _http("--http HOST:PORT", "Serve the API and the review page here.")] = None,
    token: Annotated[
        str | None,
        _http("--token SECRET", "Require this admin token. Prefer STREAMNB_TOKEN: ps shows flags."),
    ] = None,
    score_token: Annotated[
        str | None, _http("--score-token SECRET", "A second token, for scoring, metrics and status only.")
    ] = None,
    token_file: Annotated[
        Path | None, _http("--token-file FILE", "Without --token, read it from this file, or make one there.")
    ] = None,
    public_metrics: Annotated[bool, _http("--public-metrics", "Let anyone read /metrics.")] = False,
    allow_host: Annotated[
        list[str] | None,
        _http("--allow-host NAME", "Another host name by which clients reach the server. Repeatable."),
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        _http("--trusted-proxy ADDRESS", "An address or network that may name any account. Repeatable."),
    ] = None,
    user_header: Annotated[
        str | None,
        _http(
            "--user-header NAME",
            "The proxy's header with the account's name.",
            show_default="X-Forwarded-User",
        ),
    ] = None,
) -> dict[str, Any]:
    if user_header and not trusted_proxy:
        raise InputError("--user-header needs --trusted-proxy: otherwise anybody could send it")
    if token is None and token_file is not None:
        token = _token_in(token_file)
    given = only_given(address=http, token=token, score_token=score_token, allowed_hosts=allow_host)
    given |= only_given(trusted_proxies=trusted_proxy, user_header=user_header)
    return given | {"public_metrics": public_metrics}


def _token_in(path: Path) -> str:
    """For a container, which must listen beyond its own loopback before anyone has chosen a token."""
    with suppress(FileExistsError):
        with open(path, "x", opener=functools.partial(os.open, mode=0o600)) as file:
            print(secrets.token_hex(24), file=file)
        _log.info("made a token", extra={"file": str(path)})
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()


def spamd_options(
    spamd: Annotated[
        str | None, _spamd("--spamd HOST:PORT", "Speak SpamAssassin's protocol here, or on a socket path.")
    ] = None,
    allow_tell: Annotated[
        bool,
        _spamd("--allow-tell", "Let clients teach as moderators (spamc -L), with the user as the source."),
    ] = False,
    tell_reports: Annotated[
        bool, _spamd("--tell-reports", "Let clients teach, and take that as end users' reports.")
    ] = False,
    user_tenant: Annotated[
        bool, _spamd("--user-tenant", "Take a request's user (spamc -u) as its tenant.")
    ] = False,
    spamd_connections: Annotated[
        int | None,
        _spamd("--spamd-connections N", "Clients served at once. Others wait.", min=1, show_default="100"),
    ] = None,
    spamd_timeout: Annotated[
        float | None,
        _spamd(
            "--spamd-timeout S", "Seconds to send a request or take a reply.", min=0.01, show_default="30"
        ),
    ] = None,
) -> dict[str, Any]:
    return only_given(
        address=spamd,
        allow_tell=allow_tell,
        tell_reports=tell_reports,
        user_tenant=user_tenant,
        max_connections=spamd_connections,
        timeout=spamd_timeout,
    )


def milter_options(
    milter: Annotated[
        str | None, _milter("--milter HOST:PORT", "Be a milter for Postfix here, or on a socket path.")
    ] = None,
    milter_reject: Annotated[
        bool, _milter("--milter-reject", "Refuse a rejected mail with 550 5.7.1, instead of marking it.")
    ] = False,
    milter_tenant: Annotated[
        MilterTenant,
        _milter(
            "--milter-tenant",
            "The tenant of Ann+shop@example.org: ann@example.org, ann, example.org or none.",
        ),
    ] = "address",
    milter_connections: Annotated[
        int | None,
        _milter("--milter-connections N", "SMTP sessions at once. Others wait.", min=1, show_default="256"),
    ] = None,
) -> dict[str, Any]:
    return only_given(
        address=milter, reject=milter_reject, tenant=milter_tenant, max_connections=milter_connections
    )


@groups(
    milter_server=milter_options,
    spamd_server=spamd_options,
    http_server=http_options,
    replica=replica_options,
    reviewer=reviewer_options,
    settings=service_settings,
    model=model_settings,
)
def serve(
    context: typer.Context,
    http_server: dict[str, Any],
    spamd_server: dict[str, Any],
    milter_server: dict[str, Any],
    settings: Settings,
    model: dict[str, Any],
    replica: Replica | None,
    reviewer: dict[str, Any],
    db: Db = DEFAULT_DB,
    trial: Trial = False,
    spam_header: Annotated[
        str | None,
        setting(
            "--spam-header 'NAME: VALUE'", "In a trial, learn from this mark of the other filter.", "Mail"
        ),
    ] = None,
) -> None:
    """Run the service until SIGTERM or Ctrl-C.

    Without --http, --spamd, --milter or --kafka, it serves HTTP on 127.0.0.1:8700. An address without
    a host is on 127.0.0.1.
    """
    if spam_header and not trial:
        raise InputError("--spam-header is for a --trial: without the other filter, anybody could write it")
    settings = dataclasses.replace(settings, spam_header=spam_header or None)
    budget_given = any(context.params[name] is not None for name in ("review_share", "reviews_per_day"))
    if reviewer and settings.autopilot and not budget_given:
        settings = dataclasses.replace(settings, review_share=REVIEWER_SHARE)
    supervision.survive_hangups()
    supervision.raise_file_limit()
    limit_repeats()
    from streamnb.engine.engine import Engine
    from streamnb.servers.allocator import return_freed_memory
    from streamnb.servers.local.server import serving_locally
    from streamnb.service.embedded import Service

    return_freed_memory()
    serves_mail = "address" in spamd_server | milter_server
    if replica is None and not serves_mail:
        http_server.setdefault("address", DEFAULT_HTTP)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # until there is a service to stop
    with ExitStack() as running:
        engine = running.enter_context(Engine(db, settings, model=model))
        engine.note_mail_service(trial=trial if serves_mail else None)
        engine.warm_up()
        service = replica(engine) if replica else Service(engine)
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: service.stopping.set())
        # By default a busy thread keeps the interpreter's lock for 5 ms at a time. Kafka's client threads
        # need the lock often and briefly, and an HTTP request needs it about ten times.
        sys.setswitchinterval(0.0001 if "address" in http_server else 0.0005)
        running.enter_context(service)
        running.enter_context(serving_locally(service, db, trial=trial, replica=replica is not None))
        addresses = _listen(running, service, http_server, spamd_server, milter_server, trial)
        if reviewer:
            service.start_reviewer(**reviewer)
        gc.freeze()  # a full collection over everything imported would pause scoring for tens of ms
        # Collecting many young objects at once pauses it too, but one batch on Kafka makes thousands.
        gc.set_threshold(2000 if replica is None else 20_000)
        _log.info("serving", extra={"db": str(db), **addresses})
        supervision.notify_systemd("READY=1")
        # A signal may reach another thread, and its handler then runs only once this one wakes.
        while not service.stopping.is_set():
            time.sleep(0.1)
        _log.info("stopping")
    if service.error is not None:
        raise service.error
    _log.info("stopped")


def _listen(
    running: ExitStack,
    service: "Service",
    http: dict[str, Any],
    spamd: dict[str, Any],
    milter: dict[str, Any],
    trial: bool,
) -> dict[str, str]:
    addresses = {}
    if "address" in http:
        from streamnb.servers.http import HttpServer

        addresses["http"] = f"http://{running.enter_context(HttpServer(service, **http)).address}"
    if "address" in spamd:
        from streamnb.servers.spamd import SpamdServer

        addresses["spamd"] = running.enter_context(SpamdServer(service, **spamd, trial=trial)).address
    if "address" in milter:
        from streamnb.servers.milter import MilterServer

        addresses["milter"] = running.enter_context(MilterServer(service, **milter, trial=trial)).address
    return addresses
