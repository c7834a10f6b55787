"""The topics that records are passed on to, by their action."""
