"""The threads that read or write Kafka, and what they share."""
