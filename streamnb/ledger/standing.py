"""An index in memory of the labels that stand, so that no label has to search the file."""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Iterable

from streamnb.ledger.entries import AUTOPILOT
from streamnb.storage.ledger import Brief

AUTOPILOT_WINDOW = 5000
"""The most labels of each class that the filter gave itself."""

Window = tuple[str, bool]
"""A class, and whether these are the autopilot's labels: they age apart, so they push out nobody's."""


def window_of(label: str, source: str) -> Window:
    return label, source == AUTOPILOT


def capacity(window: Window, setting: int) -> int:
    return min(setting, AUTOPILOT_WINDOW) if window[1] else setting


class Standing:
    def __init__(self, rows: Iterable[Brief] = ()) -> None:
        self.classes: defaultdict[str, deque[int]] = defaultdict(deque)
        """The positions of each class, sorted, as are those of each window."""
        self.windows: defaultdict[Window, deque[int]] = defaultdict(deque)
        for position, label, _, _, source in rows:
            self.add(position, label, source)

    def add(self, position: int, label: str, source: str) -> None:
        for positions in (self.classes[label], self.windows[window_of(label, source)]):
            if positions and position < positions[-1]:
                insort(positions, position)
            else:
                positions.append(position)

    def remove(self, position: int, label: str, source: str) -> None:
        for positions in (self.classes[label], self.windows[window_of(label, source)]):
            del positions[0 if position == positions[0] else bisect_left(positions, position)]

    def given(self) -> int:
        """How many labels stand, less the autopilot's."""
        return sum(len(positions) for (_, own), positions in self.windows.items() if not own)
