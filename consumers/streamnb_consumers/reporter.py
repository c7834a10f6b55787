"""Watch the cluster, and tell it how far this replica is.

A replica reports by committing its offset in the label log, with its digest as the remark, in a group
of its own. That needs no further topic, expires by itself, and shows as lag in any Kafka tool.
"""

import hashlib
import re
import socket
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import msgspec

from streamnb.text.features import FEATURE_VERSION
from streamnb_consumers import group, topics
from streamnb_consumers.batches import encode
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.follower import Follower
from streamnb_consumers.settings import KafkaSettings
from streamnb_consumers.worker import Context, Worker

_TICK_SECONDS = 2.5
_CHECK_SECONDS = 10
_BUSY_SECONDS = 30
_HASHING_SHARE = 0.02
"""The most of its time that a replica spends on digests, whatever the size of its tables."""


class Report(msgspec.Struct):
    role: str
    model: int
    digest: str | None
    feature_version: int
    time: float


def _group_prefix(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.replica."


class Reporter(Worker):
    def __init__(self, context: Context, follower: Follower, role: str) -> None:
        super().__init__(context)
        self._follower = follower
        self._role = role
        self._position = self._model = -1
        self._digest: str | None = None
        self._hash_after = -float("inf")
        path = hashlib.sha256(bytes(self.engine.database.path.resolve())).hexdigest()[:8]
        self.replica = f"{re.sub(r'[^A-Za-z0-9._-]', '-', socket.gethostname())}-{path}"
        self.metrics.up.set_function(lambda: follower.connected.is_set() and self.trouble is None)
        self.metrics.label_lag.set_function(lambda: follower.lag)

    def work(self) -> None:
        if not self.wait_until(self._follower.connected.is_set):
            return
        with Admin(self.settings) as admin:
            checked_at = -float("inf")
            while not self.halt.is_set():
                if self._hash() or time.monotonic() - checked_at >= _CHECK_SECONDS:
                    checked_at = time.monotonic()
                    self._check(admin)
                    report = Report(self._role, self._model, self._digest, FEATURE_VERSION, time.time())
                    name, log = _group_prefix(self.settings) + self.replica, self._follower.topics.labels
                    admin.commit(name, log.name, self._follower.offset, encode(report).decode())
                    self.resumed()
                self.halt.wait(_TICK_SECONDS)

    def _hash(self) -> bool:
        """Take a new digest if one is due. That holds learning up, so it prefers a pause in the labels."""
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
        for topic, name in ((now.messages, group.scorers), (now.feedback, group.labelers)):
            self.metrics.consumer_lag.labels(topic.name).set(_lag(admin, topic, name(self.settings)))


def _lag(admin: Admin, topic: Topic, name: str) -> int:
    committed = admin.committed(name, topic.name)
    ends = admin.ends(topic)
    starts = admin.starts(topic) if len(committed) < len(ends) else [0] * len(ends)
    return sum(max(0, end - committed.get(at, (starts[at], ""))[0]) for at, end in enumerate(ends))


def replicas(settings: KafkaSettings) -> dict[str, Any]:
    """What each replica last reported, and whether those at the same position have the same digest."""
    found = []
    digests = defaultdict(set)
    with Admin(settings) as admin:
        log = topics.existing(admin, settings).labels
        [end] = admin.ends(log)
        for name in sorted(name for name in admin.groups() if name.startswith(_group_prefix(settings))):
            offset, remark = admin.committed(name, log.name).get(0, (0, ""))
            with suppress(msgspec.DecodeError):  # it reported on an earlier topic of this name
                report = msgspec.json.decode(remark, type=Report)
                digests[report.feature_version, report.model].add(report.digest)
                found.append(
                    {
                        "name": name.removeprefix(_group_prefix(settings)),
                        "role": report.role,
                        "model": report.model,
                        "digest": report.digest,
                        "lag": max(0, end - offset),
                        "seen_seconds_ago": max(0, round(time.time() - report.time)),
                    }
                )
    agree = all(len(same) == 1 for same in digests.values())
    return {"type": "replicas", "log_end": end, "agree": agree, "replicas": found}
