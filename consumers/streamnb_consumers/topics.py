"""The five topics: their names, their creation, and what the label log must be like."""

import logging
import time
from typing import NamedTuple

from streamnb.errors import StreamnbError
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.settings import KafkaSettings

_log = logging.getLogger(__name__)
_KINDS = ("messages", "feedback", "labels", "verdicts", "dead-letters")
_MIN_RECORD_BYTES = 1_000_000
"""Kafka's default limit is a little more, and all that streamnb writes stays under it."""


class Topics(NamedTuple):
    messages: Topic
    feedback: Topic
    labels: Topic
    verdicts: Topic
    dead_letters: Topic

    def confirm(self, admin: Admin) -> "Topics":
        """The topics as they are now. Raises if one was replaced: its offsets mean other records."""
        now = _described(admin, [topic.name for topic in self])
        for old, new in zip(self, now, strict=True):
            if old.id != new.id:
                if old is self.labels:
                    raise replaced_log(old.name)
                raise StreamnbError(f"the topic {old.name} was deleted and created again: restart streamnb")
        return now


def names(settings: KafkaSettings) -> list[str]:
    return [f"{settings.prefix}.{kind}" for kind in _KINDS]


def existing(admin: Admin, settings: KafkaSettings) -> Topics:
    """For the commands that make no sense before a first `serve`."""
    found = admin.topics(names(settings))
    for name in names(settings):
        if name not in found:
            raise StreamnbError(f"there is no topic {name}. Check --prefix, or start streamnb serve --kafka.")
    return _described(admin, names(settings))


def prepare(admin: Admin, settings: KafkaSettings, log_id: str | None = None) -> Topics:
    """Create the topics that are missing. With `log_id`, the label log must be the one that has this id."""
    messages, feedback, labels, verdicts, dead_letters = wanted = names(settings)
    found = admin.topics(wanted)
    if log_id is not None and (labels not in found or found[labels].id != log_id):
        raise replaced_log(labels)
    large = {"max.message.bytes": settings.max_record_bytes}
    for name, partitions, configs in (
        (messages, settings.partitions, large),
        (feedback, 1, large),
        (labels, 1, {"retention.ms": -1, "retention.bytes": -1, "unclean.leader.election.enable": "false"}),
        (verdicts, settings.partitions, {"max.message.bytes": 2**21}),
        (dead_letters, 1, {"max.message.bytes": 2**21}),
    ):
        if name not in found:
            copies = settings.replication_factor or min(3, admin.brokers())
            safety = {"cleanup.policy": "delete", "min.insync.replicas": 2 if copies >= 3 else 1}
            admin.create(name, partitions, copies, {**safety, **configs})
            _log.info("created a topic", extra={"topic": name, "partitions": partitions, "copies": copies})
    deadline = time.monotonic() + 5  # brokers learn of a new topic a moment after its creation
    while len(admin.topics(wanted)) < len(wanted) and time.monotonic() < deadline:
        time.sleep(0.1)
    return _described(admin, wanted)


def _described(admin: Admin, wanted: list[str]) -> Topics:
    found = admin.topics(wanted)
    if missing := [name for name in wanted if name not in found]:
        raise BrokerError(f"the topic {missing[0]} is missing")
    topics = Topics(*(found[name] for name in wanted))
    if topics.labels.partitions != 1:
        raise StreamnbError(
            f"{topics.labels.name} has {topics.labels.partitions} partitions. The label log must have one, "
            "so that all replicas learn in the same order. Stop streamnb and delete the topic. Then copy a "
            "replica's labels to the new one with streamnb publish, and serve with a new --db."
        )
    return topics


def check_limits(admin: Admin, topics: Topics) -> None:
    for topic in (topics.feedback, topics.labels, topics.verdicts, topics.dead_letters):
        if int(admin.configs(topic.name).get("max.message.bytes", _MIN_RECORD_BYTES)) < _MIN_RECORD_BYTES:
            raise StreamnbError(f"raise max.message.bytes of {topic.name} to {_MIN_RECORD_BYTES} or more")


def check_log(admin: Admin, log: Topic) -> str | None:
    """Raise for a configuration that breaks the log. Return a warning about one that may, later."""
    configs = admin.configs(log.name)
    if "compact" in configs.get("cleanup.policy", ""):
        raise StreamnbError(
            f"{log.name} is compacted, and the label log must keep every record. "
            "Set cleanup.policy=delete and retention.ms=-1 on it."
        )
    if not configs:
        return f"cannot read the configuration of {log.name}: make sure that it never compacts or expires"
    if (configs.get("retention.ms"), configs.get("retention.bytes")) != ("-1", "-1"):
        return (
            f"{log.name} expires: set retention.ms and retention.bytes to -1, or new replicas need a snapshot"
        )
    return None


def replaced_log(name: str) -> StreamnbError:
    return StreamnbError(
        f"{name} is not the label log that this file has followed: the topic was deleted, or this is another "
        "cluster or prefix. Check --kafka and --prefix. To go on with the new log, keep this file's labels "
        "with streamnb publish if you want them, and serve with a new --db."
    )
