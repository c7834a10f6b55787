"""Teach the model one row after another. Live labels and rebuilds both go this way."""

from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import Any, cast

from streamnb.data.document import Document
from streamnb.features.sketch import sketch_of
from streamnb.layers import ordering
from streamnb.layers.stack import Learned
from streamnb.layers.state import State
from streamnb.layers.taught import Taught, pack, unpack
from streamnb.ledger.entries import AUTOPILOT
from streamnb.ledger.standing import Standing
from streamnb.models.spam.spam_model import SpamModel
from streamnb.storage.ledger_rows import Row
from streamnb.storage.lessons import KEYS, Lesson
from streamnb.storage.tables import Tables

Counted = tuple[int, bool]
"""The weight with which the model has counted a label, and whether as a tentative one."""


class Learning:
    """For one batch of labels. Documents are encoded together, which takes a quarter of the time."""

    def __init__(
        self,
        state: State,
        standing: Standing,
        tables: Tables,
        batch: Sequence[tuple[str, Document]],
        weights: dict[int, Counted] | None = None,
    ) -> None:
        """`batch` has the class and the document of each label that is about to come.

        `weights` gathers, by position, how labels were counted. What it lacks is read from the lessons.
        """
        self._state, self._standing, self._tables = state, standing, tables
        self._weights = {} if weights is None else weights
        self._batch = batch
        documents = [document for _, document in batch]
        encoded = state.model.encode_all(documents) if documents else ()
        self._new = dict(zip(map(id, documents), encoded, strict=True))
        self._others: list[Document] = []
        """Documents that are in `_new` but not in the batch. While they live, no other gets their id."""
        self._stored: dict[int, tuple[Row, Any]] = {}

    def encoded(self, row: Row) -> Any:
        x = self._new.get(id(row.document))
        if x is None and row.position in self._stored:
            x = self._stored[row.position][1]
        elif x is None:  # not kept by position: a label that changes nothing leaves that to the next
            x = self._new[id(row.document)] = self._state.model.encode(row.document)
            self._others.append(row.document)
        return x

    def _fetch(self, positions: Collection[int]) -> None:
        self.keep(self._tables.ledger.at(set(positions) - self._stored.keys()).values())

    def keep(self, rows: Collection[Row]) -> None:
        """Encode rows of the ledger that will be needed."""
        encoded = self._state.model.encode_all([row.document for row in rows]) if rows else ()
        self._stored.update((row.position, (row, x)) for row, x in zip(rows, encoded, strict=True))

    def stored(self, position: int) -> tuple[Row, Any]:
        """Whether the row stands may have changed since it was read."""
        if position not in self._stored:
            self._fetch([position])
        return self._stored[position]

    def learn(
        self, row: Row, x: Any, earlier: Sequence[Row], *, latest: bool
    ) -> tuple[Learned, list[Lesson]]:
        """Raises `InputError` as a model does. The row must have its sketch, and not be in `standing` yet."""
        learned = self._state.learn(x, row, earlier, self._standing)
        lessons = [Lesson(KEYS * row.position, None, 1, pack(learned.taught))]
        self._weights[row.position] = _counted(learned.taught)
        replaying = latest and learned.taught.weight and self._state.settings.layered
        if replaying and (positions := ordering.replays(self._standing, row.label, row.source, row.sketch)):
            self._replay(row, positions, lessons)
        return learned, lessons

    def _replay(self, row: Row, positions: list[int], lessons: list[Lesson]) -> None:
        if any(position not in self._stored for position in positions):
            self._fetch([*positions, *self._replayed_next(row)])
        if any(position not in self._weights for position in positions):
            unknown = {p for p in (*positions, *self._stored) if p not in self._weights}
            self._weights |= {
                p: _counted(unpack(own)) for p, own in self._tables.lessons.own(unknown).items()
            }
        for position in positions:
            (other, x), (weight, tentative) = self.stored(position), self._weights.get(position, (0, False))
            if weight and (
                steps := cast(SpamModel, self._state.model).replay(x, other.label, weight, tentative)
            ):
                self._state.add(x, other.label, taught := Taught(0, steps, tentative=tentative), 1)
                lessons.append(Lesson(KEYS * row.position + len(lessons), position, 1, pack(taught)))

    def _replayed_next(self, row: Row) -> Iterator[int]:
        """What the batch's next labels will likely replay, to be fetched in the same query."""
        coming: Iterator[tuple[str, Document]] = dropwhile(
            lambda pair: pair[1] is not row.document, self._batch
        )
        if row.source != AUTOPILOT:
            coming = takewhile(lambda pair: pair[0] == row.label, coming)  # the other class ends the run
        for label, d in coming:
            yield from ordering.replays(self._standing, label, row.source, sketch_of(d, self._new[id(d)]))


def _counted(taught: Taught) -> Counted:
    return taught.weight, taught.tentative
