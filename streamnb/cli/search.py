"""The search command."""

from typing import Annotated

import typer

import streamnb
from streamnb.cli.arguments import moment
from streamnb.cli.options import DEFAULT_DB, Db, Since, Until, only_given, option
from streamnb.cli.output import emit
from streamnb.errors import InputError


def search(
    words: Annotated[
        list[str] | None, typer.Argument(help="Words that must all occur. `view*` is a prefix.")
    ] = None,
    sender: Annotated[
        str | None, option("--sender NAME", "The sender's whole name, display name or address.")
    ] = None,
    recipient: Annotated[
        str | None, option("--recipient ADDRESS", "A mail's recipient, or its user or domain.")
    ] = None,
    subject: Annotated[str | None, option("--subject WORDS", "Words of the subject.")] = None,
    message_id: Annotated[str | None, option("--message-id ID", "A mail's Message-ID.")] = None,
    action: Annotated[
        str | None, option("--action ACTION", "accept, review or reject, as last revised.")
    ] = None,
    tenant: Annotated[
        str | None, option("--tenant NAME", "A mailbox or community. With --like, that of the message.")
    ] = None,
    wave: Annotated[str | None, option("--wave ID", "The copies of this wave.")] = None,
    since: Since = None,
    until: Until = None,
    like: Annotated[
        str | None, option("--like ID", "Instead, messages with 30% of this one's wording.")
    ] = None,
    limit: Annotated[int, option("--limit N", "The most to list.")] = 50,
    db: Db = DEFAULT_DB,
) -> None:
    """Find remembered and labelled messages, the latest first. It works beside a running writer."""
    given = only_given(sender=sender, recipient=recipient, subject=subject, message_id=message_id)
    given |= only_given(action=action, wave=wave)
    given |= only_given(since=moment("--since", since), until=moment("--until", until))
    if like is not None and (words or given):
        raise InputError("--like takes neither words nor other conditions, but the message's --tenant")
    with streamnb.Filter(db, readonly=True) as spam_filter:
        if like is None:
            emit(spam_filter.search(" ".join(words or ()), limit=limit, tenant=tenant, **given))
        else:
            emit(spam_filter.like(like, limit, tenant=tenant))
