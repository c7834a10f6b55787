"""Kafka mode: the scorer and labeler consumers. `replica.kafka_service` is the place to start reading."""

from streamnb_consumers.cluster.kafka_settings import KafkaSettings

__all__ = ["KafkaSettings"]
