"""Carry to Kafka what reaches this process over HTTP or spamd: its verdicts, and its labels."""

import threading
import time
from collections import deque
from collections.abc import Sequence

from streamnb.data.answers import Verdict
from streamnb.data.message import Message
from streamnb.intake import clock
from streamnb.storage.remembered import Remembered
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import FORMAT_VERSION, Item
from streamnb_consumers.wire import answers, index, requests
from streamnb_consumers.workers.replica_worker import ReplicaWorker

_Verdicts = Sequence[tuple[Verdict, Message]]

_MAX_VERDICTS = 10_000
"""Kept while the broker is down. Beyond that the oldest go, and cannot be labelled by id alone."""


class Forwarder(ReplicaWorker):
    """Verdicts go first, so that a label never overtakes the message that its sender has just scored."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower)
        self._verdicts: list[tuple[Verdict, Message]] = []
        self._lock = threading.Lock()
        self._requests: deque[tuple[list[Item], float]] = deque()
        self._wake = threading.Event()

    def announce(self, seen: _Verdicts) -> None:
        """Never blocks."""
        self._queue(later=seen)
        self._wake.set()

    def _queue(self, *, earlier: _Verdicts = (), later: _Verdicts = ()) -> None:
        """The order matters, since labelers take a message's last verdict for its latest version."""
        with self._lock:
            self._verdicts[:0] = earlier
            self._verdicts += later
            self.metrics.unannounced.inc(max(len(self._verdicts) - _MAX_VERDICTS, 0))
            del self._verdicts[:-_MAX_VERDICTS]

    def request(self, items: list[Item], deadline: float) -> None:
        """Never blocks. The items are sent at most once, and not after the deadline: by then their sender
        has had an error, and may send them again."""
        self._requests.append((items, deadline))
        self._wake.set()

    def stop(self) -> None:
        super().stop()
        self._wake.set()

    def work(self) -> None:
        producer = self.producer
        self.resumed()
        while True:
            last = self.halt.is_set()
            self._wake.clear()
            self._forward(producer)
            if last:
                return
            if not self.halt.is_set():
                self._wake.wait()

    def _forward(self, producer: Producer) -> None:
        topics = self.topics
        waiting = [self._requests.popleft() for _ in range(len(self._requests))]
        with self._lock:
            seen, self._verdicts = self._verdicts, []
        try:
            producer.deliver(answers.write(topics, verdict) for verdict, _ in seen)
            now, autopilot = clock.now(), self.engine.settings.autopilot
            scored = [(Remembered.of(verdict, now, m, autopilot), m.words) for verdict, m in seen]
            producer.deliver(index.write(topics.index, index.Page(FORMAT_VERSION, scored)))
        except BaseException:
            self._queue(earlier=seen)
            raise
        items = [item for some, deadline in waiting if deadline > time.monotonic() for item in some]
        requests.send(producer, topics, items)
