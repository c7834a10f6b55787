"""Drift alarms: ADWIN, run afresh over what the file holds, so that they need no state of their own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec
import numpy as np

# This is all of river.drift.ADWIN's work. Importing that package loads SciPy, which would take seconds
# of the interpreter away from scoring.
from river._river_rust.drift import AdaptiveWindowing

from streamnb.engine.review import from_queue, moment
from streamnb.storage.review import Checked, ReviewQueries

WATCHED_MESSAGES = 50_000
WATCHED_LABELS = 20_000
_MIN_VALUES = 64

Signal = Literal["audit", "complaints", "review", "source"]


class Alarm(msgspec.Struct):
    """A rate that has risen, from `before` to `after`, at about the time `since`."""

    signal: Signal
    since: datetime
    before: float
    after: float
    source: str | None


def last_rise(values: Sequence[int]) -> tuple[int, float, float] | None:
    """If the last change that ADWIN sees is a rise: its place, and the mean before and after."""
    window = AdaptiveWindowing(delta=0.002, clock=32, max_buckets=5, min_window_length=5, grace_period=10)
    for value in values:
        window.update(value)
    kept = int(window.get_width())
    if kept == len(values):
        return None
    first = max(len(values) - kept - max(kept, _MIN_VALUES), 0)
    stretch = np.array(values[first:])
    if stretch[-kept:].mean() <= stretch[:-kept].mean():
        return None
    # ADWIN drops no more than it must, so its window begins early. The running sum turns at the change.
    turn = int(np.cumsum(stretch - stretch.mean())[:-1].argmin()) + 1
    return first + turn, float(stretch[:turn].mean()), float(stretch[turn:].mean())


def alarms(queries: ReviewQueries, checked: Sequence[Checked]) -> list[Alarm]:
    found = []
    for signal, source, values, time_at in _series(queries, checked):
        if len(values) >= _MIN_VALUES and (rise := last_rise(values)):
            place, before, after = rise
            found.append(Alarm(signal, moment(time_at(place)), before, after, source))
    return found


def _series(
    queries: ReviewQueries, checked: Sequence[Checked]
) -> Iterator[tuple[Signal, str | None, Sequence[int], Callable[[int], int]]]:
    """Each series of zeros and ones that is watched, with the time of each of its places."""
    audited = [c for c in checked if c.audit and from_queue(c.source)]
    yield "audit", None, [c.wrong for c in audited], lambda place: audited[place].time

    numbers = queries.numbers()[-WATCHED_MESSAGES:]
    marks: dict[Signal, set[int]] = {
        "complaints": {c.number for c in checked if c.wrong and not from_queue(c.source)},
        "review": set(queries.review_numbers(numbers.start)),
    }
    for signal, marked in marks.items():
        yield signal, None, [n in marked for n in numbers], lambda place: queries.time_at(numbers[place])

    # Sources disagree at rates of their own, so a change in who is labelling must not pass for drift.
    times: defaultdict[str, list[int]] = defaultdict(list)
    disagreed: defaultdict[str, list[bool]] = defaultdict(list)
    for source, time, disagrees in queries.disagreements(WATCHED_LABELS):
        times[source].append(time)
        disagreed[source].append(disagrees)
    for source, values in disagreed.items():
        if not from_queue(source):
            yield "source", source, values, times[source].__getitem__
