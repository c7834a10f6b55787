"""Lengths of time in milliseconds, the unit of every time in the label log and the database."""

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Span = tuple[int, int]
"""The first and the last time of a period."""
