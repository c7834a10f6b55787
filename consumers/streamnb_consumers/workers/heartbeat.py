"""Check the cluster at intervals, and publish this replica's status there."""

import hashlib
import re
import socket
import time
from collections.abc import Iterable, Mapping
from math import inf

from streamnb.errors import StreamnbError, UnavailableError
from streamnb.features.extraction import FEATURE_VERSION
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.cluster.replica_status import ReplicaStatus
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import encode
from streamnb_consumers.workers.replica_worker import ReplicaWorker
from streamnb_consumers.workers.worker import Worker

_TICK_SECONDS = 2.5
"""How often to look whether the model has changed."""
_CHECK_SECONDS = 10
"""How often to check the topics and publish the status, even if nothing has changed."""
_BUSY_SECONDS = 30
"""How long a new digest is put off while labels keep coming."""
_HASHING_SHARE = 0.02
"""The most of its time that a replica spends on digests, whatever the size of its tables."""


class Heartbeat(ReplicaWorker):
    def __init__(
        self, follower: Follower, role: str, watched: Mapping[str, str], shadow: str | None = None
    ) -> None:
        """`watched` has, by topic, the consumer group whose lag /metrics is to show."""
        super().__init__(follower)
        self._role, self._watched, self._shadow = role, watched, shadow
        self._answering_since = inf
        """Since when the cluster has answered, by the monotonic clock."""
        self._position = self._hashed_position = -1
        self._digest: str | None = None
        self._hash_after = -inf
        path = hashlib.sha256(bytes(self.engine.path.resolve())).hexdigest()[:8]
        self.replica_name = f"{re.sub(r'[^A-Za-z0-9._-]', '-', socket.gethostname())}-{path}"
        self.metrics.up.set_function(lambda: follower.connected.is_set() and self.trouble is None)
        self.metrics.label_lag.set_function(lambda: follower.lag)

    def work(self) -> None:
        try:
            admin = self.admin
        except UnavailableError:
            self._answering_since = inf
            raise
        self._answering_since = min(self._answering_since, time.monotonic())
        # A replica with other model settings is refused at the log's first record, and must not be listed.
        self.wait_until(lambda: self.follower.offset > 0 or self.follower.caught_up.is_set())
        checked_at = -inf
        while not self.halt.is_set():
            if self._renew_digest() or time.monotonic() - checked_at >= _CHECK_SECONDS:
                checked_at = time.monotonic()
                self._check(admin)
                self._publish(self._status())
                self.resumed()
            self.halt.wait(_TICK_SECONDS)
        if self._digest:  # a replica that was refused leaves the list, and any other says that it stopped
            self._publish("" if isinstance(self.context.service.error, StreamnbError) else self._status())

    def _status(self) -> str:
        model = self._hashed_position, self._digest, FEATURE_VERSION
        policy = self.replica.autopilot_status(), *self.context.configuration
        status = ReplicaStatus(self._role, *model, time.time(), *policy, self._shadow, self.halt.is_set())
        return encode(status).decode()

    def _publish(self, status: str) -> None:
        group = groups.replica(self.settings, self.replica_name)
        self.admin.commit(group, self.topics.labels.name, [self.follower.offset], status)

    def stalled_among(self, workers: Iterable[Worker]) -> str | None:
        """A job that keeps failing although the cluster answers. A full disk has an alarm of its own."""
        for worker in () if self.engine.failure else workers:
            if cause := worker.stalled(self._answering_since):
                return f"its {worker.name} is stalled: {cause}"
        return None

    def _renew_digest(self) -> bool:
        """Returns whether one was due. Learning waits for a digest, so it is best taken between labels."""
        now, before, self._position = time.monotonic(), self._position, self.engine.position
        patience = 0 if self._position == before else _BUSY_SECONDS
        if self._position == self._hashed_position or now < self._hash_after + patience:
            return False
        begun = time.thread_time()
        status = self.engine.status()
        self._hashed_position, self._digest = status.model, status.digest
        self._hash_after = now + (time.thread_time() - begun) / _HASHING_SHARE
        return True

    def _check(self, admin: Admin) -> None:
        self.follower.topics = self.topics.confirm(admin)
        topics.check_log(admin, self.topics.labels)
        [self.follower.end] = admin.ends(self.topics.labels)
        for name, group in self._watched.items():
            self.metrics.consumer_lag.labels(name).set(_lag(admin, topics.foreign(admin, name), group))


def _lag(admin: Admin, topic: Topic, group: str) -> int:
    committed = admin.committed(group, topic.name)
    ends = admin.ends(topic)
    starts = admin.starts(topic) if len(committed) < len(ends) else [0] * len(ends)
    return sum(max(0, end - committed.get(at, (starts[at], ""))[0]) for at, end in enumerate(ends))
