"""Find remembered and labelled messages: by their words and fields, or by their likeness to another."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import get_args

import numpy as np
from msgspec.structs import replace

from streamnb.data.answers import Action, Match
from streamnb.data.document import Document
from streamnb.engine.engine import Engine
from streamnb.engine.resolving import Text, latest_texts, tenant_with
from streamnb.errors import InputError
from streamnb.features.similarity import similar
from streamnb.intake import clock
from streamnb.ledger.entries import AUTOPILOT
from streamnb.review.moderation import standing_label
from streamnb.review.scope import EVERYTHING, Scope
from streamnb.storage.batched import listed
from streamnb.storage.full_text import Search
from streamnb.storage.remembered import Remembered
from streamnb.storage.tables import Tables
from streamnb.text.senders import address_in, sender_key

MAX_MATCHES = 1000
MAX_QUERY_CHARS = 1000
_ALIKE = 0.3
"""The least share of wording for `like`. It is below that of near-copies, since a person judges the list."""
_MISSES = 50
"""How many candidates may turn out to be under `_ALIKE` before the search stops."""


def search(
    engine: Engine,
    words: str = "",
    *,
    subject: str = "",
    message_id: str = "",
    recipient: str = "",
    sender: str | None = None,
    tenants: Sequence[str] | None = None,
    action: str | None = None,
    wave: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 50,
) -> list[Match]:
    """The latest messages that match all that is given. A word that ends in * matches longer ones too."""
    _check(limit, words, subject, message_id, recipient, sender, wave, *(tenants or ()))
    if action not in (None, *get_args(Action)):
        raise InputError("the action must be accept, review or reject")
    start, end = (None if time is None else clock.milliseconds(time) for time in (since, until))
    # A sender without an address is also looked for among display names, which only the index has.
    name, key = ("", sender and sender_key(sender)) if not sender or address_in(sender) else (sender, None)
    asked = Search(
        words, subject, message_id, recipient, name, key, listed(tenants), action, wave, start, end
    )
    index = engine.search_index()
    with engine.query(current=True) as tables:
        numbers = list(islice(index.keys(tables, "recent", asked), limit))
        remembered = [seen for seen in tables.recent.at(numbers) if not seen.deleted]
        positions = [] if action or wave else list(islice(index.keys(tables, "ledger", asked), limit))
        texts: list[Text] = [*remembered, *tables.ledger.at(positions).values()]
        found = [_match(tables, text) for text in texts]
    return _distinct(sorted(found, key=lambda match: match.time, reverse=True), limit)


def like(
    engine: Engine, id: str, limit: int = 50, scope: Scope = EVERYTHING, version: str | None = None
) -> list[Match] | None:
    """The other messages that share most of this one's wording. None if no text is kept for the id."""
    _check(limit, id)
    with engine.query(current=True) as tables:
        own = kept_text(tables, id, scope, version)
        if own is None or own.document is None:
            return None
        numbers, sketches = engine.sketches(tables)
        among = scope.among or scope.allowed
        labelled = [brief for brief in tables.ledger.standing(among) if brief[4] != AUTOPILOT]
        if among is not None:
            allowed = np.isin(numbers, [number for _, _, number in tables.recent.having("tenant", among)])
            numbers, sketches = numbers[allowed], sketches[allowed]
        places = (
            (sketches.tobytes(), lambda index: tables.recent.at([numbers.item(index)])),
            (b"".join(b[3] for b in labelled), lambda index: tables.ledger.at([labelled[index][0]]).values()),
        )
        alike = [
            (other, share)
            for place in places
            for other, share in islice(_similar(own.document, *place), limit + _MISSES)
            if other.id != id or other.tenant not in (None, own.tenant)
        ]
        best = heapq.nlargest(2 * limit, alike, key=lambda pair: pair[1])
        return _distinct((replace(_match(tables, t), similarity=round(share, 3)) for t, share in best), limit)


def _check(limit: int, *texts: str | None) -> None:
    if not 1 <= limit <= MAX_MATCHES:
        raise InputError(f"the limit must be from 1 to {MAX_MATCHES:,}")
    for text in filter(None, texts):
        if len(text) > MAX_QUERY_CHARS or text != text.encode(errors="replace").decode():
            raise InputError(f"what is looked for must be valid text of up to {MAX_QUERY_CHARS:,} characters")


def kept_text(tables: Tables, id: str, scope: Scope, version: str | None = None) -> Text | None:
    """The remembered or labelled version that an id means, with its document.

    Raises `InputError` if tenants have different texts under the id.
    """
    tenant = scope.tenants[0] if scope.tenants else None
    if scope.limited and (tenant := tenant_with(tables, id, scope.tenants or (), version)) is None:
        return None
    texts = reversed(latest_texts(tables, id, tenant, version))
    for text in sorted(texts, key=lambda text: text.tenant != tenant):
        if text.document:
            return text
        for row in reversed(tables.ledger.of(id, text.tenant)):  # on Kafka it is remembered without its text
            if text.version == row.version or (not text.version and not scope.limited):
                return replace(text, document=row.document)
    return None


def _similar(
    document: Document, sketches: bytes, at: Callable[[int], Iterable[Text]]
) -> Iterator[tuple[Text, float]]:
    def document_at(index: int) -> Document:
        return next((message.document for message in at(index) if message.document), Document())

    for index, share in similar(document, sketches, document_at, at_least=_ALIKE, misses=_MISSES):
        yield from ((message, share) for message in at(index) if message.document)


def _match(tables: Tables, message: Text) -> Match:
    remembered = [s for s in tables.recent.of(message.id, message.tenant) if s.version == message.version]
    seen = message if isinstance(message, Remembered) else next(reversed(remembered), None)
    tenant, d = message.tenant or (seen.tenant if seen else None), message.document or Document()
    time = next(t for t in (message.sent, (seen or message).time) if t is not None)
    match = Match(
        message.id, clock.moment(time), d.subject, d.sender, replace(d, subject="").excerpt(), tenant
    )
    rows = [row for row in tables.ledger.of(message.id, tenant) if row.source != AUTOPILOT]
    standing = standing_label(rows, tenant, message.version)
    match.label, match.version = standing.label if standing else None, message.version or None
    if seen is not None:
        match.action, match.wave = seen.action, seen.wave
    return match


def _distinct(matches: Iterable[Match], limit: int) -> list[Match]:
    """One match for each message, which may be both remembered and labelled."""
    first: dict[tuple[str, str | None], Match] = {}
    for match in matches:
        first.setdefault((match.id, match.tenant), match)
    return list(first.values())[:limit]
