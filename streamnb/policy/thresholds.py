"""From a model's logits to probabilities, and the fixed thresholds that those are held against."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from streamnb.data.answers import Verdict
from streamnb.data.message import Message, Reading
from streamnb.data.records import Rule
from streamnb.data.settings import Settings
from streamnb.models.classes import log_odds
from streamnb.models.interface import Logits
from streamnb.models.odds import probability
from streamnb.models.spam.spam_kernels import BULK, CONTESTED, FORM, JUNK_KIND, NEW_KIND, PASSAGE, UNFAMILIAR

BULK_DOUBT = 3.0
"""How far a newsletter's or a new list's mail must be over the line to be rejected."""


class Scores(NamedTuple):
    """What one model made of some messages."""

    logits: Logits
    findings: Sequence[int]
    quoting: Mapping[int, float]
    """By the index of a message, what its quotations add to the log-odds of spam."""
    blame: Mapping[int, float]
    """What its sender's spam labels add."""
    by_tentative: Mapping[int, float]
    """What reports add."""
    skewed: dict[int, Literal["retry", "tenant"]]
    """By index, as in a `Reading`."""
    classes: Sequence[str]
    shift: float
    """What the base rate adds to the log-odds of spam."""
    ready: bool
    position: int


class Thresholds:
    def __init__(self, settings: Settings, multiclass: bool) -> None:
        self._settings = settings
        # A Junk folder does not show that the site gets no good mail of a kind. An autopilot will find out.
        self._uncovered = NEW_KIND + JUNK_KIND * settings.autopilot
        self.drafts = self._of_classes if multiclass else self._of_spam
        """Gives each message its reading, and returns verdicts that are yet to be decided."""

    def by_rules(self, *rules: Rule | None) -> tuple[float, float]:
        """Each rule is laid over what came before it. A ham cost gives the upper one by Bayes' rule."""
        low, high = self._settings.accept_below, self._settings.reject_above
        for rule in filter(None, rules):
            high = rule.ham_cost / (1 + rule.ham_cost) if rule.ham_cost else max(high, rule.accept_below or 0)
            high = high if rule.reject_above is None else rule.reject_above
            low = min(low, high) if rule.accept_below is None else rule.accept_below
        return low, high

    def _of_spam(self, messages: Sequence[Message], scores: Scores) -> list[Verdict]:
        logits, findings, quoting, blame, by_tentative, skewed, _, shift, ready, position = scores
        low, high = (self._settings.accept_below, self._settings.reject_above) if ready else (0.0, 1.0)
        odds = logits[:, 1] - logits[:, 0] + shift
        shares = 1 / (1 + np.exp(-odds.clip(-700)))
        verdicts = []
        for m, score, p, found in zip(messages, odds.tolist(), shares.tolist(), findings, strict=True):
            m.reading = Reading(p, low, high, ready, position)
            m.reading.common, m.reading.known = m.common, m.known
            if found:
                m.reading.passage, m.reading.form = bool(found & PASSAGE), bool(found & FORM)
                m.reading.unfamiliar, m.reading.contested = bool(found & UNFAMILIAR), bool(found & CONTESTED)
                m.reading.new_kind = bool(found & self._uncovered)
                m.reading.as_bulk = probability(score - BULK_DOUBT) if found & BULK else None
            label, both = "spam" if score > 0 else "ham", {"spam": p, "ham": 1 - p}
            verdicts.append(
                Verdict(m.id, label, "review", score, both, ready, position, None, m.version, m.tenant)
            )
        for at, added in quoting.items():
            if reading := messages[at].reading:
                reading.own = probability(odds.item(at) - added)
                # Good text in a quotation is padding like any other.
                reading.passage |= bool(odds[at] - shift < 0 < odds[at] - shift - added)
        for at, added in blame.items():
            if reading := messages[at].reading:
                reading.unblamed = probability(odds.item(at) - added)
        for at, added in by_tentative.items():
            if reading := messages[at].reading:
                reading.by_tentative = odds.item(at) - added - blame.get(at, 0.0) < 0
        for at, cause in skewed.items():
            if reading := messages[at].reading:
                reading.skewed = cause
        return verdicts

    def _of_classes(self, messages: Sequence[Message], scores: Scores) -> list[Verdict]:
        """A class named `spam` is rejected or reviewed. Any other is accepted, unless it is in doubt."""
        logits, *_, classes, _, ready, position = scores
        doubt = math.nextafter(1 - self._settings.min_confidence, 2)
        shares = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
        shares /= shares.sum(axis=1, keepdims=True)
        ranks = np.argsort(-logits, axis=1, kind="stable")[:, : self._settings.top].tolist()
        verdicts = []
        for m, row, share, ranked in zip(messages, logits, shares, ranks, strict=True):
            top = {classes[i]: float(share[i]) for i in ranked}
            label, p = next(iter(top.items()), (None, 0.0))
            p, low, high = (p, 0.0, self._settings.reject_above) if label == "spam" else (1 - p, doubt, 1.0)
            m.reading = Reading(p, low if ready else 0.0, high if ready else 1.0, ready, position)
            score = log_odds(row, classes, label) if label else 0.0
            verdicts.append(
                Verdict(m.id, label, "review", score, top, ready, position, None, m.version, m.tenant)
            )
        return verdicts
