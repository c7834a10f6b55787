"""The SQLite file. Nothing else in the project runs SQL."""
