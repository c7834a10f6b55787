"""Apply entries of the label log: ask the ledger for their changes, and have the layers learn those."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from streamnb.data.accounts import Account
from streamnb.data.answers import Failure, Receipt, Revocation
from streamnb.errors import InputError
from streamnb.features.sketch import sketch_of
from streamnb.layers.learning import Learning
from streamnb.layers.state import State
from streamnb.layers.taught import unpack
from streamnb.ledger.entries import (
    AUTOPILOT,
    MAX_UNDONE,
    AccountChange,
    Arrival,
    Delete,
    Entry,
    Expire,
    Forget,
    Label,
    Lapse,
    Refusal,
    Revoke,
    Ruling,
)
from streamnb.ledger.events import events_of
from streamnb.ledger.ledger import Answer, Change, Ledger, Outcome
from streamnb.ledger.standing import Window, window_of
from streamnb.models.odds import probability
from streamnb.storage.account_rows import AccountRow
from streamnb.storage.ledger_rows import EditKey, Row
from streamnb.storage.lessons import KEYS, Lesson
from streamnb.storage.selection import Selection
from streamnb.storage.tables import Tables


class Teaching:
    """One batch of entries, inside a transaction. Its methods need the state to be held for the writer."""

    def __init__(
        self, state: State, ledger: Ledger, tables: Tables, entries: Sequence[Entry] = (), horizon: int = 0
    ) -> None:
        """A checkpoint may hold the lessons up to the `horizon`, so changes to those need an amendment."""
        self._state, self._ledger, self._tables, self._horizon = state, ledger, tables, horizon
        self._entries, self._labels = entries, [entry for entry in entries if isinstance(entry, Label)]
        batch = [(x.label, x.document.to_learn(x.label)) for x in self._labels if x.document]
        self._learning = Learning(state, ledger.standing, tables, batch)
        self._read_ahead: set[Window] = set()
        self._base_rate: float | None = None
        self._rescore = True
        self._undone: dict[EditKey, set[int]] = {}
        """What the last `Revoke` took back."""
        self.changes: list[Change] = []
        """The changes to standing labels."""
        self.believed: set[int] = set()
        """The positions of the new labels, less the reports that changed nothing."""
        self.firm: set[int] = set()
        """The positions of those that the shared model learned as firm labels."""

    def apply(self, base_rate: float | None, rescore: bool) -> list[Outcome]:
        """No entry may be a long job.

        Without `rescore`, a new label's receipt lacks what only a person would read: `score_after`, and any
        warning.
        """
        self._base_rate, self._rescore, advance = base_rate, rescore, self._ledger.progress.advance
        self._ledger.expect({label.id for label in self._labels})
        outcomes, events = [], []
        for entry in self._entries:
            outcomes.append(self._apply(entry) if entry.origin is None or advance(entry.origin) else None)
            if entry.by:
                events += events_of(entry, outcomes[-1], self._undone)
        if events:
            self._tables.trail.add(events)
        return outcomes

    def _apply(self, entry: Entry) -> Outcome:
        ledger = self._ledger
        match entry:
            case Label(document=document):
                # An account with some tenants must not collect the labels that wait for another's message.
                if document and entry.id in ledger.parking.awaited and not (entry.by and entry.by.tenants):
                    self._apply(Arrival.of(entry, document))
                return self._answer(ledger.label(entry))
            case Forget():
                return self._answer(ledger.forget(entry))
            case Delete():
                return self._answer(ledger.delete(entry))
            case Refusal():
                return Failure(entry.id, entry.error)
            case Arrival():
                return [self._answer(ledger.label(label)) for label in ledger.arrive(entry)]
            case Expire():
                return ledger.expire(entry)
            case Ruling():
                result, reason = self._state.rules.apply(
                    entry, self._tables.rules, ledger.progress.position + 1
                )
                ledger.progress.position += result not in ("unchanged", "refused")
                return Receipt(entry.id, result, ledger.progress.position, reason)
            case AccountChange():
                return self._change_account(entry)
            case Lapse():
                old = Selection(source=AUTOPILOT, before=entry.before, or_after=entry.after)
                self.take_back(ledger.rows.select(old) | ledger.rows.among(entry.positions, MAX_UNDONE))
                return None
        assert isinstance(entry, Revoke)
        self._undone = selected = ledger.rows.select(entry.selection, MAX_UNDONE)
        removed = sum(map(len, selected.values())) + len(ledger.parking.take(entry.parked))
        restored = self.take_back(selected)
        self.age()
        return Revocation(entry.source, removed, restored, ledger.progress.position, False)

    def _change_account(self, change: AccountChange) -> Account | Failure:
        """Returns the account that came or went."""
        old = self._tables.accounts.find(change.name)
        if old and change.account:
            return Failure(None, f"there is an account {old.name} already: for a new token, remove it first")
        account = change.account or old
        if account or change.by is None:  # a published file brings its removals along
            self._tables.accounts.put(AccountRow(change.name, change.account, change.token_hash))
        return account or Failure(None, f"there is no account {change.name}")

    def take_back(self, selected: dict[EditKey, set[int]]) -> int:
        """Returns how many labels stand again. They may take their class past the window, until `age`."""
        self._make(changes := self._ledger.take_back(selected))
        return sum(change.kind == "restored" for change in changes)

    def age(self, windows: Iterable[Window] = ()) -> None:
        for window in windows or sorted(self._ledger.standing.windows):
            for changes in self._ledger.overflowing(window):
                self._make(changes)
                if window not in self._read_ahead:
                    self._read_oldest(window)

    def _read_oldest(self, window: Window) -> None:
        """Each further label of the batch will push one of the oldest out, so read those together."""
        self._read_ahead.add(window)
        coming = sum(window_of(x.label, x.source, x.report, x.tenant) == window for x in self._labels)
        oldest = islice(self._ledger.standing.windows[window], max(coming - 1, 0))
        rows = self._tables.ledger.read_ahead(list(oldest))
        self._learning.encode([row.document for row in rows])
        self._tables.lessons.read_ahead([row.position for row in rows])

    def _answer(self, answer: Answer) -> Receipt:
        """Make the changes, and add the scores to the receipt."""
        receipt, changes, row = answer
        if row is None:
            self._make(changes)
            return receipt
        row.sketch = row.sketch or sketch_of(row.document, self._learning.encoded(row))
        if not changes or changes[0].kind != "added":  # learning an added row gives its score for free
            receipt.score_before = self._score(row, first=True)
        added = receipt.result in ("learned", "relabelled")
        try:
            self._make(changes, receipt)
        except InputError as error:  # the model has no room for the label
            return self._refuse(receipt, changes, str(error))
        self.age([window_of(row.label, row.source, row.report, row.tenant)] if added else ())
        if self._rescore or not added:
            receipt.score_after = self._score(row)
        return receipt

    def _refuse(self, receipt: Receipt, changes: Sequence[Change], reason: str) -> Receipt:
        displaced = [change.row for change in changes if change.kind == "displaced"]
        self._make([Change("restored", row) for row in displaced])
        progress = self._ledger.progress
        progress.position -= changes[0].kind != "removed"
        return Receipt(
            receipt.id, "refused", progress.position, reason, displaced[-1].label if displaced else None
        )

    def _score(self, row: Row, odds: float | None = None, *, first: bool = False) -> float:
        """As in a verdict or, with many classes, the log-odds of the row's label.

        The `first` score of a new row is kept in it, as its belief.
        """
        state = self._state
        odds = state.stack.odds(self._learning.encoded(row), row) if odds is None else odds
        if first and not state.unready(state.progress):
            row.belief = probability(odds)
        if state.settings.multiclass:
            return odds
        shift = state.shift(state.progress, self._base_rate) if self._base_rate else 0.0
        return (odds if row.label == "spam" else -odds) + shift

    def _make(self, changes: Iterable[Change], receipt: Receipt | None = None) -> None:
        for change in changes:
            kind, row, earlier = change
            stood = row.stands
            if kind == "added" and receipt:
                self._add(row, earlier, receipt)
            elif kind == "restored":
                with suppress(InputError):  # the model has no room left, so it stands but teaches nothing
                    self._restore(row)
            elif kind != "reserved":
                self._remove(row, for_good=kind != "displaced")
            self._ledger.record(change)
            if stood or row.stands:
                self.changes.append(change)

    def _add(self, row: Row, earlier: Sequence[Row], receipt: Receipt) -> None:
        learned, lessons = self._learning.learn(row, self._learning.encoded(row), earlier, latest=True)
        for lesson in lessons:
            self._tables.lessons.insert(lesson)
        if receipt.score_before is None:
            receipt.score_before = self._score(row, learned.odds, first=True)
        warning = self._state.stack.warning(row) if self._rescore else None
        if learned.remark or warning:
            receipt.reason = "; ".join(filter(None, (receipt.reason, learned.remark, warning)))
        if learned.believed:
            self.believed.add(row.position)
        if learned.taught.weight and not learned.taught.tentative:
            self.firm.add(row.position)

    def _restore(self, row: Row) -> None:
        """A row that once stood returns with the steps that it had, so that an undo is exact."""
        lessons = self._tables.lessons.involving(row.position)
        if not lessons:
            [own] = self._learning.learn(row, self._learning.encoded(row), (), latest=False)[1]
            self._tables.lessons.insert(own)
            self._amend(own, row, 1)
        for lesson in lessons:
            others = {lesson.key // KEYS, lesson.replayed or row.position} - {row.position}
            if all(other.stands for other in self._tables.ledger.at(others).values()):
                self._repeat(lesson, row, 1)
                self._tables.lessons.set_active(lesson.key, True)

    def _remove(self, row: Row, *, for_good: bool) -> None:
        self._state.replayable.pop(row.position, None)
        for lesson in self._tables.lessons.involving(row.position):
            if lesson.active:
                self._repeat(lesson, row, -1)
            if for_good:
                self._tables.lessons.delete(lesson.key)
            else:
                self._tables.lessons.set_active(lesson.key, False)

    def _repeat(self, lesson: Lesson, row: Row, sign: int) -> None:
        if lesson.replayed is not None and lesson.replayed != row.position:
            row = self._tables.ledger.at([lesson.replayed])[lesson.replayed]
        self._state.add(self._learning.encoded(row), row.label, unpack(lesson.taught), sign)
        self._amend(lesson, row, sign)

    def _amend(self, lesson: Lesson, row: Row, sign: int) -> None:
        if lesson.key // KEYS <= self._horizon:
            term = (row.document, row.label, lesson.taught, sign)
            self._tables.lessons.amend(lesson.key // KEYS, self._state.progress.position, term)
