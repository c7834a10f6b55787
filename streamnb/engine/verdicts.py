"""From a model's logits to verdicts: probabilities, the base rate, and the thresholds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.engine.log import Message
from streamnb.engine.state import State
from streamnb.models.base import Logits
from streamnb.records import Action, Verdict
from streamnb.settings import Settings

_AT_ONCE, _SHORT_AT_ONCE = 24, 192
"""How many messages are scored under one hold of the lock, and in the processor's cache."""


def probability(log_odds: float) -> float:
    if log_odds >= 0:
        return 1 / (1 + math.exp(-log_odds))
    odds = math.exp(log_odds)
    return odds / (1 + odds)


class Judge:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def verdicts(self, state: State, messages: Sequence[Message]) -> list[Verdict]:
        verdicts: list[Verdict] = []
        judge = self._of_classes if state.settings.multiclass else self._of_spam
        start = 0
        while start < len(messages):
            first = messages[start].document
            some = messages[
                start : start + (_SHORT_AT_ONCE if len(first.text) + len(first.headers) < 300 else _AT_ONCE)
            ]
            with state.lock:
                verdicts += judge(state, some, state.model.score([message.document for message in some]))
            start += len(some)
        return verdicts

    def _of_spam(self, state: State, messages: Sequence[Message], logits: Logits) -> list[Verdict]:
        ready, position, shift = state.unready() is None, state.progress.position, self.shift(state)
        low, high = (self._settings.accept_below, self._settings.reject_above) if ready else (0, 1)
        scores = logits[:, 1] - logits[:, 0] + shift
        shares = 1 / (1 + np.exp(-scores.clip(-700)))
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
            for message, score, p in zip(messages, scores.tolist(), shares.tolist(), strict=True)
        ]

    def _of_classes(self, state: State, messages: Sequence[Message], logits: Logits) -> list[Verdict]:
        ready, position, classes = state.unready() is None, state.progress.position, state.model.classes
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
                Verdict(message.id, label, action, _against_rest(row, ranked[0]), top, ready, position)
            )
        return verdicts

    def score(self, state: State, x: Any, label: str) -> float:
        """The score on a receipt for an encoded document."""
        with state.lock:
            return self.score_of(
                state, self.odds_of(state, state.model.logits(x), label), label, self.shift(state)
            )

    def odds_of(self, state: State, logits: Logits, label: str) -> float:
        """The model's own log-odds of one class. A class that it does not have is very unlikely."""
        if not state.settings.multiclass:
            ham, spam = logits.tolist()
            return float(spam - ham if label == "spam" else ham - spam)
        classes = state.model.classes
        return _against_rest(logits, classes.index(label)) if label in classes else -20.0

    def score_of(self, state: State, odds: float, label: str, shift: float) -> float:
        """The score on a receipt: as in a verdict or, with many classes, the log-odds of its label."""
        if state.settings.multiclass:
            return odds
        return (odds if label == "spam" else -odds) + shift

    def shift(self, state: State) -> float:
        """Bayes' rule: swap the prior odds that the labels imply for those of the base rate."""
        rate, weights = self._settings.base_rate, state.progress.weights
        if rate is None or len(weights) < 2:
            return 0.0
        # Complement naive Bayes has no prior of its own to take out.
        implied = 1.0 if state.settings.model == "complement" else weights["spam"] / weights["ham"]
        return math.log(rate / (1 - rate) / implied)


def _against_rest(logits: Logits, index: int) -> float:
    if len(logits) == 1:
        return 0.0
    return float(logits[index] - np.logaddexp.reduce(np.delete(logits, index)))
