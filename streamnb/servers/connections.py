"""Accept connections and serve each in a thread, within limits of number and time.

A protocol subclasses `Server`. It reads each client as a file, and never sees a socket.
"""

import io
import logging
import math
import select
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any, ClassVar, Self

from streamnb.errors import InputError, StreamnbError
from streamnb.mail.parser import warm_up
from streamnb.servers.listener import Listener
from streamnb.service.embedded import Service

GRACE_SECONDS = 2.0
"""How long a stopping server waits for a client, and how long a full one waits for a first byte."""

_POLL_SECONDS = 0.1
_RECEIVE_BYTES = 2**16
_log = logging.getLogger("streamnb")


class Server(ABC):
    """Serves from entry to exit, and listens only while the service is ready.

    Mail programs try their next server only if a connection is refused, and not after an error reply.
    `address` is `HOST:PORT`, a port on loopback, or a socket's path; once entered, it is what was bound.
    Clients beyond `max_connections` wait their turn.
    """

    name: ClassVar[str]
    persistent: ClassVar[bool] = False
    """Whether a connection carries many requests. Then `timeout` bounds each silence, not the whole."""
    socket_mode: ClassVar[int] = 0o666
    """Mail servers run as other users, so a socket's folder decides who gets in."""

    def __init__(self, service: Service, address: str, max_connections: int, timeout: float) -> None:
        if max_connections < 1 or not 0 < timeout < math.inf:
            raise InputError(f"{self.name} needs at least one connection, and a finite time-out above 0")
        self.address, self._service = address, service
        self._max_connections, self.timeout = max_connections, timeout
        self._changed = threading.Condition()
        self._open = 0
        self._stopped_at = math.inf

    @abstractmethod
    def _converse(self, incoming: io.BufferedReader, connection: "Connection") -> None:
        """Serve one client. Reading raises `TimeoutError` when its time is up. Returning hangs up."""

    def _ready(self) -> bool:
        return self._service.problem() is None

    def __enter__(self) -> Self:
        warm_up()
        with ExitStack() as started:
            # Closing the writer wakes every thread that waits for a client.
            self._stop_writer, self._stop_reader = map(started.enter_context, socket.socketpair())
            started.callback(self._await_connections)
            listener = Listener(self.address, self.name, self.socket_mode)
            started.callback(listener.close)
            self.address = listener.address
            if self._ready():
                listener.listen()
            else:
                _log.info("%s will listen once this process is ready", self.name)
            thread = threading.Thread(target=self._accept, args=(listener,), name=f"streamnb-{self.name}")
            thread.start()
            started.callback(thread.join)
            started.callback(self._stop)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    @property
    def stopping(self) -> bool:
        return self._stopped_at != math.inf

    def _stop(self) -> None:
        with self._changed:
            self._stopped_at = min(self._stopped_at, time.monotonic())
            self._stop_writer.close()
            self._changed.notify_all()

    def _await_connections(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._open)

    def has_room(self) -> bool:
        return self._open < self._max_connections

    def _accept(self, listener: Listener) -> None:
        try:
            while not (self.stopping or self._service.stopping.is_set()):
                self._follow_readiness(listener)
                with self._changed:
                    if not (listener.listening and self.has_room()):
                        self._changed.wait(_POLL_SECONDS)
                        continue
                try:
                    if self.wait(listener.socket, select.POLLIN, time.monotonic() + _POLL_SECONDS, 0):
                        self._start(listener.socket.accept()[0])
                except (OSError, RuntimeError, MemoryError) as error:  # out of descriptors or threads
                    _log.warning("%s could not take a connection: %r", self.name, error)
                    time.sleep(_POLL_SECONDS)
        except Exception as error:
            self._service.fail(StreamnbError(f"{self.name} stopped serving: {error}"))
        listener.close()
        self._stop()  # now, so that the grace periods of all the process's servers run at the same time

    def _follow_readiness(self, listener: Listener) -> None:
        ready = self._ready()
        if ready and not listener.listening:
            listener.listen()
            _log.info("%s is listening", self.name)
        elif listener.listening and not ready:
            listener.pause()

    def _start(self, connection: socket.socket) -> None:
        with self._changed:
            self._open += 1
        try:
            threading.Thread(target=self._serve, args=(connection,), name=f"streamnb-{self.name}").start()
        except (RuntimeError, MemoryError):
            self._release(connection)
            raise

    def _release(self, connection: socket.socket) -> None:
        connection.close()
        with self._changed:
            self._open -= 1
            self._changed.notify_all()

    def _serve(self, client: socket.socket) -> None:
        try:
            connection = Connection(self, client)
            self._converse(io.BufferedReader(connection, _RECEIVE_BYTES), connection)
            connection.linger()
        except OSError:
            pass  # The client has gone or stalls, and keeps its own copy of the mail.
        except Exception:
            _log.exception("%s failed on a connection", self.name)
        finally:
            self._release(client)

    def wait(self, peer: socket.socket, event: int, deadline: float, grace: float = GRACE_SECONDS) -> bool:
        """False at the deadline, or `grace` seconds after the server has stopped."""
        while (left := min(deadline, self._stopped_at + grace) - time.monotonic()) > 0:
            poll = select.poll()
            poll.register(peer, event)
            if not self.stopping:
                poll.register(self._stop_reader, select.POLLIN)
            if any(ready == peer.fileno() for ready, _ in poll.poll(1000 * min(left, 3600))):
                return True
        return False


class Connection(io.RawIOBase):
    """One client's socket, on which every wait is bounded."""

    idle = False
    """Whether no request is under way, so that a stopping server need not wait for this client."""

    def __init__(self, server: Server, client: socket.socket) -> None:
        client.setblocking(False)
        self._server, self._client = server, client
        self._deadline = time.monotonic() + server.timeout
        self._silent = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        server = self._server
        if self._silent:
            self._await_first_byte()
        elif server.persistent:
            self._acknowledge()
            self._deadline = time.monotonic() + server.timeout
        if not server.wait(self._client, select.POLLIN, self._deadline, 0 if self.idle else GRACE_SECONDS):
            raise TimeoutError
        return self._client.recv_into(buffer)

    def _await_first_byte(self) -> None:
        """A silent client is dropped early when the server is full."""
        server, deadline = self._server, self._deadline
        while not server.wait(self._client, select.POLLIN, min(deadline, time.monotonic() + GRACE_SECONDS)):
            if server.stopping or not server.has_room() or time.monotonic() >= deadline:
                raise TimeoutError
        self._silent = False

    def _acknowledge(self) -> None:
        """Postfix holds a small packet back until the previous one is acknowledged.

        Linux would wait 40 ms for a reply to carry the acknowledgement, and many packets get no reply.
        """
        if self._client.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
            self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def send(self, pieces: Iterable[bytes]) -> None:
        deadline = time.monotonic() + self._server.timeout
        for piece in pieces:
            rest = memoryview(piece)
            while rest:
                with suppress(BlockingIOError):
                    rest = rest[self._client.send(rest) :]
                if rest and not self._server.wait(self._client, select.POLLOUT, deadline):
                    raise TimeoutError

    def linger(self) -> None:
        """Closing over unread bytes would reset the connection, and could take the reply with it."""
        if self._silent:
            return
        server, client = self._server, self._client
        client.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + min(server.timeout, GRACE_SECONDS)
        while server.wait(client, select.POLLIN, deadline, 0) and client.recv(_RECEIVE_BYTES):
            pass
