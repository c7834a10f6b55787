"""The order in which the default model learns a ledger.

It learns from its mistakes, so a folder of ham followed by a folder of spam would teach it that all is
spam. Whenever a run of one class has doubled and makes up half of that class, the ledger is learned
afresh with the classes evenly mixed. This depends on the labels alone, so replicas and rebuilds agree.

With many classes that would happen far too often, so a ledger that is sorted is mixed only by a rebuild.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

import msgspec

from streamnb.settings import ModelSettings

_SHORTEST_RUN = 12
_FEWEST_OTHERS = 10
_FEWEST_SORTED = 200


class Run(msgspec.Struct):
    """The latest labels that are all of one class."""

    label: str = ""
    length: int = 0

    def extend(self, label: str, counts: Mapping[str, int], settings: ModelSettings) -> bool:
        """Note a label, which `counts` already includes. True if it is time to mix."""
        self.length = self.length + 1 if label == self.label else 1
        self.label = label
        return (
            self.length % _SHORTEST_RUN == 0
            and (self.length // _SHORTEST_RUN).bit_count() == 1
            and counts.get(label, 0) <= 2 * self.length <= 2 * settings.window
            and sum(counts.values()) - counts.get(label, 0) >= _FEWEST_OTHERS
            and settings.model == "default"
            and not settings.multiclass
        )

    def mixes_within(self, labels: Sequence[str], counts: Mapping[str, int], settings: ModelSettings) -> bool:
        """Whether learning these labels for new ids would come to a time to mix."""
        run, counts = Run(self.label, self.length), dict(counts)
        for label in labels:
            counts[label] = min(counts.get(label, 0) + 1, settings.window)
            if run.extend(label, counts, settings):
                return True
        return False


class Order:
    """How a new model would have learned these rows, given as (position, label) in log order."""

    def __init__(
        self, rows: Sequence[tuple[int, str]], settings: ModelSettings, *, mix_all: bool = False
    ) -> None:
        self.run = Run()
        counts: Counter[str] = Counter()
        cut = len(rows) if mix_all or _sorted_classes(rows, settings) else 0
        for index, (_, label) in enumerate(rows, 1):
            counts[label] += 1
            if self.run.extend(label, counts, settings):
                cut = max(cut, index)
        self.mixed = rows[cut - 1][0] if cut else 0
        """The position of the last row that is mixed."""
        self.positions = _interleaved(rows[:cut]) + [position for position, _ in rows[cut:]]


def _sorted_classes(rows: Sequence[tuple[int, str]], settings: ModelSettings) -> bool:
    if settings.model != "default" or not settings.multiclass or len(rows) < _FEWEST_SORTED:
        return False
    runs = Counter(label for label, _ in groupby(label for _, label in rows))
    return len(runs) > 1 and runs.total() * _SHORTEST_RUN <= len(rows)


def _interleaved(rows: Sequence[tuple[int, str]]) -> list[int]:
    """Spread each class evenly over the whole, keeping its own order."""
    totals = Counter(label for _, label in rows)
    ranks: Counter[str] = Counter()
    shares = []
    for position, label in rows:
        shares.append(((ranks[label] + 0.5) / totals[label], position))
        ranks[label] += 1
    return [position for _, position in sorted(shares)]
