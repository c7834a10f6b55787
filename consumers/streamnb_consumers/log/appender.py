"""Append to the label log, and wait until this process has applied what was appended."""

import secrets
import time
from concurrent.futures import wait

from streamnb.errors import InputError, UnavailableError
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.log.follower import Applied
from streamnb_consumers.log.log_records import Batch, decode, encode
from streamnb_consumers.workers.replica_worker import ReplicaWorker

_ROUND_TRIP_SECONDS = 240
"""Less than the five minutes for which a group waits for a member's batch."""
_STOPPING_SECONDS = 3
"""How long to wait for a batch once the process is stopping."""


def last_batch(admin: Admin, settings: KafkaSettings, log: Topic) -> Batch | None:
    """None if the log is empty, or ends in a record that is not streamnb's."""
    [kept] = admin.offsets(log)
    with Reader(settings, log.name, sparse=True) as reader:
        last = next(reader.pick(0, kept[-1:]), None)
    try:
        return decode(last.value if last else None, Batch, log.name)
    except InputError:
        return None


class Appender(ReplicaWorker):
    """A worker that writes to the label log."""

    def append(self, batch: Batch) -> None:
        """Return once the batch is in the log."""
        if self.follower.offset == 0:
            batch.settings = self.engine.model_settings
        log = self.topics.confirm(self.admin).labels
        self.producer.deliver([Outgoing(log.name, encode(batch), partition=0)])

    def append_and_apply(self, batch: Batch) -> Applied:
        """Return once the batch has come back through the log."""
        batch.ticket = secrets.token_urlsafe(9)
        with self.follower.appending, self.follower.expecting([batch.ticket]) as [future]:
            self.append(batch)
            begun = time.monotonic()
            while not wait([future], 0.2).done:
                if self.engine.failure:
                    raise UnavailableError(f"this replica has stopped learning: {self.engine.failure}")
                if self.replica.job and not self.halt.is_set():  # a long job has no time limit
                    begun = time.monotonic()
                patience = _STOPPING_SECONDS if self.halt.is_set() else _ROUND_TRIP_SECONDS
                if time.monotonic() - begun > patience:
                    raise UnavailableError("a batch did not come back through the label log")
            applied: Applied = future.result()
        return applied
