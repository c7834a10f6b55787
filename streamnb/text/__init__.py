"""Text as people write it: its characters, its links, its chat markup and its senders."""
