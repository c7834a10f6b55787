"""What the SMTP session says of a mail: evidence for the model, the name of a tenant, and whom it is for."""

import re
from dataclasses import dataclass, field

from streamnb.data.settings import MilterTenant

_LONGEST = 320
"""The longest address that SMTP allows."""
_MOST_RECIPIENTS = 300
"""More than a document has room for."""
_UNPRINTABLE = re.compile(r"[\x00-\x20\x7f]")


def word(value: bytes) -> str:
    """A name or address from the mail server, without angle brackets and safe to put in a header."""
    return _UNPRINTABLE.sub("", value[:_LONGEST].decode(errors="replace")).strip("<>")


@dataclass
class Client:
    host: str = ""
    address: str = ""
    helo: str = ""
    server: str = ""
    """The name of the mail server that it talks to."""


@dataclass
class Envelope:
    sender: str = ""
    recipients: list[str] = field(default_factory=list)
    queue_id: str | None = None
    login: str = ""
    """The name under which a local user logged in to send the mail, if one did."""

    def add_recipient(self, address: str) -> None:
        if len(self.recipients) < _MOST_RECIPIENTS and address.lower() not in self.recipients:
            self.recipients.append(address.lower())

    def headers(self, client: Client) -> bytes:
        """The trace headers that delivery will add. The model learned from delivered mail, which has them."""
        host = "unknown" if client.host.startswith("[") else client.host
        recipient = f" for <{self.recipients[0]}>" if len(self.recipients) == 1 else ""
        return (
            f"Return-Path: <{self.sender}>\r\n"
            f"Received: from {client.helo} ({host} [{client.address}]) by {client.server}{recipient}\r\n"
        ).encode()

    def tenant(self, naming: MilterTenant) -> str | None:
        """A mail gets one verdict, so with several recipients it has no tenant."""
        return _named(self.recipients[0], naming) if len(self.recipients) == 1 and naming != "none" else None

    def author(self, naming: MilterTenant) -> str | None:
        """The tenant of an outgoing mail. It goes by the login, since a user can give any sender address."""
        return _named(self.login.lower(), naming)


def _named(address: str, naming: MilterTenant) -> str | None:
    local, at, domain = address.rpartition("@")
    user = (local if at else domain).partition("+")[0]  # ann+shop is ann's mailbox
    if naming == "domain":
        return domain if at else None
    return f"{user}@{domain}" if at and naming != "user" else user or None
