"""The names of the consumer groups."""

from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.pipeline.file import Source


def scorers(settings: KafkaSettings, source: Source) -> str:
    return source.group or _for_topic(f"{settings.prefix}.scorers", source)


def labelers(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.labelers"


def relays(settings: KafkaSettings, source: Source) -> str:
    return source.group or _for_topic(f"{settings.prefix}.relays", source)


def shadow(settings: KafkaSettings, name: str, source: Source | None = None) -> str:
    """Without a source, the name of the shadow's topic."""
    own = f"{settings.prefix}.shadow.{name}"
    return _for_topic(own, source) if source else own


def _for_topic(group: str, source: Source) -> str:
    """With several topics each has its own group, so adding a topic does not disturb the others."""
    return group if source.alone else f"{group}.{source.topic}"


def predecessor(settings: KafkaSettings, group: str, topic: str) -> str | None:
    """The group that would have had this one's job before topics were added to the file, or removed."""
    if not group.startswith(f"{settings.prefix}."):
        return None
    return group.removesuffix(f".{topic}") if group.endswith(f".{topic}") else f"{group}.{topic}"


def replica(settings: KafkaSettings, name: str) -> str:
    """This group has no members. It only holds the replica's status."""
    return f"{settings.prefix}.replica.{name}"
