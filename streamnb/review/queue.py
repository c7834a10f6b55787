"""What a moderator is shown: the queue of messages that need a label."""

import zlib
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import chain, zip_longest
from typing import cast

import msgspec
import numpy as np
from msgspec.structs import replace

from streamnb.document import Document
from streamnb.engine.clock import moment
from streamnb.engine.engine import Engine
from streamnb.features.sketch import hash_together
from streamnb.records import Verdict
from streamnb.storage.recent import Remembered
from streamnb.storage.review import ReviewQueries
from streamnb.traffic.similarity import similar

MAX_ITEMS = 200
CANDIDATES = 2000
"""How many of the least confident messages are folded and ranked."""
MAX_COUNTED = 10_000
MAX_COPIES = 499
"""What one key press may label besides the message on show. The other copies come up afterwards."""
AUDIT_EVERY = 5

_ALIKE = 0.6
"""Near-copies share this much of their text: a short one keeps it when a name and a number change."""
_COMPARISONS = 3 * CANDIDATES // MAX_ITEMS
"""The most messages that are compared with a group's first and found to differ. Without a limit, texts
from one template would cost a comparison for each pair."""


class Copy(msgspec.Struct):
    """A near-copy of a message in the queue."""

    id: str
    excerpt: str


class QueueItem(msgspec.Struct):
    """A message that needs a person's label."""

    id: str
    time: datetime
    """When it was scored."""
    subject: str
    excerpt: str
    audit: bool
    """Whether it was drawn at random, to measure the error rate."""
    verdict: Verdict
    """The verdict that it would get now."""
    copies: list[Copy]
    """What to label along with it: its near-copies or, in a wave, one copy for each other tenant."""
    tenant: str | None
    held: int = 0
    """For a wave, how many copies wait in review for this label."""


class Queue(msgspec.Struct, tag_field="type", tag="queue"):
    """What to label next."""

    items: list[QueueItem]
    """Held waves first, then the most uncertain messages, with an audit message at every fifth place."""
    uncertain: int
    """How many messages wait, counted up to 10,000. A wave counts as one."""
    waves: int
    """How many of those are waves."""
    audits: int
    """How many audit messages wait besides."""
    labels: dict[str, int]
    """How many labels stand, for each class."""
    multiclass: bool
    """Whether there are classes other than `spam` and `ham`."""
    unready: str | None
    """Why the model is not ready yet, if so."""
    autopilot: bool
    """Whether the autopilot chooses what comes here."""
    remembered: int
    """How many scored messages are remembered."""
    claimed: int = 0
    """How many messages other desks have on show."""
    lost: list[str] = []
    """Those of the ids in `claim` that another desk has, or that a moderator has labelled by now."""


def from_queue(source: str) -> bool:
    """Whether a source labels what the queue offers, rather than what it picks itself."""
    return source.partition(":")[0] == "review"


def queue(engine: Engine, limit: int, tenant: str | None = None, without: Collection[str] = ()) -> Queue:
    """Held waves, then the most uncertain messages as the model is now, with an audit at every fifth.

    The ids in `without` are left out of the items, but not of the counts.
    """
    with engine.query(current=True) as tables:
        queries = ReviewQueries(tables.connection, tenant)
        candidates = queries.uncertain(CANDIDATES if limit else 0, without)
        waiting, audit_ids = queries.count_uncertain(MAX_COUNTED), queries.open_audits()
        held = queries.held_waves()
        offered = [wave for wave in held if wave.ids[0] not in without][:limit]
        groups = [[tables.recent.of(id)[-1] for id in wave.ids] for wave in offered]
        # An order that is blind to verdict and time makes any first few of them a fair sample.
        first = sorted(set(audit_ids).difference(without), key=lambda id: zlib.crc32(id.encode()))[:limit]
        drawn = [tables.recent.of(id)[-1] for id in first]
    waves = [
        replace(item, held=wave.copies) for item, wave in zip(_items(engine, groups), offered, strict=True)
    ]
    uncertain = _items(engine, _fold(candidates))
    uncertain.sort(key=lambda item: max(item.verdict.probabilities.values(), default=0.0))
    audits = _items(engine, [[sighting] for sighting in drawn])
    run = AUDIT_EVERY - 1
    rounds = zip_longest(*(uncertain[start::run] for start in range(run)), audits)
    items = [item for item in chain(waves, *rounds) if item is not None][:limit]
    status = engine.status(digest=False)
    model = (status.labels, status.settings.multiclass, status.reason, status.autopilot is not None)
    return Queue(items, waiting + len(held), len(held), len(audit_ids), *model, status.remembered)


def settled(engine: Engine, ids: Collection[str]) -> list[str]:
    """Those of the ids that a moderator has labelled."""
    with engine.query() as tables:
        return ReviewQueries(tables.connection).settled(ids)


def _document(sighting: Remembered) -> Document:
    return cast(Document, sighting.document)  # the queries leave out those without one


def _excerpt(document: Document) -> str:
    return replace(document, subject="").excerpt()


def _items(engine: Engine, groups: Sequence[Sequence[Remembered]]) -> list[QueueItem]:
    verdicts = engine.score([group[0].message() for group in groups])
    items = []
    for (first, *others), verdict in zip(groups, verdicts, strict=True):
        document = _document(first)
        copies = [Copy(other.id, _excerpt(_document(other))) for other in others[:MAX_COPIES]]
        time, excerpt = moment(first.time), _excerpt(document)
        items.append(
            QueueItem(first.id, time, document.subject, excerpt, first.audit, verdict, copies, first.tenant)
        )
    return items


def _fold(sightings: Sequence[Remembered]) -> list[list[Remembered]]:
    """Group each message with the later ones that resemble it, until there are `MAX_ITEMS` groups."""
    documents = list(map(_document, sightings))
    sketches = hash_together(documents).sketches.tobytes()
    free = np.ones(len(sightings), bool)
    groups: list[list[Remembered]] = []
    for first, document in enumerate(documents):
        if free[first] and len(groups) < MAX_ITEMS:
            free[first] = False
            found = similar(
                document, sketches, documents.__getitem__, at_least=_ALIKE, misses=_COMPARISONS, among=free
            )
            # Rows of a table that differ in one column may well differ in their label, as may tenants.
            like = (document.features, sightings[first].tenant)
            copies = sorted(at for at, _ in found if (documents[at].features, sightings[at].tenant) == like)
            free[copies] = False
            groups.append([sightings[index] for index in (first, *copies)])
    return groups
