"""A streaming spam filter."""
