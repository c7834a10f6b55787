"""Two faults of kafka-python, mended in place when this module is imported. Its version is pinned."""

import ssl
from typing import Any

from kafka import errors
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport
from kafka.record.default_records import DefaultRecordBatch

_READ_BYTES = 2**16
"""The library reads 4 KiB at a time, and waits for the interpreter's lock again after each read."""

read_record_strictly = DefaultRecordBatch._read_msg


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


class _Lenient(bytearray):
    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _Lenient(found) if isinstance(at, slice) else found

    def decode(self, *_: Any, **__: Any) -> str:
        return super().decode(errors="replace")


def _read_record(batch: Any) -> object:
    """At a header name that is not UTF-8, the library gives up the rest of the producer's batch. This
    reads the name as Java's client does, with U+FFFD for what is not text."""
    try:
        return read_record_strictly(batch)
    except UnicodeDecodeError:
        batch._buffer = _Lenient(batch._buffer)
        return read_record_strictly(batch)


KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive
DefaultRecordBatch._read_msg = _read_record
