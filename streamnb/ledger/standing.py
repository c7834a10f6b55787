"""An index in memory of the labels that stand, so that no label has to search the file."""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Literal

from streamnb.ledger.entries import AUTOPILOT, OWN_SOURCES
from streamnb.ledger.ranks import names_of
from streamnb.storage.ledger_rows import Brief

AUTOPILOT_WINDOW = 5000
"""The most labels of each class that the filter gave itself."""

Kind = Literal["labels", "reports", "guesses", "answers"]
Window = tuple[str, Kind]
"""A class and a kind of label. Each window ages by itself, so that a flood of reports, of the autopilot's
guesses or of other machines' answers pushes out no moderator's label."""


def window_of(label: str, source: str, report: bool, tenant: str | None) -> Window:
    """The report of a mailbox's owner is a label like any other."""
    if report and tenant not in names_of(source):
        return label, "reports"
    return label, "guesses" if source == AUTOPILOT else "answers" if source in OWN_SOURCES else "labels"


def capacity(window: Window, setting: int) -> int:
    return min(setting, AUTOPILOT_WINDOW) if window[1] == "guesses" else setting


class Standing:
    def __init__(self, rows: Iterable[Brief] = ()) -> None:
        self.classes: defaultdict[str, deque[int]] = defaultdict(deque)
        """The positions of each class, sorted, as are those of each window."""
        self.windows: defaultdict[Window, deque[int]] = defaultdict(deque)
        self.count = 0
        for position, label, _, _, source, report, tenant in rows:
            self.add(position, window_of(label, source, report, tenant))

    def add(self, position: int, window: Window) -> None:
        self.count += 1
        for positions in (self.classes[window[0]], self.windows[window]):
            if positions and position < positions[-1]:
                insort(positions, position)
            else:
                positions.append(position)

    def remove(self, position: int, window: Window) -> None:
        self.count -= 1
        for positions in (self.classes[window[0]], self.windows[window]):
            del positions[0 if position == positions[0] else bisect_left(positions, position)]
        if not self.classes[window[0]]:
            del self.classes[window[0]]

    def given(self) -> int:
        """How many labels stand, less reports and the autopilot's guesses."""
        return sum(len(some) for (_, kind), some in self.windows.items() if kind in ("labels", "answers"))
