"""Records to write, and their layout in a batch. The library's own encoder takes twice as long."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from kafka.record.default_records import DefaultRecordBatchBuilder as Codecs
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint

Headers = Sequence[tuple[str, bytes | None]]


class Outgoing(msgspec.Struct, gc=False):
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    partition: int | None = None
    """By default the hash of the key chooses it. A record without a key goes to partition 0."""
    timestamp: int = -1
    """By default now."""


class _Varints(dict[int, bytes]):
    """Maps a number to its varint encoding, and caches the short ones."""

    def __missing__(self, number: int) -> bytes:
        encode_varint(number, (written := bytearray()).append)
        if len(written) <= 2:
            self[number] = bytes(written)
        return bytes(written)


_VARINTS = _Varints()
_NULL = _VARINTS[-1]


@lru_cache(256)
def _name(header: str) -> bytes:
    return _VARINTS[len(encoded := header.encode())] + encoded


def batch_of(records: Sequence[Outgoing], limit: int, *, gzip: bool) -> tuple[Any, int]:
    """A batch of as many of the first records as fit the limit, one at least, and their number."""
    builder = MemoryRecordsBuilder(2, Codecs.CODEC_GZIP if gzip else Codecs.CODEC_NONE, limit)
    batch, varints, now = builder._builder, _VARINTS, time.time_ns() // 1_000_000
    times = [now if record.timestamp < 0 else record.timestamp for record in records]
    buffer, first, count = batch._buffer, times[0], 0
    for record, timestamp in zip(records, times, strict=True):
        key, value, headers = record.key, record.value, record.headers
        parts = [
            b"\0",  # attributes
            varints[timestamp - first],
            varints[count],
            _NULL if key is None else varints[len(key)],
            key or b"",
            _NULL if value is None else varints[len(value)],
            value or b"",
            varints[len(headers)],
        ]
        for name, held in headers:
            parts += _name(name), _NULL if held is None else varints[len(held)], held or b""
        body = b"".join(parts)
        if count and len(buffer) + len(body) > limit:
            break
        buffer += varints[len(body)]
        buffer += body
        count += 1
    batch._first_timestamp, batch._max_timestamp = first, max(times[:count])
    batch._num_records, batch._last_offset, builder._next_offset = count, count - 1, count
    return builder, count
