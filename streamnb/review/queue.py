"""What a moderator is shown: the queue of messages that need a label."""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, islice, product, zip_longest
from typing import TypeVar, cast

import msgspec
import numpy as np
from msgspec.structs import replace

from streamnb.data.answers import Verdict
from streamnb.data.document import Document
from streamnb.data.status import Status
from streamnb.engine.engine import Engine
from streamnb.features.similarity import similar
from streamnb.features.sketch import WORDS, hash_together
from streamnb.intake.clock import moment
from streamnb.ledger.ranks import moderates
from streamnb.review.scope import EVERYTHING, Scope
from streamnb.review.workload import reviews_left
from streamnb.storage.recent import Remembered
from streamnb.storage.review_queries import Backlog, Current, Disputed, HeldWave, ReviewQueries

MAX_ITEMS = 200
CANDIDATES = 2000
"""How many of the least confident messages are folded and ranked."""
MAX_COUNTED = 10_000
MAX_REPORTS = 10_000
"""How many of the latest standing reports are read."""
MAX_COPIES = 499
"""What one key press may label besides the message on show. The other copies come up afterwards."""
AUDIT_EVERY = 5
_ROUND_WAVES, _ROUND_OTHERS = 5, 20
"""What the machine reviewer takes at one look, so that waves cannot keep it from the rest."""

_T = TypeVar("_T")

_ALIKE = 0.6
"""Near-copies share this much of their text: a short one keeps it when a name and a number change."""
_COMPARISONS = 3 * CANDIDATES // MAX_ITEMS
"""The most messages that are compared with a group's first and found to differ. Without a limit, texts
from one template would cost a comparison for each pair."""


class Named(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message as the queue listed it. A field that is left out matches any."""

    id: str
    tenant: str | None = None
    version: str | None = None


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


_Present = Callable[[Sequence[Sequence[Remembered]]], list[QueueItem]]
"""Makes an item of each message with its copies."""


class Queue(msgspec.Struct, tag_field="type", tag="queue"):
    """What to label next."""

    items: list[QueueItem]
    """Held waves first. Then a reported message, an appeal and an uncertain message in turn, with an audit
    message at every fifth place. Last come accepted messages that only one user has reported."""
    uncertain: int
    """How many messages wait, counted up to 10,000. A wave counts as one."""
    waves: int
    """How many of those are waves."""
    reported: int
    """How many of those are there for a report of spam or an appeal."""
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
    reviews_left: int | None
    """How many of today's reviews are left, if there is a number of reviews a day."""
    claimed: int = 0
    """How many messages other desks have on show."""
    lost: list[str | Named] = []
    """Those of `claim` that another desk has, or that have been labelled, edited or deleted by now."""


class _Waiting:
    """What is in the queue. The page and the metrics both take their counts from this."""

    def __init__(self, queries: ReviewQueries) -> None:
        # The report of a mailbox's owner is a moderator's word, and has decided its message.
        self.disputed = [one for one in queries.disputed(MAX_REPORTS) if not any(map(moderates, one.reports))]
        # A held wave stays one item, whatever is reported of its copies.
        self.reported = {one.number: one for one in self.disputed if one.wave is None}
        self.audits = {n: audit for n, audit in queries.open_audits().items() if n not in self.reported}
        first_reports = [min(row.time for row in one.reports) for one in self.reported.values()]
        self.by_kind = {
            "wave": queries.count_held_waves(),
            "reported": Backlog(len(self.reported), min(first_reports, default=None)),
            "uncertain": queries.count_uncertain(MAX_COUNTED, self.reported),
            "audit": Backlog(len(self.audits), min((one.time for one in self.audits.values()), default=None)),
        }


def queue(
    engine: Engine, limit: int, scope: Scope = EVERYTHING, without: Sequence[str | Named] = ()
) -> Queue:
    """Anybody can report and appeal, so each kind of item takes turns, and no flood buries another kind.

    The messages in `without` are left out of the items, but not of the counts.
    """
    present = partial(_items, engine, scope)
    with engine.query(current=True) as tables:
        queries = ReviewQueries(tables.connection, scope.tenants)
        hidden = {one.number for meant in _meant(queries, without if limit else ()) for one in meant}
        waiting = _Waiting(queries)
        alone, sample = waiting.reported, waiting.audits
        kinds = [kind[:limit] for kind in _by_kind(one for one in alone.values() if one.number not in hidden)]
        texts = {seen.number: seen for seen in tables.recent.at([one.number for one in chain(*kinds)])}
        candidates = queries.uncertain(CANDIDATES if limit else 0, hidden | alone.keys())
        offered = [wave for wave in queries.held_waves() if wave.first not in hidden][:limit]
        groups = [queries.held_copies(wave.id, MAX_COPIES + 1) for wave in offered]
        # An order that is blind to verdict and time makes any first few of them a fair sample.
        first = sorted(sample.keys() - hidden, key=lambda n: zlib.crc32(sample[n].id.encode()))[:limit]
        drawn = [tables.recent.at([number]) for number in first]
    waves = [
        _marked(_wave_item(present, wave, copies), [one for one in waiting.disputed if one.wave == wave.id])
        for wave, copies in zip(offered, groups, strict=True)
    ]
    reported, appeals, doubted = (_disputed_items(present, kind, texts) for kind in kinds)
    uncertain = present(_fold(candidates))
    uncertain.sort(key=lambda item: _confidence(item.verdict))
    rounds = _with_audits(_in_turn(reported, appeals, uncertain), present(drawn))
    items = [*waves, *rounds, *doubted][:limit]
    status = _status(engine, scope)
    model = (status.labels, status.settings.multiclass, status.reason, status.autopilot is not None)
    depth = {kind: backlog.items for kind, backlog in waiting.by_kind.items()}
    counts = (sum(depth.values()) - depth["audit"], depth["wave"], depth["reported"], depth["audit"])
    everyones = status.autopilot.reviews_per_day if status.autopilot and not scope.limited else None
    left = reviews_left(engine, scope.tenants, everyones) if status.autopilot else None
    return Queue(items, *counts, *model, status.remembered, left)


def _status(engine: Engine, scope: Scope) -> Status:
    """With no count of a tenant that is not allowed."""
    status = engine.status(digest=False)
    if scope.limited:
        with engine.query() as tables:
            own = ReviewQueries(tables.connection, scope.allowed)
            status.labels = dict.fromkeys(status.labels, 0) | own.count_standing()
            status.remembered, status.reason = (
                own.count_remembered(),
                status.reason and "it needs more labels",
            )
    return status


def backlogs(engine: Engine) -> dict[str, Backlog]:
    """The queue of all tenants, by kind. It reads only what is saved, so that it waits for no writer."""
    with engine.query() as tables:
        return _Waiting(ReviewQueries(tables.connection)).by_kind


def for_reviewer(
    engine: Engine, without: Collection[int], without_waves: Collection[str | None]
) -> list[list[Remembered]]:
    """The first items that the machine reviewer can decide, in the same order, each with its copies.

    Those are the held ones: it must not label an accepted message because a stranger has reported it.
    """
    with engine.query(current=True) as tables:
        queries = ReviewQueries(tables.connection)
        held = (wave.id for wave in queries.held_waves() if wave.id not in without_waves)
        copies = (queries.unanswered(MAX_COPIES + 1, without, wave) for wave in held)
        waves = list(islice(filter(None, copies), _ROUND_WAVES))
        audits = [[seen] for seen in queries.unanswered(_ROUND_OTHERS, without, audit=True)]
        candidates = queries.unanswered(MAX_COPIES + 1, without)
    groups = _fold(candidates)
    verdicts = engine.score([group[0].message() for group in groups])
    ranked = sorted(zip(verdicts, groups, strict=True), key=lambda pair: _confidence(pair[0]))
    return waves + _with_audits([group for _, group in ranked], audits)[:_ROUND_OTHERS]


def _confidence(verdict: Verdict) -> float:
    return max(verdict.probabilities.values(), default=0.0)


def _with_audits(items: Sequence[_T], audits: Sequence[_T]) -> list[_T]:
    run = AUDIT_EVERY - 1
    return _in_turn(*(items[start::run] for start in range(run)), audits)


def _in_turn(*kinds: Sequence[_T]) -> list[_T]:
    return [item for item in chain(*zip_longest(*kinds)) if item is not None]


def _by_kind(disputed: Iterable[Disputed]) -> tuple[list[Disputed], list[Disputed], list[Disputed]]:
    """Reported messages, appeals, and accepted messages with one reporter, each in the order of the queue.

    Reports that count hold their message. So one that is still accepted has too few reporters for what the
    model makes of it, or reporters whom moderators have overruled.
    """
    reported, appeals, doubted = [], [], []
    for one in disputed:
        if one.action == "reject" or not one.reporters:
            appeals.append(one)
        elif one.action == "accept" and len(one.reporters) == 1:
            doubted.append(one)
        else:
            reported.append(one)
    reported.sort(key=lambda one: (one.action == "accept", -len(one.reporters)))
    appeals.sort(key=lambda one: one.score)
    doubted.sort(key=lambda one: -one.score)
    return reported, appeals, doubted


def _wave_item(present: _Present, wave: HeldWave, copies: Sequence[Remembered]) -> QueueItem:
    """A label decides the copies that have its tenant and its links, so the first of each kind needs one.
    If the links differ, nothing is promised of the copies that were not read."""
    places = map(tuple, hash_together(list(map(_document, copies))).outlines[:, :WORDS].tolist())
    firsts: dict[tuple[str | None, object], Remembered] = {}
    for seen, place in zip(copies, places, strict=True):
        firsts.setdefault((seen.tenant, place), seen)
    [item] = present([list(firsts.values())])
    return replace(item, held=len(copies) if len({place for _, place in firsts}) > 1 else wave.copies)


def _disputed_items(
    present: _Present, disputed: Sequence[Disputed], texts: Mapping[int, Remembered]
) -> list[QueueItem]:
    """They are not folded, or a stranger could choose which messages share a moderator's label."""
    for one in disputed:  # on Kafka, a message that was not held may be remembered without its text
        texts[one.number].document = texts[one.number].document or one.reports[0].document
    items = present([[texts[one.number]] for one in disputed])
    return [_marked(item, [one]) for item, one in zip(items, disputed, strict=True)]


def _marked(item: QueueItem, disputed: Sequence[Disputed]) -> QueueItem:
    reporters = {name for one in disputed for name in one.reporters}
    return replace(item, reporters=len(reporters), appeal=any(one.appeal for one in disputed))


def find(
    engine: Engine, names: Sequence[str | Named], scope: Scope
) -> tuple[list[set[Named]], list[str | Named]]:
    """The messages that each name means, and the names under which nothing waits for a label any more.

    A bare id that is unknown here is not among those.
    """
    with engine.query(current=bool(names)) as tables:
        found = _meant(ReviewQueries(tables.connection, scope.tenants), names)
    done = [
        name
        for name, meant in zip(names, found, strict=True)
        if all(one.settled for one in meant) and (meant or isinstance(name, Named))
    ]
    return [{Named(one.id, one.tenant, one.version) for one in meant} for meant in found], done


def _meant(queries: ReviewQueries, names: Sequence[str | Named]) -> list[list[Current]]:
    named = [Named(name) if isinstance(name, str) else name for name in names]
    under: dict[Named, list[Current]] = {}
    for one in queries.current({name.id for name in named}):
        for tenant, version in product({None, one.tenant}, {None, one.version}):
            under.setdefault(Named(one.id, tenant, version), []).append(one)
    return [under.get(name, []) for name in named]


def held_until(engine: Engine, seen: Remembered) -> datetime | None:
    return moment(seen.held + engine.hold) if seen.action == "review" and seen.held else None


def _document(seen: Remembered) -> Document:
    return cast(Document, seen.document)  # the queries leave out those without one


def _excerpt(document: Document) -> str:
    return replace(document, subject="").excerpt()


def _items(engine: Engine, scope: Scope, groups: Sequence[Sequence[Remembered]]) -> list[QueueItem]:
    verdicts = engine.score([group[0].message() for group in groups], among=scope.allowed)
    items = []
    for (first, *others), verdict in zip(groups, verdicts, strict=True):
        document = _document(first)
        copies = [
            Copy(o.id, _excerpt(_document(o)), o.tenant, o.version or None) for o in others[:MAX_COPIES]
        ]
        shown = moment(first.time), document.subject, _excerpt(document)
        about = first.tenant, first.version or None, held_until(engine, first)
        items.append(QueueItem(first.id, *shown, first.audit, verdict, copies, *about))
    return items


def _fold(messages: Sequence[Remembered]) -> list[list[Remembered]]:
    """Group each message with the later ones that resemble it, until there are `MAX_ITEMS` groups."""
    documents = list(map(_document, messages))
    sketches = hash_together(documents).sketches.tobytes()
    free = np.ones(len(messages), bool)
    groups: list[list[Remembered]] = []
    for first, document in enumerate(documents):
        if free[first] and len(groups) < MAX_ITEMS:
            free[first] = False
            found = similar(
                document, sketches, documents.__getitem__, at_least=_ALIKE, misses=_COMPARISONS, among=free
            )
            # Rows of a table that differ in one column may well differ in their label, as may tenants.
            like = (document.features, messages[first].tenant)
            copies = sorted(at for at, _ in found if (documents[at].features, messages[at].tenant) == like)
            free[copies] = False
            groups.append([messages[index] for index in (first, *copies)])
    return groups
