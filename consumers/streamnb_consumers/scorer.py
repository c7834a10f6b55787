"""Turn `messages` into verdicts, and pass the labels among them on to the labeler."""

import time

from streamnb.engine.log import Message, Origin
from streamnb.errors import InputError
from streamnb.records import Failure, Record, Verdict
from streamnb.storage.recent import Sighting
from streamnb_consumers import group, wire
from streamnb_consumers.batches import Item
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Incoming, Member
from streamnb_consumers.client.producer import Outgoing, Producer

_UNREAD = Record()
_BATCH = 2000
_SMALL_BYTES = 1024
"""Up to this size, carrying a message beside its verdict is cheaper than fetching it for a label."""


class Scorer(group.GroupWorker):
    """For each batch, in this order, each step acknowledged before the next:

    1. write the verdicts and dead letters;
    2. forward the labels to `feedback`;
    3. commit the offsets.

    A crash before 3 repeats the batch: verdicts come twice, and labels are known by their origin.
    """

    def work(self) -> None:
        if not self.wait_until(self.follower.caught_up.is_set):
            return
        topic = self.follower.topics.messages.name
        with (
            Admin(self.settings) as admin,
            Producer(self.settings, self.halt) as producer,
            Member(self.settings, topic, group.scorers(self.settings)) as member,
        ):
            while not self.halt.is_set():
                if records := self.poll(member, producer, topic, _BATCH):
                    self._handle(records, admin, producer)
                    member.commit(records)

    def _handle(self, records: list[Incoming], admin: Admin, producer: Producer) -> None:
        begun = time.perf_counter()
        self.follower.scored_at = time.monotonic()
        topics = self.follower.topics
        messages, places, labels, letters = [], [], [], []
        for incoming in records:
            record = _UNREAD
            try:
                record = wire.read_record(incoming)
                parsed = self.engine.parse(record)
                if isinstance(parsed, Message):
                    messages.append(parsed)
                    places.append(incoming)
                else:
                    origin = Origin(f"{topics.messages.id}/{incoming.partition}", incoming.offset)
                    labels.append(Item.of(parsed, origin))
            except InputError as error:
                letters.append(wire.dead_letter(incoming, Failure.of(record.id, error).id, str(error)))
        if messages:
            verdicts = self.engine.score(messages)
            self.service.count_verdicts(verdicts, time.perf_counter() - begun)
            producer.deliver(map(self._outgoing, verdicts, messages, places))
            oldest = min(incoming.timestamp for incoming in places)
            self.metrics.verdict_delay.observe(max(0, time.time() - oldest / 1000))
        self.set_aside(producer, letters)
        if labels:
            topics.confirm(admin)
            for request in wire.write_requests(topics, labels):
                producer.deliver([request])

    def _outgoing(self, verdict: Verdict, message: Message, at: Incoming) -> Outgoing:
        if not self.engine.settings.remember:
            return wire.write_verdict(self.follower.topics, verdict, None, None)
        # The review queue shows its messages without a fetch.
        carried = (
            len(at.value or b"") <= _SMALL_BYTES
            or verdict.action == "review"
            or Sighting.of(verdict, 0).audit
        )
        return wire.write_verdict(self.follower.topics, verdict, message.document if carried else None, at)
