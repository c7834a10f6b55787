"""Accept connections, and serve each in a thread within limits of number, time and memory."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import Self, TypeVar

from streamnb.errors import InputError, StreamnbError
from streamnb.records import MAX_MESSAGE_BYTES
from streamnb.servers.spamd.commands import Reply, answer
from streamnb.servers.spamd.listener import listening
from streamnb.servers.spamd.request import Exit, RefusalError, read_request
from streamnb.service import Service
from streamnb.text.mail import warm_up

MAX_CONNECTIONS = 100
"""As many as Postfix runs SMTP servers."""
TIMEOUT = 30.0
MAX_HELD_BYTES = 2 * MAX_MESSAGE_BYTES
"""The most mail in memory at once, beside the first MiB of each connection."""

_OWN_BYTES = 2**20
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2
"""How long a request under way may take to arrive when the server stops."""

A = TypeVar("A")
R = TypeVar("R")

_log = logging.getLogger("streamnb")


class SpamdServer:
    """Serves spamd from entry to exit.

    `address` is `HOST:PORT`, a port on loopback, or a socket's path; once entered, it is what was bound.
    Clients beyond `max_connections` wait their turn. Each has `timeout` seconds to send its request,
    and as long again to take the reply.
    """

    def __init__(
        self,
        service: Service,
        address: str,
        *,
        allow_tell: bool = False,
        max_connections: int = MAX_CONNECTIONS,
        timeout: float = TIMEOUT,
    ) -> None:
        if max_connections < 1 or not 0 < timeout < float("inf"):
            raise InputError("spamd needs at least one connection, and a finite time-out above 0")
        self.address = address
        self._service = service
        self._allow_tell = allow_tell
        self._max_connections = max_connections
        self._timeout = timeout
        self._changed = threading.Condition()
        self._held: dict[socket.socket, int] = {}
        """The open connections, each with the bytes of mail that it holds."""
        self._stop_by = float("inf")

    def __enter__(self) -> Self:
        with ExitStack() as started:
            started.callback(self._await_connections)
            listener, self.address = started.enter_context(listening(self.address))
            warm_up()
            thread = threading.Thread(target=self._accept, args=(listener,), name="streamnb-spamd")
            thread.start()
            started.callback(thread.join)
            started.callback(self._stop)
            self._started = started.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._started.close()

    @property
    def _stopping(self) -> bool:
        return self._stop_by != float("inf")

    def _stop(self) -> None:
        with self._changed:
            self._stop_by = time.monotonic() + _GRACE_SECONDS
            self._changed.notify_all()

    def _await_connections(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._held)

    def _accept(self, listener: socket.socket) -> None:
        listener.settimeout(_POLL_SECONDS)
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: len(self._held) < self._max_connections or self._stopping)
                if self._stopping:
                    return
                try:
                    self._start(listener.accept()[0])
                except TimeoutError:
                    continue
                except (OSError, RuntimeError) as error:  # out of descriptors or threads, for now
                    _log.warning("spamd could not take a connection: %s", error)
                    time.sleep(_POLL_SECONDS)
        finally:
            if not self._stopping:
                self._service.fail(StreamnbError("the spamd server stopped unexpectedly"))

    def _start(self, connection: socket.socket) -> None:
        with self._changed:
            self._held[connection] = 0
        try:
            threading.Thread(target=self._serve, args=(connection,), name="streamnb-spamd-client").start()
        except RuntimeError:
            self._release(connection)
            raise

    def _release(self, connection: socket.socket) -> None:
        connection.close()
        with self._changed:
            del self._held[connection]
            self._changed.notify_all()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with suppress(OSError):  # The client has gone or stalls, and keeps its own copy of the mail.
                self._send(connection, self._reply(connection))
                self._unreserve(connection)
                connection.shutdown(socket.SHUT_WR)
                # Closing over unread bytes would reset the connection, and could take the reply with it.
                deadline = time.monotonic() + min(self._timeout, _GRACE_SECONDS)
                while self._receive(connection, deadline):
                    pass
        finally:
            self._release(connection)

    def _reply(self, connection: socket.socket) -> Reply:
        deadline = time.monotonic() + self._timeout
        try:
            request = read_request(
                lambda: self._receive(connection, deadline), lambda size: self._reserve(connection, size)
            )
            return [] if request is None else answer(request, self._service, self._allow_tell)
        except RefusalError as error:
            refusal = error.with_traceback(None)  # which would keep the mail in memory
        except TimeoutError:
            refusal = RefusalError(Exit.EX_TEMPFAIL, "the request did not arrive in time")
        except ConnectionError:
            return []
        except Exception:
            _log.exception("spamd failed on a request")
            refusal = RefusalError(Exit.EX_SOFTWARE, "internal error: see the log of streamnb")
        _log.warning("spamd refused a request: %r", str(refusal))
        return [refusal.reply()]

    def _reserve(self, connection: socket.socket, size: int) -> None:
        with self._changed:
            self._held[connection] += size
            large = self._held[connection] > _OWN_BYTES
            if large and sum(max(held - _OWN_BYTES, 0) for held in self._held.values()) > MAX_HELD_BYTES:
                self._unreserve(connection)  # at once, so that the others can finish
                raise RefusalError(Exit.EX_TEMPFAIL, "too many large mails at once")

    def _unreserve(self, connection: socket.socket) -> None:
        with self._changed:
            self._held[connection] = 0

    def _send(self, connection: socket.socket, reply: Reply) -> None:
        deadline = time.monotonic() + self._timeout
        for part in reply:
            rest = memoryview(part)
            while rest:
                rest = rest[self._in_time(connection, deadline, connection.send, rest) :]

    def _receive(self, connection: socket.socket, deadline: float) -> bytes:
        return self._in_time(connection, deadline, connection.recv, 2**16)

    def _in_time(self, connection: socket.socket, deadline: float, call: Callable[[A], R], argument: A) -> R:
        """Send or receive, or raise `TimeoutError` at the deadline or soon after the server stops."""
        while (left := min(deadline, self._stop_by) - time.monotonic()) > 0:
            connection.settimeout(min(left, _GRACE_SECONDS))
            with suppress(TimeoutError):
                return call(argument)
        raise TimeoutError
