"""Checkpoints of the model. They shorten recovery; durability comes from the ledger and its lessons.

1. With the writer held off, compress the tables and note their position. Scoring goes on, and labels wait:
   a tenth of a second or two for 64 MiB. A copy would be quicker, but would double the memory.
2. Store the result piece by piece under a new generation, each in a short transaction of its own.
3. In one transaction, name that generation as the checkpoint and delete the one before.

A crash before step 3 commits leaves the last checkpoint in force, and the next deletes the stray pieces.
"""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from streamnb.data.settings import ModelSettings
from streamnb.features.extraction import FEATURE_VERSION
from streamnb.layers.state import State
from streamnb.ledger.progress import Progress
from streamnb.ledger.rules_in_force import Rules
from streamnb.storage.checkpoint_rows import pieces
from streamnb.storage.database import Database
from streamnb.storage.tables import Tables


class Checkpoint(msgspec.Struct):
    """The complete checkpoint. Generation 0 is the empty model."""

    generation: int = 0
    position: int = 0
    sizes: list[int] = []
    feature_version: int = FEATURE_VERSION


class Compressed(NamedTuple):
    position: int
    sizes: list[int]
    pieces: list[bytes]


def compressed(state: State) -> Compressed:
    """Step 1."""
    dump = state.dump()
    return Compressed(state.progress.position, list(map(len, dump)), list(pieces(dump)))


def store_checkpoint(
    database: Database, taken: Compressed, along: Callable[[Tables], None] | None = None
) -> Checkpoint:
    """Steps 2 and 3, one call at a time. What `along` writes commits with step 3."""
    with database.reading() as tables:
        checkpoint = Checkpoint(tables.checkpoints.last_generation() + 1, taken.position, taken.sizes)
    for number, piece in enumerate(taken.pieces):
        with database.transaction(durable=False) as tables:
            tables.checkpoints.put(checkpoint.generation, number, piece)
    with database.transaction() as tables:
        if along:
            along(tables)
        tables.meta.write(checkpoint=checkpoint)
        tables.checkpoints.keep_only(checkpoint.generation)
    return checkpoint


def recover(tables: Tables, settings: ModelSettings, progress: Progress, checkpoint: Checkpoint) -> State:
    """Load the checkpoint, amend it, and add the lessons that came after it."""
    stored = (
        tables.checkpoints.load(checkpoint.generation, checkpoint.sizes) if checkpoint.generation else None
    )
    state = State(settings, progress, stored, Rules(tables.rules))
    if progress.position > checkpoint.position:
        state.add_terms(tables.lessons.amendments(checkpoint.position))
        state.add_terms(tables.lessons.terms(range(checkpoint.position + 1, progress.position + 1), 1))
    return state
