"""Read records: from chosen offsets, or as a member of a group."""

import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from streamnb_consumers.client.connection import REQUEST_MS, BrokerError, Client, translated
from streamnb_consumers.settings import KafkaSettings

POLL_SECONDS = 0.5
"""How long an idle poll blocks. The library cannot be woken, so this is also how long a stop takes."""
_BATCH_SECONDS = 300
"""How long a member may work on one batch, and so how long the others may wait for it in a rebalance."""
_READ_THROUGH = 10
"""Reading past this many unwanted records costs about as much as a new fetch."""


class Incoming(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes | None
    headers: list[tuple[str, bytes | None]]


class Unreadable(BrokerError):
    """The library cannot decode the next record of some partition."""


class _Consumer(Client):
    def __init__(self, settings: KafkaSettings, topic: str, **options: object) -> None:
        self._topic = topic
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

    def poll(self, limit: int) -> list[Incoming]:
        with translated():
            try:
                polled = self._kafka.poll(POLL_SECONDS * 1000, limit)
            except errors.CorruptRecordError as error:
                raise Unreadable(f"{self._topic} holds a record that cannot be decoded: {error}") from error
        return [record for records in polled.values() for record in records]

    def positions(self) -> dict[int, int]:
        """The next offset of each assigned partition, where it is known."""
        with translated():
            known = {at.partition: self._kafka.position(at, 1000) for at in self._kafka.assignment()}
        return {partition: offset for partition, offset in known.items() if offset is not None}

    def _close(self) -> None:
        self._kafka.close(autocommit=False, timeout_ms=2000)


class Reader(_Consumer):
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
            wanted = {TopicPartition(self._topic, partition) for partition in offsets}
            if wanted != self._kafka.assignment():
                self._kafka.assign(list(wanted))
            for partition, offset in offsets.items():
                self._kafka.seek(TopicPartition(self._topic, partition), offset)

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
                    self.start_at({partition: offset})  # it was one of the unwanted on the way
                position = self.positions().get(partition, position)
                if position <= offset and time.monotonic() > deadline:
                    raise BrokerError(f"cannot fetch offset {offset} of {self._topic}[{partition}]")


class Member(_Consumer):
    """Shares a topic with its group. Finish each batch, and call `commit`, before the next poll."""

    def __init__(self, settings: KafkaSettings, topic: str, group: str) -> None:
        session_ms = round(settings.session_seconds * 1000)
        super().__init__(
            settings,
            topic,
            group_id=group,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=2000,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
            max_poll_interval_ms=_BATCH_SECONDS * 1000,
        )
        self._settings = settings
        self._stable_at = time.monotonic()
        self._answered = threading.Event()
        """Clear while a commit is under way."""
        self._answered.set()
        with translated():
            self._kafka.subscribe([topic])

    @property
    def partitions(self) -> set[int]:
        return {at.partition for at in self._kafka.assignment()}

    @property
    def stable(self) -> bool:
        """While it is not, poll again at once: the library drops a join that ends between two polls."""
        return bool(self._kafka.group_metadata().state == MemberState.STABLE)

    def poll(self, limit: int) -> list[Incoming]:
        records = super().poll(limit)
        if self.stable:
            self._stable_at = time.monotonic()
        elif time.monotonic() - self._stable_at > 30 + 3 * self._settings.session_seconds:
            raise BrokerError(f"the group that reads {self._topic} does not settle")
        return records

    def commit(self, records: Sequence[Incoming]) -> None:
        self.commit_offsets({record.partition: record.offset + 1 for record in records})

    def commit_offsets(self, offsets: Mapping[int, int]) -> None:
        """The commit travels while the next batch is worked on. It still precedes any rejoin, on the
        same connection. If it fails, a later poll raises, and the batch will be read again."""
        done = {TopicPartition(self._topic, at): OffsetAndMetadata(to, "", -1) for at, to in offsets.items()}
        if not self._answered.wait(REQUEST_MS / 1000):
            raise BrokerError(f"a commit on {self._topic} got no answer")
        self._answered.clear()
        with translated():
            self._kafka.commit_async(done, self._committed).add_both(lambda _: self._answered.set())

    def _committed(self, offsets: object, answer: object) -> None:
        """The library calls this inside a later poll or commit."""
        if isinstance(answer, Exception):
            raise BrokerError(f"cannot commit offsets on {self._topic}: {answer!r}")

    def _close(self) -> None:
        self._answered.wait(3)
        super()._close()
