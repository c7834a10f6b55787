"""Pass the labels on the user's own feedback topic on to the labeler."""

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.ledger.entries import Origin
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.pipeline.file import Source
from streamnb_consumers.pipeline.mapping import Mapper
from streamnb_consumers.wire import inputs, requests
from streamnb_consumers.workers.group_worker import GroupWorker
from streamnb_consumers.workers.worker import Context

_BATCH = 1000


class Relay(GroupWorker):
    """A crash before the commit passes the batch on again, and its labels are known by their origin."""

    def __init__(self, context: Context, follower: Follower, source: Source) -> None:
        super().__init__(context, follower)
        self.ready, self._source = False, source
        self._mapper = Mapper(source, self.settings.pipeline.registry if self.settings.pipeline else None)

    def work(self) -> None:
        if not self.wait_until(self.follower.connected.is_set):
            return
        name = groups.relays(self.settings, self._source)
        with Admin(self.settings) as admin:
            topic = topics.foreign(admin, self._source.topic)
            self.set_start(admin, topic, name, self._source.start)
            if not self.wait_until(self.follower.caught_up.is_set):
                return
            with Producer(self.settings, self.halt) as producer, self.join(admin, topic, name) as member:
                while not self.halt.is_set():
                    if records := self.poll(member, producer, _BATCH):
                        if topics.foreign(admin, topic.name).id != topic.id:
                            raise BrokerError(f"the topic {topic.name} was deleted and created again")
                        self._handle(records, topic, producer)
                        member.commit(records)

    def _handle(self, records: list[Incoming], topic: Topic, producer: Producer) -> None:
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
        self.set_aside(producer, letters)
        requests.send(producer, self.follower.topics, labels)
