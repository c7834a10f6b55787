"""Take a source's labels out of the tables, for good or on trial.

Labels that came after the first revoked one took steps to counter it, and would overshoot without it.
So they are subtracted too, and learned again in order. Revoking for one id, like a forget, skips that.
"""

from streamnb.engine.log import Revoke
from streamnb.engine.ordering import Order
from streamnb.engine.standing import standing
from streamnb.engine.state import State, encoded
from streamnb.errors import InputError
from streamnb.storage.ledger import Ledger, Row


class Revoking:
    """Plans on construction, from the ledger alone."""

    def __init__(self, ledger: Ledger, entry: Revoke) -> None:
        self._ledger = ledger
        self._gone: list[int] = []
        self._leaving: set[int] = set()
        self._entering: dict[int, str] = {}
        for id in ledger.ids_from(entry.source, entry.since) if entry.id is None else [entry.id]:
            rows = ledger.rows_of(id)
            gone = [row.position for row in rows if row.source == entry.source and row.time >= entry.since]
            old, new = standing(rows), standing([row for row in rows if row.position not in gone])
            self._gone += gone
            if old is not new:
                self._leaving.update([old.position] if old else [])
                self._entering.update({new.position: new.label} if new else {})
        self.removed, self.restored = len(self._gone), len(self._entering)
        self.replays = entry.id is None and self.removed > 0
        """Whether later labels are learned again. That may take long, so give `carry_out` a copy."""

    def carry_out(self, state: State, *, write: bool) -> None:
        """With `write`, the ledger follows. If it `replays`, the caller must then store a checkpoint."""
        ledger, position = self._ledger, state.progress.position
        first, later, order = position, set[int](), sorted(self._entering)
        if self.replays:
            before = dict(ledger.standing_labels())
            after = {p: label for p, label in (before | self._entering).items() if p not in self._leaving}
            plan = Order(sorted(after.items()), state.settings)
            # Mixing puts later labels before earlier ones, so then there is no start that can stay.
            first = min(self._gone)
            if max(plan.mixed, state.progress.mixed) >= first:
                first, state.progress.mixed = 0, plan.mixed
            state.progress.run = plan.run
            later = {p for p in before if p > first}
            order = [p for p in plan.positions if p in later or p in self._entering]
        for row, x in encoded(state, ledger, sorted(self._leaving | later)):
            state.subtract(row, x)
            if write and row.position in self._leaving:
                if state.checkpointed(row) and not self.replays:
                    ledger.retire([(row, position)])
                row.applied = None
                ledger.update(row)
        for gone in self._gone if write else ():
            ledger.delete(gone)
        for row, x in encoded(state, ledger, order):
            if row.position > first:
                row.steps = None
            self._enter(state, row, x, write)

    def _enter(self, state: State, row: Row, x: object, write: bool) -> None:
        try:
            state.add(row, x)
        except InputError:  # the model has since reached a limit that leaves no room for it
            self.restored -= row.position in self._entering
            if write:
                self._ledger.delete_ids([row.id])
        else:
            row.applied = state.progress.position
            if write:
                self._ledger.update(row)
