"""The names of the consumer groups."""

from streamnb_consumers.settings import KafkaSettings


def scorers(settings: KafkaSettings) -> str:
    return (settings.pipeline and settings.pipeline.input.group) or f"{settings.prefix}.scorers"


def labelers(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.labelers"


def relays(settings: KafkaSettings) -> str:
    source = settings.pipeline and settings.pipeline.feedback
    return (source and source.group) or f"{settings.prefix}.relays"


def shadow(settings: KafkaSettings, name: str) -> str:
    """Also the name of the shadow's topic."""
    return f"{settings.prefix}.shadow.{name}"


def replica(settings: KafkaSettings, name: str) -> str:
    """It has no members, and only holds that replica's report."""
    return f"{settings.prefix}.replica.{name}"
