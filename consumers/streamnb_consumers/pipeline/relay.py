"""Pass the labels on the user's own feedback topic on to the labeler."""

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.ledger.entries import Origin
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.pipeline.file import Source
from streamnb_consumers.pipeline.mapping import Mapper
from streamnb_consumers.wire import inputs, requests
from streamnb_consumers.workers.group_worker import GroupWorker

_BATCH = 1000


class Relay(GroupWorker):
    """A crash before the commit passes the batch on again, and its labels are known by their origin."""

    def __init__(self, follower: Follower, source: Source) -> None:
        super().__init__(follower)
        self.ready, self._source = False, source
        self._mapper = Mapper(source, self.settings.pipeline.registry if self.settings.pipeline else None)

    def work(self) -> None:
        topic = topics.foreign(self.admin, self._source.topic)
        group = groups.relays(self.settings, self._source)
        self.set_start(topic, group, self._source.start)
        self.wait_until(self.follower.caught_up.is_set)
        member = self.join(topic, group)
        while not self.halt.is_set():
            if records := self.poll(member, _BATCH):
                if topics.foreign(self.admin, topic.name).id != topic.id:
                    raise BrokerError(f"the topic {topic.name} was deleted and created again")
                self._handle(records, topic)
                member.commit(records)

    def _handle(self, records: list[Incoming], topic: Topic) -> None:
        read: list[tuple[Incoming, Record | Failure]] = []
        for incoming in records:
            try:
                if record := self._mapper.label(incoming):
                    read.append((incoming, record))
            except InputError as error:
                read.append((incoming, Failure.of(None, error)))
        self.metrics.ignored_feedback.inc(len(records) - len(read))
        labels, letters = [], []
        entries = self.engine.parser.labels([record for _, record in read])
        for (incoming, _), entry in zip(read, entries, strict=True):
            if isinstance(entry, Failure):
                letters.append(inputs.dead_letter(incoming, entry.id, entry.error))
            else:
                labels.append(Item.of(entry, Origin(topic.stream(incoming.partition), incoming.offset)))
        self.write_dead_letters(letters)
        requests.send(self.producer, self.topics, labels)
