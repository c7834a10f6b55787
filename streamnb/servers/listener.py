"""A socket that is bound at once, and listens only when told to: TCP, or a Unix socket."""

import errno
import socket
from contextlib import ExitStack
from pathlib import Path

from streamnb.errors import InputError
from streamnb.servers.addresses import bound_address, explained, resolve, split_address

_BACKLOG = 1024


class Listener:
    """An address with a slash, or ending in `.sock`, is a path. Its file gets the `mode`."""

    def __init__(self, address: str, what: str, mode: int) -> None:
        self.address, self._what, self._mode = address, what, mode
        self._path = Path(address).absolute() if "/" in address or address.endswith(".sock") else None
        self._bind()

    def listen(self) -> None:
        with explained(self._what, self.address):
            self.socket.listen(_BACKLOG)
        self.listening = True

    def pause(self) -> None:
        """Refuse connections again, and keep the address."""
        self.close()
        self._bind()

    def close(self) -> None:
        self._opened.close()

    def _bind(self) -> None:
        with explained(self._what, self.address), ExitStack() as opened:
            self.socket = self._unix(self._path, opened) if self._path else self._tcp(opened)
            self.socket.setblocking(False)
            self.listening = False
            self._opened = opened.pop_all()

    def _tcp(self, opened: ExitStack) -> "socket.socket":
        try:
            family, chosen = resolve(*split_address(self.address, self._what))
        except InputError as error:
            raise InputError(f"{error}; the path of a socket needs a slash, as in ./{self._what}") from None
        bound = opened.enter_context(socket.socket(family))
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Connections inherit these. Keep-alive finds a mail server that vanished while it was idle.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        bound.bind(chosen)
        self.address = bound_address(bound)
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
