"""Gather each message's evidence, have it decided, and write the verdict."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import NamedTuple

from streamnb.data.answers import Verdict
from streamnb.data.message import Message, Reading
from streamnb.data.settings import Settings
from streamnb.policy.adaptive_thresholds import AdaptiveThresholds
from streamnb.policy.decide import Evidence, Precedent, decide
from streamnb.policy.pseudo_labels import Labels
from streamnb.policy.rulebook import Rulebook
from streamnb.policy.thresholds import Scores, Thresholds


class Past(NamedTuple):
    """What is known of a message that is decided again."""

    reading: Reading | None
    """The reading to decide on, or None for a fresh one."""
    overdue: bool = False
    deleted: bool = False


class Context(NamedTuple):
    """What the label log says besides the scores."""

    precedents: Sequence[Precedent]
    rules: Rulebook
    labels: Labels
    now: int | None
    """Set only for live traffic, which counts against the moderators' time."""


class Policy:
    def __init__(
        self,
        settings: Settings,
        multiclass: bool,
        adaptive: AdaptiveThresholds | None,
        is_correspondence: Callable[[Message], bool],
    ) -> None:
        self._is_correspondence = is_correspondence
        self._thresholds, self._adaptive = Thresholds(settings, multiclass), adaptive
        self._holds_waves = settings.hold_waves or settings.autopilot

    def verdicts(
        self, messages: Sequence[Message], scores: Scores, context: Context, pasts: Sequence[Past]
    ) -> list[Verdict]:
        """Each message gets its reading too."""
        verdicts, adaptive, now = self._thresholds.drafts(messages, scores), self._adaptive, context.now
        book, rule, own, live = context.rules or None, None, None, now is not None
        terms = adaptive.terms(None, None, live=live) if adaptive and not book else None
        for message, verdict, precedent, past in zip(
            messages, verdicts, context.precedents, pasts or repeat(None), strict=False
        ):
            reading = message.reading
            assert reading
            evidence = Evidence(reading, precedent)
            if book is not None:
                rule, own = book.deciding(message), book.thresholds(message.tenant)
                evidence.rule = rule.action if rule else None
                terms = adaptive.terms(own, book.budget(message.tenant), live=live) if adaptive else None
                # Fixed thresholds come before the autopilot's.
                own = own if own and reading.ready and not (adaptive and own.ham_cost) else None
            if book and own:
                reading.accept_below, reading.reject_above = self._thresholds.by_rules(
                    book.thresholds(None), own
                )
            elif adaptive and terms:
                # A wave would use up the reviews, and bend the line.
                time = None if now is None or rule or message.wave else message.sent or now
                if message.vouched is not None and message.tenant and time:
                    adaptive.mailboxes.begin()
                adaptive.read(reading, verdict, terms, context.labels, time, message.returning)
            if message.vouched is not None and reading.spam > reading.reject_above:
                reading.correspondent = self._is_correspondence(message)
            if past:
                evidence.reading = message.reading = past.reading or reading
                evidence.overdue, evidence.deleted = past.overdue, past.deleted
            if message.wave or message.document.limit:
                verdict.limit = message.document.limit or None
                evidence.wave, evidence.limit = self._holds_waves and bool(message.wave), bool(verdict.limit)
            verdict.action, verdict.decided_by = decide(evidence)
            if rule or own:
                verdict.rule = {"rule": rule, "limit": rule, "score": own}.get(verdict.decided_by)
            if verdict.action == "review" and adaptive and terms and live and not own:
                verdict.audit = reading.drawn == "audit"
                adaptive.held(terms.budget, message.wave)
        return verdicts
