"""Read records as a member of a consumer group, and commit them."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.structs import MemberState

from streamnb.errors import StreamnbError
from streamnb_consumers.client.connection import REQUEST_MS, BrokerError, translated
from streamnb_consumers.client.consumer import Consumer
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

_BATCH_SECONDS = 300
"""How long a member may work on one batch, and so how long the others may wait for it in a rebalance."""
_HEARTBEAT_MS = 1000
"""Members learn of a rebalance only by their heartbeat, and none works until all have rejoined."""
_COMMIT_SECONDS = 0.1
"""A commit for every small batch would add a tenth to its time. A crash repeats this much more instead."""
_SETTLED_SECONDS = 2
"""A commit fails if it meets a rebalance. So `commit_gaps` waits this long after one, as more may follow."""


class Member(Consumer):
    """Shares a topic with its group. Finish each batch, and call `commit`, before the next poll.

    A partition starts at its committed offset, or else at its first record. If that offset no longer
    exists, reading goes on from the first record, and `on_jump` gets the partition and both offsets.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        topic: str,
        group: str,
        on_jump: Callable[[int, int, int], None] = lambda *_: None,
    ) -> None:
        session_ms = round(settings.session_seconds * 1000)
        super().__init__(
            settings,
            topic,
            group_id=group,
            auto_offset_reset="none",
            fetch_max_wait_ms=2000,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(_HEARTBEAT_MS, session_ms // 4),
            max_poll_interval_ms=_BATCH_SECONDS * 1000,
        )
        self._settings, self._on_jump = settings, on_jump
        self._stable_at = self._joined_at = time.monotonic()
        self.generation = -1
        """It changes with each rebalance, after which every partition is read again from its commit."""
        self._sent: dict[int, int] = {}
        self._finished: dict[int, int] = {}
        """Offsets that are yet to be sent."""
        self._sent_at = -float("inf")
        self._answered = threading.Event()
        """Clear while a commit is under way."""
        self._answered.set()
        try:
            with translated():
                self._kafka.subscribe([topic])
                # A first member that does not know the partitions yet shares out none, and has to join again.
                self._kafka._net.run(
                    self._kafka._manager.wait_for, self._kafka._cluster.request_update(), REQUEST_MS
                )
        except StreamnbError:
            self.__exit__()
            raise
        fetcher, coordinator = self._kafka._fetcher, self._kafka._coordinator
        self._fetch_and_wait, fetcher.fetch_records = fetcher.fetch_records, self._fetch
        self._join_group, coordinator.ensure_active_group = coordinator.ensure_active_group, self._rejoin

    @property
    def partitions(self) -> set[int]:
        return {at.partition for at in self._kafka.assignment()}

    @property
    def stable(self) -> bool:
        """False during a rebalance. Then poll again at once: the library drops a join between two polls."""
        return bool(self._kafka.group_metadata().state == MemberState.STABLE)

    def poll(self, limit: int) -> list[Incoming]:
        records = super().poll(limit)
        group, now = self._kafka.group_metadata(), time.monotonic()
        if group.generation_id != self.generation:
            self.generation, self._joined_at, self._sent = group.generation_id, now, {}
        if group.state == MemberState.STABLE:
            self._stable_at = now
        elif now - self._stable_at > 30 + 3 * self._settings.session_seconds:
            raise BrokerError(f"the group that reads {self.topic} does not settle")
        return records

    def _poll(self, limit: int) -> Any:
        try:
            return super()._poll(limit)
        except errors.NoOffsetForPartitionError as error:
            self._kafka.seek_to_beginning(*error.args[0])
        except errors.OffsetOutOfRangeError as error:
            for at, start in self._kafka.beginning_offsets(list(error.args[0])).items():
                self._on_jump(at.partition, error.args[0][at], start)
                self._kafka.seek(at, start)
        return {}

    def _fetch(self, limit: int, **options: object) -> Any:
        """Replaces the library's fetch, which always asks for more records as it hands over a batch.

        That helps only with a backlog. Otherwise the early fetch brings little, and records that arrive
        while the batch is handled have to wait for the batch after it too.
        """
        fetcher = self._kafka._fetcher
        records, more = fetcher.fetched_records(limit)
        if not records:
            return self._fetch_and_wait(limit, **options)
        # A fetch leaves out the partition in hand, which would then wait for the others to get a record.
        in_hand = {part.topic_partition.partition} if (part := fetcher._next_partition_records) else set()
        if not more and self.unfinished() - in_hand:
            fetcher.send_fetches()
        return records, False

    def _rejoin(self, **options: object) -> Any:
        """What is finished must be committed before the partitions move, or their next owner repeats it."""
        self.commit_offsets({})
        return self._join_group(**options)

    def _states(self) -> dict[int, Any]:
        """The library's own record of each partition. Its public calls may block to ask the broker."""
        return {at.partition: state for at, state in list(self._kafka._subscription.assignment.items())}

    def positions(self) -> dict[int, int]:
        return {at: known.offset for at, state in self._states().items() if (known := state.position)}

    def unfinished(self) -> set[int]:
        """The partitions that have, or may have, records which no poll has returned."""
        positions = self.positions()
        return {
            at
            for at, state in self._states().items()
            if state.highwater is None or positions.get(at, -1) < state.highwater
        }

    def pause(self, partitions: Collection[int]) -> None:
        """Pause these partitions, and resume all others."""
        with translated():
            for at in self._kafka.assignment():
                (self._kafka.pause if at.partition in partitions else self._kafka.resume)(at)

    def commit(self, records: Sequence[Incoming]) -> None:
        """Mark records as finished. The commit goes out within a poll or two, and before a rebalance."""
        self._finished |= {record.partition: record.offset + 1 for record in records}
        if time.monotonic() - self._sent_at >= _COMMIT_SECONDS:
            self.commit_offsets({})

    def commit_gaps(self) -> None:
        """With no batch in hand, commit the offsets that held nothing to read, such as the markers of
        transactions. They would otherwise count as lag for as long as their partition is idle."""
        if time.monotonic() - self._sent_at < _COMMIT_SECONDS:
            return
        settled = time.monotonic() - self._joined_at > _SETTLED_SECONDS and self.stable
        self.commit_offsets(dict(self.positions().items() - self._sent.items()) if settled else {})

    def commit_offsets(self, offsets: Mapping[int, int]) -> None:
        """The commit travels while the next batch is worked on. It still precedes any rejoin, on the
        same connection. If it fails, a later poll raises, and the batch will be read again."""
        offsets, self._finished = self._finished | dict(offsets), {}
        if not offsets:
            return
        self._sent_at = time.monotonic()
        done = {TopicPartition(self.topic, at): OffsetAndMetadata(to, "", -1) for at, to in offsets.items()}
        if not self._answered.wait(REQUEST_MS / 1000):
            raise BrokerError(f"a commit on {self.topic} got no answer")
        self._answered.clear()
        self._sent |= offsets
        with translated():
            self._kafka.commit_async(done, self._committed).add_both(lambda _: self._answered.set())

    def _committed(self, offsets: object, answer: object) -> None:
        """The library calls this inside a later poll or commit."""
        if isinstance(answer, errors.AuthorizationError):
            raise answer
        if isinstance(answer, Exception):
            raise BrokerError(f"cannot commit offsets on {self.topic}: {answer!r}")

    def _close(self) -> None:
        try:
            if self._answered.wait(3):
                self.commit_offsets({})
                self._answered.wait(3)
        finally:
            super()._close()
