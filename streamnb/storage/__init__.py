"""The SQLite file. `database.py` opens it, `schema.py` defines it, and `tables.py` lists its parts."""
