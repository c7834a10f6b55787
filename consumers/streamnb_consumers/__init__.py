"""Kafka mode: the scorer and labeler consumers."""

from streamnb_consumers.service import KafkaService
from streamnb_consumers.settings import KafkaSettings

__all__ = ["KafkaService", "KafkaSettings"]
