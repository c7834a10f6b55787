"""Write records, and know that they were written."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

from kafka import KafkaProducer, errors

from streamnb_consumers.client.connection import REQUEST_MS, BrokerError, Client, translated
from streamnb_consumers.settings import KafkaSettings

_UNACKNOWLEDGED_BYTES = 16 * 2**20
"""The library buffers without a limit."""


class Outgoing(NamedTuple):
    topic: str
    value: bytes
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None
    partition: int | None = None


class Producer(Client):
    """It does not compress, so that any client can read what it writes.

    Once `halt` is set, a delivery that takes more than a few seconds is given up.
    """

    def __init__(self, settings: KafkaSettings, halt: threading.Event | None = None) -> None:
        self._halt = halt or threading.Event()
        super().__init__(
            KafkaProducer,
            settings,
            acks="all",
            enable_idempotence=True,
            batch_size=256 * 1024,
            linger_ms=1000,  # `deliver` flushes, so this only keeps half-filled batches from leaving early
            max_request_size=2**30,
            max_block_ms=5000,
            delivery_timeout_ms=REQUEST_MS + 10_000,
            metrics_enabled=False,
        )

    def deliver(self, records: Iterable[Outgoing]) -> None:
        """Return when every record is acknowledged. After an error, any of them may have been written."""
        waiting: list[Outgoing] = []
        size = 0
        for record in records:
            waiting.append(record)
            size += len(record.value)
            if size > _UNACKNOWLEDGED_BYTES:
                self._deliver(waiting)
                waiting, size = [], 0
        if waiting:
            self._deliver(waiting)

    def _deliver(self, records: list[Outgoing]) -> None:
        with translated():
            futures = [self._kafka.send(*record) for record in records]
            while not self._flushed():
                if self._halt.is_set():
                    raise BrokerError("Kafka did not acknowledge the last records in time")
            # `flush` also returns after a failed delivery.
            for future in futures:
                if not future.succeeded():
                    future.get(timeout=1)

    def _flushed(self) -> bool:
        try:
            self._kafka.flush(timeout=3)
        except errors.KafkaTimeoutError:
            return False
        return True

    def _close(self) -> None:
        # `close` begins with a flush, and if that times out, leaves the sender thread retrying.
        # All that matters was flushed by `deliver`.
        self._kafka.flush = lambda timeout: None
        self._kafka.close(timeout=0.5)
