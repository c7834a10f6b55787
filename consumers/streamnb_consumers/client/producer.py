"""Write records, and know that they were written."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kafka import KafkaProducer, TopicPartition, errors
from kafka.partitioner.default import murmur2
from kafka.producer.producer_batch import ProducerBatch

from streamnb.errors import StreamnbError
from streamnb_consumers.client.connection import REQUEST_MS, BrokerError, Client, translated
from streamnb_consumers.client.outgoing import Outgoing, batch_of
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

_UNACKNOWLEDGED_BYTES = 16 * 2**20
"""`deliver` waits for acknowledgements after this much, since the library buffers without a limit."""
_BATCH_BYTES = 900_000
"""Under Kafka's default limit on a batch."""
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


def partition_of(key: bytes, partitions: int) -> int:
    """The partition that Java's client would choose."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class _Sent(NamedTuple):
    batch: Any
    records: list[Outgoing]
    compressed: bool


class Producer(Client):
    """It does not compress, so that any client can read what it writes, unless a record fits no other way.

    It fills the library's batches itself. `send` costs five times as much for each record, and refuses a
    header without a value, and a record without both a key and a value, all of which Kafka allows.
    Each partition has one batch under way at a time, so a failed write leaves no gap before a later one.

    Once `halt` is set, a delivery that takes more than a few seconds is given up.
    """

    def __init__(self, settings: KafkaSettings, halt: threading.Event | None = None) -> None:
        self._settings, self._halt = settings, halt or threading.Event()
        self._batch_bytes: dict[str, int] = {}
        """A lower limit on batches, for the topics that have refused one as too large."""
        self._connect()

    def _connect(self) -> None:
        super().__init__(
            KafkaProducer,
            self._settings,
            acks="all",
            enable_idempotence=True,
            linger_ms=1000,  # `deliver` flushes, so this only keeps a round's batches in one request
            max_request_size=2**30,
            max_block_ms=5000,
            delivery_timeout_ms=REQUEST_MS + 10_000,
            metrics_enabled=False,
        )
        self._kafka._sender._can_split = lambda batch, error: False  # `_deliver` does that, in order

    def look_up(self, topics: Sequence[str]) -> None:
        """Find the topics' leaders now, or the first record for each would wait a tenth of a second."""
        with translated():
            for topic in topics:
                self._kafka._metadata.add_topic(topic)
            for topic in topics:
                self._kafka.partitions_for(topic)

    def deliver(self, records: Iterable[Outgoing], too_large: list[Outgoing] | None = None) -> None:
        """Return when every record is acknowledged. After an error, any of them may have been written.

        A record that its topic refuses for its size is added to `too_large`, or else is an error.
        """
        waiting: list[Outgoing] = []
        refused: list[Outgoing] = []
        size = 0
        for record in records:
            waiting.append(record)
            size += len(record.value or b"")
            if size > _UNACKNOWLEDGED_BYTES:
                refused += self._deliver(waiting)
                waiting, size = [], 0
        if waiting:
            refused += self._deliver(waiting)
        if too_large is not None:
            too_large += refused
        elif refused:
            raise StreamnbError(f"a record is too large for {refused[0].topic}: raise its max.message.bytes")

    def _deliver(self, records: list[Outgoing]) -> list[Outgoing]:
        """Returns the oversized records. A refused batch is halved, and a single record compressed."""
        queues: dict[tuple[str, int], list[Outgoing]] = defaultdict(list)
        refused: list[Outgoing] = []
        to_compress: set[tuple[str, int]] = set()
        with translated():
            for record in records:
                partition = self._partition(record) if record.partition is None else record.partition
                queues[record.topic, partition].append(record)
        while queues:
            with translated():
                under_way = {at: self._batch(at, queue, at in to_compress) for at, queue in queues.items()}
                self._send([sent.batch for sent in under_way.values()])
            oversized = self._oversized(under_way)
            to_compress = set()
            for at in oversized:
                batch, held, compressed = under_way[at]
                if compressed:
                    refused += held
                    continue
                queues[at][:0] = held
                if len(held) > 1:
                    self._batch_bytes[at[0]] = batch.records.size_in_bytes() // 2
                else:  # it may have come compressed, under a limit that only counts the compressed size
                    to_compress.add(at)
            if oversized:  # after one refusal, the library's producer refuses every later batch
                self.__exit__()
                self._connect()
            queues = {at: queue for at, queue in queues.items() if queue}
        return refused

    def _partition(self, record: Outgoing) -> int:
        if record.key is None:
            return 0
        return partition_of(record.key, len(self._kafka.partitions_for(record.topic)))

    def _batch(self, at: tuple[str, int], queue: list[Outgoing], compressed: bool) -> _Sent:
        """As many records from the queue as fit one batch; just one if it is to be compressed."""
        self._kafka.partitions_for(at[0])  # so that the library finds the topic's leaders
        size = 0 if compressed else self._batch_bytes.get(at[0], _BATCH_BYTES)
        builder, count = batch_of(queue, size, gzip=compressed)
        held, queue[:count] = queue[:count], []
        return _Sent(ProducerBatch(TopicPartition(*at), builder), held, compressed)

    def _send(self, batches: list[Any]) -> None:
        accumulator = self._kafka._accumulator
        for batch in batches:
            with accumulator._tp_lock(batch.topic_partition):
                accumulator._incomplete.add(batch)
                accumulator._batches[batch.topic_partition].append(batch)
        while not self._flushed():
            if self._halt.is_set():
                raise BrokerError("Kafka did not acknowledge the last records in time")

    def _flushed(self) -> bool:
        """`flush` also returns after a failed delivery."""
        try:
            self._kafka.flush(timeout=3)
        except errors.KafkaTimeoutError:
            return False
        return True

    @staticmethod
    def _oversized(under_way: dict[tuple[str, int], _Sent]) -> list[tuple[str, int]]:
        """The partitions that refused a batch for its size. Raises for any other failure."""
        oversized = []
        for at, sent in under_way.items():
            with translated(f"a record for {at[0]}"):
                _, _, error_of = sent.batch.produce_future.value
                if error_of and isinstance(error_of(0), _TOO_LARGE):
                    oversized.append(at)
                elif error_of:
                    # Only the refused record has the cause. The rest of its batch get a bare KafkaError.
                    found = map(error_of, range(len(sent.records)))
                    raise next((e for e in found if type(e) is not errors.KafkaError), error_of(0))
        return oversized

    def _close(self) -> None:
        # `close` begins with a flush, and if that times out, leaves the sender thread retrying.
        # All that matters was flushed by `deliver`.
        self._kafka.flush = lambda timeout: None
        self._kafka.close(timeout=0.5)
