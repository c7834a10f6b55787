"""Which message a record means when it gives an id."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from streamnb.errors import InputError


class Text(Protocol):
    """One version of a message."""

    @property
    def tenant(self) -> str | None: ...

    @property
    def version(self) -> str: ...


T = TypeVar("T", bound=Text)


def addressed(texts: Sequence[T], tenant: str | None, version: str | None) -> list[T]:
    """Of the texts under one id, oldest first, the latest that each tenant has of the message that is meant.

    A tenant means its own message, or else one that has no tenant. Without a tenant, all that have the id
    must have the same text. Raises `InputError` if they do not.
    """
    if tenant is not None:
        texts = [t for t in texts if t.tenant == tenant] or [t for t in texts if t.tenant is None]
    latest = list({t.tenant: t for t in texts if version in (None, t.version)}.values())
    if len({text.version for text in latest}) > 1:
        raise InputError("tenants have different texts under this id: give the tenant too")
    return latest
