"""Put messages through the layers and the policy."""

import threading
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np

from streamnb.data.answers import Clue, Verdict, Wave
from streamnb.data.message import Message
from streamnb.data.settings import Settings
from streamnb.features.sketch import WORDS, HashedBatch, as_bytes, hash_together
from streamnb.intake import clock
from streamnb.layers.plan import OWN_TASTE
from streamnb.layers.stack import Weighed
from streamnb.layers.state import State
from streamnb.ledger.progress import Progress
from streamnb.models.spam.spam_kernels import IN_FORM
from streamnb.policy.adaptive_thresholds import AdaptiveThresholds
from streamnb.policy.explanations import strongest
from streamnb.policy.policy import Context, Past, Policy
from streamnb.policy.pseudo_labels import Labels
from streamnb.policy.rulebook import Rulebook
from streamnb.policy.thresholds import Scores
from streamnb.text.senders import account_of, is_vouched_for, origin_of
from streamnb.traffic.memory import Memory
from streamnb.traffic.tenure import CREDIT
from streamnb.traffic.tries import Tries
from streamnb.traffic.waves import Post

GoodRecord = Literal["tenure", "ham"] | None
"""What speaks for a sender, if anything: its accepted messages, or else a ham label."""

_AT_ONCE, _SHORT_AT_ONCE = 24, 192
"""How many messages are scored under one hold of the model, and in the processor's cache."""


class Scoring:
    def __init__(
        self, settings: Settings, multiclass: bool, adaptive: AdaptiveThresholds | None, memory: Memory
    ) -> None:
        self.waves = memory.waves
        """Counts the copies in live traffic."""
        self._multiclass, self._base_rate, self._tenure = multiclass, settings.base_rate, memory.tenure
        self._policy = Policy(settings, multiclass, adaptive, memory.is_correspondence)
        self._book = Rulebook({})
        self._counting, self._tries = threading.Lock(), Tries()

    def verdicts(
        self,
        state: State,
        messages: Sequence[Message],
        *,
        explain: bool = False,
        writer: bool = False,
        live: bool = False,
        pasts: Sequence[Past] = (),
    ) -> list[Verdict]:
        """By the labels that are committed or, for the `writer`, also those of its open transaction.

        Only `live` messages count as traffic, in which waves are seen, senders earn tenure and an autopilot
        draws its line.
        """
        verdicts: list[Verdict] = []
        while (start := len(verdicts)) < len(messages):
            first = messages[start].document
            size = (
                1 if explain else _SHORT_AT_ONCE if len(first.text) + len(first.headers) < 300 else _AT_ONCE
            )
            some = messages[start : start + size]
            senders = [] if self._multiclass else _senders(some)
            if senders and live:
                some = some[: self._tenure.independent(senders)]
            with state.held(writer=writer) as progress:
                weighed = state.stack.weigh(some)
                reputations = self._reputations(state, some, senders)
                waves = self._count(some, senders, weighed.batch) if live else {}
                scores = self._scores(state, progress, weighed, reputations)
                lifted = self._lift_tries(some, senders, weighed) if live else {}
                scores.skewed.update(dict.fromkeys(lifted, "retry"))
                precedents, now = (
                    state.stack.precedents.on(some, weighed.batch),
                    clock.now() if live else None,
                )
                context = Context(precedents, self.rules(state, writer), labels_in(state, progress), now)
                given = self._policy.verdicts(some, scores, context, pasts[start : start + len(some)])
                if explain:
                    tenured = bool(weighed.terms) and reputations == ["tenure"]
                    _explain(state, some[0], given[0], tenured, lifted.get(0, 0.0))
            for index, wave in waves.items():
                given[index].wave = wave
            if live and senders:
                accepted = (v.action == "accept" and not v.wave for v in given)
                self._tenure.earn(sender for sender in compress(senders, accepted) if sender[0])
            verdicts += given
        return verdicts

    def _reputations(
        self, state: State, messages: Sequence[Message], senders: Sequence[tuple[int, int]]
    ) -> list[GoodRecord]:
        """Those that count in a verdict: a mail's bare From may be forged. It also fills in the messages."""
        reputations: list[GoodRecord] = []
        for m, (account, _) in zip(messages, senders, strict=False):
            record = self.record(state, account, m.tenant)
            m.returning = bool(record)
            m.known = m.returning and bool(is_vouched_for(m.document) or m.document.mailing_list)
            reputations.append(record if m.known else None)
        return reputations

    def record(self, state: State, account: int, tenant: str | None) -> GoodRecord:
        """What speaks for a sender. After one spam label, nothing does."""
        spam, ham = state.stack.senders.labels(account, tenant)
        return (
            None if spam or not account else "tenure" if self._tenure.has(account) else "ham" if ham else None
        )

    def _scores(
        self, state: State, progress: Progress, weighed: Weighed, records: Sequence[GoodRecord]
    ) -> Scores:
        logits, findings, _, quoting, blame, terms = weighed
        if terms and "tenure" in records:
            logits[:, 1] -= CREDIT * np.array([record == "tenure" for record in records])
        by_tentative = {at: by for at, by in enumerate(terms.tentative.tolist()) if by > 0} if terms else {}
        own = np.flatnonzero(abs(terms.tenant) > OWN_TASTE).tolist() if terms else []
        shift, ready = state.shift(progress, self._base_rate), state.unready(progress) is None
        return Scores(
            logits,
            findings,
            quoting,
            blame,
            by_tentative,
            dict.fromkeys(own, "tenant"),
            state.model.classes,
            shift,
            ready,
            progress.position,
        )

    def _lift_tries(
        self, messages: Sequence[Message], senders: Sequence[tuple[int, int]], weighed: Weighed
    ) -> dict[int, float]:
        """Give a padded repeat of a spam the score of the first try. Returns what that added, by index.

        Mail is left out, since its sender may be forged, and so is a form, which sends for many people.
        """
        if (batch := weighed.batch) is None:
            return {}
        odds, added = weighed.logits[:, 1], {}
        for at, (m, (account, sent), score) in enumerate(zip(messages, senders, odds.tolist(), strict=False)):
            of_interest = score > 0 or (account, m.tenant) in self._tries.last
            if of_interest and account and not (m.document.headers or weighed.findings[at] & IN_FORM):
                own = score - weighed.blame.get(at, 0.0) - weighed.quoting.get(at, 0.0)
                if lift := self._tries.lift((account, m.tenant), batch.features_of(at), own, sent):
                    odds[at], added[at] = score + lift, lift
        return added

    def rules(self, state: State, writer: bool = False) -> Rulebook:
        rules, book = state.rules.settle() if writer else state.committed_rules, self._book
        if book.rules is not rules:
            book = self._book = Rulebook(rules)
        return book

    def _count(
        self,
        messages: Sequence[Message],
        senders: Sequence[tuple[int, int]],
        batch: HashedBatch | None,
    ) -> dict[int, Wave]:
        """Give each message of the live traffic its sketch and its wave. Without a sender it is in none."""
        if batch is None and not senders:
            return {}
        batch = batch or hash_together([message.document for message in messages])
        sketches = as_bytes(batch.sketches)
        for message, sketch, words in zip(messages, sketches, batch.outlines[:, WORDS].tolist(), strict=True):
            message.sketch, message.words = sketch, words
        posts = {
            at: Post((m.id, m.tenant, m.version), sent, account, m.words, m.known or vouched)
            for at, (m, (_, sent)) in enumerate(zip(messages, senders, strict=False))
            if (account := account_of(m.document.sender, vouched := bool(m.document.authenticated)))
        }
        with self._counting:
            found = self.waves.see(list(posts.values()), batch.sketches[list(posts)]) if posts else []
        waves = {at: wave for at, wave in zip(posts, found, strict=True) if wave}
        for at, post in posts.items():
            messages[at].wave, messages[at].common = waves[at].id if at in waves else None, post.common
        return waves


def _explain(state: State, message: Message, verdict: Verdict, tenured: bool, lifted: float) -> None:
    label = verdict.label if state.settings.multiclass else "spam"
    clues = state.stack.clues(message.document, message.tenant, label) if label else []
    clues.append(Clue("this sender's tenure", "other", -CREDIT * tenured))
    clues.append(Clue("this sender's earlier try with less text", "other", lifted))
    verdict.clues = strongest(clues, verdict.score)


def labels_in(state: State, progress: Progress) -> Labels:
    counts = state.credible(progress)
    return Labels.of(counts.get("ham", 0), counts.get("spam", 0), progress.own.get("spam", 0))


def _senders(messages: Sequence[Message]) -> list[tuple[int, int]]:
    """Each one's origin and time, or nothing if none has a sender."""
    if not any(message.document.sender for message in messages):
        return []
    now = clock.now()
    return [(origin_of(m.document), now if m.sent is None else m.sent) for m in messages]


def around_failures(items: Sequence[Any], judge: Callable[[Sequence[Message]], list[Verdict]]) -> list[Any]:
    """A verdict in the place of each message. Anything else passes through."""
    if {Message}.issuperset(map(type, items)):
        return judge(items)
    rest = iter(judge([item for item in items if isinstance(item, Message)]))
    return [next(rest) if isinstance(item, Message) else item for item in items]
