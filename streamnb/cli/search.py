"""The search command."""

from typing import Annotated

import typer

from streamnb.cli.arguments import moment
from streamnb.cli.options import DEFAULT_DB, Db, only_given
from streamnb.cli.output import emit
from streamnb.errors import InputError


def search(
    words: Annotated[list[str] | None, typer.Argument(help="One that ends in * is a prefix.")] = None,
    sender: Annotated[
        str | None, typer.Option(metavar="NAME", help="A whole name, display name or address.")
    ] = None,
    recipient: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Whom a mail was for.")] = None,
    subject: Annotated[str | None, typer.Option(metavar="WORDS", help="Words of the subject.")] = None,
    message_id: Annotated[str | None, typer.Option(metavar="ID", help="A mail's Message-ID.")] = None,
    action: Annotated[str | None, typer.Option(metavar="A", help="accept, review or reject.")] = None,
    tenant: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A mailbox or community. With --like, that of the message."),
    ] = None,
    wave: Annotated[str | None, typer.Option(metavar="ID", help="The copies of a wave.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="From a time, such as 2026-03-01T14:00Z, 2h or 7d.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before a time.")] = None,
    like: Annotated[str | None, typer.Option(metavar="ID", help="Those most like this message.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="The most to list.")] = 50,
    db: Db = DEFAULT_DB,
) -> None:
    """Find remembered and labelled messages, the latest first. It works beside a running writer."""
    from streamnb.api import Filter

    given = only_given(sender=sender, recipient=recipient, subject=subject, message_id=message_id)
    given |= only_given(action=action, wave=wave)
    given |= only_given(since=moment("--since", since), until=moment("--until", until))
    if like is not None and (words or given):
        raise InputError("--like takes neither words nor other conditions, but the message's --tenant")
    with Filter(db, readonly=True) as spam_filter:
        if like is None:
            emit(spam_filter.search(" ".join(words or ()), limit=limit, tenant=tenant, **given))
        else:
            emit(spam_filter.like(like, limit, tenant=tenant))
