"""Put the records of several partitions in order of time."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from math import inf

from streamnb_consumers.client.incoming import Incoming


class Backlog:
    """A record's time is its timestamp, or that of a later record of its partition if that is earlier. So one
    timestamp in the future holds nothing up, and brings no label forward."""

    def __init__(self) -> None:
        self._queues: dict[int, deque[tuple[float, Incoming]]] = defaultdict(deque)

    def add(self, records: Iterable[Incoming], now: float) -> None:
        runs = defaultdict(list)
        for record in records:
            runs[record.partition].append(record)
        for partition, run in runs.items():
            timed, time = [], now
            for record in reversed(run):
                time = min(time, record.timestamp)
                timed.append((time, record))
            self._queues[partition].extend(reversed(timed))

    @property
    def partitions(self) -> set[int]:
        """Those that have records here."""
        return {partition for partition, queue in self._queues.items() if queue}

    def first(self) -> float:
        """The time of the earliest record here."""
        return min((queue[0][0] for queue in self._queues.values() if queue), default=inf)

    def take(self, before: float, unfinished: Collection[int]) -> list[Incoming]:
        """The records from before a time, as far as the `unfinished` partitions have been read."""
        reached = min(
            (queue[-1][0] if (queue := self._queues[at]) else -inf for at in unfinished), default=inf
        )
        taken = []
        for queue in self._queues.values():
            while queue and queue[0][0] < before and queue[0][0] <= reached:
                taken.append(queue.popleft()[1])
        return taken
