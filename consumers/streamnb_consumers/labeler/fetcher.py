"""Read again from `messages` the text of what is remembered only by its place."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from streamnb.errors import InputError
from streamnb.storage.recent import Remembered
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.wire import answers, inputs


class Fetcher:
    """Use it from one thread. `messages` is a sparse reader of the input topic."""

    def __init__(self, follower: Follower, admin: Admin, messages: Reader) -> None:
        self._follower, self._admin, self._messages = follower, admin, messages
        self._read_record = inputs.input_reader(follower.settings)

    def fetch(self, messages: Iterable[Remembered]) -> None:
        """Give each that lacks its document that one, if Kafka still has the message."""
        places: dict[int, dict[int, list[Remembered]]] = defaultdict(lambda: defaultdict(list))
        for seen in messages:
            if seen.document is None and (place := answers.read_location(seen.location)):
                places[place[0]][place[1]].append(seen)
        if not places:
            return
        topic, admin = self._follower.topics.messages, self._admin
        for partition, kept in enumerate(map(range, admin.starts(topic), admin.ends(topic))):
            wanted = {offset: some for offset, some in places[partition].items() if offset in kept}
            for incoming in self._messages.pick(partition, wanted):
                with suppress(InputError):
                    message = self._follower.engine.parser.message(self._read_record(incoming))
                    for seen in wanted[incoming.offset]:
                        # A topic that was created anew has other records at these offsets.
                        if message.id == seen.id and seen.version in ("", message.version):
                            seen.document = message.document
