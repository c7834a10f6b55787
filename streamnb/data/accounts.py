"""Accounts of the HTTP server, and the events of the audit trail, as they are shown."""

from datetime import datetime
from typing import Literal

import msgspec

Role = Literal["admin", "moderator", "scorer"]
EventAction = Literal["label", "report", "undo", "revoke", "erase", "rule", "setting", "rebuild", "account"]


class Account(msgspec.Struct, tag_field="type", tag="account", omit_defaults=True):
    """A person or a program that may use the HTTP server."""

    name: str
    """The account's name, which is also the source of a moderator's labels."""
    role: Role
    """What the account may do."""
    tenants: list[str]
    """The only tenants that the account may use. Empty for all."""
    created: datetime
    """When the account was added."""
    token: str | None = None
    """The secret. Only the answer that adds the account has it, and it cannot be shown again."""


class Accounts(msgspec.Struct, tag_field="type", tag="accounts"):
    """The accounts."""

    accounts: list[Account]
    """In the order of their names."""


class Event(msgspec.Struct, tag_field="type", tag="event", omit_defaults=True):
    """One thing that somebody did. After an erasure it no longer names the erased message."""

    number: int
    """Its place in the trail."""
    time: datetime
    """When it was asked for."""
    by: str
    """The account, or else a name with a colon, such as `token:main` or `local:root`."""
    action: EventAction
    """What kind of thing was done."""
    detail: str
    """What was done, in words."""
    source: str | None = None
    """The source of the label or the rule, or the source that was revoked."""
    id: str | None = None
    """The message's id, or a rule's subject."""
    tenant: str | None = None
    version: str | None = None
