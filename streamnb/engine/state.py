"""What the label log has added up to, in memory, and how it is recovered from the file."""

import copy
import hashlib
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.engine.log import Origin
from streamnb.engine.ordering import Order, Run
from streamnb.models.base import SPAM_CLASSES, Model
from streamnb.models.catalog import create_model
from streamnb.settings import ModelSettings
from streamnb.storage.files import DamageError
from streamnb.storage.ledger import Ledger, Row
from streamnb.storage.tables import Tables
from streamnb.text.features import FEATURE_VERSION

MIN_LABELS = 10
"""The default spam model is ready with this many of each class."""


class Progress(msgspec.Struct):
    """The counters that commit along with the ledger's rows."""

    position: int = 0
    labels: dict[str, int] = {}
    weights: dict[str, int] = {}
    run: Run = msgspec.field(default_factory=Run)
    mixed: int = 0
    """The position up to which labels were learned with their classes mixed."""
    expired: int = 0
    origins: dict[str, int] = {}
    """The last applied offset of each stream."""

    def advance(self, origin: Origin) -> bool:
        """Note that an entry is being applied. False if it has been already."""
        fresh = origin.offset > self.origins.get(origin.stream, -1)
        if fresh:
            self.origins[origin.stream] = origin.offset
        return fresh


class Checkpoint(msgspec.Struct):
    """The complete checkpoint. Generation 0 is the empty model."""

    generation: int = 0
    position: int = 0
    size: int = 0
    feature_version: int = msgspec.field(default_factory=lambda: FEATURE_VERSION)


def as_meta(**values: object) -> dict[str, str | int]:
    return {name: msgspec.json.encode(value).decode() for name, value in values.items()}


def read_meta(tables: Tables) -> tuple[ModelSettings, Progress, Checkpoint]:
    meta = tables.meta.all()
    try:
        return (
            msgspec.json.decode(str(meta["settings"]), type=ModelSettings),
            msgspec.json.decode(str(meta["progress"]), type=Progress),
            msgspec.json.decode(str(meta["checkpoint"]), type=Checkpoint),
        )
    except (KeyError, msgspec.DecodeError) as error:
        raise DamageError(f"its settings cannot be read: {error}") from error


def digest(tables: NDArray[np.uint8]) -> str:
    return hashlib.sha256(tables.data).hexdigest()


@dataclass
class State:
    settings: ModelSettings
    model: Model[Any]
    progress: Progress = field(default_factory=Progress)
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    horizon: int = 0
    """The position of the latest checkpoint that was begun. It may hold any row applied by then."""
    parked: Counter[str] = field(default_factory=Counter)
    """How many labels wait for each id."""
    sound: bool = True
    """False once a failed transaction may have left the tables ahead of the file."""
    lock: threading.RLock = field(default_factory=threading.RLock)
    """Held to read or change the model, and never across I/O, so that scoring does not wait long."""

    @classmethod
    def recover(cls, tables: Tables) -> "State":
        """Load the checkpoint, add the rows that came after it, and subtract those that left after it.

        The steps of an older feature version no longer fit, so then the ledger is learned afresh.
        """
        settings, progress, checkpoint = read_meta(tables)
        model = create_model(settings)
        if checkpoint.feature_version != FEATURE_VERSION:
            for row in map(tables.ledger.row_at, Order(tables.ledger.standing_labels(), settings).positions):
                model.learn(model.encode(row.document), row.label, row.weight)
        else:
            if checkpoint.generation:
                model.load(tables.checkpoints.load(checkpoint.generation, checkpoint.size))
            for document, label, weight, steps in tables.ledger.retired(checkpoint.position):
                model.add(model.encode(document), label, weight, steps, -1)
            for row in tables.ledger.standing(applied_after=checkpoint.position):
                model.add(model.encode(row.document), row.label, row.weight, row.steps or b"", 1)
        return cls(settings, model, progress, checkpoint, checkpoint.position, Counter(tables.parked.ids()))

    def copy(self) -> "State":
        """Tables and counters to work on while scoring goes on with these."""
        model = create_model(self.settings)
        model.load(self.model.dump())
        return State(self.settings, model, copy.deepcopy(self.progress))

    def adopt(self, other: "State") -> None:
        """Take over the tables of a copy."""
        with self.lock:
            self.model = other.model
            for name in ("labels", "weights", "run", "mixed"):
                setattr(self.progress, name, getattr(other.progress, name))

    def add(self, row: Row, x: Any = None) -> None:
        """Put a row in the tables: by the steps it once added, or else by learning it."""
        x = self.model.encode(row.document) if x is None else x
        with self.lock:
            if row.steps is None:
                row.steps = self.model.learn(x, row.label, row.weight)
            else:
                self.model.add(x, row.label, row.weight, row.steps, 1)
            self.count(row, 1)

    def subtract(self, row: Row, x: Any = None) -> None:
        x = self.model.encode(row.document) if x is None else x
        with self.lock:
            self.model.add(x, row.label, row.weight, row.steps or b"", -1)
            self.count(row, -1)

    def checkpointed(self, row: Row) -> bool:
        """Whether a checkpoint may hold this row, so that recovery must hear of its removal."""
        return row.applied is not None and row.applied <= self.horizon

    def count(self, row: Row, sign: int) -> None:
        labels, weights = self.progress.labels, self.progress.weights
        labels[row.label] = labels.get(row.label, 0) + sign
        weights[row.label] = weights.get(row.label, 0) + sign * row.weight
        if not labels[row.label]:
            del labels[row.label], weights[row.label]

    def labels(self) -> dict[str, int]:
        """How many labels stand, by class."""
        with self.lock:
            empty = {} if self.settings.multiclass else dict.fromkeys(SPAM_CLASSES, 0)
            return dict(sorted((empty | self.progress.labels).items()))

    def unready(self) -> str | None:
        """Why verdicts cannot be trusted yet, if so."""
        labels = self.progress.labels
        if labels.get("ham", 0) >= MIN_LABELS and labels.get("spam", 0) >= MIN_LABELS:
            return None
        if self.settings.multiclass:
            return None if len(labels) >= 2 else "it needs labels of at least two classes"
        needed = min(MIN_LABELS if self.settings.model == "default" else 1, self.settings.window)
        lacks = {name: needed - labels.get(name, 0) for name in SPAM_CLASSES}
        missing = " and ".join(f"{count} more {name}" for name, count in lacks.items() if count > 0)
        return f"labels are missing: it needs {missing}" if missing else None


def encoded(state: State, ledger: Ledger, positions: Sequence[int]) -> Iterator[tuple[Row, Any]]:
    """The rows at these positions, each with its encoding. They may be updated along the way."""
    for start in range(0, len(positions), 100):
        rows = list(map(ledger.row_at, positions[start : start + 100]))
        yield from zip(rows, state.model.encode_all([row.document for row in rows]), strict=True)
