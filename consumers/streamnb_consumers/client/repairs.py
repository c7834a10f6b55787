"""A fault of kafka-python, mended in place. Its version is pinned."""

import ssl
from typing import Any

from kafka import errors
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

_READ_BYTES = 2**16
"""The library reads 4 KiB at a time, and waits for the interpreter's lock again after each read."""


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """A broker hangs up right after it refuses a login. If one read meets both, the library drops the
    refusal and reports only the hang-up. Here the data goes first, and the next read meets the end again."""
    chunks = []
    cause: object = "socket disconnected"
    try:
        while chunk := transport._sock.recv(_READ_BYTES):
            chunks.append(chunk)
    except (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return b"".join(chunks), None
    except OSError as error:
        cause = error
    return b"".join(chunks), None if chunks else errors.KafkaConnectionError(cause)


def install() -> None:
    KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
