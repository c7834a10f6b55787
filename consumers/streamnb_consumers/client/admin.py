"""Ask the cluster about topics, offsets and groups."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec

from streamnb.errors import StreamnbError
from streamnb_consumers.client.connection import BrokerError, Client, translated
from streamnb_consumers.settings import KafkaSettings


class Topic(NamedTuple):
    name: str
    id: str
    """Random, so it tells apart two clusters, and a topic from an earlier one of its name."""
    partitions: int


class Admin(Client):
    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(KafkaAdminClient, settings)

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        found = {}
        with translated():
            for topic in self._kafka.describe_topics(list(names)):
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    found[name] = Topic(name, str(topic["topic_id"]), len(topic["partitions"]))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(name)
        return found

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
            passing = issubclass(error, errors.RetriableError | errors.InvalidReplicationFactorError)
            raise (BrokerError if passing else StreamnbError)(
                f"cannot create the topic {name}: {result['error_message'] or error.__name__}"
            )

    def configs(self, topic: str) -> dict[str, str]:
        """Empty if this user may not read them."""
        with translated():
            resource = ConfigResource(ConfigResourceType.TOPIC, topic)
            described = self._kafka.describe_configs([resource], config_filter="all")
            return {key: config["value"] for key, config in described["topic"][topic].items()}

    def starts(self, topic: Topic) -> list[int]:
        """The first offset that each partition still has."""
        return self._offsets(topic, OffsetSpec.EARLIEST)

    def ends(self, topic: Topic) -> list[int]:
        """The offset after the last record of each partition."""
        return self._offsets(topic, OffsetSpec.LATEST)

    def _offsets(self, topic: Topic, which: int) -> list[int]:
        partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
        with translated():
            found = self._kafka.list_partition_offsets(dict.fromkeys(partitions, which), timeout_ms=5000)
            return [found[partition].offset for partition in partitions]

    def groups(self) -> list[str]:
        with translated():
            return [group["group_id"] for group in self._kafka.list_groups()]

    def committed(self, group: str, topic: str) -> dict[int, tuple[int, str]]:
        """A group's offset in each partition, with the remark that was committed beside it."""
        with translated():
            offsets = self._kafka.list_group_offsets(group)[group]
        return {at.partition: (to.offset, to.metadata) for at, to in offsets.items() if at.topic == topic}

    def commit(self, group: str, topic: str, offset: int, remark: str) -> None:
        """Commit for partition 0, in a group that has no members."""
        offsets = {TopicPartition(topic, 0): OffsetAndMetadata(offset, remark, -1)}
        with translated():
            [error] = self._kafka.alter_group_offsets(group, offsets).values()
            if error is not errors.NoError:
                raise error(group)
