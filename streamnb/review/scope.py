"""Which tenants a view is of."""

from collections.abc import Sequence
from typing import NamedTuple

from streamnb.intake.permissions import narrowed
from streamnb.ledger.entries import Actor


class Scope(NamedTuple):
    tenants: Sequence[str] | None = None
    """The tenants whose messages are listed. None means all."""
    allowed: Sequence[str] | None = None
    """The tenants that may show at all, even in a count or as a similar message. None means all."""
    among: Sequence[str] | None = None
    """Narrows the search for similar messages further, to the tenant that the viewer asked for."""

    @classmethod
    def of(cls, by: Actor, tenant: str | None, among: str | None = None) -> "Scope":
        """Raises `ForbiddenError` for a tenant that is not the actor's."""
        return cls(narrowed(by, tenant), by.tenants, narrowed(by, among))

    @property
    def limited(self) -> bool:
        return self.allowed is not None


EVERYTHING = Scope()
