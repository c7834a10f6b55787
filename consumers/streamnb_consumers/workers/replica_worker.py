"""The workers that run beside the follower of the label log."""

import logging
from collections.abc import Sequence

from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.incoming import coordinates
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.cluster.topics import Topics, recreated
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import encode
from streamnb_consumers.wire.inputs import DeadLetter
from streamnb_consumers.workers.worker import Worker

_log = logging.getLogger(__name__)


class ReplicaWorker(Worker):
    """Its `work` begins once the follower has found the topics."""

    def __init__(self, follower: Follower) -> None:
        super().__init__(follower.context)
        self.follower = follower

    @property
    def topics(self) -> Topics:
        return self.follower.topics

    def _attempt(self) -> None:
        self.wait_until(self.follower.connected.is_set)
        super()._attempt()

    def offset_gone(self, topic: Topic, partition: int, offset: int, start: int) -> None:
        """The partition no longer has the offset to be read next, so reading goes on from its `start`."""
        where = {"topic": topic.name, "partition": partition, "offset": offset, "resumed_at": start}
        if start > offset:
            self.metrics.skipped.labels(topic.name).inc(start - offset)
            _log.error("skipped records that expired unread", extra={"records": start - offset, **where})
        elif topic.has_own_id:
            _log.warning("the partition ends before the group's offset, so it is read again", extra=where)
        else:
            raise recreated(topic)

    def dead_letter_topic(self) -> str:
        return self.topics.dead_letters.name

    def write_dead_letters(self, letters: Sequence[DeadLetter]) -> None:
        if letters:
            topic = self.dead_letter_topic()
            # A compacted topic takes no record without a key, and keeps only the last of each.
            self.producer.deliver(
                Outgoing(topic, encode(one), coordinates(one.topic, one.partition, one.offset).encode())
                for one in letters
            )
            self.metrics.dead_letters.inc(len(letters))
            first = letters[0]
            where = {"topic": first.topic, "partition": first.partition, "offset": first.offset}
            _log.warning("wrote dead letters", extra={"records": len(letters), **where})
