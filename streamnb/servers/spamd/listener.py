"""Open the listening socket: TCP, or a Unix socket that is removed afterwards."""

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streamnb.errors import InputError, StreamnbError
from streamnb.servers.addresses import bound_address, split_address

_BACKLOG = 1024


@contextmanager
def listening(address: str) -> Iterator[tuple[socket.socket, str]]:
    """The socket and what it is bound to. An address with a slash, or ending in `.sock`, is a path."""
    with ExitStack() as opened:
        try:
            if "/" in address or address.endswith(".sock"):
                listener, bound = _unix(Path(address).absolute(), opened), address
            else:
                listener = opened.enter_context(_tcp(address))
                bound = bound_address(listener)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise StreamnbError(f"cannot listen for spamd on {address}: {cause.split(' (')[0]}") from error
        yield listener, bound


def _tcp(address: str) -> socket.socket:
    try:
        host, port = split_address(address, "spamd")
    except InputError as error:
        raise InputError(f"{error}; the path of a socket needs a slash, as in ./spamd") from None
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, *_, chosen = min(found, key=lambda one: one[0] != socket.AF_INET)
    listener = socket.create_server(chosen, family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _unix(path: Path, opened: ExitStack) -> socket.socket:
    if path.is_socket():
        # A process that was killed leaves its socket behind, with nobody listening.
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    listener = opened.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(path))
    opened.callback(path.unlink, missing_ok=True)
    path.chmod(0o666)  # Mail servers run as other users; the folder decides who gets in.
    listener.listen(_BACKLOG)
    return listener
