"""Follow the label log without touching the cluster, and no faster than the messages."""

import dataclasses
import threading
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from math import inf

from streamnb.data.settings import ModelSettings
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.topics import Topics
from streamnb_consumers.log.follower import OTHER_MODEL, Follower
from streamnb_consumers.workers.worker import Context


class PacedFollower(Follower):
    """It applies only the records written up to a time, its horizon.

    A shadow that replays the past would otherwise know the labels of the very messages that it scores.
    """

    def __init__(self, context: Context, horizon: float = -inf) -> None:
        super().__init__(context)
        self._horizon = horizon
        self._reached: dict[str, float] = {}
        self._held_at = -inf
        """The time of the record that waits for the horizon, if one does."""
        self._moved = threading.Condition()

    def pacer(self, topic: str) -> Callable[[float], float | None]:
        """`_advance` for the scorer of one input. The input that is furthest behind sets the horizon."""
        self._reached[topic] = -inf
        return partial(self._advance, topic)

    def _advance(self, topic: str, time: float) -> float | None:
        """Learn up to this time. Returns the time of the next label, or None while still learning."""
        with self._moved:
            time = self._reached[topic] = max(time, self._reached[topic])
            if (horizon := min(self._reached.values())) > self._horizon:
                self._horizon = horizon
                self._moved.notify_all()
            if not self._moved.wait_for(lambda: self._held_at > time or not self.lag, 0.5):
                return None
            return self._held_at if self._held_at > time else inf

    def _prepare(self, admin: Admin) -> Topics:
        found = topics.existing(admin, self.settings)
        topics.require_log(admin, found.labels.name, self.replica.label_log)
        return found

    def _require_model(self, settings: ModelSettings) -> None:
        """A shadow may have any model settings but `multiclass`. Its file can then never serve live."""
        own = self.engine.model_settings
        if settings.multiclass != own.multiclass:
            super()._require_model(dataclasses.replace(own, multiclass=settings.multiclass))
        if settings != own:
            self.replica.follow(self.topics.labels.id)
            self.engine.apply([], {OTHER_MODEL: 1})

    def _follow(self, records: list[Incoming]) -> None:
        while records and not self.halt.is_set():
            with self._moved:
                due = list(takewhile(lambda record: record.timestamp <= self._horizon, records))
                self._held_at = -inf if due else records[0].timestamp
                if not due:
                    self.caught_up.set()  # with all that it may know so far
                    self.resumed()
                    self._moved.notify_all()
                    self._moved.wait(0.5)
                    continue
            super()._follow(due)
            records = records[len(due) :]
        with self._moved:
            self._moved.notify_all()
