"""One process's autopilot: its policy, its choice of labels, and what it keeps across restarts."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec

from streamnb.engine import clock
from streamnb.engine.store import Store
from streamnb.ledger.entries import AUTOPILOT, Label, Lapse
from streamnb.models.base import SPAM_CLASSES
from streamnb.models.odds import probability
from streamnb.policy.line import WINDOW
from streamnb.policy.pilot import Pilot
from streamnb.policy.tutor import Checks, Tutor
from streamnb.records import AutopilotStatus
from streamnb.settings import Settings
from streamnb.storage.ledger import Row
from streamnb.storage.recent import Sighting
from streamnb.storage.tables import Tables

_log = logging.getLogger("streamnb")
_MOST_WAITING = 2000
_LONGEST_ROUND, _ROUNDS = 1000, 64
"""A stream is taught after every so many messages: one in `_ROUNDS` of those so far, since early labels
matter most and small batches cost most. It goes by count, so that a replay gives the same answers."""


class Kept(msgspec.Struct):
    status: AutopilotStatus
    scores: list[float]
    checks: Checks


def kept_in(tables: Tables) -> Kept | None:
    return tables.meta.read("autopilot", Kept) if tables.meta.get("autopilot") else None


class Autopilot:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        with store.database.reading() as tables:
            kept = kept_in(tables)
        scores = kept.scores if kept else []
        self.pilot = Pilot(settings.review_share, settings.ham_cost, scores)
        """Use it only while holding the layers."""
        self._tutor = Tutor(settings.ham_cost, scores, kept.checks if kept else None)
        self._lock = threading.Lock()
        self._waiting: deque[tuple[str, str, float]] = deque(maxlen=_MOST_WAITING)
        self._alarms: list[str] = []
        self._seen, self.round = 0, 1
        """How many more messages it is to see before its labels are taught."""

    def observe(self, sightings: Sequence[Sighting]) -> bool:
        """Choose labels for these scored messages. Returns whether a round has ended."""
        labels = self._store.state.progress.labels
        with self._lock:
            for seen in sightings:
                if seen.by_model and (
                    label := self._tutor.label(seen.id, seen.score, seen.action, seen.audit, labels)
                ):
                    self._waiting.append((seen.id, label, seen.score))
            self._seen += len(sightings)
            self.round -= len(sightings)
            if ended := self.round <= 0:
                self.round = min(1 + self._seen // _ROUNDS, _LONGEST_ROUND)
                self._announce()
        return ended

    def mirror(self, scores: Sequence[float]) -> None:
        """Draw the thresholds from other processes' scores, so that a Kafka labeler can show them."""
        with self._store.state.held(writer=False):
            for score in scores[-WINDOW:]:
                self.pilot.see(score)

    def heed(self, row: Row) -> None:
        """A label has taught something."""
        if not row.auto:
            with self._lock:
                self._tutor.told(row.id, row.label)
                self._announce()
            if not row.report:
                self.pilot.moderated()

    def _announce(self) -> None:
        if (alarms := self._tutor.alarms()) != self._alarms:
            for alarm in alarms:
                if alarm not in self._alarms:
                    _log.warning("autopilot alarm: %s", alarm)
            if not alarms:
                _log.info("autopilot learns from all traffic again")
            self._alarms = alarms

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def take(self, recall: Callable[[Collection[str]], Mapping[str, Sighting]]) -> list[Label]:
        """The labels that it has chosen, for those messages that are still remembered as they were."""
        with self._lock:
            chosen = list(self._waiting)
            self._waiting.clear()
        found = recall({id for id, _, _ in chosen})
        return [
            Label(id=id, label=label, source=AUTOPILOT, time=seen.time, auto=True).about(
                seen.document, seen.tenant, seen.sent
            )
            for id, label, score in chosen
            if (seen := found.get(id)) and seen.document and seen.score == score
        ]

    def kept(self) -> Kept:
        settings, own = self._settings, self._store.state.committed.own
        low, high = map(probability, self.pilot.thresholds)
        labels = {label: own.get(label, 0) for label in SPAM_CLASSES}
        status = AutopilotStatus(
            low, high, settings.review_share, settings.ham_cost, labels, self._tutor.alarms()
        )
        return Kept(status, self.pilot.line.scores.tolist(), self._tutor.checks)


def due_lapse(store: Store, settings: Settings) -> Lapse | None:
    """The entry that drops the autopilot's labels whose messages are no longer remembered, if any."""
    if not any(store.state.committed.own.values()):
        return None
    now = clock.now()
    with store.database.reading() as tables:
        oldest, dropped_before = (
            tables.ledger.oldest_time(AUTOPILOT),
            tables.recent.horizon(settings.remember),
        )
    before = (
        max(now - round(settings.remember_days * 86_400_000), dropped_before) if settings.remember else now
    )
    return Lapse(before=before) if oldest is not None and oldest < before else None
