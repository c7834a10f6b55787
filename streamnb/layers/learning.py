"""Teach the model one row after another. Live labels and rebuilds both go this way."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile, takewhile
from typing import Any, cast

from streamnb.data.document import Document
from streamnb.features.sketch import sketch_of
from streamnb.layers import ordering
from streamnb.layers.stack import Learned
from streamnb.layers.state import Replayable, State
from streamnb.layers.taught import Taught, pack, unpack
from streamnb.ledger.entries import AUTOPILOT
from streamnb.ledger.standing import Standing
from streamnb.models.interface import Replaying
from streamnb.storage.ledger_rows import Row
from streamnb.storage.lessons import KEYS, Lesson
from streamnb.storage.tables import Tables

_KEPT_FOR_REPLAY = 3000
"""How many replayed labels keep their features from one batch to the next, about 20 MB for mail. Making them
again is most of the cost of a replay."""


class Learning:
    """Serves one batch of labels. Their documents are encoded together, which takes a quarter of the time."""

    def __init__(
        self,
        state: State,
        standing: Standing,
        tables: Tables,
        batch: Sequence[tuple[str, Document]],
        unwritten: Mapping[int, Taught] = {},
    ) -> None:
        """`batch` has the class and the document of each label that is about to come.

        `unwritten` says, by position, what labels have taught whose lessons are not in the file.
        """
        self._state, self._standing, self._tables = state, standing, tables
        self._batch, self._unwritten = batch, unwritten
        self._encoded: dict[int, Any] = {}
        """By the `id` of the document. `_documents` keeps each alive, so that no other gets its `id`."""
        self._documents: list[Document] = []
        self.encode([document for _, document in batch])

    def encode(self, documents: Sequence[Document]) -> None:
        """Prepare for `encoded`."""
        if documents:
            self._documents += documents
            self._encoded.update(
                zip(map(id, documents), self._state.model.encode_all(documents), strict=True)
            )

    def encoded(self, row: Row) -> Any:
        if (key := id(row.document)) not in self._encoded:
            self.encode([row.document])
        return self._encoded[key]

    def learn(
        self, row: Row, x: Any, earlier: Sequence[Row], *, latest: bool
    ) -> tuple[Learned, list[Lesson]]:
        """Only the `latest` label causes replays. Raises `InputError` as a model does.

        The row must have its sketch, and must not be in `standing` yet.
        """
        learned = self._state.learn(x, row, earlier, self._standing)
        lessons = [Lesson(KEYS * row.position, None, 1, pack(learned.taught))]
        replaying = latest and learned.taught.weight and self._state.settings.model == "default"
        if replaying and (positions := ordering.replays(self._standing, row.label, row.source, row.sketch)):
            self._replay(row, positions, lessons)
        return learned, lessons

    def _replay(self, row: Row, positions: list[int], lessons: list[Lesson]) -> None:
        model, kept = cast(Replaying, self._state.model), self._state.replayable
        if any(position not in kept for position in positions):
            self._fetch({*positions, *self._replayed_next(row)})
        for position in positions:
            label, x, weight, tentative = kept[position]
            if weight and (steps := model.replay(x, label, weight, tentative)):
                self._state.add(x, label, taught := Taught(0, steps, tentative=tentative), 1)
                lessons.append(Lesson(KEYS * row.position + len(lessons), position, 1, pack(taught)))

    def _fetch(self, positions: set[int]) -> None:
        kept = self._state.replayable
        while len(kept) > _KEPT_FOR_REPLAY:
            kept.popitem(last=False)
        rows = self._tables.ledger.at(positions - kept.keys())
        stored = self._tables.lessons.own(rows)
        encoded = self._state.model.encode_all([row.document for row in rows.values()])
        for (position, row), x in zip(rows.items(), encoded, strict=True):
            taught = self._unwritten.get(position) or (
                unpack(stored[position]) if position in stored else Taught()
            )
            kept[position] = Replayable(row.label, x, taught.weight, taught.tentative)

    def _replayed_next(self, row: Row) -> Iterator[int]:
        """What the batch's next labels will likely replay, to be fetched in the same query."""
        coming: Iterator[tuple[str, Document]] = dropwhile(
            lambda pair: pair[1] is not row.document, self._batch
        )
        if row.source != AUTOPILOT:
            coming = takewhile(lambda pair: pair[0] == row.label, coming)  # another class ends the run
        for label, d in coming:
            yield from ordering.replays(self._standing, label, row.source, sketch_of(d, self._encoded[id(d)]))
