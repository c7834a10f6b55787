"""Labels that came before their message."""

from collections import Counter

from streamnb.ledger.entries import Label
from streamnb.ledger.ranks import MAX_ROWS
from streamnb.storage.parked import Parked, ParkedLabel
from streamnb.storage.selection import Selection

MAX_PARKED = 100_000
"""The most ids that labels may wait for."""


class Parking:
    """Keeps `awaited`, the number of labels that wait for each id, in step with the table."""

    def __init__(self, table: Parked, awaited: Counter[str]) -> None:
        self._table = table
        self.awaited = awaited
        self.find = table.find

    def park(self, entry: Label) -> bool:
        """False if there is no room. The same label again counts once."""
        label = ParkedLabel._make(getattr(entry, name) for name in ParkedLabel._fields)
        waiting = self.find(Selection(entry.id))
        if not waiting or waiting[-1]._replace(time=entry.time) != label:
            if len(waiting) >= MAX_ROWS or (not waiting and len(self.awaited) >= MAX_PARKED):
                return False
            self._table.add(label)
            self.awaited[entry.id] += 1
        return True

    def take(self, selection: Selection) -> list[ParkedLabel]:
        labels = self._table.take(selection)
        for label in labels:
            self.awaited[label.id] -= 1
            if not self.awaited[label.id]:
                del self.awaited[label.id]
        return labels

    def take_for(self, id: str, tenant: str | None, version: str) -> list[ParkedLabel]:
        """The labels that wait for this message. Those for another tenant's, or another version, stay."""
        labels = self.take(Selection(id))
        for label in labels:
            if not label.waits_for(tenant, version):
                self._table.add(label)
                self.awaited[id] += 1
        return [label for label in labels if label.waits_for(tenant, version)]
