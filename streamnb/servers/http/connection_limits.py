"""Bound the number of HTTP connections, and the time for which a client may hold one without using it.

uvicorn does neither: it accepts until the descriptors run out, and waits for a first request for ever.
"""

import asyncio
import logging
import math
import resource
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

HEAD_SECONDS = 10.0
"""For a request's head to arrive: from the connection's start, or on a reused one from the first byte."""
IDLE_SECONDS = 75
"""Between requests, and for a client to take its answer. It is longer than proxies keep connections."""
GRACE_SECONDS = 5.0
"""How long a stopping server waits for a client, and goes on starting the calls that are queued."""
MAX_CONNECTIONS = 2000

_SHARE_OF_FILES = 0.4
"""Of 1,024 descriptors, this leaves enough for the mail servers' connections and for SQLite."""
_QUIET_SECONDS = 1.0
"""A full server drops only a client that has been silent for this long."""
_TICK_SECONDS = 0.1
_log = logging.getLogger("streamnb")


def connection_limit() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_CONNECTIONS if files < 0 else min(MAX_CONNECTIONS, int(_SHARE_OF_FILES * files))


class Connection(H11Protocol):
    """A connection with a deadline for its client. h11, unlike httptools, bounds the size of a head."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.answered_at = self.active_at = time.monotonic()
        self.deadline = self.active_at + HEAD_SECONDS
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self.active_at = time.monotonic()
        self.deadline = min(self.deadline, self.active_at + HEAD_SECONDS)
        super().data_received(data)

    def on_response_complete(self) -> None:
        self.answered_at = self.active_at = time.monotonic()
        self.deadline = self.active_at + IDLE_SECONDS
        super().on_response_complete()

    @property
    def between_calls(self) -> bool:
        """Whether the client has yet to send a head, or to take an answer."""
        return self.cycle is None or self.cycle.response_complete or self.flow.write_paused

    @property
    def awaits_client(self) -> bool:
        """Whether the client is between calls, or owes the rest of a body. That deadline is `App`'s."""
        return self.between_calls or self.cycle.more_body


class Server(uvicorn.Server):
    """A call that has begun is always answered, however long it takes the server to stop.

    `refuse_queued` is called once the grace is over.
    """

    def __init__(
        self, config: uvicorn.Config, listener: socket.socket, refuse_queued: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._listener, self._refuse_queued = listener, refuse_queued
        self._limit = connection_limit()
        self._stopped_at = math.inf

    @property
    def _connections(self) -> set[Connection]:
        return cast(set[Connection], self.server_state.connections)

    async def main_loop(self) -> None:
        self._sweeping = asyncio.create_task(self._sweep())
        accepting = asyncio.create_task(self._accept())
        try:
            await super().main_loop()
        finally:
            self._stopped_at = time.monotonic()
            accepting.cancel()
            await asyncio.wait([accepting])
            self._listener.close()

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                client, _ = await loop.sock_accept(self._listener)
                try:
                    await self._make_room()
                    await loop.connect_accepted_socket(self._protocol, client)
                except BaseException:
                    client.close()
                    raise
            except (OSError, MemoryError) as error:  # out of descriptors, for now
                _log.warning("HTTP could not take a connection: %r", error)
                await asyncio.sleep(_TICK_SECONDS)

    def _protocol(self) -> Connection:
        return Connection(self.config, self.server_state, {})

    async def _make_room(self) -> None:
        """Drop the client that has been silent longest. If all are being served, the new one waits."""
        while len(self._connections) >= self._limit:
            _log.warning("HTTP is at its limit of %d connections, so silent ones are dropped", self._limit)
            waited_for = (one for one in self._connections if one.awaits_client)
            silent = min(waited_for, key=lambda one: one.active_at, default=None)
            if silent and time.monotonic() - silent.active_at >= _QUIET_SECONDS:
                silent.transport.abort()
                await asyncio.sleep(0)
            else:
                await asyncio.sleep(_TICK_SECONDS)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(5 * _TICK_SECONDS)
            now = time.monotonic()
            if now > self._stopped_at + GRACE_SECONDS:
                self._refuse_queued()
            with suppress(MemoryError):
                for one in list(self._connections):
                    past_grace = now > max(self._stopped_at, one.answered_at) + GRACE_SECONDS
                    if (one.between_calls and now > one.deadline) or (one.awaits_client and past_grace):
                        one.transport.abort()
