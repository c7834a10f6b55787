"""Give each message a verdict before the model sees its label, and keep what the figures need."""

import heapq
from array import array
from collections import deque
from typing import TYPE_CHECKING, NamedTuple, get_args

from streamnb.data.answers import Action, Clue, Receipt, Verdict
from streamnb.engine.engine import Engine
from streamnb.evaluation.examples import Example
from streamnb.readers.refusals import Refusals

if TYPE_CHECKING:
    from streamnb.evaluation.baseline import Baseline

ACTIONS: tuple[Action, ...] = get_args(Action)
NO_CLASS = -1
_MISTAKES = 10
"""How many are kept of each kind: lost ham and missed spam, or twice that many with other classes."""


class Mistake(NamedTuple):
    confidence: float
    """The log-odds of the wrong class."""
    number: int
    place: str
    excerpt: str
    label: str
    verdict: Verdict
    clues: list[Clue]


class Trial:
    """It keeps some 40 bytes for each message, in columns, and the worst mistakes in full."""

    def __init__(self, engine: Engine, refusals: Refusals, delay: int, baseline: "Baseline | None") -> None:
        self.settings = engine.settings
        self.multiclass = engine.model_settings.multiclass
        self.model = engine.model_settings.model
        self.delay = delay
        self.baseline = baseline
        self.classes: dict[str, int] = {} if self.multiclass else {"ham": 0, "spam": 1}
        self.truth, self.predicted, self.baseline_predicted = array("i"), array("i"), array("i")
        self.score, self.baseline_score = array("d"), array("d")
        self.probability = array("d")
        """Of spam or, with other classes, of the likeliest."""
        self.action, self.ready, self.listed = array("b"), array("b"), array("b")
        self.repeats = 0
        self.refusals = refusals
        self._engine = engine
        self._waiting: deque[Example] = deque()
        self._worst: dict[str, list[Mistake]] = {}

    def add(self, example: Example) -> None:
        [verdict] = self._engine.score([example.message])
        label = example.label.label
        self.truth.append(self._index(label))
        self.predicted.append(self._index(verdict.label))
        self.score.append(verdict.score)
        self.probability.append(
            verdict.probabilities.get(verdict.label or "" if self.multiclass else "spam", 0)
        )
        self.action.append(ACTIONS.index(verdict.action))
        self.ready.append(verdict.ready)
        self.listed.append(label in verdict.probabilities)
        if verdict.label != label and verdict.ready:
            self._keep_if_bad(example, verdict)
        if self.baseline:
            guess, odds = self.baseline.judge(example.message.document)
            self.baseline_predicted.append(self._index(guess))
            self.baseline_score.append(odds)
        self._waiting.append(example)
        if len(self._waiting) > self.delay:
            self._learn(self._waiting.popleft())

    def mistakes(self, label: str | None = None) -> list[Mistake]:
        """The most confident first. With spam and ham, those that truly have one label."""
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
            self.baseline.learn(example.message.document, example.label.label, example.label.weight)

    def _keep_if_bad(self, example: Example, verdict: Verdict) -> None:
        """Clues are taken now: once the label is learned, the model no longer makes this mistake."""
        label = example.label.label
        worst = self._worst.setdefault("" if self.multiclass else label, [])
        confidence = verdict.score if self.multiclass else abs(verdict.score)
        full = len(worst) == _MISTAKES * (1 + self.multiclass)
        if full and confidence <= worst[0].confidence:
            return
        clues = self._engine.score([example.message], explain=True)[0].clues or []
        excerpt = example.message.document.excerpt()
        mistake = Mistake(confidence, len(self.truth), example.place, excerpt, label, verdict, clues[:-1])
        (heapq.heapreplace if full else heapq.heappush)(worst, mistake)
