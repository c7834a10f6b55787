"""Put messages through the layers and the policy."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from streamnb.features.sketch import SKETCH_BYTES, HashedBatch, hash_together
from streamnb.intake import clock
from streamnb.layers.state import State
from streamnb.message import Message
from streamnb.policy.explanations import strongest
from streamnb.policy.pilot import Pilot
from streamnb.policy.policy import Context, Past, Policy
from streamnb.policy.rules import Rulebook
from streamnb.policy.thresholds import Scores
from streamnb.records import Verdict, Wave
from streamnb.settings import Settings
from streamnb.traffic.waves import Waves

_AT_ONCE, _SHORT_AT_ONCE = 24, 192
"""How many messages are scored under one hold of the model, and in the processor's cache."""


class Scoring:
    def __init__(self, settings: Settings, multiclass: bool, pilot: Pilot | None, waves: Waves) -> None:
        self.waves = waves
        """What counts the live traffic."""
        self._multiclass, self._base_rate = multiclass, settings.base_rate
        self._policy = Policy(settings, multiclass, pilot)
        self._book = Rulebook({})
        self._counting = threading.Lock()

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

        Only `live` messages count as traffic, in which waves are seen and an autopilot draws its line.
        """
        verdicts: list[Verdict] = []
        while (start := len(verdicts)) < len(messages):
            first = messages[start]
            short = len(first.document.text) + len(first.document.headers) < 300
            end = start + (1 if explain else _SHORT_AT_ONCE if short else _AT_ONCE)
            some = messages[start:end]
            with state.held(writer=writer) as progress:
                logits, findings, batch, quoting = state.stack.weigh(some)
                waves = self._count(some, batch) if live else {}
                shift, ready = state.shift(progress, self._base_rate), state.unready(progress) is None
                scores = Scores(
                    logits, findings, quoting, state.model.classes, shift, ready, progress.position
                )
                context = Context(
                    state.stack.precedents.on(some, batch), self.rules(state, writer), progress.labels
                )
                verdicts += self._policy.verdicts(some, scores, context, live, pasts[start:end])
                if explain:
                    label = verdicts[-1].label if self._multiclass else "spam"
                    clues = state.stack.clues(first.document, first.tenant, label) if label else []
                    verdicts[-1].clues = strongest(clues, verdicts[-1].score)
            for index, wave in waves.items():
                verdicts[start + index].wave = wave
        return verdicts

    def rules(self, state: State, writer: bool = False) -> Rulebook:
        rules, book = state.rules.settle() if writer else state.committed_rules, self._book
        if book.rules is not rules:
            book = self._book = Rulebook(rules)
        return book

    def _count(self, messages: Sequence[Message], batch: HashedBatch | None) -> dict[int, Wave]:
        """Give each message of the live traffic its sketch and its wave."""
        if batch is None:
            if self._multiclass or not any(message.document.sender for message in messages):
                return {}
            batch = hash_together([message.document for message in messages])
        for message, sketch in zip(
            messages, batch.sketches.view(f"V{SKETCH_BYTES}").ravel().tolist(), strict=True
        ):
            message.sketch = sketch
        with self._counting:
            waves = self.waves.see(messages, batch.sketches, clock.now())
        for index, wave in waves.items():
            messages[index].wave = wave.id
        return waves


def around_failures(items: Sequence[Any], judge: Callable[[Sequence[Message]], list[Verdict]]) -> list[Any]:
    """A verdict in the place of each message. Anything else passes through."""
    if {Message}.issuperset(map(type, items)):
        return judge(items)
    rest = iter(judge([item for item in items if isinstance(item, Message)]))
    return [next(rest) if isinstance(item, Message) else item for item in items]
