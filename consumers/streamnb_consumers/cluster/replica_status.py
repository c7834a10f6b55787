"""What replicas report of themselves, and whether they agree.

A replica reports by committing its offset in the label log, in a group of its own, with the report as the
commit's metadata. That needs no further topic, expires by itself, and shows as lag in any Kafka tool.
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
from streamnb_consumers.log.log_records import encode

_GONE_SECONDS = 30
"""A running replica reports every ten seconds, so after this long it has missed three reports."""


class Report(msgspec.Struct):
    role: str
    model: int
    digest: str | None
    feature_version: int
    time: float
    autopilot: AutopilotStatus | None = None
    config: str | None = None
    options: str | None = None
    shadow: str | None = None
    stopped: bool = False

    @property
    def running(self) -> bool:
        return not self.stopped and time.time() - self.time < _GONE_SECONDS


def write(
    admin: Admin, settings: KafkaSettings, log: Topic, name: str, offset: int, report: Report | None
) -> None:
    """Without a report, the replica is taken off the list."""
    admin.commit(
        groups.replica(settings, name), log.name, [offset], encode(report).decode() if report else ""
    )


def _reports(admin: Admin, settings: KafkaSettings, log: Topic) -> Iterator[tuple[str, int, Report]]:
    """The name, the offset and the last report of each replica."""
    prefix = groups.replica(settings, "")
    for name in sorted(name for name in admin.groups() if name.startswith(prefix)):
        offset, remark = admin.committed(name, log.name).get(0, (0, ""))
        with suppress(msgspec.DecodeError):  # it was refused, or reported on an earlier topic of this name
            yield name.removeprefix(prefix), offset, msgspec.json.decode(remark, type=Report)


def replicas(settings: KafkaSettings) -> dict[str, Any]:
    """What each replica last reported, and whether they agree: those at the same position have the same
    digest, and those that now share the input have the same configuration. Shadows do not count."""
    found = []
    digests = defaultdict(set)
    configs = set()
    with Admin(settings) as admin:
        log = topics.existing(admin, settings).labels
        [end] = admin.ends(log)
        for name, offset, report in _reports(admin, settings, log):
            if not report.shadow:
                digests[report.feature_version, report.model].add(report.digest)
            if report.role in ("scorer", "all") and report.running and report.config:
                configs.add(report.config)
            optional = {key: getattr(report, key) for key in ("config", "options", "shadow", "autopilot")}
            found.append(
                {
                    "name": name,
                    "role": report.role,
                    "model": report.model,
                    "digest": report.digest,
                    "lag": max(0, end - offset),
                    "seen_seconds_ago": max(0, round(time.time() - report.time)),
                    "running": report.running,
                }
                | {key: value for key, value in optional.items() if value}
            )
    differences = ["digests"] * any(len(same) > 1 for same in digests.values())
    differences += ["configurations"] * (len(configs) > 1)
    return {
        "type": "replicas",
        "log_end": end,
        "agree": not differences,
        "differ": differences,
        "replicas": found,
    }
