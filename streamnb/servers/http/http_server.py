"""Start uvicorn in a thread of its own, and stop it."""

import ipaddress
import threading
from collections.abc import Iterable
from contextlib import ExitStack, closing
from typing import Any, Self

import uvicorn

from streamnb.errors import InputError, StreamnbError
from streamnb.servers.http.app import App
from streamnb.servers.http.connection_limits import IDLE_SECONDS, Connection, Server
from streamnb.servers.http.guard import Guard
from streamnb.servers.http.routes import Api
from streamnb.servers.listener import Listener, resolve, split_address
from streamnb.service.embedded import Service


class HttpServer:
    """Serves the API and the review page from entry to exit.

    `address` is `HOST:PORT`, or a port on loopback; once entered, it is what was bound.
    """

    def __init__(
        self, service: Service, address: str, *, allowed_hosts: Iterable[str] = (), **guarding: Any
    ) -> None:
        """`guarding` holds the other options of `Guard`."""
        self.address = address
        self._service = service
        host, _ = split_address(address, "HTTP")
        own_name = [] if ":" in host else [host]
        self._guard = Guard(service, allowed_hosts=[*own_name, *allowed_hosts], **guarding)

    def __enter__(self) -> Self:
        self._require_token_beyond_loopback()
        with ExitStack() as started:
            listener = started.enter_context(closing(Listener(self.address, "HTTP")))
            listener.listen()
            self.address = listener.address
            app = App(Api(self._service), self._guard)
            started.callback(app.close)
            config = uvicorn.Config(
                app.asgi,
                http=Connection,
                ws="none",
                lifespan="off",
                log_config=None,
                log_level="error",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=IDLE_SECONDS,
            )
            config.load()
            server = Server(config, listener.socket, app.refuse_queued)
            thread = threading.Thread(target=self._serve, args=(server,), name="streamnb-http")
            thread.start()
            started.callback(thread.join)
            started.callback(setattr, server, "should_exit", True)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    def _require_token_beyond_loopback(self) -> None:
        _, (host, *_) = resolve(self.address, "HTTP")
        if not ipaddress.ip_address(host).is_loopback:
            if self._guard.is_open() and self._service.knows_accounts():
                raise InputError(
                    f"{self.address} can be reached from other machines, so HTTP needs a token there: "
                    "add an account with streamnb user add, set --token, or listen on 127.0.0.1"
                )
            self._guard.open = False

    def _serve(self, server: Server) -> None:
        try:
            server.run(sockets=[])  # `Server` accepts connections itself, to bound their number
        finally:
            if not server.should_exit:
                self._service.fail(StreamnbError("the HTTP server stopped unexpectedly"))
