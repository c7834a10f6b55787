"""Accept connections and serve each in a thread, within limits of number and time.

A protocol supplies a `Session`, which turns bytes into replies and never sees a socket.
"""

import logging
import math
import select
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import ClassVar, Self

from streamnb.errors import InputError, StreamnbError
from streamnb.mail.parser import warm_up
from streamnb.servers.listener import Listener
from streamnb.service.embedded import Service

GRACE_SECONDS = 2.0
"""How long a stopping server waits for a client, and how long a full one waits for a first byte."""

_POLL_SECONDS = 0.1
_RECEIVE_BYTES = 2**16
_log = logging.getLogger("streamnb")


class Session(ABC):
    """One connection's conversation."""

    ended = False
    """Once this is set, the server hangs up after sending the replies."""
    idle = False
    """Whether no request is under way, so that a stopping server need not wait for this client."""

    @abstractmethod
    def receive(self, data: bytes) -> Iterable[bytes]:
        """What to send in answer. Empty `data` is the end of the client's bytes. It may block."""

    def timeout_reply(self) -> bytes:
        """What to send when the client's time is up."""
        return b""

    @abstractmethod
    def close(self) -> None:
        """Release the session's buffers."""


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
        self._max_connections, self._timeout = max_connections, timeout
        self._changed = threading.Condition()
        self._open = 0
        self._stopped_at = math.inf

    @abstractmethod
    def _session(self) -> Session: ...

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
    def _stopping(self) -> bool:
        return self._stopped_at != math.inf

    def _stop(self) -> None:
        with self._changed:
            self._stopped_at = min(self._stopped_at, time.monotonic())
            self._stop_writer.close()
            self._changed.notify_all()

    def _await_connections(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._open)

    def _has_room(self) -> bool:
        return self._open < self._max_connections

    def _accept(self, listener: Listener) -> None:
        try:
            while not (self._stopping or self._service.stopping.is_set()):
                self._follow_readiness(listener)
                with self._changed:
                    if not (listener.listening and self._has_room()):
                        self._changed.wait(_POLL_SECONDS)
                        continue
                try:
                    if self._wait(listener.socket, select.POLLIN, time.monotonic() + _POLL_SECONDS, 0):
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

    def _serve(self, connection: socket.socket) -> None:
        try:
            connection.setblocking(False)
            with closing(self._session()) as session:
                self._converse(connection, session)
            self._linger(connection)
        except OSError:
            pass  # The client has gone or stalls, and keeps its own copy of the mail.
        except Exception:
            _log.exception("%s failed on a connection", self.name)
        finally:
            self._release(connection)

    def _await_first_byte(self, connection: socket.socket, deadline: float) -> bool:
        """False if none comes in time. A silent client is dropped early when the server is full."""
        while not self._wait(connection, select.POLLIN, min(deadline, time.monotonic() + GRACE_SECONDS)):
            if self._stopping or not self._has_room() or time.monotonic() >= deadline:
                return False
        return True

    def _converse(self, connection: socket.socket, session: Session) -> None:
        deadline = time.monotonic() + self._timeout
        if not self._await_first_byte(connection, deadline):
            self._send(connection, [session.timeout_reply()])
            raise TimeoutError  # skips `_linger`, since there are no unread bytes
        while not session.ended:
            if not self._wait(connection, select.POLLIN, deadline, 0 if session.idle else GRACE_SECONDS):
                self._send(connection, [session.timeout_reply()])
                return
            data = connection.recv(_RECEIVE_BYTES)
            self._send(connection, session.receive(data))
            if not data:
                return
            if self.persistent:
                _acknowledge(connection)
                deadline = time.monotonic() + self._timeout

    def _send(self, connection: socket.socket, pieces: Iterable[bytes]) -> None:
        deadline = None  # the client's time starts once the first piece is ready, which may take long
        for piece in pieces:
            deadline = deadline or time.monotonic() + self._timeout
            rest = memoryview(piece)
            while rest:
                with suppress(BlockingIOError):
                    rest = rest[connection.send(rest) :]
                if rest and not self._wait(connection, select.POLLOUT, deadline):
                    raise TimeoutError

    def _linger(self, connection: socket.socket) -> None:
        """Closing over unread bytes would reset the connection, and could take the reply with it."""
        connection.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + min(self._timeout, GRACE_SECONDS)
        while self._wait(connection, select.POLLIN, deadline, 0) and connection.recv(_RECEIVE_BYTES):
            pass

    def _wait(self, peer: socket.socket, event: int, deadline: float, grace: float = GRACE_SECONDS) -> bool:
        """False at the deadline, or `grace` seconds after the server has stopped."""
        while (left := min(deadline, self._stopped_at + grace) - time.monotonic()) > 0:
            poll = select.poll()
            poll.register(peer, event)
            if not self._stopping:
                poll.register(self._stop_reader, select.POLLIN)
            if any(ready == peer.fileno() for ready, _ in poll.poll(1000 * min(left, 3600))):
                return True
        return False


def _acknowledge(connection: socket.socket) -> None:
    """Acknowledge at once, since Postfix holds a small packet back until the previous one is acknowledged.

    Linux would otherwise wait 40 ms for a reply to carry the acknowledgement, and many packets get no reply.
    """
    if connection.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
