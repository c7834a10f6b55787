"""Find remembered and labelled messages: by their words and fields, or by their likeness to another."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import get_args

from msgspec.structs import replace

from streamnb.document import Document
from streamnb.engine import clock
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.ledger.entries import AUTOPILOT
from streamnb.message import sender_key
from streamnb.records import Action, Match
from streamnb.review.reading import reading
from streamnb.storage.ledger import Row
from streamnb.storage.recent import Sighting
from streamnb.storage.search import Search
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import MAX_COMPARED
from streamnb.traffic.similarity import Latest, similar

MAX_MATCHES = 1000
MAX_QUERY_CHARS = 1000
_ALIKE = 0.3
"""The least share of wording for `like`. It is below that of near-copies, since a person judges the list."""
_MISSES = 50
"""How many candidates may turn out to be less alike than that before the search stops."""


def search(
    engine: Engine,
    words: str = "",
    *,
    subject: str = "",
    message_id: str = "",
    sender: str | None = None,
    tenant: str | None = None,
    action: str | None = None,
    wave: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 50,
) -> list[Match]:
    """The latest messages that match all that is given. A word that ends in * matches longer ones too."""
    _check(limit, words, subject, message_id, sender, tenant, wave)
    if action not in (None, *get_args(Action)):
        raise InputError("the action must be accept, review or reject")
    start, end = (None if time is None else clock.milliseconds(time) for time in (since, until))
    asked = Search(
        words, subject, message_id, sender and sender_key(sender), tenant, action, wave, start, end
    )
    index = engine.memory.index(clock.now())
    with reading(engine) as tables:
        remembered = tables.recent.at(list(islice(index.keys(tables, "recent", asked), limit)))
        positions = [] if action or wave else list(islice(index.keys(tables, "ledger", asked), limit))
        found = _matches(tables, [*remembered.values(), *tables.ledger.at(positions).values()])
    return _distinct(sorted(found, key=lambda match: match.time, reverse=True), limit)


def like(engine: Engine, id: str, limit: int = 50) -> list[Match] | None:
    """The other messages that share most of this one's wording. None if no text is kept for the id."""
    _check(limit, id)
    with reading(engine) as tables:
        seen = tables.recent.find([id]).get(id)
        document = (seen and seen.document) or next((row.document for row in tables.ledger.of(id)), None)
        if document is None:
            return None
        labelled = Latest(MAX_COMPARED).extended(tables.ledger.sketches(0, MAX_COMPARED, AUTOPILOT))
        alike = [
            pair
            for latest, at in (
                (engine.memory.sketches(tables), tables.recent.at),
                (labelled, tables.ledger.at),
            )
            for pair in islice(_similar(document, latest, at), limit + _MISSES)
            if pair[0].id != id
        ]
        best = heapq.nlargest(2 * limit, alike, key=lambda pair: pair[1])
        found = _matches(tables, [message for message, _ in best])
    return _distinct(
        (replace(m, similarity=round(s, 3)) for m, (_, s) in zip(found, best, strict=True)), limit
    )


def _check(limit: int, *texts: str | None) -> None:
    if not 1 <= limit <= MAX_MATCHES:
        raise InputError(f"the limit must be from 1 to {MAX_MATCHES:,}")
    for text in filter(None, texts):
        if len(text) > MAX_QUERY_CHARS or text != text.encode(errors="replace").decode():
            raise InputError(f"what is looked for must be valid text of up to {MAX_QUERY_CHARS:,} characters")


def _similar(
    document: Document, latest: Latest, at: Callable[[list[int]], Mapping[int, Sighting | Row]]
) -> Iterator[tuple[Sighting | Row, float]]:
    def stored(index: int) -> Sighting | Row | None:
        return next(iter(at([latest.keys.item(index)]).values()), None)

    def document_at(index: int) -> Document:
        return getattr(stored(index), "document", None) or Document()

    for index, share in similar(document, latest.sketches, document_at, at_least=_ALIKE, misses=_MISSES):
        if (message := stored(index)) and message.document:
            yield message, share


def _matches(tables: Tables, messages: Sequence[Sighting | Row]) -> list[Match]:
    ids = {message.id for message in messages}
    remembered = tables.recent.find(ids)
    labels = {(x.id, x.tenant): x.label for x in tables.ledger.stated(ids=ids) if x.source != AUTOPILOT}
    matches = []
    for message in messages:
        seen, d = remembered.get(message.id), message.document or Document()
        time = next(t for t in (message.sent, (seen or message).time) if t is not None)
        excerpt = replace(d, subject="").excerpt()
        match = Match(message.id, clock.moment(time), d.subject, d.sender, excerpt, message.tenant)
        match.label = labels.get((message.id, message.tenant)) or labels.get((message.id, None))
        if seen is not None:
            match.action, match.wave = seen.action, seen.wave
        matches.append(match)
    return matches


def _distinct(matches: Iterable[Match], limit: int) -> list[Match]:
    """A message may be both remembered and labelled."""
    first: dict[str, Match] = {}
    for match in matches:
        first.setdefault(match.id, match)
    return list(first.values())[:limit]
