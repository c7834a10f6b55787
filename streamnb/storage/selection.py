"""Which rows a revocation, an erasure or an expiry applies to, as an SQL condition."""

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
    """The last position in the label log that counts."""
    tenants: str | None = None
    """A JSON list, as `listed` in batched.py makes it."""
    or_after: int | None = None
    """With `before`: times after this match too, since the clock has been set back from them."""

    @property
    def condition(self) -> str:
        tests = dict(_TESTS)
        if self.or_after is not None:
            tests["before"] = f"(time < ? OR time > {self.or_after:d})"
        given = (name for name, value in zip(self._fields[:-1], self, strict=False) if value is not None)
        return " AND ".join(tests.get(name, f"{name} = ?") for name in given)

    @property
    def values(self) -> tuple[str | int, ...]:
        return tuple(value for value in self[:-1] if value is not None)
