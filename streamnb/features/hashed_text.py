"""A document that can be scored and learned like the original, but has no text to read."""

import numpy as np

from streamnb.data.document import FIELD_CHARS, Document
from streamnb.features.extraction import extract
from streamnb.features.mail_kinds import mail_kind
from streamnb.text.prose import links_of
from streamnb.text.senders import addresses, sender_key


def with_hashed_text(document: Document) -> Document:
    """The result keeps the names by which rules, reputations, erasures and retractions find a message.

    `hashed` is 32-bit numbers: where the features of quotations begin, two hashes of the links, and then the
    features. extraction.py unpacks it.
    """
    if document.hashed:
        return document
    features, _, quotes, places = extract([document])
    hosts = " ".join(dict.fromkeys(link.host for link in links_of(document)))
    wrapped, forwarded = (one and with_hashed_text(one) for one in (document.wrapped, document.forwarded))
    return Document(
        hashed=np.concatenate([quotes, places[0], features]).astype("<u4").tobytes(),
        sender=sender_key(document.sender) or "",
        headers=document.headers and mail_kind(document),
        links=hosts[:FIELD_CHARS],
        limit=document.limit,
        wrapped=wrapped,
        forwarded=forwarded,
        recipients="\n".join(map(_without_names, document.recipients.splitlines())),
        replies_to=document.replies_to,
        message_id=document.message_id,
        authenticated=document.authenticated,
        mailing_list=document.mailing_list,
        authenticated_list=document.authenticated_list,
    )


def _without_names(header: str) -> str:
    """Keep only the addresses. A value without any stays, since a local mailbox needs no domain."""
    name, _, value = header.partition(": ")
    return f"{name}: {', '.join(map('@'.join, addresses(value))) or value}"
