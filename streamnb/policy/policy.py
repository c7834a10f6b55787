"""Gather each message's evidence, have it decided, and write the verdict."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from streamnb.message import Message, Reading
from streamnb.policy.decide import Evidence, Precedent, decide
from streamnb.policy.pilot import Pilot
from streamnb.policy.rules import Rulebook
from streamnb.policy.thresholds import Scores, Thresholds
from streamnb.records import Rule, Verdict
from streamnb.settings import Settings


class Past(NamedTuple):
    """What is known of a message that is decided again."""

    reading: Reading | None
    """The one to go by, unless it is to be read afresh."""
    overdue: bool = False
    deleted: bool = False


class Context(NamedTuple):
    """What the label log says besides the scores."""

    precedents: Sequence[Precedent]
    rules: Rulebook
    labels: Mapping[str, int]


class Policy:
    def __init__(self, settings: Settings, multiclass: bool, pilot: Pilot | None) -> None:
        self._thresholds, self._pilot = Thresholds(settings, multiclass), pilot
        self._holds_waves = settings.hold_waves or settings.autopilot

    def verdicts(
        self, messages: Sequence[Message], scores: Scores, context: Context, live: bool, pasts: Sequence[Past]
    ) -> list[Verdict]:
        """Each message gets its reading too. Only `live` ones count against the review share."""
        verdicts, pilot = self._thresholds.drafts(messages, scores), self._pilot
        book, rule, own = context.rules or None, None, None
        for message, verdict, precedent, past in zip(
            messages, verdicts, context.precedents, pasts or repeat(None), strict=False
        ):
            assert message.reading
            evidence = Evidence(message.reading, precedent)
            if book is not None:
                rule, own = book.deciding(message), book.thresholds(message.tenant)
                evidence.rule = rule.action if rule else None
            # A wave would use up the reviews, and bend the line.
            counts = live and not (rule or message.wave)
            if own or pilot:
                own = self._set_thresholds(message.reading, verdict, own, context.labels, counts)
            if past:
                evidence.reading = message.reading = past.reading or message.reading
                evidence.overdue, evidence.deleted = past.overdue, past.deleted
            if message.wave or message.document.limit:
                verdict.limit = message.document.limit or None
                evidence.wave, evidence.limit = self._holds_waves and bool(message.wave), bool(verdict.limit)
            verdict.action, verdict.decided_by = decide(evidence)
            if rule or own:
                verdict.rule = {"rule": rule, "limit": rule, "score": own}.get(verdict.decided_by)
            if pilot and counts and verdict.action == "review":
                verdict.audit = message.reading.drawn == "audit"
                pilot.held()
        return verdicts

    def _set_thresholds(
        self, reading: Reading, verdict: Verdict, own: Rule | None, labels: Mapping[str, int], counts: bool
    ) -> Rule | None:
        """A tenant's own thresholds come before the autopilot's. Returns its rule, if that set them."""
        if own and reading.ready and not (self._pilot and own.ham_cost):
            reading.accept_below, reading.reject_above = self._thresholds.for_tenant(own)
            return own
        if self._pilot:
            self._pilot.read(reading, verdict, own.ham_cost if own else None, labels, counts)
        return None
