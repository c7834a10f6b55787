"""What each entry of the label log does to the ledger.

The ledger answers an entry with the changes that it makes, and calls nobody. They take effect one by one,
as they are given to `record`.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import Literal, NamedTuple

from streamnb.data.accounts import Account
from streamnb.data.answers import Erasure, Failure, Receipt, Result, Revocation
from streamnb.ledger.entries import AUTOPILOT, Arrival, Delete, Expire, Forget, Label
from streamnb.ledger.parking import Parking
from streamnb.ledger.progress import Progress
from streamnb.ledger.ranks import MAX_ROWS, rank, same_lesson, spare, standing
from streamnb.ledger.standing import Standing, Window, capacity, window_of
from streamnb.storage.ledger_rows import EditKey, Row, Rows
from streamnb.storage.selection import Selection

Outcome = Receipt | Failure | list[Receipt] | Revocation | Erasure | Account | None
"""A receipt or a failure for `Feedback`; a receipt for each parked label that an Arrival or an Expire
settled; and None for a Lapse, a Rebuild or any redelivery."""
ON_OTHER_TEXT = ", which was on another text"
"""How the reason of a receipt ends if the label has replaced the text too."""


class Change(NamedTuple):
    kind: Literal["added", "reserved", "displaced", "restored", "removed", "aged"]
    """A new row is `added` if it stands, and `reserved` if another overrides it. An old one is `displaced`
    into the reserve or `restored` from it. It is `removed` on request, or `aged` out of its window."""
    row: Row
    earlier: Sequence[Row] = ()
    """For a row that is added, the earlier labels on the same edit."""


class Answer(NamedTuple):
    receipt: Receipt
    changes: Sequence[Change] = ()
    row: Row | None = None
    """The label whose scores the receipt is to give."""


@dataclass
class Ledger:
    """Works inside one transaction. If that fails, all of its state must be recovered from the file."""

    rows: Rows
    parking: Parking
    progress: Progress
    standing: Standing
    window: int
    _new_ids: set[str] = field(default_factory=set)

    def expect(self, ids: set[str]) -> None:
        """These ids are about to be labelled. One query for all finds those that have no row yet."""
        self._new_ids = ids - self.rows.known(ids)

    def record(self, change: Change) -> None:
        kind, row, _ = change
        if row.stands != (kind in ("added", "restored")):
            row.stands = not row.stands
            self.progress.count(row.label, row.weight, row.source, 1 if row.stands else -1)
            window = window_of(row.label, row.source, row.report, row.tenant)
            (self.standing.add if row.stands else self.standing.remove)(row.position, window)
        if kind in ("added", "reserved"):
            self.rows.insert(row)
        elif kind in ("displaced", "restored"):
            self.rows.set_stands(row.position, row.stands)
        else:
            self.rows.delete(row.position)

    def label(self, entry: Label) -> Answer:
        known = []
        if entry.id not in self._new_ids:
            version = entry.version or (entry.document.version() if entry.document else None)
            known = self.rows.of_version(entry.id, None if entry.legacy else entry.tenant, version)
        self._new_ids.discard(entry.id)
        if entry.document is None:
            if (like := _text_of(entry, known)) is None:
                return Answer(self._park(entry))
            entry = entry.about(like.document, like.version, like.tenant if entry.legacy else None, like.sent)
        row = _row(entry, self.progress.position + 1, known)
        if not known:
            return self._add(row, [], [])
        same = [
            old for old in known if entry.legacy or old.version == row.version or old.edit_key == row.edit_key
        ]
        if same and entry.source == AUTOPILOT:
            return Answer(self._receipt(row.id, "unchanged", "it has a label already", same[-1]))
        guesses = [old for old in same if old.source == AUTOPILOT]  # any other label removes them
        rows = [old for old in same if old.edit_key == row.edit_key and old.source != AUTOPILOT]
        olds, winners = standing(rows), standing([*rows, row])
        if row in winners and len(winners) <= MAX_ROWS:
            return self._add(row, guesses + [old for old in olds if old not in winners], rows)
        return self._reserve(row, next((old for old in olds if old.source == row.source), olds[-1]), rows)

    def _add(self, row: Row, replaced: list[Row], rows: list[Row]) -> Answer:
        self.progress.position += 1
        changes = [Change("removed" if old.source == AUTOPILOT else "displaced", old) for old in replaced]
        changes += [Change("added", row, rows), *_overflow(row, rows)]
        reason = None
        for old in replaced[-1:]:
            other_text = old.version != row.version and old.source != AUTOPILOT
            reason = f"it replaces {old.label} from {old.source}{ON_OTHER_TEXT * other_text}"
        return Answer(
            self._receipt(row.id, "relabelled" if replaced else "learned", reason, row), changes, row
        )

    def _reserve(self, row: Row, old: Row, rows: list[Row]) -> Answer:
        """Keep a label that changes nothing now, since it would stand if the others were revoked."""
        if row.report and old.report:
            reason = "it has this report already" if old.source == row.source else "it has reports enough"
            return Answer(self._receipt(row.id, "unchanged", reason, old), (), row)
        agreeing = takewhile(lambda earlier: same_lesson(earlier, row), reversed(rows))
        # Under another undo key it is no repeat: undoing the earlier label must leave this one.
        own = (one for one in agreeing if (one.source, one.undo_key) == (row.source, row.undo_key))
        changes = []
        if not any(rank(earlier) >= rank(row) for earlier in own):
            self.progress.position += 1
            changes = [Change("reserved", row), *_overflow(row, rows)]
        if same_lesson(row, old) or (row.report and row.label == old.label):
            reason = f"it is already labelled {old.label}, by {old.source}"
            return Answer(self._receipt(row.id, "unchanged", reason, old), changes, row)
        reason = (
            f"a person labelled it {old.label}, which outranks {'an auto label' if row.auto else 'a report'}"
        )
        return Answer(self._receipt(row.id, "refused", reason, old), changes, row)

    def take_back(self, selected: dict[EditKey, set[int]]) -> list[Change]:
        """The changes that follow if the rows at these positions go."""
        self.progress.position += bool(selected)
        return [c for key, gone in selected.items() for c in without(self.rows.on_edit(key), gone)]

    def overflowing(self, window: Window) -> Iterator[list[Change]]:
        """While a window is too full, the changes that drop its oldest label and the others on that edit.

        Record each list before taking the next.
        """
        positions = self.standing.windows[window]
        while len(positions) > capacity(window, self.window):
            yield [Change("aged", row) for row in self.rows.beside(positions[0])]

    def forget(self, entry: Forget) -> Answer:
        selected = self.rows.select(entry.selection)
        rows = list(self.rows.at(set().union(*selected.values())).values())
        old = max(rows, key=lambda row: row.stands, default=None)
        if entry.auto and any(chain(map(rank, rows), map(rank, self.parking.find(entry.selection)))):
            return Answer(self._receipt(entry.id, "refused", "a person's label outranks an auto forget", old))
        parked = self.parking.take(entry.selection)
        if old is None and parked:
            return Answer(self._receipt(entry.id, "forgotten", "its label was still parked"))
        if old is None:
            return Answer(self._receipt(entry.id, "unchanged", "it has no label"))
        changes = self.take_back(selected)
        left = standing(
            [row for row in self.rows.on_edit(old.edit_key) if row.position not in selected[old.edit_key]]
        )
        reason = f"it was {old.label}, by {old.source}"
        return Answer(self._receipt(entry.id, "forgotten", reason, left[-1] if left else None), changes, old)

    def delete(self, entry: Delete) -> Answer:
        """What people taught stays. The autopilot's label goes, since it would keep the text."""
        own = [row for row in self.rows.of(entry.id, entry.tenant) if row.source == AUTOPILOT]
        changes = self.take_back(
            {row.edit_key: {row.position} for row in own if entry.tenant in (None, row.tenant)}
        )
        return Answer(self._receipt(entry.id, "deleted", None), changes)

    def _park(self, entry: Label) -> Receipt:
        what = "message with this id" if entry.version is None else "such version of this message"
        # A moderator's label must not go to whatever text comes under this id later.
        if entry.version is None and entry.by and entry.by.role == "moderator":
            return self._receipt(entry.id, "refused", f"no {what} is known: send its text or its version")
        if self.parking.park(entry):
            return self._receipt(entry.id, "parked", f"no {what} is known; the label waits for it")
        reason = f"no {what} is known, and too many labels are parked: send its text"
        return self._receipt(entry.id, "refused", reason)

    def arrive(self, message: Arrival) -> list[Label]:
        """The labels that were parked for the message, to be given now."""
        version, legacy = message.version or message.document.version(), message.legacy
        labels = self.parking.take_for(message.id, None if legacy else message.tenant, version)
        given = (Label(**label._asdict(), legacy=legacy) for label in labels)
        return [
            label.about(message.document, message.version, message.tenant, message.sent) for label in given
        ]

    def expire(self, entry: Expire) -> list[Receipt]:
        expired = self.parking.take(Selection(before=entry.before, or_after=entry.after))
        self.progress.expired += len(expired)
        return [
            self._receipt(p.id, "refused", f"the label {p.label} from {p.source} expired: no message came")
            for p in expired
        ]

    def _receipt(self, id: str, result: Result, reason: str | None, stands: Row | None = None) -> Receipt:
        return Receipt(id, result, self.progress.position, reason, stands.label if stands else None)


def without(rows: Sequence[Row], gone: Collection[int]) -> list[Change]:
    """What becomes of the labels on one edit when those at some positions are taken back."""
    winners = standing([row for row in rows if row.position not in gone])
    leaving = (row for row in rows if row.position in gone or (row.stands and row not in winners))
    changes = [Change("removed" if row.position in gone else "displaced", row) for row in leaving]
    return changes + [Change("restored", winner) for winner in winners if not winner.stands]


def _overflow(row: Row, rows: Sequence[Row]) -> list[Change]:
    return [Change("removed", spare([*rows, row]) or row)] if len(rows) >= MAX_ROWS else []


def _text_of(entry: Label, rows: Sequence[Row]) -> Row | None:
    """The row whose text a label by id takes. A `legacy` label takes any tenant's, and prefers its own."""
    rows = [row for row in rows if row.stands and (entry.legacy or row.version == entry.version)]
    return min(reversed(rows), key=lambda row: (row.tenant != entry.tenant, row.tenant or ""), default=None)


def _row(entry: Label, position: int, known: Sequence[Row]) -> Row:
    """A label that names a new version is on a new edit, and so is a report with a new text. Any other label
    that only brings another text corrects the message's last edit."""
    assert entry.document is not None
    given = (entry.label, entry.source, entry.time, entry.weight, entry.auto, entry.report)
    row = Row(position, entry.id, *given, entry.tenant, entry.sent, entry.document.to_learn(entry.label))
    row.undo_key, row.scored, row.wave, row.owner = entry.undo_key, entry.scored, entry.wave, entry.owner
    row.version, row.regular = entry.version or entry.document.version(), entry.regular
    row.relayed = entry.relayed
    if edits := {old.version: old.edit for old in known if old.tenant == row.tenant}:
        is_edit = not entry.legacy and (entry.version is not None or entry.report)
        row.edit = edits.get(row.version, max(edits.values()) + is_edit)
    return row
