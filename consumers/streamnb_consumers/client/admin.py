"""Ask the cluster about topics, offsets and groups."""

import time
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec, OffsetTimestamp

from streamnb.errors import StreamnbError
from streamnb_consumers.client.connection import BrokerError, Client, translated
from streamnb_consumers.cluster.kafka_settings import KafkaSettings

SPREAD_SECONDS = 5
"""How long it may take until every broker knows of a new topic."""
_NOT_YET = (errors.NoError, errors.UnknownTopicOrPartitionError, errors.LeaderNotAvailableError)
_BY_NAME = "named:"


class RefusedSetting(StreamnbError):
    """The cluster will not create a topic with these settings."""


class Topic(NamedTuple):
    name: str
    id: str
    """Kafka's random id, which tells a topic from a deleted one of the same name, or another cluster's.
    Before Kafka 2.8 topics have no id, so one is made of the cluster's id and the topic's name."""
    partitions: int

    @property
    def has_own_id(self) -> bool:
        return not self.id.startswith(_BY_NAME)

    def stream(self, partition: int) -> str:
        """The name of a partition in labels' origins and in stored offsets."""
        return f"{self.id}/{partition}"


class Admin(Client):
    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(KafkaAdminClient, settings)

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        found = {}
        with translated():
            for topic in self._kafka.describe_topics(list(names)) if names else ():
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.NoError and topic["partitions"]:
                    id = str(topic.get("topic_id") or self._id_by_name(name))
                    found[name] = Topic(name, id, len(topic["partitions"]))
                elif error not in _NOT_YET:
                    raise error(name)
        return found

    def is_known_as(self, topic: Topic, id: str) -> bool:
        """An id that was made of the name still holds after a broker's upgrade has given the topic an id."""
        return id == topic.id or (id.startswith(_BY_NAME) and id == self._id_by_name(topic.name))

    def _id_by_name(self, name: str) -> str:
        return f"{_BY_NAME}{self._cluster}:{name}"

    @cached_property
    def _cluster(self) -> str:
        with translated():
            return str(self._kafka.describe_cluster()["cluster_id"])

    def brokers(self) -> int:
        with translated():
            return len(self._kafka.describe_cluster()["brokers"])

    def create(self, name: str, partitions: int, copies: int, configs: Mapping[str, object]) -> None:
        """Does nothing if someone else has just created it."""
        wanted = {
            "num_partitions": partitions,
            "replication_factor": copies,
            "configs": {key: str(value) for key, value in configs.items()},
        }
        with translated():
            [result] = self._kafka.create_topics({name: wanted}, raise_errors=False)["topics"]
        error = errors.for_code(result["error_code"])
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            transient = issubclass(error, errors.RetriableError | errors.InvalidReplicationFactorError)
            refused = issubclass(error, errors.PolicyViolationError | errors.InvalidConfigurationError)
            raise (BrokerError if transient else RefusedSetting if refused else StreamnbError)(
                f"cannot create the topic {name}: {result['error_message'] or error.__name__}"
            )

    def configs(self, topic: str) -> dict[str, str]:
        """The topic's settings. Empty if this user may not read them."""
        with translated():
            resource = ConfigResource(ConfigResourceType.TOPIC, topic)
            described = self._kafka.describe_configs([resource], config_filter="all")
            return {key: config["value"] for key, config in described["topic"][topic].items()}

    def starts(self, topic: Topic) -> list[int]:
        """The first offset that each partition still has."""
        return self._list_offsets(topic, OffsetSpec.EARLIEST)

    def ends(self, topic: Topic, *, committed: bool = False) -> list[int]:
        """The offset after each partition's last record. `committed` stops at an open transaction."""
        return self._list_offsets(
            topic, OffsetSpec.LATEST, "read_committed" if committed else "read_uncommitted"
        )

    def offsets(self, topic: Topic) -> list[range]:
        """The offsets that each partition has now."""
        return list(map(range, self.starts(topic), self.ends(topic)))

    def offsets_at(self, topic: Topic, time: int) -> list[int]:
        """In each partition, the first record from this time on, or else the end."""
        ends = self.ends(topic, committed=True)
        found = self._list_offsets(topic, OffsetTimestamp(time))
        return [end if offset < 0 else offset for offset, end in zip(found, ends, strict=True)]

    def _list_offsets(self, topic: Topic, which: int, isolation: str = "read_uncommitted") -> list[int]:
        partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
        deadline = time.monotonic() + SPREAD_SECONDS
        with translated():
            while True:
                try:
                    found = self._kafka.list_partition_offsets(
                        dict.fromkeys(partitions, which), isolation, 5000
                    )
                    return [found[partition].offset for partition in partitions]
                except (errors.UnknownTopicOrPartitionError, errors.LeaderNotAvailableError):
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)

    def delete_before(self, topic: Topic, offset: int) -> None:
        """Delete the records of partition 0 that come before the offset."""
        with translated():
            self._kafka.delete_records({TopicPartition(topic.name, 0): offset})

    def groups(self) -> list[str]:
        with translated():
            return [group["group_id"] for group in self._kafka.list_groups()]

    def committed(self, group: str, topic: str) -> dict[int, tuple[int, str]]:
        """A group's offset in each partition, with the metadata that was committed beside it."""
        with translated():
            offsets = self._kafka.list_group_offsets(group)[group]
        return {at.partition: (to.offset, to.metadata) for at, to in offsets.items() if at.topic == topic}

    def commit(self, group: str, topic: str, offsets: Sequence[int], metadata: str = "") -> None:
        """Commit for the partitions from 0 on, in a group that has no members."""
        wanted = {
            TopicPartition(topic, at): OffsetAndMetadata(to, metadata, -1) for at, to in enumerate(offsets)
        }
        with translated():
            for error in self._kafka.alter_group_offsets(group, wanted).values():
                if error is not errors.NoError:
                    raise error(group)
