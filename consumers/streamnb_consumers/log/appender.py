"""Append to the label log, and wait until this process has applied what was appended."""

import secrets
import threading
import time
from concurrent.futures import wait

from streamnb.errors import UnavailableError
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.log.follower import Applied, Follower
from streamnb_consumers.log.log_records import Batch, encode

_ROUND_TRIP_SECONDS = 240
"""Less than the five minutes for which a group waits for a member's batch."""
_STOPPING_SECONDS = 3
"""The same, once the process is stopping."""


class Appender:
    def __init__(self, follower: Follower, admin: Admin, producer: Producer, halt: threading.Event) -> None:
        self._follower, self._admin, self._producer, self._halt = follower, admin, producer, halt

    def send(self, batch: Batch) -> None:
        """Return once the batch is in the log."""
        if self._follower.offset == 0:
            batch.settings = self._follower.engine.model_settings
        log = self._follower.topics.confirm(self._admin).labels
        self._producer.deliver([Outgoing(log.name, encode(batch), partition=0)])

    def apply(self, batch: Batch) -> Applied:
        """Return once the batch has come back through the log."""
        batch.ticket, engine = secrets.token_urlsafe(9), self._follower.engine
        with self._follower.appending, self._follower.expecting([batch.ticket]) as [future]:
            self.send(batch)
            begun = time.monotonic()
            while not wait([future], 0.2).done:
                if engine.failure:
                    raise UnavailableError(f"this replica has stopped learning: {engine.failure}")
                if self._follower.replica.job and not self._halt.is_set():  # a long job has no time limit
                    begun = time.monotonic()
                patience = _STOPPING_SECONDS if self._halt.is_set() else _ROUND_TRIP_SECONDS
                if time.monotonic() - begun > patience:
                    raise UnavailableError("a batch did not come back through the label log")
            applied: Applied = future.result()
        return applied
