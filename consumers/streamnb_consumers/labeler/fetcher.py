"""Read again from the inputs what is remembered only by its place."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.storage.recent import Remembered
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import index, inputs


class Fetcher(ExitStack):
    """Use it from one thread, as a context manager."""

    def __init__(self, follower: Follower, admin: Admin) -> None:
        super().__init__()
        self._follower, self._admin, settings = follower, admin, follower.settings
        self._mappings = {
            source.topic: inputs.input_reader(settings, source) for source in inputs.of(settings)
        }
        self._readers: dict[str, Reader] = {}

    def reader(self, topic: str) -> Reader:
        if topic not in self._readers:
            self._readers[topic] = self.enter_context(Reader(self._follower.settings, topic, sparse=True))
        return self._readers[topic]

    def place(self, seen: Remembered) -> tuple[Topic, int, int] | None:
        """Its topic, partition and offset. None if it came from no topic that is still an input."""
        if seen.location:
            id, partition, offset = index.read_location(seen.location)
            for topic in self._follower.topics.inputs.values():
                if not id or self._admin.is_known_as(topic, id):
                    return topic, partition, offset
        return None

    def records(self, messages: Iterable[Remembered]) -> Iterator[tuple[Remembered, Incoming]]:
        """For those that Kafka still has."""
        places: dict[Topic, dict[tuple[int, int], list[Remembered]]] = defaultdict(lambda: defaultdict(list))
        for seen in messages:
            if place := self.place(seen):
                places[place[0]][place[1:]].append(seen)
        for topic, wanted in places.items():
            for partition, kept in enumerate(map(range, self._admin.starts(topic), self._admin.ends(topic))):
                offsets = {offset for at, offset in wanted if at == partition and offset in kept}
                for incoming in self.reader(topic.name).pick(partition, offsets):
                    yield from ((seen, incoming) for seen in wanted[partition, incoming.offset])

    def fetch(self, messages: Iterable[Remembered]) -> None:
        """Give each that lacks its document that one."""
        for seen, incoming in self.records([seen for seen in messages if seen.document is None]):
            with suppress(InputError):
                if isinstance(record := self._mappings[incoming.topic](incoming), Record):
                    message = self._follower.engine.parser.message(record)
                    if message.id == seen.id and seen.version in ("", message.version):  # mappings change
                        seen.document = message.document
