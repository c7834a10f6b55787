"""Tell whether an incoming mail answers a user's own mail, or comes from somebody the user wrote to.

Both sides give *ties*: hashes of a person's address, or of a Message-ID with its recipient's organisation.
An incoming mail is correspondence if one of its ties is among those of the mail that its recipient sent.
"""

import re
from collections.abc import Iterator, Sequence
from email.parser import HeaderParser
from typing import NamedTuple

from streamnb.data.document import Document
from streamnb.text.senders import address_in, is_provider, key_of, organisation_of

HEAD_BYTES = 2**16
"""How much of an outgoing mail is read."""
MAX_RECIPIENTS = 100
"""A mail to more people makes no tie, since its author does not know them all."""
MESSAGE_ID = re.compile(r"<[^<>\s]{1,250}>")
_MAILBOX = re.compile(r'(?:"[^"]*+"|[^,;"])++')


class Outgoing(NamedTuple):
    """A mail that a user has sent."""

    tenant: str | None
    start: bytes
    """The start of the raw mail, with all its headers."""
    to: Sequence[str] = ()
    """The envelope's recipients. Without them, those in its headers count."""


def ties_from(mail: Outgoing) -> Iterator[tuple[int, int]]:
    """Each tie that the mail makes, and the `key_of` its recipient.

    A Message-ID is no secret once it is in a list's archive. So it counts only for a reply from an
    organisation to which the mail went. An automatic reply, which may go to any spammer, makes no tie.
    """
    headers = HeaderParser().parsestr(mail.start[:HEAD_BYTES].decode(errors="replace"))
    if not headers.get("Auto-Submitted", "no").strip().lower().startswith("no"):
        return
    written = ",".join(value for name in ("To", "Cc", "Bcc") for value in headers.get_all(name, []))
    recipients = set(filter(None, map(address_in, mail.to or _MAILBOX.findall(written))))
    own = MESSAGE_ID.search(headers.get("Message-ID", ""))
    for address in sorted(recipients) if len(recipients) <= MAX_RECIPIENTS else ():
        yield (person := key_of(address)), person
        if own:
            yield _thread(own[0], address), person


def ties_of(document: Document, vouched: bool) -> list[int]:
    """An incoming mail's ties. Its author counts alone only if a server has `vouched` for the From."""
    if not (document.replies_to or vouched):
        return []
    # Under a list that a server has vouched for, the From may still be forged.
    author = address_in(document.sender) if vouched or not document.authenticated_list else ""
    origins = filter(None, (author, document.authenticated_list))
    threads = [_thread(id, origin) for origin in origins for id in document.replies_to.split()]
    return [*threads, key_of(author)] if vouched else threads


def _thread(message_id: str, address: str) -> int:
    """The tie for a reply to this Message-ID from this address, or from the list of this id."""
    domain = address.rpartition("@")[2]
    return key_of(f"{message_id}\0{address if is_provider(domain) else organisation_of(domain)}")
