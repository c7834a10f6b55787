"""Read records from chosen offsets."""

import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.connection import REQUEST_MS, BrokerError, Client, translated
from streamnb_consumers.client.incoming import Fetched, Incoming
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

POLL_SECONDS = 0.5
"""How long an idle poll blocks. The library cannot be woken, so this is also how long a stop takes."""
_READ_THROUGH = 10
"""Reading past this many unwanted records costs about as much as a new fetch."""


class Unreadable(BrokerError):
    """The next record of some partition cannot be decoded."""


class Consumer(Client):
    """What a `Reader` and a group's `Member` share."""

    def __init__(self, settings: KafkaSettings, topic: str, **options: object) -> None:
        self.topic = topic
        super().__init__(
            KafkaConsumer,
            settings,
            enable_auto_commit=False,
            isolation_level="read_committed",
            fetch_max_bytes=16 * 2**20,
            receive_message_max_bytes=2**30,
            metrics_enabled=False,
            **options,
        )
        self._kafka._fetcher.PartitionRecords = Fetched

    def poll(self, limit: int) -> list[Incoming]:
        with translated():
            try:
                polled = self._poll(limit)
            except errors.CorruptRecordError as error:
                raise Unreadable(f"{self.topic} holds a record that cannot be decoded: {error}") from error
        return [record for records in polled.values() for record in records]

    def _poll(self, limit: int) -> Any:
        return self._kafka.poll(POLL_SECONDS * 1000, limit)

    def positions(self) -> dict[int, int]:
        """The next offset of each assigned partition, where it is known."""
        with translated():
            known = {at.partition: self._kafka.position(at, 1000) for at in self._kafka.assignment()}
        return {partition: offset for partition, offset in known.items() if offset is not None}

    def _close(self) -> None:
        self._kafka.close(autocommit=False, timeout_ms=2000)


class Reader(Consumer):
    """Belongs to no group. An offset that the partition does not have is an error, never a jump."""

    def __init__(self, settings: KafkaSettings, topic: str, *, sparse: bool = False) -> None:
        """A `sparse` reader is for `pick`: it fetches little, and does not wait for more."""
        super().__init__(
            settings,
            topic,
            auto_offset_reset="none",
            fetch_max_wait_ms=5 if sparse else 5000,
            max_partition_fetch_bytes=2**16 if sparse else 2**20,
        )

    def start_at(self, offsets: Mapping[int, int]) -> None:
        with translated():
            wanted = {TopicPartition(self.topic, partition) for partition in offsets}
            if wanted != self._kafka.assignment():
                self._kafka.assign(list(wanted))
            for partition, offset in offsets.items():
                self._kafka.seek(TopicPartition(self.topic, partition), offset)

    def end(self, partition: int) -> int:
        """The offset after the last record that can be read now."""
        at = TopicPartition(self.topic, partition)
        with translated():
            return int(self._kafka.end_offsets([at], REQUEST_MS)[at])

    def read(self, offsets: Mapping[int, range]) -> Iterator[Incoming]:
        """The records at these offsets, by partition."""
        self.start_at(positions := {at: wanted.start for at, wanted in offsets.items()})
        deadline = time.monotonic() + REQUEST_MS / 1000
        while any(positions.get(at, -1) < wanted.stop for at, wanted in offsets.items()):
            yield from (one for one in self.poll(1000) if one.offset < offsets[one.partition].stop)
            if (now := self.positions()) != positions:
                positions, deadline = now, time.monotonic() + REQUEST_MS / 1000
            elif time.monotonic() > deadline:
                raise BrokerError(f"cannot fetch from {self.topic}")

    def pick(self, partition: int, offsets: Collection[int]) -> Iterator[Incoming]:
        """The records at these offsets, which must lie within the partition. Gaps yield nothing."""
        position = -_READ_THROUGH - 1
        for offset in sorted(offsets):
            if offset - position > _READ_THROUGH:
                self.start_at({partition: offset})
                position = offset
            deadline = time.monotonic() + REQUEST_MS / 1000
            while position <= offset:
                try:
                    yield from (one for one in self.poll(offset - position + 1) if one.offset in offsets)
                except Unreadable:
                    if position == offset:
                        raise
                    self.start_at({partition: offset})  # the damaged record was an unwanted one before it
                position = self.positions().get(partition, position)
                if position <= offset and time.monotonic() > deadline:
                    raise BrokerError(f"cannot fetch offset {offset} of {self.topic}[{partition}]")


def latest(settings: KafkaSettings, admin: Admin, topic: Topic, count: int) -> list[Incoming]:
    """The last records of a topic, by their timestamps."""
    starts, ends = admin.starts(topic), admin.ends(topic, committed=True)
    with Reader(settings, topic.name, sparse=True) as reader:
        span = 2 * count
        while True:  # transactions and compaction leave offsets that hold no record
            firsts = [max(start, end - span) for start, end in zip(starts, ends, strict=True)]
            found = list(reader.read(dict(enumerate(map(range, firsts, ends)))))
            if len(found) >= count or firsts == starts:
                return sorted(found, key=lambda one: one.timestamp)[-count:]
            span *= 8
