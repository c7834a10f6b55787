"""Read records again from the inputs, for messages that are remembered only by their location."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.storage.remembered import Remembered
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.wire import index, inputs
from streamnb_consumers.workers.replica_worker import ReplicaWorker


class Fetcher:
    """It uses a worker's clients, so it lasts for one call of that worker's `work`."""

    def __init__(self, worker: ReplicaWorker) -> None:
        self._worker, settings = worker, worker.settings
        self._mappings = {source.topic: inputs.input_reader(settings, source) for source in settings.inputs}
        self._readers: dict[str, Reader] = {}

    def reader(self, topic: str) -> Reader:
        if topic not in self._readers:
            reader = Reader(self._worker.settings, topic, sparse=True)
            self._readers[topic] = self._worker.opened.enter_context(reader)
        return self._readers[topic]

    def place(self, seen: Remembered) -> tuple[Topic, int, int] | None:
        """Its topic, partition and offset. None if it came from no topic that is still an input."""
        if seen.location:
            id, partition, offset = index.read_location(seen.location)
            for topic in self._worker.topics.inputs.values():
                if not id or self._worker.admin.is_known_as(topic, id):
                    return topic, partition, offset
        return None

    def records(self, messages: Iterable[Remembered]) -> Iterator[tuple[Remembered, Incoming]]:
        """Each message with its record, if Kafka still has that."""
        places: dict[Topic, dict[tuple[int, int], list[Remembered]]] = defaultdict(lambda: defaultdict(list))
        for seen in messages:
            if place := self.place(seen):
                places[place[0]][place[1:]].append(seen)
        for topic, wanted in places.items():
            for partition, kept in enumerate(self._worker.admin.offsets(topic)):
                offsets = {offset for at, offset in wanted if at == partition and offset in kept}
                for incoming in self.reader(topic.name).pick(partition, offsets):
                    yield from ((seen, incoming) for seen in wanted[partition, incoming.offset])

    def fetch(self, messages: Iterable[Remembered]) -> None:
        """Fill in the documents that the messages lack."""
        for seen, incoming in self.records([seen for seen in messages if seen.document is None]):
            with suppress(InputError):
                if isinstance(record := self._mappings[incoming.topic](incoming), Record):
                    message = self._worker.engine.parser.message(record)
                    # The pipeline file may have changed since the record was scored.
                    if message.id == seen.id and seen.version in ("", message.version):
                        seen.document = message.document
