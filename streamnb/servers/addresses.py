"""Read the TCP addresses that servers are told to listen on, and write the ones they bound."""

import re
import socket

from streamnb.errors import InputError


def split_address(address: str, what: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT` or `[IPV6]:PORT`. A port alone is on loopback."""
    found = re.fullmatch(r"(?:(?:\[([^\]]+)\]|([\w.-]*)):)?(\d{1,5})", address, re.ASCII)
    if found is None or int(found[3]) > 65535:
        raise InputError(f"the {what} address must be HOST:PORT or a port, not {address!r}")
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def bound_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
