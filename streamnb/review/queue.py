"""The review queue: which messages need a label, and in what order."""

import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeVar

import msgspec

from streamnb.data.answers import Verdict
from streamnb.data.status import Status
from streamnb.engine.engine import Engine
from streamnb.ledger.ranks import moderates
from streamnb.review.claims import Named, meant_by
from streamnb.review.queue_items import (
    MAX_COPIES,
    QueueItem,
    disputed_items,
    group_near_copies,
    items_of,
    wave_item,
)
from streamnb.review.scope import EVERYTHING, Scope
from streamnb.review.workload import reviews_left
from streamnb.storage.label_queries import LabelQueries
from streamnb.storage.queue_queries import Backlog, Disputed, QueueQueries
from streamnb.storage.remembered import Remembered

CANDIDATES = 2000
"""How many of the least confident messages are grouped and ranked."""
MAX_COUNTED = 10_000
MAX_REPORTS = 10_000
"""How many of the latest standing reports are read."""
AUDIT_EVERY = 5
_ROUND_WAVES, _ROUND_OTHERS = 5, 20
"""What the machine reviewer takes at one look, so that waves cannot keep it from the rest."""

_T = TypeVar("_T")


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

    def __init__(self, queries: QueueQueries) -> None:
        # The report of a mailbox's owner is a moderator's label, and has decided its message.
        self.disputed = [one for one in queries.disputed(MAX_REPORTS) if not any(map(moderates, one.reports))]
        # A held wave stays one item, whatever is reported of its copies.
        self.reported = {one.number: one for one in self.disputed if one.wave is None}
        audits = [audit for audit in queries.open_audits() if audit[0] not in self.reported]
        self.audit_ids = {number: id for number, id, _ in audits}
        first_reports = [min(row.time for row in one.reports) for one in self.reported.values()]
        self.by_kind = {
            "wave": queries.count_held_waves(),
            "reported": Backlog(len(self.reported), min(first_reports, default=None)),
            "uncertain": queries.count_uncertain(MAX_COUNTED, self.reported),
            "audit": Backlog(len(audits), min((time for _, _, time in audits), default=None)),
        }


def queue(
    engine: Engine, limit: int, scope: Scope = EVERYTHING, without: Sequence[str | Named] = ()
) -> Queue:
    """Anybody can report and appeal, so each kind of item takes turns, and no flood buries another kind.

    The messages in `without` are left out of the items, but not of the counts.
    """
    with engine.query(current=True) as tables:
        queries = QueueQueries(tables.connection, scope.tenants)
        hidden = {one.number for meant in meant_by(queries, without if limit else ()) for one in meant}
        waiting = _Waiting(queries)
        disputed = (one for one in waiting.reported.values() if one.number not in hidden)
        kinds = [kind[:limit] for kind in _by_kind(disputed)]
        texts = {seen.number: seen for seen in tables.recent.at([one.number for one in chain(*kinds)])}
        candidates = queries.held(CANDIDATES if limit else 0, hidden | waiting.reported.keys())
        waves = [wave for wave in queries.held_waves() if wave.first not in hidden][:limit]
        copies = {wave: queries.held_copies(wave.id, MAX_COPIES + 1) for wave in waves}
        # An order that is blind to verdict and time makes any first few audit messages a fair sample.
        ids = waiting.audit_ids
        shuffled = sorted(ids.keys() - hidden, key=lambda number: zlib.crc32(ids[number].encode()))
        audits = [tables.recent.at([number]) for number in shuffled[:limit]]
    first = [wave_item(engine, scope, wave, copies[wave], waiting.disputed) for wave in waves]
    reported, appeals, last = (disputed_items(engine, scope, kind, texts) for kind in kinds)
    uncertain = items_of(engine, scope, group_near_copies(candidates))
    uncertain.sort(key=lambda item: _confidence(item.verdict))
    middle = _with_audits(_in_turn(reported, appeals, uncertain), items_of(engine, scope, audits))
    depth = {kind: backlog.items for kind, backlog in waiting.by_kind.items()}
    status = _status(engine, scope)
    everyones = status.autopilot.reviews_per_day if status.autopilot and not scope.limited else None
    return Queue(
        items=[*first, *middle, *last][:limit],
        uncertain=sum(depth.values()) - depth["audit"],
        waves=depth["wave"],
        reported=depth["reported"],
        audits=depth["audit"],
        labels=status.labels,
        multiclass=status.settings.multiclass,
        unready=status.reason,
        autopilot=status.autopilot is not None,
        remembered=status.remembered,
        reviews_left=reviews_left(engine, scope.tenants, everyones) if status.autopilot else None,
    )


def _status(engine: Engine, scope: Scope) -> Status:
    """With no count of a tenant that is not allowed."""
    status = engine.status(digest=False)
    if scope.limited:
        with engine.query() as tables:
            own = LabelQueries(tables.connection, scope.allowed).count_standing()
            status.remembered = QueueQueries(tables.connection, scope.allowed).count_remembered()
        status.labels = dict.fromkeys(status.labels, 0) | own
        status.reason = status.reason and "it needs more labels"
    return status


def backlogs(engine: Engine) -> dict[str, Backlog]:
    """The queue of all tenants, by kind. It reads only what is saved, so that it waits for no writer."""
    with engine.query() as tables:
        return _Waiting(QueueQueries(tables.connection)).by_kind


def for_reviewer(
    engine: Engine, without: Collection[int], without_waves: Collection[str | None]
) -> list[list[Remembered]]:
    """The first items that the machine reviewer can decide, in the same order, each with its copies.

    Those are the held ones: it must not label an accepted message because a stranger has reported it.
    """
    with engine.query(current=True) as tables:
        queries = QueueQueries(tables.connection)

        def held(limit: int, wave: str | None = None, audit: bool = False) -> list[Remembered]:
            # An answer names its version, and an earlier release's verdict on Kafka has none.
            return [seen for seen in queries.held(limit, without, wave, audit) if seen.version]

        copies = (held(MAX_COPIES + 1, w.id) for w in queries.held_waves() if w.id not in without_waves)
        waves = list(islice(filter(None, copies), _ROUND_WAVES))
        audits = [[seen] for seen in held(_ROUND_OTHERS, audit=True)]
        candidates = held(MAX_COPIES + 1)
    groups = group_near_copies(candidates)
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
