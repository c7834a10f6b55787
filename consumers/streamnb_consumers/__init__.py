"""Kafka mode: the scorer and labeler consumers."""

from typing import TYPE_CHECKING

from streamnb_consumers.cluster.kafka_settings import KafkaSettings

if TYPE_CHECKING:
    from streamnb_consumers.replica.kafka_service import KafkaService
else:

    def __getattr__(name: str) -> object:
        """The service loads the compiler and the model, which `send` and `tail` can do without."""
        if name != "KafkaService":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from streamnb_consumers.replica.kafka_service import KafkaService

        return KafkaService


__all__ = ["KafkaService", "KafkaSettings"]
