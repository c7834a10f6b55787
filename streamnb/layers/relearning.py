"""A revocation or a rebuild, worked out on a second model while scoring goes on with the first.

Labels that came after a revoked one took steps to counter it, and would overshoot without it. So the
model is wound back to the first label that changes, and all that stand from there on are learned again.
The labels that the filter gave itself from there on rest on what was revoked, so they go too.
"""

import logging
from collections import Counter
from collections.abc import Iterator

from streamnb.data.batching import batched
from streamnb.data.settings import ModelSettings
from streamnb.errors import InputError
from streamnb.layers.learning import Learning
from streamnb.layers.stack import Dump
from streamnb.layers.state import State
from streamnb.layers.taught import Taught
from streamnb.ledger.entries import AUTOPILOT, Rebuild, Revoke
from streamnb.ledger.ledger import without
from streamnb.ledger.progress import Progress
from streamnb.ledger.standing import Standing, capacity, window_of
from streamnb.storage.ledger_rows import EditKey, Row, Rows
from streamnb.storage.lessons import Lesson
from streamnb.storage.tables import Tables

_log = logging.getLogger("streamnb")
BATCH = 200


class Relearning:
    """Plans on construction. It only reads, so a dry run is the real thing less the writing."""

    def __init__(
        self,
        rows: Rows,
        entry: Revoke | Rebuild,
        settings: ModelSettings,
        progress: Progress,
        first: int | None = None,
    ) -> None:
        """A job that goes on after a crash gives the `first` that it had found."""
        self._settings, self._position = settings, progress.position
        self._standing = {row[0]: row for row in rows.standing()}
        self.changes: dict[EditKey | int, dict[int, bool | None]] = {}
        """Whether the row at a position is to stand, or None if it is to go, in groups to write together."""
        self.removed = self.restored = 0
        self.guesses = 0
        """How many of the autopilot's labels go besides."""
        self._taught: dict[int, Taught] = {}
        """By position, what a replay needs to know of the labels that were learned again."""
        for key, gone in rows.select(entry.selection).items() if isinstance(entry, Revoke) else ():
            self._revoke(rows, key, gone)
        removed = (at for group in self.changes.values() for at, stands in group.items() if stands is None)
        self.first_removed = min(removed, default=0)
        if isinstance(entry, Revoke):
            self._drop_own(min(self._changed(), default=progress.position) if first is None else first)
        self._standing = dict(sorted(self._standing.items()))
        self._age(rows)
        self.first = min(self._changed(), default=0) if first is None else first
        """The position from which labels are learned again."""
        self._progress = progress.copy()

    def _changed(self) -> Iterator[int]:
        return (position for group in self.changes.values() for position in group)

    def _revoke(self, rows: Rows, key: EditKey, gone: set[int]) -> None:
        group = self.changes[key] = {}
        for kind, row, _ in without(rows.on_edit(key), gone):
            group[row.position] = None if kind == "removed" else kind == "restored"
            self.removed += kind == "removed"
            self.restored += kind == "restored"
            if kind == "restored":
                brief = row.label, row.weight, row.sketch, row.source, row.report, row.tenant
                self._standing[row.position] = (row.position, *brief)
            else:
                self._standing.pop(row.position, None)

    def _drop_own(self, first: int) -> None:
        for position, _, _, _, source, *_ in list(self._standing.values()):
            if source == AUTOPILOT and position > first:
                del self._standing[position]
                self.changes[position] = {position: None}
                self.guesses += 1

    def _age(self, rows: Rows) -> None:
        """Restored labels may take their class past the window."""
        counts = Counter(window_of(row[1], *row[4:]) for row in self._standing.values())
        for position, brief in list(self._standing.items()):
            window = window_of(brief[1], *brief[4:])
            if position in self._standing and counts[window] > capacity(window, self._settings.window):
                together = rows.beside(position)
                self.changes[together[0].edit_key] = dict.fromkeys(row.position for row in together)
                for row in together:
                    stood = self._standing.pop(row.position, None)
                    counts[window_of(row.label, row.source, row.report, row.tenant)] -= bool(stood)

    def keeps_most(self) -> bool:
        return 2 * sum(position < self.first for position in self._standing) > len(self._standing)

    def rewind(self, tables: Tables, dump: Dump | None) -> State:
        """The model before `first`, from a `dump` of the present one, or else from the lessons alone."""
        progress = self._progress
        progress.labels, progress.weights, progress.own = {}, {}, {}
        for _, label, weight, _, source, *_ in self._standing.values():
            progress.count(label, weight, source, 1)
        state = State(self._settings, progress, dump)
        if dump is None:
            state.add_terms(tables.lessons.terms(range(self.first), 1))
        else:
            state.add_terms(tables.lessons.terms(range(self.first, self._position + 1), -1))
        return state

    def batches(self) -> Iterator[list[int]]:
        """The positions to learn, in order."""
        self._learned = Standing(row for row in self._standing.values() if row[0] < self.first)
        return batched((position for position in self._standing if position >= self.first), BATCH)

    def learn(self, state: State, tables: Tables, positions: list[int]) -> list[Lesson]:
        """Learn the next of the `batches`."""
        rows = list(map(tables.ledger.at(positions).__getitem__, positions))
        batch = [(row.label, row.document) for row in rows]
        learning = Learning(state, self._learned, tables, batch, self._taught)
        reported = tables.ledger.reported([row.id for row in rows])
        lessons = []
        for row in rows:
            earlier = self._earlier(tables.ledger, row) if row.id in reported else []
            try:
                learned, new = learning.learn(row, learning.encoded(row), earlier, latest=True)
                lessons += new
                self._taught[row.position] = Taught(learned.taught.weight, tentative=learned.taught.tentative)
            except InputError as error:  # raising would stop every replica at this entry for ever
                _log.warning("a label stands, but teaches nothing: %s", error, extra={"id": row.id})
                self._taught[row.position] = Taught()
            self._learned.add(row.position, window_of(row.label, row.source, row.report, row.tenant))
        state.commit()
        return lessons

    def _earlier(self, rows: Rows, row: Row) -> list[Row]:
        group = self.changes.get(row.edit_key, {})  # a dry run has not made them
        kept = (other for other in rows.on_edit(row.edit_key) if group.get(other.position, False) is not None)
        return [other for other in kept if other.position < row.position]
