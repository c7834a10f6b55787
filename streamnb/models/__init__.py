"""The classifiers. No I/O and no clock."""
