"""The scorer role: it turns messages into verdicts."""
