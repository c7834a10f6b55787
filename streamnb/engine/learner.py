"""Apply entries of the label log to the ledger and the tables. Nothing here reads a clock."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from streamnb.engine import bulk
from streamnb.engine.checkpointer import store_checkpoint
from streamnb.engine.log import Arrival, Entry, Expire, Forget, Label, Rebuild, Revoke
from streamnb.engine.ordering import Order
from streamnb.engine.revoking import Revoking
from streamnb.engine.standing import MAX_ROWS, same_lesson, spare, standing
from streamnb.engine.state import State, encoded
from streamnb.engine.verdicts import Judge, probability
from streamnb.errors import InputError
from streamnb.models.catalog import create_model
from streamnb.records import Receipt, Result, Revocation
from streamnb.storage.ledger import Row
from streamnb.storage.parked import ParkedLabel
from streamnb.storage.tables import Tables
from streamnb.text.document import Document
from streamnb.text.sketch import sketch_of

MAX_PARKED = 100_000
"""The most ids that labels may wait for."""

Outcome = Receipt | list[Receipt] | Revocation | None
"""A receipt for a Label or Forget, one for each parked label that an Arrival or Expire settled, a
revocation for a Revoke, and None for a Rebuild or any redelivery."""


class Learner:
    """Works inside one transaction. If that fails, the state must be recovered from the file.

    Without `rescore`, the receipt of a label has no `score_after`.
    """

    def __init__(self, state: State, tables: Tables, judge: Judge, *, rescore: bool = True) -> None:
        self._rescore = rescore
        self._state = state
        self._progress = state.progress
        self._tables = tables
        self._ledger = tables.ledger
        self._judge = judge

    def apply_all(self, entries: Sequence[Entry]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for start in range(0, len(entries), bulk.RUN):
            run = entries[start : start + bulk.RUN]
            if labels := bulk.first_labels(self._state, self._ledger, run):
                outcomes += bulk.learn_first_labels(
                    self._state, self._ledger, self._judge, labels, self._rescore
                )
            else:
                outcomes += map(self._apply, run)
        return outcomes

    def _apply(self, entry: Entry) -> Outcome:
        if entry.origin is not None and not self._progress.advance(entry.origin):
            return None
        match entry:
            case Label():
                return self.label(entry)
            case Forget():
                return self.forget(entry)
            case Arrival():
                return self.arrive(entry.id, entry.document)
            case Expire():
                return self._expire(entry)
            case Revoke():
                return self._revoke(entry)
            case Rebuild():
                self._progress.position += 1
                self.rebuild()
                return None

    def label(self, entry: Label) -> Receipt:
        if entry.document is not None and entry.id in self._state.parked:
            self.arrive(entry.id, entry.document)
        rows = self._ledger.rows_of(entry.id)
        old = standing(rows)
        document = entry.document or (old.document if old else None)
        if document is None:
            return self._park(entry)
        x = self._state.model.encode(document)
        with self._state.lock:
            odds = self._judge.odds_of(self._state, self._state.model.logits(x), entry.label)
        belief = None if self._state.unready() else probability(odds)
        given = (entry.id, entry.label, entry.source, entry.time, entry.weight, entry.auto)
        row = Row(self._progress.position + 1, *given, belief, None, None, sketch_of(document, x), document)
        before = self._judge.score_of(self._state, odds, entry.label, self._judge.shift(self._state))
        if old is not None and standing([*rows, row]) is not row:
            return self._hold(rows, row, old, before)
        try:
            self._replace(old, row, x)
        except InputError as error:
            return self._receipt(entry.id, "refused", str(error), old)
        self._ledger.insert([row])
        self._trim([*rows, row])
        self._age(row.label)
        if self._progress.run.extend(row.label, self._progress.labels, self._state.settings):
            self.rebuild(mix_all=True)
        reason = f"it replaces {old.label} from {old.source}" if old else None
        after = self._judge.score(self._state, x, entry.label) if self._rescore else None
        result: Result = "learned" if old is None else "relabelled"
        return Receipt(entry.id, result, self._progress.position, reason, entry.label, before, after)

    def _hold(self, rows: list[Row], row: Row, old: Row, score: float) -> Receipt:
        """Keep a label that changes nothing now, since it would stand if the others were revoked."""
        agreeing = takewhile(lambda earlier: same_lesson(earlier, row), reversed(rows))
        if not any(earlier.source == row.source and earlier.auto <= row.auto for earlier in agreeing):
            self._progress.position += 1
            self._ledger.insert([row])
            self._trim([*rows, row])
        if same_lesson(row, old):
            reason = f"it is already labelled {old.label}, by {old.source}"
            return self._receipt(row.id, "unchanged", reason, old, score, score)
        reason = f"a person labelled it {old.label}, which outranks an auto label"
        return self._receipt(row.id, "refused", reason, old, score, score)

    def _replace(self, old: Row | None, new: Row, x: Any) -> None:
        with self._state.lock:
            if old is not None:
                self._state.subtract(old)
            try:
                self._state.add(new, x)
            except InputError:
                if old is not None:
                    self._state.add(old)
                raise
            new.applied = self._progress.position = new.position
        if old is not None:
            self._record_removal(old)
            self._ledger.update(old)

    def _record_removal(self, row: Row) -> None:
        if self._state.checkpointed(row):
            self._ledger.retire([(row, self._progress.position)])
        row.applied = None

    def _erase(self, rows: Sequence[Row]) -> None:
        """Subtract and delete all the rows of one id."""
        for row in rows:
            if row.applied is not None:
                self._state.subtract(row)
                self._record_removal(row)
            self._ledger.delete(row.position)

    def _trim(self, rows: list[Row]) -> None:
        if len(rows) > MAX_ROWS:
            self._ledger.delete(spare(rows).position)

    def _age(self, label: str) -> None:
        excess = self._progress.labels.get(label, 0) - self._state.settings.window
        for row in self._ledger.oldest(label, excess):
            self._erase(self._ledger.rows_of(row.id))

    def forget(self, entry: Forget) -> Receipt:
        rows = self._ledger.rows_of(entry.id)
        old = standing(rows)
        autos = [row.auto for row in rows] + [label.auto for label in self._tables.parked.of(entry.id)]
        if entry.auto and not all(autos):
            return self._receipt(entry.id, "refused", "a person's label outranks an auto forget", old)
        parked = self._unpark(self._tables.parked.take(entry.id))
        if old is None:
            if parked:
                return self._receipt(entry.id, "forgotten", "its label was still parked")
            return self._receipt(entry.id, "unchanged", "it has no label")
        x = self._state.model.encode(old.document)
        before = self._judge.score(self._state, x, old.label)
        self._progress.position += 1
        self._erase(rows)
        after = self._judge.score(self._state, x, old.label)
        return self._receipt(
            entry.id, "forgotten", f"it was {old.label}, by {old.source}", None, before, after
        )

    def _revoke(self, entry: Revoke) -> Revocation:
        parked = self._unpark(self._tables.parked.take_from(entry.source, entry.since, entry.id))
        revoking = Revoking(self._ledger, entry)
        self._progress.position += revoking.removed > 0
        if revoking.replays:
            revoking.carry_out(copy := self._state.copy(), write=True)
            self._state.adopt(copy)
        else:
            revoking.carry_out(self._state, write=True)
        for label in self._state.labels():
            self._age(label)
        if revoking.replays:
            store_checkpoint(self._state, self._tables)
        removed = revoking.removed + len(parked)
        return Revocation(entry.source, removed, revoking.restored, self._progress.position, False)

    def rebuild(self, *, mix_all: bool = False) -> None:
        """Learn the standing labels into new tables, while scoring goes on with the old."""
        fresh = State(self._state.settings, create_model(self._state.settings))
        order = Order(self._ledger.standing_labels(), self._state.settings, mix_all=mix_all)
        fresh.progress.run, fresh.progress.mixed = self._progress.run if mix_all else order.run, order.mixed
        for row, x in encoded(fresh, self._ledger, order.positions):
            row.steps, row.sketch = None, sketch_of(row.document, x)
            fresh.add(row, x)
            self._ledger.update(row)
        self._ledger.clear_reserve_steps()
        self._state.adopt(fresh)
        store_checkpoint(self._state, self._tables)

    def _park(self, entry: Label) -> Receipt:
        label = ParkedLabel(entry.id, entry.label, entry.source, entry.time, entry.weight, entry.auto)
        waiting = self._tables.parked.of(entry.id)
        if not waiting or waiting[-1]._replace(time=entry.time) != label:
            if len(waiting) >= MAX_ROWS or (not waiting and len(self._state.parked) >= MAX_PARKED):
                reason = "no message with this id is known, and too many labels are parked: send its text"
                return self._receipt(entry.id, "refused", reason)
            self._tables.parked.add(label)
            self._state.parked[entry.id] += 1
        return self._receipt(entry.id, "parked", "no message with this id is known; the label waits for it")

    def _unpark(self, labels: list[ParkedLabel]) -> list[ParkedLabel]:
        for label in labels:
            self._state.parked[label.id] -= 1
            if not self._state.parked[label.id]:
                del self._state.parked[label.id]
        return labels

    def arrive(self, id: str, document: Document) -> list[Receipt]:
        return [
            self.label(Label(**{**parked._asdict(), "auto": bool(parked.auto)}, document=document))
            for parked in self._unpark(self._tables.parked.take(id))
        ]

    def _expire(self, entry: Expire) -> list[Receipt]:
        expired = self._unpark(self._tables.parked.take_before(entry.before))
        self._progress.expired += len(expired)
        return [
            self._receipt(p.id, "refused", f"the label {p.label} from {p.source} expired: no message came")
            for p in expired
        ]

    def _receipt(
        self, id: str, result: Result, reason: str, stands: Row | None = None, *scores: float
    ) -> Receipt:
        return Receipt(id, result, self._progress.position, reason, stands.label if stands else None, *scores)
