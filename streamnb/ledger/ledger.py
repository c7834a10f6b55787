"""The rules for what each entry of the label log does to the ledger."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from typing import Protocol

from streamnb.errors import InputError
from streamnb.ledger.entries import (
    AUTOPILOT,
    MAX_UNDONE,
    Arrival,
    Entry,
    Expire,
    Forget,
    Label,
    Lapse,
    Revoke,
    Ruling,
)
from streamnb.ledger.parking import Parking
from streamnb.ledger.progress import Progress
from streamnb.ledger.ranks import MAX_ROWS, rank, same_lesson, spare, standing
from streamnb.ledger.rules import Rules
from streamnb.ledger.standing import Standing, Window, capacity, window_of
from streamnb.records import Erasure, Receipt, Result, Revocation
from streamnb.storage.ledger import Row, Rows, Seat
from streamnb.storage.rules import RuleRows
from streamnb.storage.selection import Selection

Outcome = Receipt | list[Receipt] | Revocation | Erasure | None
"""A receipt for any `Feedback`, one for each parked label that an Arrival or Expire settled, and None for
a Lapse, a Rebuild or any redelivery."""

_KNOWN_HAM = "the same text is labelled ham under another id: check that this is no repost of a good message"


class Layers(Protocol):
    """What is derived from the ledger, and so must hear of each change. Scores are for receipts."""

    def score(self, row: Row) -> float:
        """For a new row this also fills in its belief and its sketch."""

    def add(self, row: Row, earlier: Sequence[Row]) -> tuple[float, str | None]:
        """A new row begins to stand, after the `earlier` rows of its seat.

        This fills in what `score` does. It returns the score from before, and why the row taught less than
        in full, if it did. It raises `InputError`, with nothing changed, if there is no room for the row.
        """

    def read_ahead(self, rows: Sequence[Row]) -> None:
        """These rows will likely be removed soon, so what that needs can be read for all at once."""

    def restore(self, row: Row) -> None:
        """A row comes back from reserve."""

    def remove(self, row: Row, *, for_good: bool) -> None:
        """The row goes into reserve, or leaves the ledger."""


@dataclass
class Ledger:
    """Works inside one transaction. If that fails, all of its state must be recovered from the file."""

    rows: Rows
    parking: Parking
    progress: Progress
    standing: Standing
    rules: Rules
    rule_rows: RuleRows
    layers: Layers
    window: int
    rescore: bool = True
    """Without it, which saves a little time, the receipt of a new label has no `score_after`."""
    _new_ids: set[str] = field(default_factory=set)
    _coming: Sequence[Label] = ()
    _read_ahead: set[Window] = field(default_factory=set)

    def apply(self, entries: Sequence[Entry]) -> list[Outcome]:
        """None of the entries may be a long job."""
        self._coming = [entry for entry in entries if isinstance(entry, Label)]
        ids = {label.id for label in self._coming}
        self._new_ids = ids - self.rows.known(ids)  # one query in the place of one for each label
        advance = self.progress.advance
        return [self._apply(e) if e.origin is None or advance(e.origin) else None for e in entries]

    def _apply(self, entry: Entry) -> Outcome:
        if isinstance(entry, Label):
            return self._label(entry)
        if isinstance(entry, Forget):
            return self._forget(entry)
        if isinstance(entry, Arrival):
            return self._arrive(entry)
        if isinstance(entry, Expire):
            return self._expire(entry)
        if isinstance(entry, Ruling):
            result, reason = self.rules.apply(entry, self.rule_rows, self.progress.position + 1)
            self.progress.position += result not in ("unchanged", "refused")
            return Receipt(entry.id, result, self.progress.position, reason)
        if isinstance(entry, Lapse):
            self.remove(self.rows.select(Selection(source=AUTOPILOT, before=entry.before)))
            return None
        assert isinstance(entry, Revoke)
        selected = self.rows.select(entry.selection, MAX_UNDONE)
        removed = sum(map(len, selected.values())) + len(self.parking.take(entry.parked))
        restored = self.remove(selected)
        self.age()
        return Revocation(entry.source, removed, restored, self.progress.position, False)

    def _label(self, entry: Label) -> Receipt:
        id, document = entry.id, entry.document
        if document is not None and id in self.parking.awaited:
            self._arrive(Arrival(id=id, document=document, tenant=entry.tenant, sent=entry.sent))
        known = None if id in self._new_ids else self.rows.any_of(id)
        self._new_ids.discard(id)
        if known is not None and entry.source == AUTOPILOT:
            return self._receipt(id, "unchanged", "it has a label already", known)
        rows = self.rows.in_seat((id, entry.tenant or (None if document else known.tenant))) if known else []
        olds = standing(rows) if rows else []
        if document is None:
            like = olds[-1] if olds else known
            return (
                self._label(entry.about(like.document, like.tenant, like.sent)) if like else self._park(entry)
            )
        given = (entry.label, entry.source, entry.time, entry.weight, entry.auto, entry.report)
        row = Row(
            self.progress.position + 1, id, *given, entry.tenant, entry.sent, document.lesson(entry.label)
        )
        row.undo_key, row.scored = entry.undo_key, entry.scored
        if known is None:
            return self._learn(row, [], rows, None)
        before = self.layers.score(row)
        if known.source == AUTOPILOT:  # it is the id's only row, and gives way to any other for good
            return self._learn(row, [known], [], before)
        heirs = standing([*rows, row])
        if row in heirs and len(heirs) <= MAX_ROWS:
            return self._learn(row, [old for old in olds if old not in heirs], rows, before)
        return self._hold(
            row, next((old for old in olds if old.source == row.source), olds[-1]), rows, before
        )

    def _learn(self, row: Row, replaced: list[Row], rows: list[Row], before: float | None) -> Receipt:
        self.progress.position += 1  # first, or recovery would take a removal for part of the last checkpoint
        if replaced and replaced[0].source == AUTOPILOT:
            self._delete(replaced[0])
        displaced = [old for old in replaced if old.stands] if replaced else []
        for old in displaced:
            self._displace(old, for_good=False)
        try:
            first, remark = self.layers.add(row, rows)
        except InputError as error:
            for old in displaced:
                self._restore(old)
            self.progress.position -= len(displaced) == len(replaced)
            return self._receipt(row.id, "refused", str(error), displaced[-1] if displaced else None)
        self._count(row, 1)
        self._insert(row, rows)
        self._age(window_of(row.label, row.source))
        reasons = [f"it replaces {replaced[-1].label} from {replaced[-1].source}"] if replaced else []
        if remark:
            reasons.append(remark)
        if row.label == "spam" and self.standing.has_as_ham(row.sketch):
            reasons.append(_KNOWN_HAM)
        result: Result = "relabelled" if replaced else "learned"
        before, after = first if before is None else before, self.layers.score(row) if self.rescore else None
        return Receipt(row.id, result, row.position, "; ".join(reasons) or None, row.label, before, after)

    def _hold(self, row: Row, old: Row, rows: list[Row], score: float) -> Receipt:
        """Keep a label that changes nothing now, since it would stand if the others were revoked."""
        if row.report and old.report:
            reason = "it has this report already" if old.source == row.source else "it has reports enough"
            return self._receipt(row.id, "unchanged", reason, old, score, score)
        agreeing = takewhile(lambda earlier: same_lesson(earlier, row), reversed(rows))
        # Under another undo key it is no repeat: undoing the earlier label must leave this one.
        own = (
            earlier
            for earlier in agreeing
            if (earlier.source, earlier.undo_key) == (row.source, row.undo_key)
        )
        if not any(rank(earlier) >= rank(row) for earlier in own):
            self.progress.position += 1
            self._insert(row, rows)
        if same_lesson(row, old) or (row.report and row.label == old.label):
            reason = f"it is already labelled {old.label}, by {old.source}"
            return self._receipt(row.id, "unchanged", reason, old, score, score)
        reason = (
            f"a person labelled it {old.label}, which outranks {'an auto label' if row.auto else 'a report'}"
        )
        return self._receipt(row.id, "refused", reason, old, score, score)

    def _insert(self, row: Row, others: list[Row]) -> None:
        self.rows.insert(row)
        if len(others) >= MAX_ROWS:
            self._delete(spare([*others, row]) or row)

    def _count(self, row: Row, sign: int) -> None:
        row.stands = sign > 0
        self.progress.count(row.label, row.weight, row.source, sign)
        change = self.standing.add if row.stands else self.standing.remove
        change(row.position, row.label, row.sketch, row.source)

    def _displace(self, row: Row, *, for_good: bool) -> None:
        self.layers.remove(row, for_good=for_good)
        if row.stands:
            self._count(row, -1)
        if not for_good:
            self.rows.set_stands(row.position, False)

    def _restore(self, row: Row) -> None:
        self.layers.restore(row)
        self._count(row, 1)
        self.rows.set_stands(row.position, True)

    def _delete(self, row: Row) -> None:
        self._displace(row, for_good=True)
        self.rows.delete(row.position)

    def age(self) -> None:
        """Call it after `remove`: restored labels may have taken their class past the window."""
        for window in sorted(self.standing.windows):
            self._age(window)

    def _age(self, window: Window) -> None:
        positions = self.standing.windows[window]
        while len(positions) > capacity(window, self.window):
            if window not in self._read_ahead:  # each label of the batch will push out one of the oldest
                self._read_ahead.add(window)
                count = sum(window_of(label.label, label.source) == window for label in self._coming)
                self.layers.read_ahead(self.rows.read_ahead(list(islice(positions, count))))
            for row in self.rows.beside(positions[0]):
                self._delete(row)

    def remove(self, selected: dict[Seat, set[int]]) -> int:
        """Delete the rows at these positions of these seats. Returns how many others stand in their place."""
        self.progress.position += bool(selected)
        return sum(self._remove(seat, gone) for seat, gone in selected.items())

    def _remove(self, seat: Seat, gone: Collection[int]) -> int:
        rows = self.rows.in_seat(seat)
        heirs = standing([row for row in rows if row.position not in gone])
        for row in rows:
            if row.position in gone:
                self._delete(row)
            elif row.stands and row not in heirs:
                self._displace(row, for_good=False)
        returning = [heir for heir in heirs if not heir.stands]
        for heir in returning:
            self._restore(heir)
        return len(returning)

    def _forget(self, entry: Forget) -> Receipt:
        selected = self.rows.select(entry.selection)
        rows = [
            row for seat, gone in selected.items() for row in self.rows.in_seat(seat) if row.position in gone
        ]
        old = max(rows, key=lambda row: row.stands, default=None)
        if entry.auto and any(chain(map(rank, rows), map(rank, self.parking.find(entry.selection)))):
            return self._receipt(entry.id, "refused", "a person's label outranks an auto forget", old)
        parked = self.parking.take(entry.selection)
        if old is None:
            if parked:
                return self._receipt(entry.id, "forgotten", "its label was still parked")
            return self._receipt(entry.id, "unchanged", "it has no label")
        before = self.layers.score(old)
        if self.remove(selected):
            self.age()
        reason, left = f"it was {old.label}, by {old.source}", standing(self.rows.in_seat(old.seat))
        return self._receipt(
            entry.id, "forgotten", reason, left[-1] if left else None, before, self.layers.score(old)
        )

    def _park(self, entry: Label) -> Receipt:
        if self.parking.park(entry):
            return self._receipt(
                entry.id, "parked", "no message with this id is known; the label waits for it"
            )
        reason = "no message with this id is known, and too many labels are parked: send its text"
        return self._receipt(entry.id, "refused", reason)

    def _arrive(self, message: Arrival) -> list[Receipt]:
        labels = [Label(**parked._asdict()) for parked in self.parking.take(Selection(message.id))]
        return [self._label(label.about(message.document, message.tenant, message.sent)) for label in labels]

    def _expire(self, entry: Expire) -> list[Receipt]:
        expired = self.parking.take(Selection(before=entry.before))
        self.progress.expired += len(expired)
        return [
            self._receipt(p.id, "refused", f"the label {p.label} from {p.source} expired: no message came")
            for p in expired
        ]

    def _receipt(
        self, id: str, result: Result, reason: str, stands: Row | None = None, *scores: float
    ) -> Receipt:
        return Receipt(id, result, self.progress.position, reason, stands.label if stands else None, *scores)
