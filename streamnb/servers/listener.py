"""A server's socket, TCP or Unix. It is bound at once, and listens only when told to."""

import errno
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from streamnb.errors import InputError, StreamnbError

_BACKLOG = 2048


class Listener:
    """An address with a slash, or ending in `.sock`, is a path, whose file gets the `mode`.

    `what` names the server in errors.
    """

    def __init__(self, address: str, what: str, mode: int = 0o600) -> None:
        self.address, self._what, self._mode = address, what, mode
        self._path = Path(address).absolute() if "/" in address or address.endswith(".sock") else None
        self._bind()

    def listen(self) -> None:
        with _explained(self._what, self.address):
            self.socket.listen(_BACKLOG)
        self.listening = True

    def pause(self) -> None:
        """Refuse connections again, and keep the address."""
        self.close()
        self._bind()

    def close(self) -> None:
        self._opened.close()

    def _bind(self) -> None:
        with _explained(self._what, self.address), ExitStack() as opened:
            self.socket = self._unix(self._path, opened) if self._path else self._tcp(opened)
            self.socket.setblocking(False)
            self.listening = False
            self._opened = opened.pop_all()

    def _tcp(self, opened: ExitStack) -> "socket.socket":
        try:
            family, chosen = resolve(self.address, self._what)
        except InputError as error:
            raise InputError(f"{error}; the path of a socket needs a slash, as in ./{self._what}") from None
        bound = opened.enter_context(socket.socket(family))
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Connections inherit these. Keep-alive finds a client that vanished while it was idle. Without
        # NODELAY, the second part of a reply waits 40 ms for the first to be acknowledged.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        bound.bind(chosen)
        host, port = bound.getsockname()[:2]
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return bound

    def _unix(self, path: Path, opened: ExitStack) -> "socket.socket":
        if path.is_socket():
            # A process that was killed leaves its socket behind, with nobody listening.
            with socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                    path.unlink()
        bound = opened.enter_context(socket.socket(socket.AF_UNIX))
        bound.bind(str(path))
        opened.callback(path.unlink, missing_ok=True)
        path.chmod(self._mode)
        return bound


def split_address(address: str, what: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT` or `[IPV6]:PORT`. A port alone is on loopback."""
    found = re.fullmatch(r"(?:(?:\[([^\]]+)\]|([\w.-]*)):)?(\d{1,5})", address, re.ASCII)
    if found is None or int(found[3]) > 65535:
        raise InputError(f"the {what} address must be HOST:PORT or a port, not {address!r}")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def resolve(address: str, what: str) -> tuple[socket.AddressFamily, Any]:
    """The family and the socket address to bind, by IPv4 if the host's name has both kinds."""
    with _explained(what, address):
        found = socket.getaddrinfo(*split_address(address, what), type=socket.SOCK_STREAM)
    family, *_, chosen = min(found, key=lambda one: one[0] != socket.AF_INET)
    return family, chosen


@contextmanager
def _explained(what: str, address: str) -> Iterator[None]:
    """Turn a failure to resolve, bind or listen into an error for the user."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise StreamnbError(f"cannot listen for {what} on {address}: {cause.split(' (')[0]}") from error
