"""The items of the review queue: a message each, with the copies that one label decides."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import cast

import msgspec
import numpy as np
from msgspec.structs import replace

from streamnb.data.answers import Verdict
from streamnb.data.document import Document
from streamnb.engine.engine import Engine
from streamnb.features.similarity import similar
from streamnb.features.sketch import WORDS, hash_together
from streamnb.intake.clock import moment
from streamnb.review.scope import Scope
from streamnb.storage.queue_queries import Disputed, HeldWave
from streamnb.storage.remembered import Remembered

MAX_ITEMS = 200
MAX_COPIES = 499
"""What one key press may label besides the message on show. The other copies come up afterwards."""
_ALIKE = 0.6
"""Near-copies share this much of their text: a short one keeps it when a name and a number change."""
_MISSES = 30
"""The most messages that are compared with a group's first and found to differ. Without a limit, texts
from one template would cost a comparison for each pair."""


class Copy(msgspec.Struct):
    """A near-copy of a message in the queue."""

    id: str
    excerpt: str
    tenant: str | None
    version: str | None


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
    """What to label along with it: its near-copies or, in a wave, one copy for each other tenant and link."""
    tenant: str | None
    version: str | None
    held_until: datetime | None
    """When its score will decide it, if it is held."""
    held: int = 0
    """For a wave, how many copies wait in review for this label."""
    reporters: int = 0
    """How many different users have reported it as spam. For a wave, any of its held copies."""
    appeal: bool = False
    """Whether a user has reported it as good, while it is rejected or held."""


def items_of(engine: Engine, scope: Scope, groups: Sequence[Sequence[Remembered]]) -> list[QueueItem]:
    """An item for each group of a message and its copies."""
    verdicts = engine.score([group[0].message() for group in groups], among=scope.allowed)
    return [
        QueueItem(
            id=first.id,
            time=moment(first.time),
            subject=_document(first).subject,
            excerpt=_excerpt(first),
            audit=first.audit,
            verdict=verdict,
            copies=[Copy(c.id, _excerpt(c), c.tenant, c.version or None) for c in copies[:MAX_COPIES]],
            tenant=first.tenant,
            version=first.version or None,
            held_until=held_until(engine, first),
        )
        for (first, *copies), verdict in zip(groups, verdicts, strict=True)
    ]


def wave_item(
    engine: Engine, scope: Scope, wave: HeldWave, copies: Sequence[Remembered], disputed: Iterable[Disputed]
) -> QueueItem:
    """A label decides the copies that share its tenant and its links, so the first of each kind needs one."""
    links = map(tuple, hash_together(list(map(_document, copies))).outlines[:, :WORDS].tolist())
    firsts: dict[tuple[str | None, object], Remembered] = {}
    for seen, own in zip(copies, links, strict=True):
        firsts.setdefault((seen.tenant, own), seen)
    [item] = items_of(engine, scope, [list(firsts.values())])
    # If links differ, the wave's copies that were not read may have yet others, and so are not counted.
    item.held = len(copies) if len({own for _, own in firsts}) > 1 else wave.copies
    return _with_reports(item, [one for one in disputed if one.wave == wave.id])


def disputed_items(
    engine: Engine, scope: Scope, disputed: Sequence[Disputed], texts: Mapping[int, Remembered]
) -> list[QueueItem]:
    """Near-copies are not grouped here, or a stranger could choose which messages share a label."""
    for one in disputed:  # on Kafka, a message that was not held may be remembered without its text
        texts[one.number].document = texts[one.number].document or one.reports[0].document
    items = items_of(engine, scope, [[texts[one.number]] for one in disputed])
    return [_with_reports(item, [one]) for item, one in zip(items, disputed, strict=True)]


def _with_reports(item: QueueItem, disputed: Sequence[Disputed]) -> QueueItem:
    reporters = {name for one in disputed for name in one.reporters}
    return replace(item, reporters=len(reporters), appeal=any(one.appeal for one in disputed))


def held_until(engine: Engine, seen: Remembered) -> datetime | None:
    return moment(seen.held + engine.hold) if seen.action == "review" and seen.held else None


def _document(seen: Remembered) -> Document:
    return cast(Document, seen.document)  # the queries leave out those without one


def _excerpt(seen: Remembered) -> str:
    return replace(_document(seen), subject="").excerpt()


def group_near_copies(messages: Sequence[Remembered]) -> list[list[Remembered]]:
    """Group each message with the later ones that resemble it, until there are `MAX_ITEMS` groups."""
    documents = list(map(_document, messages))
    sketches = hash_together(documents).sketches.tobytes()
    free = np.ones(len(messages), bool)
    groups: list[list[Remembered]] = []
    for first, document in enumerate(documents):
        if free[first] and len(groups) < MAX_ITEMS:
            free[first] = False
            found = similar(
                document, sketches, documents.__getitem__, at_least=_ALIKE, misses=_MISSES, among=free
            )
            # Rows of a table that differ in one column may well differ in their label, as may tenants.
            like = (document.features, messages[first].tenant)
            copies = sorted(at for at, _ in found if (documents[at].features, messages[at].tenant) == like)
            free[copies] = False
            groups.append([messages[index] for index in (first, *copies)])
    return groups
