"""streamnb's topics: their names, their creation, and what the label log must be like."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from streamnb.errors import StreamnbError
from streamnb_consumers.client.admin import SPREAD_SECONDS, Admin, RefusedSetting, Topic
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

_log = logging.getLogger(__name__)
_OPTIONAL = ("unclean.leader.election.enable", "min.insync.replicas")
"""A service that refuses these sets them itself."""
_MANAGED_RECORD_BYTES = 8 * 2**20
"""The cap of MSK Serverless, and of some Confluent Cloud clusters."""
_MIN_RECORD_BYTES = 1_000_000
"""Kafka's default limit is a little more, and all that streamnb writes stays under it."""


@dataclass(frozen=True)
class Topics:
    feedback: Topic
    labels: Topic
    verdicts: Topic
    dead_letters: Topic
    index: Topic
    inputs: dict[str, Topic]
    """By name: `messages`, or those of the pipeline file."""

    def __post_init__(self) -> None:
        if self.labels.partitions != 1:
            raise StreamnbError(
                f"{self.labels.name} has {self.labels.partitions} partitions. The label log must have one, "
                "so that all replicas learn in the same order. Stop streamnb and delete the topic. Then copy "
                "a replica's labels to the new one with streamnb publish, and serve with a new --db."
            )
        if self.index.partitions != 1:
            raise StreamnbError(f"{self.index.name} must have one partition. Delete it, and start again.")

    @classmethod
    def of(cls, found: Sequence[Topic]) -> "Topics":
        """`found` has streamnb's own topics in the order of `own_topics`, and then the inputs."""
        feedback, labels, verdicts, dead_letters, index, *inputs = found
        return cls(feedback, labels, verdicts, dead_letters, index, {topic.name: topic for topic in inputs})

    @property
    def own(self) -> list[Topic]:
        return [self.feedback, self.labels, self.verdicts, self.dead_letters, self.index]

    def confirm(self, admin: Admin) -> "Topics":
        """The topics as they are now. Raises if one was recreated, since its offsets mean other records."""
        known = [*self.own, *self.inputs.values()]
        now = described(admin, [topic.name for topic in known])
        for old, new in zip(known, now, strict=True):
            if old.id != new.id:
                if old is self.labels:
                    raise replaced_log(old.name)
                raise StreamnbError(f"the topic {old.name} was deleted and created again: restart streamnb")
        return Topics.of(now)


def _names(settings: KafkaSettings) -> list[str]:
    return [*settings.own_topics, *(source.topic for source in settings.inputs)]


def existing(admin: Admin, settings: KafkaSettings) -> Topics:
    """For shadows and commands, which make no sense before a first `serve`.

    A missing input is left out: a command is not given the pipeline file that replaces `messages`.
    """
    found = admin.topics(wanted := _names(settings))
    for name in settings.own_topics:
        if name not in found:
            raise StreamnbError(f"there is no topic {name}. Check --prefix, or start streamnb serve --kafka.")
    return Topics.of([found[name] for name in wanted if name in found])


def require_log(admin: Admin, name: str, log_id: str | None) -> None:
    """Raise if a file has followed the label log `log_id`, and the topic of this name is another."""
    if log_id and not any(admin.is_known_as(log, log_id) for log in admin.topics([name]).values()):
        raise replaced_log(name)


def foreign(admin: Admin, name: str) -> Topic:
    """A topic of the user's, which streamnb reads and never creates."""
    if not (found := _awaited(admin, [name])):
        raise StreamnbError(f"there is no topic {name}. Check --pipeline and its file, or create the topic.")
    return found[name]


def prepare(admin: Admin, settings: KafkaSettings, log_id: str | None = None) -> Topics:
    """Create the topics that are missing. With `log_id`, the label log must be the one that has this id."""
    feedback, labels, verdicts, dead_letters, index, *scored = wanted = _names(settings)
    require_log(admin, labels, log_id)
    found = admin.topics(wanted)
    if settings.pipeline:
        found |= {name: foreign(admin, name) for name in scored}
    large, small = {"max.message.bytes": settings.max_record_bytes}, {"max.message.bytes": 2**21}
    shapes: dict[str, tuple[int, Mapping[str, object]]] = {
        **dict.fromkeys(scored, (settings.partitions, large)),
        feedback: (1, large),
        labels: (1, {"retention.ms": -1, "retention.bytes": -1, "unclean.leader.election.enable": "false"}),
        verdicts: (settings.partitions, small),
        dead_letters: (1, small),
        index: (1, small),
    }
    for name, (partitions, configs) in shapes.items():
        if name not in found:
            create(admin, settings, name, partitions, configs)
    return Topics.of(described(admin, wanted))


def create(
    admin: Admin, settings: KafkaSettings, name: str, partitions: int, configs: Mapping[str, object]
) -> None:
    """Managed services refuse some settings, so fall back to the nearest that the cluster allows."""
    copies = settings.replication_factor or min(3, admin.brokers())
    asked = {"cleanup.policy": "delete", "min.insync.replicas": 2 if copies >= 3 else 1, **configs}
    refusals = []
    for tried in _fallbacks(asked):
        try:
            admin.create(name, partitions, copies, tried)
        except RefusedSetting as error:
            refusals.append(error)
            continue
        _log.info("created a topic", extra={"topic": name, "partitions": partitions, "copies": copies})
        if changed := {key: tried.get(key, "the default") for key in asked if tried.get(key) != asked[key]}:
            _log.warning("%s. It has other settings instead", refusals[0], extra={"settings": changed})
        return
    raise StreamnbError(f"{refusals[-1]}. Set partitions and replication_factor, or create it yourself.")


def _fallbacks(asked: dict[str, object]) -> Iterator[dict[str, object]]:
    """The settings as asked, then without the optional ones, and then the same with lower size limits."""
    size = asked.get("max.message.bytes")
    lower = [cap for cap in (_MANAGED_RECORD_BYTES, None) if isinstance(size, int) and size > (cap or 0)]
    optional = [name for name in _OPTIONAL if name in asked]
    for limit in (size, *lower):
        for count in range(len(optional) + 1):
            for dropped in combinations(optional, count):
                tried = asked | {"max.message.bytes": limit}
                yield {key: value for key, value in tried.items() if key not in dropped and value is not None}


def _awaited(admin: Admin, wanted: Sequence[str]) -> dict[str, Topic]:
    """Brokers learn of a new topic one after another, and any of them may be the one that answers."""
    found, deadline = admin.topics(wanted), time.monotonic() + SPREAD_SECONDS
    while (missing := set(wanted) - found.keys()) and time.monotonic() < deadline:
        time.sleep(0.1)
        found |= admin.topics(missing)
    return found


def described(admin: Admin, wanted: Sequence[str]) -> list[Topic]:
    found = _awaited(admin, wanted)
    if missing := [name for name in wanted if name not in found]:
        raise BrokerError(f"the topic {missing[0]} is missing")
    return [found[name] for name in wanted]


def is_compacted(configs: Mapping[str, str]) -> bool:
    return "compact" in configs.get("cleanup.policy", "")


def check_limits(admin: Admin, topics: Topics) -> None:
    for topic in topics.own:
        if int(admin.configs(topic.name).get("max.message.bytes", _MIN_RECORD_BYTES)) < _MIN_RECORD_BYTES:
            raise StreamnbError(f"raise max.message.bytes of {topic.name} to {_MIN_RECORD_BYTES} or more")


def check_log(admin: Admin, log: Topic) -> str | None:
    """Raise for a configuration that breaks the log. Return a warning about one that may, later."""
    configs = admin.configs(log.name)
    if is_compacted(configs):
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


def recreated(topic: Topic) -> StreamnbError:
    return StreamnbError(
        f"{topic.name} is shorter than it was, so it was deleted and created again. This cluster gives "
        "topics no ids, and new labels would be taken for repeats. Publish a replica to a new --prefix."
    )
