"""Labels that came before their message."""

from typing import NamedTuple

from streamnb.storage.batched import marks
from streamnb.storage.selection import Selection
from streamnb.storage.table_base import Table


class ParkedLabel(NamedTuple):
    """The fields are those of a `Label` in ledger/entries.py."""

    id: str
    label: str
    source: str
    time: int
    weight: int
    auto: bool
    report: bool
    tenant: str | None
    sent: int | None
    undo_key: str | None
    version: str | None
    relayed: bool

    def waits_for(self, tenant: str | None, version: str) -> bool:
        """Given a message with the label's id: whether its tenant and version fit too."""
        return (tenant is None or self.tenant in (None, tenant)) and self.version in (None, version)


_COLUMNS = ", ".join(ParkedLabel._fields)


class Parked(Table):
    def add(self, label: ParkedLabel) -> None:
        self._execute(f"INSERT INTO parked ({_COLUMNS}) VALUES ({marks(label)})", label)

    def ids(self) -> list[str]:
        """One id for each label."""
        return [id for (id,) in self._execute("SELECT id FROM parked")]

    def find(self, selection: Selection) -> list[ParkedLabel]:
        """The selected labels, oldest first. A parked label has neither a sender nor a position."""
        if selection.sender is not None or selection.position is not None:
            return []
        query = f"SELECT {_COLUMNS} FROM parked WHERE {selection.condition} ORDER BY number"
        found = map(ParkedLabel._make, self._execute(query, selection.values))
        return [x._replace(auto=bool(x.auto), report=bool(x.report), relayed=bool(x.relayed)) for x in found]

    def take(self, selection: Selection) -> list[ParkedLabel]:
        """Remove the selected labels, and return them."""
        if taken := self.find(selection):
            self._execute(f"DELETE FROM parked WHERE {selection.condition}", selection.values)
        return taken
