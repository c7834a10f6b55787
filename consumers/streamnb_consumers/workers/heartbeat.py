"""Check the cluster at intervals, and report this replica's position and digest to it."""

import hashlib
import re
import socket
import time
from collections.abc import Iterable
from math import inf

from streamnb.errors import StreamnbError, UnavailableError
from streamnb.features.extraction import FEATURE_VERSION
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.cluster import groups, replica_status, topics
from streamnb_consumers.cluster.replica_status import Report
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import inputs
from streamnb_consumers.workers.worker import Context, Worker

_TICK_SECONDS = 2.5
"""How often it looks whether the model has changed."""
_CHECK_SECONDS = 10
"""How often it checks the topics and reports, even if nothing has changed."""
_BUSY_SECONDS = 30
"""How long a new digest is put off while labels keep coming."""
_HASHING_SHARE = 0.02
"""The most of its time that a replica spends on digests, whatever the size of its tables."""


class Reporter(Worker):
    def __init__(self, context: Context, follower: Follower, role: str, shadow: str | None = None) -> None:
        super().__init__(context)
        self._follower = follower
        self._role, self._shadow = role, shadow
        self._answering_since = inf
        """Since when the cluster has answered, by the monotonic clock."""
        self._position = self._model = -1
        self._digest: str | None = None
        self._hash_after = -inf
        path = hashlib.sha256(bytes(self.engine.path.resolve())).hexdigest()[:8]
        self.listed_as = f"{re.sub(r'[^A-Za-z0-9._-]', '-', socket.gethostname())}-{path}"
        self.metrics.up.set_function(lambda: follower.connected.is_set() and self.trouble is None)
        self.metrics.label_lag.set_function(lambda: follower.lag)

    def work(self) -> None:
        if not self.wait_until(self._follower.connected.is_set):
            return
        try:
            admin = Admin(self.settings)
        except UnavailableError:
            self._answering_since = inf
            raise
        self._answering_since = min(self._answering_since, time.monotonic())
        with admin:
            # A replica with other model settings is refused at the log's first record. It is not listed.
            if not self.wait_until(lambda: self._follower.offset > 0 or self._follower.caught_up.is_set()):
                return
            checked_at = -inf
            while not self.halt.is_set():
                if self._hash() or time.monotonic() - checked_at >= _CHECK_SECONDS:
                    checked_at = time.monotonic()
                    self._check(admin)
                    self._commit(admin, self._report())
                    self.resumed()
                self.halt.wait(_TICK_SECONDS)
            if self._digest:  # a replica that was refused leaves the list, and any other says that it stopped
                self._commit(admin, None if isinstance(self.service.error, StreamnbError) else self._report())

    def _report(self) -> Report:
        report = Report(self._role, self._model, self._digest, FEATURE_VERSION, time.time())
        report.autopilot = self.replica.autopilot_status()
        report.config, report.options = self.configuration
        report.shadow, report.stopped = self._shadow, self.halt.is_set()
        return report

    def _commit(self, admin: Admin, report: Report | None) -> None:
        follower = self._follower
        replica_status.write(
            admin, self.settings, follower.topics.labels, self.listed_as, follower.offset, report
        )

    def stalled_among(self, workers: Iterable[Worker]) -> str | None:
        """A job that keeps failing although the cluster answers. A full disk has an alarm of its own."""
        for worker in () if self.engine.failure else workers:
            if cause := worker.stalled(self._answering_since):
                return f"its {worker.name} is stalled: {cause}"
        return None

    def _hash(self) -> bool:
        """Take a new digest if one is due. Learning waits meanwhile, so it is best done between labels."""
        now, before, self._position = time.monotonic(), self._position, self.engine.position
        patience = 0 if self._position == before else _BUSY_SECONDS
        if self._position == self._model or now < self._hash_after + patience:
            return False
        begun = time.thread_time()
        status = self.engine.status()
        self._model, self._digest = status.model, status.digest
        self._hash_after = now + (time.thread_time() - begun) / _HASHING_SHARE
        return True

    def _check(self, admin: Admin) -> None:
        now = self._follower.topics = self._follower.topics.confirm(admin)
        topics.check_log(admin, now.labels)
        [self._follower.end] = admin.ends(now.labels)
        settings = self.settings
        sources = [(now.inputs[source.topic], source) for source in inputs.of(settings)]
        if self._shadow:
            readers = {topic: groups.shadow(settings, self._shadow, source) for topic, source in sources}
        else:
            readers = {topic: groups.scorers(settings, source) for topic, source in sources}
            readers[now.feedback] = groups.labelers(settings)
            for source in inputs.feedback_of(settings):
                readers[topics.foreign(admin, source.topic)] = groups.relays(settings, source)
        for topic, name in readers.items():
            self.metrics.consumer_lag.labels(topic.name).set(_lag(admin, topic, name))


def _lag(admin: Admin, topic: Topic, name: str) -> int:
    committed = admin.committed(name, topic.name)
    ends = admin.ends(topic)
    starts = admin.starts(topic) if len(committed) < len(ends) else [0] * len(ends)
    return sum(max(0, end - committed.get(at, (starts[at], ""))[0]) for at, end in enumerate(ends))
