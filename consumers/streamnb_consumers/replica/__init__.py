"""One process of Kafka mode: it follows the label log, and runs the workers of its role."""
