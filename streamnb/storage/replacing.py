"""Replace what one file has learned with what another has. The file keeps its remembered messages."""

from streamnb.storage.batched import marks
from streamnb.storage.tables import Tables

STATED = ("ledger", "parked", "rules", "accounts", "trail")
"""The tables that hold what entries of the log said. A base (ledger/base.py) must carry all their rows."""
DERIVED = ("lessons", "amendments", "checkpoint")
"""The tables that a rebuild makes from those."""


def replace_learned(target: Tables, source: Tables) -> None:
    """Both files must be in the same format. Names that only the target's `meta` has are kept."""
    for table in (*STATED, *DERIVED):
        rows = source.connection.execute(f"SELECT * FROM {table}")
        target.connection.execute(f"DELETE FROM {table}")
        target.connection.executemany(f"INSERT INTO {table} VALUES ({marks(rows.description)})", rows)
    for name in source.meta.names():
        target.meta.set(name, source.meta.get(name))
