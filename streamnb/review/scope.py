"""Which tenants a view is of."""

from collections.abc import Sequence
from typing import NamedTuple

from streamnb.intake.permissions import narrowed
from streamnb.ledger.entries import Actor


class Scope(NamedTuple):
    tenants: Sequence[str] | None = None
    """Those to list, unless it is all of them."""
    allowed: Sequence[str] | None = None
    """The same for those that the viewer may know of, even by a count."""

    @classmethod
    def of(cls, by: Actor, tenant: str | None) -> "Scope":
        """Raises `ForbiddenError` for a tenant that is not the actor's."""
        return cls(narrowed(by, tenant), by.tenants)

    @property
    def limited(self) -> bool:
        return self.allowed is not None


EVERYTHING = Scope()
