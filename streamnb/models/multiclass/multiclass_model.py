"""The default model for any number of classes: which classes there are, and what a label adds.

A label counts its features for its class, and steps their margins up for that class and down for its
likeliest rivals. Its steps name those classes, so they can be subtracted whatever has come or gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.data.answers import Clue
from streamnb.data.document import Document
from streamnb.data.settings import ModelSettings
from streamnb.errors import DatabaseError, InputError
from streamnb.features import kinds
from streamnb.features.extraction import extract
from streamnb.features.folding import Ints
from streamnb.models.classes import against_rest, log_odds, require_room_for
from streamnb.models.fixed import log_table
from streamnb.models.interface import Learned, Logits
from streamnb.models.multiclass import multiclass_kernels
from streamnb.models.multiclass.sparse_table import COLUMN, Buckets, Cells
from streamnb.models.pieces import clues_from

CELLS_PER_MIB = 1 << 17
"""The limit on cells, for each MiB of the memory setting. With its spare room a cell takes up to 48 bytes."""

# The share of that limit up to which a kind of feature gets new cells. Words have the last of the room.
_ROOM = np.full(kinds.KIND + 1, 0.5)
_ROOM[[kinds.PAIR, kinds.SUBJECT, kinds.SENDER, kinds.HOST]] = 0.75
_ROOM[[kinds.WORD, kinds.COLUMN]] = 1.0

_NO_MIX = np.empty(0)


class Step(msgspec.Struct, array_like=True, omit_defaults=True):
    """What a label added to one class."""

    name: str
    size: int
    kept: bytes | None = None
    """A bit for each feature, if there was no room for some."""


_decode_steps = msgspec.msgpack.Decoder(list[Step]).decode


@dataclass
class _Class:
    column: int
    steps: int = 0
    """How many standing labels have a step for it. It keeps its column while any has."""
    labels: int = 0
    weight: int = 0
    mass: int = 0
    """The sum of its counts, each times the weight of its feature's kind."""


class MulticlassModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._limit = settings.memory * CELLS_PER_MIB
        self._cells = Cells()
        self._known: dict[str, _Class] = {}
        self._free_columns: list[int] = []
        self._arrange()

    def _arrange(self) -> None:
        """Sort the classes that have labels, and lay out their sums for the kernels."""
        self.classes = sorted(name for name, known in self._known.items() if known.labels)
        self._places = {name: place for place, name in enumerate(self.classes)}
        live = [self._known[name] for name in self.classes]
        self._ranks = np.full(len(self._known) + len(self._free_columns), -1, np.int64)
        self._ranks[[known.column for known in live]] = np.arange(len(live))
        self._sums = np.array([[known.weight for known in live], [known.mass for known in live]], float)
        self._labels, self._weight = sum(known.labels for known in live), sum(known.weight for known in live)

    def _tables(self) -> tuple[Buckets, Ints, Ints, multiclass_kernels.Floats, Ints]:
        return self._cells.buckets, self._cells.arena, self._ranks, self._sums, log_table()

    def check(self, document: Document) -> None:
        """It reads any document."""

    def encode(self, document: Document) -> kinds.Features:
        return extract([document], short_grams=True)[0]

    def encode_all(self, documents: Sequence[Document]) -> list[kinds.Features]:
        features, bounds, *_ = extract(documents, short_grams=True)
        features = features.copy()  # without the spare room, since these may be kept
        return [features[start:end] for start, end in pairwise(bounds.tolist())]

    def logits(self, x: kinds.Features) -> Logits:
        return multiclass_kernels.weigh(*self._tables(), x, _NO_MIX, -1, 0)[0]

    def score(self, documents: Sequence[Document]) -> Logits:
        return multiclass_kernels.score_all(*self._tables(), *extract(documents, short_grams=True)[:2])

    def learn(self, x: kinds.Features, label: str, weight: int, share: float = 1.0) -> Learned:
        """The label takes this `share` of its usual step."""
        require_room_for(label, self._places)
        if label not in self._known and (len(self._cells) >= self._limit or len(self._known) > COLUMN // 2):
            raise InputError(
                f"the model has no room for the new class {label[:40]!r}: export its labels, and learn "
                "them into a file with a larger --memory or a smaller --window"
            )
        names, logits = self.classes, self.logits(x)
        odds = log_odds(logits, names, label)
        if label not in self._places:
            names, logits = [*names, label], np.append(logits, 0.0)
        true = self._places.get(label, len(self.classes))
        sizes = self._plan(logits, true, x, weight, share)
        steps: list[Step] = []
        for place in (true, *(rival for rival in sizes.nonzero()[0].tolist() if rival != true)):
            steps.append(Step(names[place], int(sizes[place]), self._kept(x, names[place])))
            self._take(x, steps[-1], weight if place == true else 0, 1)
        return Learned(msgspec.msgpack.encode(steps), odds)

    def replay(self, x: kinds.Features, label: str, weight: int, tentative: bool = False) -> bytes:
        logits, _ = multiclass_kernels.weigh(*self._tables(), x, _NO_MIX, self._known[label].column, weight)
        sizes = self._plan(logits, self._places[label], x, weight, 1.0).tolist()
        moving = ((name, size) for name, size in zip(self.classes, sizes, strict=True) if size)
        steps = [Step(name, size, self._kept(x, name)) for name, size in moving]
        return msgspec.msgpack.encode(steps) if steps else b""

    def _plan(self, logits: Logits, true: int, x: kinds.Features, weight: int, share: float) -> Ints:
        # Among heavy labels a light one takes a smaller step, or it would undo many times its weight.
        share *= min(1.0, weight * (self._labels + 1) / (self._weight + weight))
        return multiclass_kernels.plan(logits, true, x, min(weight, multiclass_kernels.MAX_REPEATS), share)

    def _kept(self, x: kinds.Features, name: str) -> bytes | None:
        """As the table fills, a label leaves out the features that would need a new cell."""
        if len(self._cells) + len(x) <= self._limit // 2:
            return None
        held = np.zeros(len(x), np.bool_)
        if name in self._known:
            held = self._cells.holds(x, self._known[name].column)
        kept = held | (len(self._cells) < self._limit * _ROOM[x & kinds.KIND])
        return np.packbits(kept).tobytes()

    def add(self, x: kinds.Features, label: str, weight: int, steps: bytes, sign: int) -> None:
        try:
            taken = _decode_steps(steps)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise DatabaseError("the database is damaged: a label's steps cannot be read") from error
        for step in taken:
            self._take(x, step, weight if step.name == label else 0, sign)

    def _take(self, x: kinds.Features, step: Step, weight: int, sign: int) -> None:
        """Add or subtract a step, with the label's weight for its own class and 0 for a rival."""
        if step.kept is not None:
            x = x[np.unpackbits(np.frombuffer(step.kept, np.uint8), count=len(x)).view(np.bool_)]
        new = step.name not in self._known
        if new:
            column = self._free_columns.pop() if self._free_columns else len(self._known)
            self._known[step.name] = _Class(column)
        known, weights = self._known[step.name], multiclass_kernels.KIND_WEIGHTS[x & kinds.KIND]
        self._cells.add(x, known.column, sign * weight, weights * (sign * step.size))
        known.steps += sign
        if weight:
            known.labels += sign
            known.weight += sign * weight
            known.mass += sign * weight * int(weights.sum())
            self._labels += sign
            self._weight += sign * weight
        if not known.steps:
            self._free_columns.append(self._known.pop(step.name).column)
        if new or bool(known.labels) != (step.name in self._places):
            self._arrange()
        elif weight:
            self._sums[:, self._places[step.name]] = known.weight, known.mass

    def clues(self, document: Document, label: str) -> list[Clue]:
        if len(self.classes) < 2:
            return []
        mix = against_rest(self.logits(self.encode(document)), self._places[label])
        return clues_from(
            document, lambda x: multiclass_kernels.weigh(*self._tables(), x, mix, -1, 0)[1], short_grams=True
        )

    def dump(self) -> NDArray[np.uint8]:
        """The length of the list of classes, that list, and the cells with each class's place in it."""
        ordered = sorted(self._known.items())
        numbers = np.zeros(len(self._ranks), np.int64)
        numbers[[known.column for _, known in ordered]] = np.arange(len(ordered))
        head = msgspec.json.encode([(name, k.steps, k.labels, k.weight, k.mass) for name, k in ordered])
        head += b" " * (-len(head) % 8)
        start = np.frombuffer(len(head).to_bytes(8, "little") + head, np.uint8)
        rows = self._cells.export(numbers).astype("<i8", copy=False)
        return np.concatenate((start, rows.ravel().view(np.uint8)))

    def load(self, tables: NDArray[np.uint8]) -> None:
        end = 8 + int.from_bytes(tables[:8].tobytes(), "little")
        head = msgspec.json.decode(tables[8:end].data)
        self._known = {name: _Class(column, *sums) for column, (name, *sums) in enumerate(head)}
        self._free_columns = []
        self._cells = Cells.of(tables[end:].view("<i8").reshape(3, -1))
        self._arrange()

    def warm_up(self) -> None:
        x = np.arange(16, dtype=np.uint32)
        self.learn(x, "spam", 1)
        self._cells.holds(x, 0)
        multiclass_kernels.score_all(*self._tables(), x, np.array([0, len(x)]))
        self.load(self.dump())
