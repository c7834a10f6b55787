"""The label log: its records, and writing, following and shortening it."""
