"""What decides an action, in order: a rule; a tenant's thresholds; the autopilot; the fixed thresholds."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.message import Message
from streamnb.models.base import SPAM_CLASSES
from streamnb.policy.pilot import DECIDES_FROM, EXPLORES_FROM, Pilot
from streamnb.policy.rules import Rulebook
from streamnb.policy.thresholds import Scores, Thresholds
from streamnb.records import InForce, Verdict
from streamnb.settings import Settings


class Context(NamedTuple):
    """What the label log says besides the scores."""

    rules: InForce
    labels: Mapping[str, int]
    known_spam: NDArray[np.bool_] | None


class Policy:
    def __init__(self, settings: Settings, multiclass: bool, pilot: Pilot | None) -> None:
        self._thresholds, self._pilot = Thresholds(settings, multiclass), pilot
        self._book = Rulebook({})

    def verdicts(
        self, messages: Sequence[Message], scores: Scores, context: Context, *, live: bool
    ) -> list[Verdict]:
        verdicts = self._thresholds.verdicts(messages, scores)
        costs = self._by_rules(messages, verdicts, context.rules) if context.rules else {}
        if self._pilot is not None:
            self._by_pilot(self._pilot, messages, verdicts, costs, context, live)
        for message, verdict in zip(messages, verdicts, strict=True):
            if message.document.limit:
                verdict.limit = message.document.limit
                verdict.action = "review" if verdict.action == "accept" else verdict.action
        return verdicts

    def _by_rules(
        self, messages: Sequence[Message], verdicts: Sequence[Verdict], rules: InForce
    ) -> dict[int, float]:
        """Returns the ham costs of tenants, by index, which are for the autopilot to apply."""
        if self._book.rules is not rules:
            self._book = Rulebook(rules)
        book, costs = self._book, {}
        for index, (message, verdict) in enumerate(zip(messages, verdicts, strict=True)):
            if rule := book.deciding(message):
                verdict.rule, verdict.action = rule, "accept" if rule.action == "allow" else "reject"
            elif rule := book.thresholds(message.tenant):
                if self._pilot is not None and rule.ham_cost:
                    costs[index] = rule.ham_cost
                elif verdict.ready:
                    verdict.rule, verdict.action = rule, self._thresholds.for_tenant(rule, verdict)
        return costs

    @staticmethod
    def _by_pilot(
        pilot: Pilot,
        messages: Sequence[Message],
        verdicts: Sequence[Verdict],
        costs: Mapping[int, float],
        context: Context,
        live: bool,
    ) -> None:
        decides = all(context.labels.get(label, 0) >= DECIDES_FROM for label in SPAM_CLASSES)
        known = context.known_spam
        for index, verdict in enumerate(verdicts):
            if verdict.rule is not None:
                continue
            if known is not None and known[index] and (not decides or verdict.score > 0):
                verdict.action = "reject"
            elif not decides and live and context.labels.get("ham", 0) >= EXPLORES_FROM:
                pilot.explore(verdict)
            elif not decides:
                verdict.action = "accept"
            elif live and not messages[index].wave:  # a wave would use up the reviews, and bend the line
                pilot.decide(verdict, costs.get(index))
            else:
                verdict.action = pilot.action(verdict.score, costs.get(index))
