"""Start from a base, where the records of the label log that led to it are gone."""

import dataclasses
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from streamnb.batching import batched
from streamnb.engine import clock, jobs
from streamnb.engine.engine import Engine
from streamnb.engine.store import ROWS_AT_ONCE, open_database
from streamnb.features.sketch import hash_all
from streamnb.ledger.base import Head, Piece
from streamnb.ledger.entries import Rebuild
from streamnb.settings import KEEP_EVERYTHING, Settings
from streamnb.storage.parked import ParkedLabel
from streamnb.storage.replacing import replace_learned


def adopt(engine: Engine, head: Head, pieces: Iterable[Piece], cursors: Mapping[str, int | None]) -> None:
    """Replace all that the Engine has learned. Only the thread that applies its log may call this.

    The base is learned in a second file, and copied from there in one transaction with the cursors. So
    scoring goes on meanwhile, and a crash leaves the file as it was.
    """
    store, model = engine.store, dataclasses.asdict(engine.model_settings)
    with jobs.logged("adoption of a base"):
        discard_unfinished(engine)
        try:
            (folder := _workplace(engine)).mkdir(mode=0o700)
            erasures = _load(folder / "base.db", model, head, pieces)
            with Engine(folder / "base.db", Settings(**KEEP_EVERYTHING)) as second:
                second.apply([Rebuild()])
                engine.memory.save(clock.now())
                with store.writing(), store.replacing() as tables, second.store.database.reading() as learned:
                    replace_learned(tables, learned)
                    tables.meta.move_cursors(cursors)
                    # The erasures themselves left the log with its earlier records.
                    if engine.memory.note_erasures(erasures, tables):
                        tables.meta.write(traces=True)
        finally:
            discard_unfinished(engine)


def discard_unfinished(engine: Engine) -> None:
    """Remove the second file, which a crash may have left."""
    shutil.rmtree(_workplace(engine), ignore_errors=True)


def _workplace(engine: Engine) -> Path:
    return Path(f"{engine.store.database.path.resolve()}-base")


def _load(path: Path, model: Mapping[str, object], head: Head, pieces: Iterable[Piece]) -> dict[str, int]:
    """Write the file as it was just before the rebuild, and return the erasures."""
    erasures: dict[str, int] = {}
    database = open_database(path, model, readonly=False)
    try:
        for some in batched(pieces, ROWS_AT_ONCE):
            erasures.update(piece.erasure for piece in some if piece.erasure)
            rows = [piece.row for piece in some if piece.row]
            with database.transaction(durable=False) as tables:
                for row, hashed in zip(rows, hash_all([row.document for row in rows]), strict=True):
                    row.sketch = hashed.sketch.tobytes()
                    tables.ledger.insert(row)
                for position, ruling in (piece.rule for piece in some if piece.rule):
                    tables.rules.insert(position, ruling.id, ruling.rule, ruling.time)
                for label in (piece.parked for piece in some if piece.parked):
                    tables.parked.add(ParkedLabel._make(getattr(label, name) for name in ParkedLabel._fields))
        with database.transaction(durable=False) as tables:
            tables.meta.write(
                progress=msgspec.structs.replace(head.progress, position=head.progress.position - 1)
            )
    finally:
        database.close()
    return erasures
