"""Records as they are read, and their decoding from a fetch.

kafka-python's decoder is slower, and gives up the rest of a batch at a header name that is not UTF-8.
This one uses the library's internals, so its version is pinned.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.util import decode_varint


class Incoming(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


def header(incoming: Incoming, name: str) -> bytes | None:
    """The value of the last header with this name in any letter case. Give the name in lower case."""
    return next((value for key, value in reversed(incoming.headers) if key.lower() == name), None)


def coordinates(topic: str, partition: int, offset: int) -> str:
    """A record's place. It serves as the id of a message that has none, and as a dead letter's key."""
    return f"{topic}:{partition}:{offset}"


class Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What one fetch has brought of one partition. Records of aborted transactions are left out."""

    def _unpack_records(self, at: Any, batches: Any, *_: object) -> Iterator[Incoming]:
        while batch := batches.next_batch():
            if not batch.validate_crc():
                raise CorruptRecordError(f"the batch at offset {batch.base_offset} fails its checksum")
            records: Iterable[Incoming]
            if batch.magic < 2:  # written before Kafka 0.11
                records = (
                    Incoming(at.topic, at.partition, r.offset, r.timestamp or -1, r.key, r.value, [])
                    for r in batch
                )
            else:
                self.leader_epoch = batch.leader_epoch
                skipped = self._is_aborted(batch) or batch.is_control_batch
                records = () if skipped else decoded(batch, *at)
            for record in records:
                self.next_fetch_offset = record.offset + 1
                yield record
            if batch.magic >= 2:  # compaction may have removed its last records
                self.next_fetch_offset = batch.next_offset
        self.drain()

    def _is_aborted(self, batch: Any) -> bool:
        if not batch.has_producer_id():
            return False
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.records_count and self._contains_abort_marker(batch):  # compaction may have emptied it
            self.aborted_producer_ids.discard(batch.producer_id)
        return bool(self._is_batch_aborted(batch))


def decoded(batch: Any, topic: str, partition: int) -> Iterator[Incoming]:
    """The records of a batch in Kafka's record format 2."""
    batch._maybe_uncompress()
    data, end = bytes(batch._buffer), batch._pos
    first_offset, first_time = batch.base_offset, batch.first_timestamp
    appended = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    try:
        for _ in range(batch.records_count):
            size, at = decode_varint(data, end)
            end = at + size
            time, at = decode_varint(data, at + 1)  # past the attributes
            offset, at = decode_varint(data, at)
            size, at = decode_varint(data, at)
            key = None if size < 0 else data[at : (at := at + size)]
            size, at = decode_varint(data, at)
            value = None if size < 0 else data[at : (at := at + size)]
            headers, at = _headers(data, at) if data[at] else ([], at + 1)
            if at != end or end > len(data):
                raise ValueError("its fields do not add up to its size")
            yield Incoming(
                topic, partition, first_offset + offset, appended or first_time + time, key, value, headers
            )
    except (ValueError, IndexError) as error:
        raise CorruptRecordError(f"a record is damaged: {error}") from None


def _headers(data: bytes, at: int) -> tuple[list[tuple[str, bytes | None]], int]:
    """A name that is not UTF-8 is read as Java's client reads it."""
    count, at = decode_varint(data, at)
    headers = []
    for _ in range(count):
        size, at = decode_varint(data, at)
        name = data[at : (at := at + max(size, 0))].decode(errors="replace")
        size, at = decode_varint(data, at)
        headers.append((name, None if size < 0 else data[at : (at := at + size)]))
    return headers, at
