"""Read the TCP addresses that servers are told to listen on, and write the ones they bound."""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamnb.errors import InputError, StreamnbError


def split_address(address: str, what: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT` or `[IPV6]:PORT`. A port alone is on loopback."""
    found = re.fullmatch(r"(?:(?:\[([^\]]+)\]|([\w.-]*)):)?(\d{1,5})", address, re.ASCII)
    if found is None or int(found[3]) > 65535:
        raise InputError(f"the {what} address must be HOST:PORT or a port, not {address!r}")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def bound_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def resolve(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    """The family and address to bind, by IPv4 if the name has both kinds."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    family, *_, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    return family, address


@contextmanager
def explained(what: str, address: str) -> Iterator[None]:
    """Turn a failure to resolve, bind or listen into an error for the user."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise StreamnbError(f"cannot listen for {what} on {address}: {cause.split(' (')[0]}") from error
