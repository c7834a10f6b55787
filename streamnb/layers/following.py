"""Keep the layers in step with the ledger's changes, and store what each of those added."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from streamnb.errors import InputError
from streamnb.features.sketch import sketch_of
from streamnb.layers.learning import Learning
from streamnb.layers.state import State
from streamnb.layers.taught import unpack
from streamnb.ledger.entries import AUTOPILOT, Entry, Label
from streamnb.ledger.ledger import Ledger
from streamnb.ledger.parking import Parking
from streamnb.ledger.standing import Standing, capacity, window_of
from streamnb.message import sender_key
from streamnb.models.odds import probability
from streamnb.storage.ledger import Row
from streamnb.storage.lessons import KEYS, Lesson
from streamnb.storage.revisions import Cause
from streamnb.storage.tables import Tables


@dataclass
class Follower:
    """Works for the writer, inside one transaction and with the model held."""

    state: State
    standing: Standing
    tables: Tables
    learning: Learning
    horizon: int
    """A checkpoint may hold the lessons up to this position, so recovery must hear of changes to them."""
    base_rate: float | None
    heeded: Callable[[Row], None] | None
    """Called for each new label that teaches something."""
    revising: bool
    """Whether there are remembered messages, whose actions a label may change."""

    def _note(self, row: Row, reason: str) -> None:
        if row.source != AUTOPILOT:
            about = row.sketch, row.id, row.tenant, sender_key(row.document.sender)
            self.tables.causes.add(Cause("label", self.state.progress.position, reason, *about))

    def score(self, row: Row) -> float:
        x = self.learning.encoded(row)
        odds = self.state.stack.odds(x, row)
        if not row.sketch:
            row.sketch, row.belief = sketch_of(row.document, x), self._belief(odds)
        return self._score(row, odds)

    def _belief(self, odds: float) -> float | None:
        return None if self.state.unready(self.state.progress) else probability(odds)

    def _score(self, row: Row, odds: float) -> float:
        """As in a verdict or, with many classes, the log-odds of the row's label."""
        if self.state.settings.multiclass:
            return odds
        shift = self.state.shift(self.state.progress, self.base_rate) if self.base_rate else 0.0
        return (odds if row.label == "spam" else -odds) + shift

    def add(self, row: Row, earlier: Sequence[Row]) -> tuple[float, str | None]:
        x, scored = self.learning.encoded(row), bool(row.sketch)
        row.sketch = sketch_of(row.document, x)
        learned, lessons = self.learning.learn(row, x, earlier, latest=True)
        for lesson in lessons:
            self.tables.lessons.insert(lesson)
        if not scored:
            row.belief = self._belief(learned.odds)
        if self.heeded and (learned.taught.weight or learned.taught.own):
            self.heeded(row)
        if self.revising:
            self._note(row, f"a near-copy was {'reported as' if row.report else 'labelled'} {row.label}")
        return self._score(row, learned.odds), learned.remark

    def read_ahead(self, rows: Sequence[Row]) -> None:
        self.learning.keep(rows)
        self.tables.lessons.read_ahead([row.position for row in rows])

    def restore(self, row: Row) -> None:
        with suppress(InputError):  # the model has no room left, so the label stands but teaches nothing
            self._restore(row)

    def _restore(self, row: Row) -> None:
        """A row that once stood returns with the steps that it had, so that an undo is exact."""
        lessons = self.tables.lessons.involving(row.position)
        if not lessons:
            [own] = self.learning.learn(row, self.learning.encoded(row), (), latest=False)[1]
            self.tables.lessons.insert(own)
            self._amend(own, row, 1)
        for lesson in lessons:
            others = {lesson.key // KEYS, lesson.replayed or row.position} - {row.position}
            if all(other.stands for other in self.tables.ledger.at(others).values()):
                self._change(lesson, row, 1)
                self.tables.lessons.set_active(lesson.key, True)

    def remove(self, row: Row, *, for_good: bool) -> None:
        if self.revising and row.stands:
            window = window_of(row.label, row.source)
            ageing = len(self.standing.windows[window]) > capacity(window, self.state.settings.window)
            if not ageing:
                self._note(row, "a label on a near-copy was taken back")
        for lesson in self.tables.lessons.involving(row.position):
            if lesson.active:
                self._change(lesson, row, -1)
            if for_good:
                self.tables.lessons.delete(lesson.key)
            else:
                self.tables.lessons.set_active(lesson.key, False)

    def _change(self, lesson: Lesson, row: Row, sign: int) -> None:
        if lesson.replayed is not None and lesson.replayed != row.position:
            row = self.learning.stored(lesson.replayed)[0]
        self.state.add(self.learning.encoded(row), row.label, unpack(lesson.taught), sign)
        self._amend(lesson, row, sign)

    def _amend(self, lesson: Lesson, row: Row, sign: int) -> None:
        if lesson.key // KEYS <= self.horizon:
            term = (row.document, row.label, lesson.taught, sign)
            self.tables.lessons.amend(lesson.key // KEYS, self.state.progress.position, term)


@contextmanager
def layered(
    state: State,
    standing: Standing,
    tables: Tables,
    awaited: Counter[str],
    entries: Sequence[Entry] = (),
    horizon: int = 0,
    base_rate: float | None = None,
    heeded: Callable[[Row], None] | None = None,
    revising: bool = False,
) -> Iterator[Ledger]:
    """The ledger with the model held and listening to it, and the documents of these entries encoded."""
    batch = [(e.label, e.document.lesson(e.label)) for e in entries if isinstance(e, Label) and e.document]
    learning = Learning(state, standing, tables, batch)
    follower = Follower(state, standing, tables, learning, horizon, base_rate, heeded, revising)
    parking, window = Parking(tables.parked, awaited), state.settings.window
    with state.held(writer=True) as progress:
        yield Ledger(tables.ledger, parking, progress, standing, state.rules, tables.rules, follower, window)
