"""Kafka mode: the scorer and labeler consumers."""
