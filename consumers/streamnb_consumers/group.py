"""What the scorer and the labeler share: reading a topic in a group, and setting bad records aside."""

import logging
from collections.abc import Sequence

from streamnb_consumers.batches import encode
from streamnb_consumers.client.consumer import Incoming, Member, Reader, Unreadable
from streamnb_consumers.client.producer import Outgoing, Producer
from streamnb_consumers.follower import Follower
from streamnb_consumers.settings import KafkaSettings
from streamnb_consumers.wire import DeadLetter
from streamnb_consumers.worker import Context, Worker

_log = logging.getLogger(__name__)


def scorers(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.scorers"


def labelers(settings: KafkaSettings) -> str:
    return f"{settings.prefix}.labelers"


class GroupWorker(Worker):
    def __init__(self, context: Context, follower: Follower) -> None:
        super().__init__(context)
        self.follower = follower

    def set_aside(self, producer: Producer, letters: Sequence[DeadLetter]) -> None:
        if letters:
            topic = self.follower.topics.dead_letters.name
            producer.deliver(Outgoing(topic, encode(letter)) for letter in letters)
            self.metrics.dead_letters.inc(len(letters))
            first = letters[0]
            where = {"topic": first.topic, "partition": first.partition, "offset": first.offset}
            _log.warning("set records aside", extra={"records": len(letters), **where})

    def poll(self, member: Member, producer: Producer, topic: str, limit: int) -> list[Incoming]:
        """The next batch. A record that the library cannot even decode is set aside, and stepped over."""
        try:
            records = member.poll(limit)
        except Unreadable:
            for partition, offset in member.positions().items():
                if letters := self._unreadable(topic, partition, offset):
                    self.set_aside(producer, letters)
                    member.commit_offsets({partition: letters[-1].offset + 1})
            raise
        if member.stable:
            self.resumed()
        return records

    def _unreadable(self, topic: str, partition: int, offset: int) -> list[DeadLetter]:
        """The run of undecodable records from here. The library reads nothing past one in its Kafka batch."""
        letters: list[DeadLetter] = []
        with Reader(self.settings, topic, sparse=True) as reader:
            while len(letters) < 1000 and not self.halt.is_set():
                reader.start_at({partition: offset})
                try:
                    reader.poll(1)
                except Unreadable as error:
                    letters.append(DeadLetter(None, str(error)[:1000], topic, partition, offset))
                    offset += 1
                else:
                    break
        return letters
