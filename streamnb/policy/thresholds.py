"""From a model's logits to verdicts, by fixed thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.message import Message
from streamnb.models.base import Logits
from streamnb.models.classes import log_odds
from streamnb.records import Action, Rule, Verdict
from streamnb.settings import Settings


class Scores(NamedTuple):
    """What one model made of some messages."""

    logits: Logits
    classes: Sequence[str]
    shift: float
    """What the base rate adds to the log-odds of spam."""
    ready: bool
    position: int


class Thresholds:
    def __init__(self, settings: Settings, multiclass: bool) -> None:
        self._settings = settings
        self.verdicts = self._of_classes if multiclass else self._of_spam

    def for_tenant(self, rule: Rule, verdict: Verdict) -> Action:
        """The action by a tenant's own thresholds. Its ham cost gives the upper one by Bayes' rule."""
        high = rule.reject_above
        if high is None:
            high = rule.ham_cost / (1 + rule.ham_cost) if rule.ham_cost else self._settings.reject_above
            high = max(high, rule.accept_below or 0)
        low = min(self._settings.accept_below, high) if rule.accept_below is None else rule.accept_below
        p = verdict.probabilities["spam"]
        return "accept" if p < low else "reject" if p > high else "review"

    def _of_spam(self, messages: Sequence[Message], scores: Scores) -> list[Verdict]:
        logits, _, shift, ready, position = scores
        low, high = (self._settings.accept_below, self._settings.reject_above) if ready else (0, 1)
        odds = logits[:, 1] - logits[:, 0] + shift
        shares = 1 / (1 + np.exp(-odds.clip(-700)))
        return [
            Verdict(
                message.id,
                "spam" if score > 0 else "ham",
                "accept" if p < low else "reject" if p > high else "review",
                score,
                {"spam": p, "ham": 1 - p},
                ready,
                position,
            )
            for message, score, p in zip(messages, odds.tolist(), shares.tolist(), strict=True)
        ]

    def _of_classes(self, messages: Sequence[Message], scores: Scores) -> list[Verdict]:
        logits, classes, _, ready, position = scores
        if not classes:
            return [Verdict(message.id, None, "review", 0.0, {}, False, position) for message in messages]
        shares = np.exp(logits - logits.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        ranks = np.argsort(-logits, axis=1, kind="stable")[:, : self._settings.top].tolist()
        verdicts = []
        for message, row, share, ranked in zip(messages, logits, shares, ranks, strict=True):
            top = {classes[i]: float(share[i]) for i in ranked}
            label = classes[ranked[0]]
            action: Action = "review"
            if ready and label == "spam":
                action = "reject" if top[label] > self._settings.reject_above else "review"
            elif ready and top[label] >= self._settings.min_confidence:
                action = "accept"
            verdicts.append(
                Verdict(message.id, label, action, log_odds(row, classes, label), top, ready, position)
            )
        return verdicts
