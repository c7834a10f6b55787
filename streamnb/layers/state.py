"""The layers in memory, with the counters and rules that go with them."""

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from streamnb.data.batching import batched
from streamnb.data.settings import ModelSettings
from streamnb.layers.spam import MIN_LABELS, SpamStack
from streamnb.layers.stack import Dump, Learned, Stack
from streamnb.layers.taught import Taught, pack, unpack
from streamnb.ledger.progress import Progress
from streamnb.ledger.rules_in_force import InForce, Rules
from streamnb.ledger.standing import Standing
from streamnb.models.catalog import create_model
from streamnb.models.interface import SPAM_CLASSES
from streamnb.models.spam.spam_model import SpamModel
from streamnb.storage.ledger_rows import Row
from streamnb.storage.lessons import Term


def digest(dump: Dump, rules: InForce) -> str:
    hashed = hashlib.sha256(pack(sorted(map(pack, rules.values()))))
    for part in dump[1:]:
        hashed.update(part.data)
    return hashed.hexdigest()


class Replayable(NamedTuple):
    """A standing label as the model has counted it."""

    label: str
    x: Any
    weight: int
    tentative: bool


class State:
    """The writer changes the tables before its transaction commits, and others must not see that.

    So its changes are listed until they commit. A thread that scores meanwhile subtracts them first, and
    the writer adds them again. Without such a thread, that costs nothing.
    """

    def __init__(
        self,
        settings: ModelSettings,
        progress: Progress,
        dump: Dump | None = None,
        rules: Rules | None = None,
    ) -> None:
        self.settings = settings
        self.stack = SpamStack(settings) if settings.layered else Stack(create_model(settings))
        self.model = self.stack.model
        if dump is not None:
            self.stack.load(dump)
        self.rules = rules or Rules()
        self.committed_rules = self.rules.settle()
        self.progress = progress
        """The writer's counters."""
        self.committed = progress.copy()
        """The counters for all other threads. They are replaced, never changed."""
        self.replayable: OrderedDict[int, Replayable] = OrderedDict()
        """By position, the labels that were lately read for replays. Each must go when it stops standing."""
        self._lock = threading.RLock()
        self._uncommitted: list[tuple[Any, str, Taught, int]] = []
        self._hidden = False

    @contextmanager
    def held(self, *, writer: bool) -> Iterator[Progress]:
        """Hold the model, as the writer sees it or as it was last committed."""
        with self._lock:
            if self._hidden == writer and self._uncommitted:
                for *change, sign in self._uncommitted if writer else reversed(self._uncommitted):
                    self.stack.add(*change, sign if writer else -sign)  # type: ignore[call-arg]
            self._hidden = not writer
            yield self.progress if writer else self.committed

    def commit(self) -> None:
        with self.held(writer=True):
            self._uncommitted.clear()
            self.committed, self.committed_rules = self.progress.copy(), self.rules.settle()

    def dump(self) -> Dump:
        """The caller must hold the writer off for as long as it uses the dump.

        Scoring goes on meanwhile. The precedents are flushed first, or it would change them under the dump.
        """
        with self._lock:
            self.stack.precedents.flush()
        return self.stack.dump()

    def learn(self, x: Any, row: Row, earlier: Sequence[Row], standing: Standing) -> Learned:
        """As `Stack.learn`, for the writer that holds the layers."""
        learned = self.stack.learn(x, row, earlier, standing)
        self._uncommitted.append((x, row.label, learned.taught, 1))
        return learned

    def add(self, x: Any, label: str, taught: Taught, sign: int) -> None:
        """As `Stack.add`, for the writer that holds the layers."""
        self.stack.add(x, label, taught, sign)
        self._uncommitted.append((x, label, taught, sign))

    def add_terms(self, terms: Iterable[Term]) -> None:
        """For a state that no other thread has yet."""
        for some in batched(terms, 100):
            encoded = self.model.encode_all([term[0] for term in some])
            for x, (_, label, taught, sign) in zip(encoded, some, strict=True):
                self.stack.add(x, label, unpack(taught), sign)

    def labels(self, progress: Progress) -> dict[str, int]:
        """How many labels stand, by class."""
        empty = {} if self.settings.multiclass else dict.fromkeys(SPAM_CLASSES, 0)
        return dict(sorted((empty | progress.labels).items()))

    def credible(self, progress: Progress) -> Mapping[str, int]:
        """How many labels stand, less the reports that teach nothing, which anybody can add."""
        ignored = self.stack.ignored
        if not any(ignored.values()):
            return progress.labels
        return {name: n - ignored[name] for name, n in progress.labels.items() if n > ignored[name]}

    def unready(self, progress: Progress) -> str | None:
        """Why verdicts cannot be trusted yet, if so."""
        labels = self.credible(progress)
        if labels.get("ham", 0) >= MIN_LABELS and labels.get("spam", 0) >= MIN_LABELS:
            return None
        if self.settings.multiclass:
            return None if len(labels) >= 2 else "it needs labels of at least two classes"
        needed = min(MIN_LABELS if self.settings.model == "default" else 1, self.settings.window)
        lacks = {name: needed - labels.get(name, 0) for name in SPAM_CLASSES}
        missing = " and ".join(f"{count} more {name}" for name, count in lacks.items() if count > 0)
        return f"labels are missing: it needs {missing}" if missing else None

    def shift(self, progress: Progress, base_rate: float | None) -> float:
        """Bayes' rule: what swaps the prior odds that the labels imply for those of the base rate."""
        if base_rate is None:
            return 0.0
        weights = self.model.weights if isinstance(self.model, SpamModel) else progress.weights
        if len(weights) < 2:
            return 0.0
        # Complement naive Bayes has no prior of its own to take out.
        implied = 1.0 if self.settings.model == "complement" else weights["spam"] / weights["ham"]
        return math.log(base_rate / (1 - base_rate) / implied)
