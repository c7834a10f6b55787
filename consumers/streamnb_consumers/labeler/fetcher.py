"""Read again from `messages` the text of what is remembered only by its place."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from msgspec.structs import replace

from streamnb.document import Document
from streamnb.errors import InputError
from streamnb.storage.recent import Sighting
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import answers, inputs


class Fetcher:
    """Use it from one thread. `messages` is a sparse reader of the input topic."""

    def __init__(self, follower: Follower, admin: Admin, messages: Reader) -> None:
        self._follower, self._admin, self._messages = follower, admin, messages
        self._read_record = inputs.input_reader(follower.settings)

    def recall(self, ids: Collection[str]) -> dict[str, Sighting]:
        """Those of the ids that are known. Each has its document, if Kafka still has the message."""
        found = self._follower.engine.memory.recall(ids)
        fetched = self.documents(found.values())
        return found | {id: replace(found[id], document=document) for id, document in fetched.items()}

    def documents(self, sightings: Iterable[Sighting]) -> dict[str, Document]:
        """Fetch the documents that these sightings lack, and return them by id."""
        found = {}
        places: dict[int, dict[int, str]] = defaultdict(dict)
        for seen in sightings:
            if seen.document is None and (place := answers.read_location(seen.location)):
                places[place[0]][place[1]] = seen.id
        if places:
            topic, admin = self._follower.topics.messages, self._admin
            for partition, kept in enumerate(map(range, admin.starts(topic), admin.ends(topic))):
                wanted = {offset: id for offset, id in places[partition].items() if offset in kept}
                for incoming in self._messages.pick(partition, wanted):
                    # A topic that was created anew has other records at these offsets.
                    with suppress(InputError):
                        message = self._follower.engine.parser.message(self._read_record(incoming))
                        if message.id == wanted[incoming.offset]:
                            found[message.id] = message.document
        return found
