"""The plain data that the parts pass to each other: records, answers, documents and settings."""
