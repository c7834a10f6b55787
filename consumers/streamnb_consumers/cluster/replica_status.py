"""The status that each replica publishes with its heartbeat, and whether the replicas agree.

A replica commits its offset in the label log, in a group of its own, with its status as the commit's
metadata. That needs no further topic, expires by itself, and shows as lag in any Kafka tool.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from streamnb.data.status import AutopilotStatus
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

_GONE_SECONDS = 30
"""Three missed heartbeats."""


class ReplicaStatus(msgspec.Struct):
    role: str
    model: int
    digest: str | None
    feature_version: int
    """A replica that stopped before an upgrade stays listed for days, with a digest of the old features."""
    time: float
    autopilot: AutopilotStatus | None
    config: str
    options: str
    shadow: str | None
    stopped: bool

    @property
    def running(self) -> bool:
        return not self.stopped and time.time() - self.time < _GONE_SECONDS


def _published(admin: Admin, settings: KafkaSettings, log: Topic) -> Iterator[tuple[str, int, ReplicaStatus]]:
    """The name, the offset and the last status of each replica."""
    prefix = groups.replica(settings, "")
    listed = sorted(name for name in admin.groups() if name.startswith(prefix))
    # Kafka leaves the groups that this user may not describe out of the list, but refuses a question on one.
    for name in listed or [prefix]:
        offset, metadata = admin.committed(name, log.name).get(0, (0, ""))
        with suppress(msgspec.DecodeError):  # the replica was refused, or followed an earlier topic
            yield name.removeprefix(prefix), offset, msgspec.json.decode(metadata, type=ReplicaStatus)


def replicas(settings: KafkaSettings) -> dict[str, Any]:
    """Each replica's last status, and whether they agree: those at the same position have the same
    digest, and those that now share the input have the same configuration. Shadows do not count."""
    found = []
    digests = defaultdict(set)
    configs = set()
    with Admin(settings) as admin:
        log = topics.existing(admin, settings).labels
        [end] = admin.ends(log)
        for name, offset, status in _published(admin, settings, log):
            if not status.shadow:
                digests[status.feature_version, status.model].add(status.digest)
            if status.role in ("scorer", "all") and status.running:
                configs.add(status.config)
            optional = {"shadow": status.shadow, "autopilot": status.autopilot}
            found.append(
                {
                    "name": name,
                    "role": status.role,
                    "model": status.model,
                    "digest": status.digest,
                    "lag": max(0, end - offset),
                    "seen_seconds_ago": max(0, round(time.time() - status.time)),
                    "running": status.running,
                    "config": status.config,
                    "options": status.options,
                }
                | {key: value for key, value in optional.items() if value}
            )
    differ = ["digests"] * any(len(same) > 1 for same in digests.values())
    differ += ["configurations"] * (len(configs) > 1)
    return {"type": "replicas", "log_end": end, "agree": not differ, "differ": differ, "replicas": found}
