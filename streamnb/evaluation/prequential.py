"""Give each message a verdict before the model sees its label, and keep what the figures need."""

import heapq
from collections import deque
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from streamnb.data.answers import Action, Clue, Receipt, Verdict
from streamnb.engine.engine import Engine
from streamnb.evaluation.examples import Example, message_of
from streamnb.readers.refusals import Refusals

if TYPE_CHECKING:
    from streamnb.evaluation.baseline import Baseline

ACTIONS: tuple[Action, ...] = get_args(Action)
NO_CLASS = -1
_MISTAKES = 10
"""How many of the worst are kept for ham, and for spam. With many classes, twice as many are kept in all."""
_RESULT = np.dtype(
    [
        ("truth", "i4"),  # classes are numbered by `Replay.classes`
        ("predicted", "i4"),
        ("score", "f8"),
        ("probability", "f8"),  # of spam or, with many classes, of the likeliest
        ("action", "i1"),  # an index into `ACTIONS`
        ("ready", "?"),
        ("listed", "?"),  # whether the verdict lists the true class
        ("baseline_predicted", "i4"),
        ("baseline_score", "f8"),
    ]
)


class Mistake(NamedTuple):
    confidence: float
    """The log-odds of the wrong class."""
    number: int
    place: str
    excerpt: str
    label: str
    verdict: Verdict
    clues: list[Clue]


class Replay:
    """A labelled stream run through an Engine. Only the worst mistakes are kept with their text."""

    def __init__(self, engine: Engine, delay: int, baseline: "Baseline | None") -> None:
        self.settings = engine.settings
        self.multiclass = engine.model_settings.multiclass
        self.model = engine.model_settings.model
        self.delay = delay
        self.baseline = baseline
        self.classes: dict[str, int] = {} if self.multiclass else {"ham": 0, "spam": 1}
        self.messages = self.repeats = 0
        self.refusals = Refusals()
        self._engine = engine
        self._results = bytearray()
        self._waiting: deque[Example] = deque()
        self._worst: dict[str, list[Mistake]] = {}

    @property
    def results(self) -> np.recarray[Any, Any]:
        """A `_RESULT` for each message. Nothing can be added while this view of them is in use."""
        return np.frombuffer(self._results, _RESULT).view(np.recarray)

    def add(self, example: Example) -> None:
        message, label = message_of(example.label), example.label.label
        [verdict] = self._engine.score([message])
        guess, odds = self.baseline.judge(message.document) if self.baseline else (None, 0)
        result = (
            self._index(label),
            self._index(verdict.label),
            verdict.score,
            verdict.probabilities.get(verdict.label or "" if self.multiclass else "spam", 0),
            ACTIONS.index(verdict.action),
            verdict.ready,
            label in verdict.probabilities,
            self._index(guess),
            odds,
        )
        self._results += np.array(result, _RESULT).tobytes()
        self.messages += 1
        if verdict.label != label and verdict.ready:
            self._keep_if_bad(example, verdict)
        self._waiting.append(example)
        if len(self._waiting) > self.delay:
            self._learn(self._waiting.popleft())

    def mistakes(self, label: str | None = None) -> list[Mistake]:
        """The most confident first. With spam and ham, only those whose true class is `label`."""
        return sorted(self._worst.get(label or "", ()), reverse=True)

    def _index(self, label: str | None) -> int:
        return NO_CLASS if label is None else self.classes.setdefault(label, len(self.classes))

    def _learn(self, example: Example) -> None:
        [receipt] = self._engine.apply([example.label], rescore=False)
        assert isinstance(receipt, Receipt)
        if receipt.result == "refused":
            self.refusals.add(f"scored, but not learned: {receipt.reason}", example.place)
        elif receipt.result == "unchanged":
            self.repeats += 1
        elif self.baseline:
            self.baseline.learn(example.label)

    def _keep_if_bad(self, example: Example, verdict: Verdict) -> None:
        """Clues are taken now: once the label is learned, the model no longer makes this mistake."""
        message, label = message_of(example.label), example.label.label
        worst = self._worst.setdefault("" if self.multiclass else label, [])
        confidence = verdict.score if self.multiclass else abs(verdict.score)
        full = len(worst) == _MISTAKES * (1 + self.multiclass)
        if full and confidence <= worst[0].confidence:
            return
        clues = self._engine.score([message], explain=True)[0].clues or []
        excerpt = message.document.excerpt()
        mistake = Mistake(confidence, self.messages, example.place, excerpt, label, verdict, clues[:-1])
        (heapq.heapreplace if full else heapq.heappush)(worst, mistake)
