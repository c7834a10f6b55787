"""One process's autopilot: its policy, its choice of labels, and what it keeps across restarts."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from copy import copy
from itertools import islice

import msgspec

from streamnb.data.durations import HOUR
from streamnb.data.settings import Settings
from streamnb.data.status import AutopilotStatus
from streamnb.engine.scoring import labels_in
from streamnb.engine.store import Store
from streamnb.intake import clock
from streamnb.layers.teaching import Teaching
from streamnb.ledger.entries import AUTOPILOT, Label, Lapse
from streamnb.ledger.ranks import moderates
from streamnb.models.interface import SPAM_CLASSES
from streamnb.models.odds import probability
from streamnb.policy.adaptive_thresholds import AdaptiveThresholds, Terms
from streamnb.policy.budget import Allowance, Saved
from streamnb.policy.line import WINDOW, Check, Line
from streamnb.policy.mailboxes import Mailboxes
from streamnb.policy.pseudo_labels import Labels, PseudoLabeler
from streamnb.policy.rulebook import Rulebook
from streamnb.policy.thresholds import Thresholds
from streamnb.storage.ledger_rows import Row, Scored
from streamnb.storage.remembered import Fetch, Remembered
from streamnb.storage.tables import Tables
from streamnb.storage.wave_rows import MAX_WAVES

_log = logging.getLogger("streamnb")
_MOST_WAITING = 2000
_LONGEST_ROUND, _ROUNDS = 1000, 32
"""A stream is taught after every so many messages: one in `_ROUNDS` of those so far, since early labels
matter most and small batches cost most. It goes by count, so that a replay gives the same answers."""
_STALE = HOUR
"""An appeal spends a review, unless it is older than this: then the process that ran before paid for it."""


class Kept(msgspec.Struct):
    """What the autopilot keeps in the file, for its next start and for `status`."""

    status: AutopilotStatus
    scores: list[float]
    evidence: list[Check] = []
    budget: Saved | None = None
    spam_share: float | None = None


def kept_in(tables: Tables) -> Kept | None:
    return tables.meta.read("autopilot", Kept) if tables.meta.get("autopilot") else None


def last_used(store: Store) -> "Autopilot | None":
    """For a process without one: the autopilot that the file was last used with, if any."""
    with store.database.reading() as tables:
        if (kept := kept_in(tables)) is None:
            return None
    was = kept.status
    share = min(was.review_share, 1)
    return Autopilot(
        store, Settings(review_share=share, reviews_per_day=was.reviews_per_day, ham_cost=was.ham_cost)
    )


class Autopilot:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._fixed = store, Thresholds(settings, False)
        with store.database.reading() as tables:
            kept = kept_in(tables)
        line = Line(kept.scores if kept else (), kept.evidence if kept else (), self._labels().given_spam)
        allowance = Allowance(settings.review_share, settings.reviews_per_day)
        mailboxes = Mailboxes(kept.spam_share if kept else None)
        self.adaptive = AdaptiveThresholds(
            allowance, settings.ham_cost, line, mailboxes, kept.budget if kept else None
        )
        """Use it only while holding the layers."""
        self._pseudo_labeler = PseudoLabeler()
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Remembered, str]] = deque(maxlen=_MOST_WAITING)
        self._waiting_spam = 0
        self._new_waves: deque[str] = deque(maxlen=MAX_WAVES)
        self._waves: set[str] = set()
        self._alarms: list[str] = []
        self._seen, self.round = 0, 1
        """How many more messages it is to see before its labels are taught."""
        self.recheck()

    def _labels(self) -> Labels:
        return labels_in(self._store.state, self._store.state.progress)

    def _terms(self, tenant: str | None = None, live: bool = False) -> Terms:
        book = Rulebook(self._store.state.committed_rules)
        return self.adaptive.terms(book.thresholds(tenant), book.budget(tenant), live=live)

    def observe(self, messages: Sequence[Remembered]) -> bool:
        """Choose labels for these scored messages. Returns whether a round has ended."""
        labels, mailboxes = self._labels(), self.adaptive.mailboxes
        with self._lock:
            for seen in messages:
                if seen.wave and seen.wave not in self._waves:
                    if len(self._waves) >= MAX_WAVES:
                        self._waves.clear()
                    self._waves.add(seen.wave)
                    self._new_waves.append(seen.wave)
                label = seen.readings[0].guess if seen.readings else None
                label = label if label and seen.by_model else None
                if (
                    self._pseudo_labeler.admits(label, labels, self._waiting_spam, mailboxes.spam_share)
                    and label
                ):
                    self._waiting.append((seen, label))
                    self._waiting_spam += label == "spam"
            self._seen += len(messages)
            self.round -= len(messages)
            if ended := self.round <= 0:
                self.round = min(1 + self._seen // _ROUNDS, _LONGEST_ROUND)
        return ended

    def mirror(self, scores: Sequence[float]) -> None:
        """Draw the thresholds from other processes' scores, so that a Kafka labeler can show them."""
        with self._store.state.held(writer=False):
            labels = self._labels()
            for score in scores[-WINDOW:]:
                self.adaptive.see(score, labels)

    def note_labels(self, teaching: Teaching) -> None:
        """Move the line and the budget by what people have said of verdicts. The caller holds the layers."""
        line, before = self.adaptive.line, self.adaptive.line.checks
        for kind, row, earlier in teaching.changes:
            if kind == "added" and not row.report and row.source != AUTOPILOT:
                self.adaptive.unanswered = 0
            if (verdict := row.scored) is None:
                continue
            if kind != "added":
                line.checks = [check for check in line.checks if check.position != row.position]
                continue
            self._note_report(row, verdict, first=not earlier)
            asked = verdict.action == "review" and not row.report
            checks_line = row.position in teaching.firm and (asked or verdict.action == "reject")
            if checks_line and verdict.score is not None:
                line.add(row.position, verdict.score, row.label == "spam", asked)
        if line.checks is not before:
            self._settle()

    def _note_report(self, row: Row, verdict: Scored, *, first: bool) -> None:
        """An owner's move shows that a mailbox is watched. A stranger's `first` appeal will take a review."""
        if not row.report:
            return
        rejected, in_chat = verdict.action == "reject", row.document.sender and not row.document.headers
        if moderates(row):
            if not in_chat:
                self.adaptive.mailboxes.moved(row.tenant, row.label == "spam", rejected)
        elif first and rejected and row.label == "ham":
            budget = self._terms(row.tenant, live=True).budget
            if budget.allowance.per_day is not None and row.time > clock.now() - _STALE:
                budget.spend(self.adaptive.part)

    def recheck(self) -> None:
        """Forget the checks whose labels a long job, or another process, has taken back."""
        line = self.adaptive.line
        with self._store.database.reading() as tables:
            present = tables.ledger.present(check.position for check in line.checks)
        with self._store.state.held(writer=False):
            line.checks = [check for check in line.checks if check.position in present]
            self.adaptive.settle()
            self._alarms = self._alarms and line.alarms()

    def _settle(self) -> None:
        self.adaptive.settle()
        if (alarms := self.adaptive.line.alarms()) != self._alarms:
            for alarm in alarms:
                _log.warning("autopilot alarm: %s", alarm)
            if not alarms:
                _log.info("the autopilot's alarm has ended")
            self._alarms = alarms

    @property
    def waiting(self) -> bool:
        return bool(self._waiting or self._new_waves)

    def discard(self) -> None:
        """Drop the messages that it has chosen so far."""
        with self._lock:
            self._waiting.clear()
            self._waiting_spam = 0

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
            self._waiting_spam = 0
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

    @property
    def thresholds(self) -> tuple[float, float]:
        """As log-odds, at the ham cost and the budget that hold for all tenants."""
        return self.adaptive.thresholds(self._terms())

    def kept(self) -> Kept:
        line, state = self.adaptive.line, self._store.state
        ham_cost, budget = terms = self._terms()
        low, high = map(probability, self.adaptive.thresholds(terms))
        if (rule := Rulebook(state.committed_rules).thresholds(None)) and not rule.ham_cost:
            low, high = self._fixed.by_rules(rule)
        labels = {label: state.committed.own.get(label, 0) for label in SPAM_CLASSES}
        status = AutopilotStatus(
            low, high, budget.share, ham_cost, labels, line.alarms(), budget.allowance.per_day
        )
        return Kept(
            status,
            line.seen(),
            list(map(copy, line.checks)),
            budget.saved(),
            self.adaptive.mailboxes.spam_share,
        )
