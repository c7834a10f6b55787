"""What a moderator is shown: the queue of messages that need a label, and one message in full."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, zip_longest
from typing import cast

import msgspec
import numpy as np

from streamnb.engine.engine import Engine
from streamnb.engine.log import Message
from streamnb.errors import UnavailableError
from streamnb.records import Action, Verdict
from streamnb.storage.recent import Sighting
from streamnb.storage.review import ReviewQueries
from streamnb.storage.tables import Tables
from streamnb.text.document import Document
from streamnb.text.features import extract
from streamnb.text.sketch import gist, likeness, sketch_all

MAX_ITEMS = 200
CANDIDATES = 2000
"""How many of the least confident messages are folded and ranked."""
MAX_COUNTED = 10_000
MAX_COPIES = 499
"""What one key press may label besides the message on show. The other copies come up afterwards."""
AUDIT_EVERY = 5

_ALIKE = 0.6
"""Near-copies share this much of their text: a short one keeps it when a name and a number change."""
_MAYBE_ALIKE = 0.45
"""The same for sketches, with room for their error."""
_MAX_COMPARISONS = 3
"""For each message, so that texts from one template do not cost a comparison for each pair."""


class Copy(msgspec.Struct):
    """A near-copy of a message in the queue."""

    id: str
    excerpt: str


class QueueItem(msgspec.Struct):
    """A message that needs a person's label, with its near-copies."""

    id: str
    time: datetime
    subject: str
    excerpt: str
    audit: bool
    verdict: Verdict
    copies: list[Copy]


class Queue(msgspec.Struct, tag_field="type", tag="queue"):
    """What to label next. `uncertain` and `audits` count the messages that wait, the first up to 10,000."""

    items: list[QueueItem]
    uncertain: int
    audits: int
    labels: dict[str, int]
    multiclass: bool
    unready: str | None


class Scored(msgspec.Struct):
    """The verdict that a message got when it came."""

    time: datetime
    label: str | None
    action: Action
    score: float


class GivenLabel(msgspec.Struct):
    """A row of the ledger. One that does not stand would return if the later ones were revoked."""

    label: str
    source: str
    time: datetime
    auto: bool
    stands: bool


class MessageView(msgspec.Struct, tag_field="type", tag="message"):
    """A remembered or labelled message, with the verdict that it would get now."""

    id: str
    document: Document
    verdict: Verdict
    scored: Scored | None
    labels: list[GivenLabel]


def moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)


def from_queue(source: str) -> bool:
    """Whether a source labels what the queue offers, rather than what it picks itself."""
    return source.partition(":")[0] == "review"


@contextmanager
def reading(engine: Engine) -> Iterator[Tables]:
    """A view of the file that has the newest verdicts, unless a long write or a full disk is in the way."""
    lock = engine.database.write_lock
    if not engine.database.readonly and lock.acquire(timeout=0.25):
        try:
            with suppress(UnavailableError):
                engine.save_memory()
        finally:
            lock.release()
    with engine.database.reading() as tables:
        yield tables


def queue(engine: Engine, limit: int) -> Queue:
    """The most uncertain messages first, by the model as it is now, with an audit at every fifth place."""
    with reading(engine) as tables:
        queries = ReviewQueries(tables.connection)
        candidates, waiting = queries.uncertain(CANDIDATES), queries.count_uncertain(MAX_COUNTED)
        # An order that is blind to verdict and time makes any first few of them a fair sample.
        audit_ids = sorted(queries.open_audits(), key=lambda id: zlib.crc32(id.encode()))
        drawn = [cast(Sighting, tables.recent.get(id)) for id in audit_ids[:limit]]
    uncertain = _items(engine, _fold(candidates))
    uncertain.sort(key=lambda item: max(item.verdict.probabilities.values(), default=0.0))
    audits = _items(engine, [[sighting] for sighting in drawn])
    run = AUDIT_EVERY - 1
    rounds = zip_longest(*(uncertain[start::run] for start in range(run)), audits)
    items = [item for item in chain.from_iterable(rounds) if item is not None][:limit]
    status = engine.status(digest=False)
    return Queue(items, waiting, len(audit_ids), status.labels, status.settings.multiclass, status.reason)


def _document(sighting: Sighting) -> Document:
    return cast(Document, sighting.document)  # the queries leave out those without one


def _excerpt(document: Document) -> str:
    return msgspec.structs.replace(document, subject="").excerpt()


def _items(engine: Engine, groups: Sequence[Sequence[Sighting]]) -> list[QueueItem]:
    verdicts = engine.score([Message(group[0].id, _document(group[0])) for group in groups])
    items = []
    for (first, *others), verdict in zip(groups, verdicts, strict=True):
        document = _document(first)
        copies = [Copy(other.id, _excerpt(_document(other))) for other in others[:MAX_COPIES]]
        time, excerpt = moment(first.time), _excerpt(document)
        items.append(QueueItem(first.id, time, document.subject, excerpt, first.audit, verdict, copies))
    return items


def _fold(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    """Group each message with the later ones that resemble it, until there are `MAX_ITEMS` groups."""
    documents = list(map(_document, sightings))
    sketches = sketch_all(*extract(documents))
    joined = sketches.tobytes()
    free = np.ones(len(sightings), bool)
    compared = np.zeros(len(sightings), int)
    groups: list[list[Sighting]] = []
    for first, document in enumerate(documents):
        if len(groups) == MAX_ITEMS:
            break
        if not free[first]:
            continue
        free[first] = False
        group = [sightings[first]]
        shares = likeness(sketches[first].tobytes(), joined)
        others = np.flatnonzero(free & (shares >= np.where(compared < _MAX_COMPARISONS, _MAYBE_ALIKE, 1)))
        own = gist(document) if len(others) else set()
        compared[others] += 1
        for other in others.tolist():
            # Rows of a table that differ in one column may well differ in their label.
            if documents[other].features == document.features and (
                shares[other] == 1 or _overlap(own, gist(documents[other])) >= _ALIKE
            ):
                free[other] = False
                group.append(sightings[other])
        groups.append(group)
    return groups


def _overlap(one: set[int], other: set[int]) -> float:
    shared = len(one & other)
    return shared / max(len(one) + len(other) - shared, 1)


def message(engine: Engine, id: str, teachers: bool) -> MessageView | None:
    """None if this file holds no text for the id."""
    with reading(engine) as tables:
        seen, rows = tables.recent.get(id), tables.ledger.rows_of(id)
    document = (seen and seen.document) or next((r.document for r in rows if r.applied is not None), None)
    if document is None:
        return None
    [verdict] = engine.score([Message(id, document)], explain=True, teachers=teachers)
    return MessageView(
        id,
        document,
        verdict,
        None if seen is None else Scored(moment(seen.time), seen.label, seen.action, seen.score),
        [GivenLabel(r.label, r.source, moment(r.time), r.auto, r.applied is not None) for r in rows],
    )
