"""Which labels or messages an order is about."""

from typing import NamedTuple

_TESTS = {
    "since": "time >= ?",
    "before": "time < ?",
    "as_of": "position <= ?",
    "tenants": "tenant IN (SELECT value FROM json_each(?))",
}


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
    tenants: str | None = None
    """As `listed`."""
    or_after: int | None = None
    """Widens `before` to the times after this one too."""

    @property
    def condition(self) -> str:
        tests = (
            _TESTS
            if self.or_after is None
            else _TESTS | {"before": f"(time < ? OR time > {self.or_after:d})"}
        )
        given = (name for name, value in zip(self._fields[:-1], self, strict=False) if value is not None)
        return " AND ".join(tests.get(name, f"{name} = ?") for name in given)

    @property
    def values(self) -> tuple[str | int, ...]:
        return tuple(value for value in self[:-1] if value is not None)
