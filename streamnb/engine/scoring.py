"""Put messages through the model and the policy."""

import heapq
from collections.abc import Callable, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any

from streamnb.document import Document
from streamnb.engine.waves import WaveWatch
from streamnb.layers.state import State
from streamnb.message import Message
from streamnb.policy.explanations import strongest
from streamnb.policy.pilot import Pilot
from streamnb.policy.policy import Context, Policy
from streamnb.policy.thresholds import Scores
from streamnb.records import Teacher, Verdict
from streamnb.settings import Settings
from streamnb.storage.ledger import Row, Rows
from streamnb.storage.tables import Tables
from streamnb.traffic.similarity import similar

MAX_TEACHERS = 5
_CANDIDATES, _MIN_SIMILARITY = 40, 0.05
_AT_ONCE, _SHORT_AT_ONCE = 24, 192
"""How many messages are scored under one hold of the model, and in the processor's cache."""
_wave_of = attrgetter("wave")


class Scoring:
    def __init__(self, settings: Settings, multiclass: bool, pilot: Pilot | None, waves: WaveWatch) -> None:
        self._waves = waves
        self._base_rate = settings.base_rate
        self._policy = Policy(settings, multiclass, pilot)

    def verdicts(
        self,
        state: State,
        messages: Sequence[Message],
        *,
        explain: bool = False,
        writing: Tables | None = None,
        live: bool = False,
    ) -> list[Verdict]:
        """By the labels that are committed or, for the writer, also those of the tables that it is `writing`.

        Only `live` messages count as traffic, in which waves are seen and an autopilot draws its line.
        """
        verdicts: list[Verdict] = []
        writer = writing is not None
        while (start := len(verdicts)) < len(messages):
            first = messages[start]
            short = len(first.document.text) + len(first.document.headers) < 300
            some = messages[start : start + (1 if explain else _SHORT_AT_ONCE if short else _AT_ONCE)]
            with state.held(writer=writer) as progress:
                judged, shift = state.stack.judge(some), state.shift(progress, self._base_rate)
                waves = self._waves.see(some, judged.sketches) if live else {}
                ready = state.unready(progress) is None
                scores = Scores(judged.logits, state.model.classes, shift, ready, progress.position)
                rules = state.rules.settle() if writer else state.committed_rules
                context = Context(rules, progress.labels, judged.known_spam)
                verdicts += self._policy.verdicts(some, scores, context, live=live)
                if explain:
                    label = verdicts[-1].label if state.settings.multiclass else "spam"
                    clues = state.stack.clues(first.document, first.tenant, label) if label else []
                    verdicts[-1].clues = strongest(clues, verdicts[-1].score)
            if waves or (not live and any(map(_wave_of, some))):
                self._waves.decide(some, verdicts[start:], waves, writing)
        return verdicts


def around_failures(items: Sequence[Any], judge: Callable[[list[Message]], list[Verdict]]) -> list[Any]:
    """A verdict in the place of each message. Anything else passes through."""
    messages = [item for item in items if isinstance(item, Message)]
    verdicts = judge(messages)
    if len(messages) == len(items):
        return verdicts
    rest = iter(verdicts)
    return [next(rest) if isinstance(item, Message) else item for item in items]


def teachers(ledger: Rows, documents: Sequence[Document]) -> list[list[Teacher]]:
    """For each document, the standing labels that share most of its wording."""
    positions, sketches = [], bytearray()
    for position, _, _, sketch, _ in ledger.standing():
        positions.append(position)
        sketches += sketch

    def row_at(index: int) -> Row:
        return ledger.at([positions[index]])[positions[index]]

    def of(document: Document) -> list[Teacher]:
        found = similar(
            document,
            bytes(sketches),
            lambda index: row_at(index).document,
            at_least=_MIN_SIMILARITY,
            misses=_CANDIDATES,
        )
        best = [
            (row_at(i), share)
            for i, share in heapq.nlargest(MAX_TEACHERS, islice(found, _CANDIDATES), key=lambda pair: pair[1])
        ]
        return [Teacher(r.id, r.label, r.source, round(share, 3), r.document.excerpt()) for r, share in best]

    return list(map(of, documents))
