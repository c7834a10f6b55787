"""Which labels or messages an order is about."""

from typing import NamedTuple

_TESTS = {"since": "time >= ?", "before": "time < ?", "as_of": "position <= ?"}


class Selection(NamedTuple):
    """The rows that match every field that is not None. At least one must be given."""

    id: str | None = None
    source: str | None = None
    sender: str | None = None
    tenant: str | None = None
    since: int | None = None
    before: int | None = None
    report: bool | None = None
    undo_key: str | None = None
    position: int | None = None
    as_of: int | None = None

    @property
    def condition(self) -> str:
        given = (name for name, value in zip(self._fields, self, strict=True) if value is not None)
        return " AND ".join(_TESTS.get(name, f"{name} = ?") for name in given)

    @property
    def values(self) -> tuple[str | int, ...]:
        return tuple(value for value in self if value is not None)
