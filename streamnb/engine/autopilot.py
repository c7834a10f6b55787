"""One process's autopilot: its policy, its choice of labels, and what it keeps across restarts."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from itertools import islice

import msgspec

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
from streamnb.storage.recent import Fetch, Remembered
from streamnb.storage.tables import Tables
from streamnb.storage.waves import MAX_WAVES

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
        self._waiting: deque[tuple[Remembered, str]] = deque(maxlen=_MOST_WAITING)
        self._new_waves: deque[str] = deque(maxlen=MAX_WAVES)
        self._waves: set[str] = set()
        self._alarms: list[str] = []
        self._seen, self.round = 0, 1
        """How many more messages it is to see before its labels are taught."""

    def observe(self, messages: Sequence[Remembered]) -> bool:
        """Choose labels for these scored messages. Returns whether a round has ended."""
        labels = self._store.state.heard(self._store.state.progress)
        with self._lock:
            for seen in messages:
                if seen.wave and seen.wave not in self._waves:
                    if len(self._waves) >= MAX_WAVES:
                        self._waves.clear()
                    self._waves.add(seen.wave)
                    self._new_waves.append(seen.wave)
                elif seen.by_model:
                    label = self._tutor.label(
                        (seen.id, seen.tenant), seen.score, seen.action, seen.audit, labels
                    )
                    if label == "ham" or (label and not seen.known):
                        self._waiting.append((seen, label))
            self._seen += len(messages)
            self.round -= len(messages)
            if ended := self.round <= 0:
                self.round = min(1 + self._seen // _ROUNDS, _LONGEST_ROUND)
                self._announce()
        return ended

    def mirror(self, scores: Sequence[float]) -> None:
        """Draw the thresholds from other processes' scores, so that a Kafka labeler can show them."""
        with self._store.state.held(writer=False):
            for score in scores[-WINDOW:]:
                self.pilot.see(score)

    def heed(self, rows: Sequence[Row]) -> None:
        """These labels have taught something."""
        with self._lock:
            for row in (row for row in rows if not row.auto):
                self._tutor.told((row.id, row.tenant), row.label)
                self._announce()
                if not row.report:
                    self.pilot.moderated()

    def _announce(self) -> None:
        if (alarms := self._tutor.alarms()) != self._alarms:
            for alarm in alarms:
                if alarm not in self._alarms:
                    _log.warning("autopilot alarm: %s", alarm)
            if not alarms:
                _log.info("the autopilot's alarms have ended")
            self._alarms = alarms

    @property
    def waiting(self) -> bool:
        return bool(self._waiting or self._new_waves)

    def discard(self) -> None:
        """Drop the messages that it has chosen so far."""
        with self._lock:
            self._waiting.clear()

    def take(
        self, tables: Tables, fetch: Fetch | None = None, limit: int = _MOST_WAITING
    ) -> list[Label | Lapse]:
        """The labels that it has chosen, for those messages that are still remembered as they were.

        Those past the limit are dropped. A message that a parked label waits for gets that one instead.
        The first copies of a wave passed for ordinary messages, so its ham labels on those are taken back.
        """
        with self._lock:
            chosen = {(seen.id, seen.tenant, seen.version): label for seen, label in self._waiting}
            waves = list(self._new_waves)
            self._waiting.clear()
            self._new_waves.clear()
        early = [position for wave in waves for position in tables.waves.taught_as_ham(wave, AUTOPILOT)]
        ids = {id for id, _, _ in islice(chosen, limit) if id not in self._store.awaited}
        found = tables.recent.at([number for _, _, number in tables.recent.having("id", ids)])[::-1]
        found = [seen for seen in found if (seen.id, seen.tenant, seen.version) in chosen and not seen.wave]
        if fetch:
            fetch(found)
        labels: list[Label | Lapse] = [
            Label(
                id=s.id, label=chosen[s.id, s.tenant, s.version], source=AUTOPILOT, time=s.time, auto=True
            ).about(s.document, s.version or None, s.tenant, s.sent)
            for s in found
            if s.document
        ]
        return [Lapse(before=0, positions=early), *labels] if early else labels

    def kept(self) -> Kept:
        settings, own = self._settings, self._store.state.committed.own
        low, high = map(probability, self.pilot.thresholds)
        labels = {label: own.get(label, 0) for label in SPAM_CLASSES}
        status = AutopilotStatus(
            low, high, settings.review_share, settings.ham_cost, labels, self._tutor.alarms()
        )
        return Kept(status, self.pilot.line.scores.tolist(), self._tutor.checks)
