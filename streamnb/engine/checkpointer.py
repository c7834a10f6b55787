"""Checkpoints. They shorten recovery; durability comes from the ledger.

1. With writers held off, copy the tables and note their position. Scoring goes on.
2. Store the copy piece by piece under a new generation, each in a short transaction of its own.
3. In one transaction, name that generation as the checkpoint and delete what it supersedes.

A crash before step 3 commits leaves the last checkpoint in force, and the next deletes the stray pieces.
"""

from streamnb.engine.state import Checkpoint, State, as_meta
from streamnb.storage.checkpoints import pieces
from streamnb.storage.database import Database
from streamnb.storage.tables import Tables


def write_checkpoint(state: State, database: Database) -> None:
    """Take the three steps. Only one call may run at a time."""
    with database.transaction(durable=False) as tables:
        if not state.sound:
            return
        previous = state.checkpoint
        dump = state.model.dump()
        state.horizon = state.progress.position
        checkpoint = Checkpoint(tables.checkpoints.last_generation() + 1, state.horizon, len(dump))
    for number, piece in enumerate(pieces(dump)):
        with database.transaction(durable=False) as tables:
            if not state.sound or state.checkpoint is not previous:
                return  # a failed transaction or a rebuild has overtaken this copy
            tables.checkpoints.put(checkpoint.generation, number, piece)
    with database.write_lock:
        if state.sound and state.checkpoint is previous:
            with database.transaction() as tables:
                _adopt(checkpoint, tables)
            state.checkpoint = checkpoint
            database.empty_log()


def store_checkpoint(state: State, tables: Tables) -> None:
    """Take all the steps inside the caller's transaction, for tables that no earlier checkpoint leads to."""
    dump = state.model.dump()
    checkpoint = Checkpoint(tables.checkpoints.last_generation() + 1, state.progress.position, len(dump))
    for number, piece in enumerate(pieces(dump)):
        tables.checkpoints.put(checkpoint.generation, number, piece)
    _adopt(checkpoint, tables)
    state.checkpoint, state.horizon = checkpoint, checkpoint.position


def _adopt(checkpoint: Checkpoint, tables: Tables) -> None:
    tables.meta.update(as_meta(checkpoint=checkpoint))
    tables.checkpoints.keep_only(checkpoint.generation)
    tables.ledger.erase_retired(checkpoint.position)
