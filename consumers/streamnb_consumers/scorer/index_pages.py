"""What a scorer writes to `index` about one batch."""

from math import inf

from streamnb.data.answers import Verdict
from streamnb.data.message import Message
from streamnb.data.settings import Settings
from streamnb.intake import clock
from streamnb.storage.remembered import Remembered
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.cluster.topics import Topics
from streamnb_consumers.log.log_records import FORMAT_VERSION
from streamnb_consumers.wire import index

_SMALL_BYTES = 1024
"""Up to this size, carrying a message to the labelers is cheaper than fetching it for a label."""
_PAGE = 192
"""Messages in one record. They are encoded while they are still in the processor's cache."""


class IndexPages:
    def __init__(
        self, topics: Topics, topic: Topic, settings: Settings, *, keyed: bool, compacted: bool
    ) -> None:
        """A topic is `keyed` if its keys name messages, as a pipeline's do. A `compacted` one may drop a
        record at any time, so labelers cannot count on fetching its text later."""
        self._index, self._topic, self._autopilot, self._keyed = (
            topics.index,
            topic,
            settings.autopilot,
            keyed,
        )
        self._carried_bytes = inf if compacted else _SMALL_BYTES
        self._time, self._deleted = clock.now(), set[int]()
        self._page, self._written = index.Page(FORMAT_VERSION), list[Outgoing]()

    def scored(self, incoming: Incoming, message: Message, verdict: Verdict) -> None:
        key = index.key_of(incoming) if self._keyed else None
        if key in self._deleted:  # a deletion reaches up to a time, and must spare what was posted again
            self._time, self._deleted = self._time + 1, set()
            self.records()
        seen = Remembered.of(verdict, self._time, message, self._autopilot)
        seen.location, seen.key = index.location(self._topic, incoming), key
        # The review queue shows its messages without a fetch.
        if len(incoming.value or b"") > self._carried_bytes and seen.action != "review" and not seen.audit:
            seen.document = None
        self._page.scored.append((seen, message.words))
        if len(self._page.scored) == _PAGE:
            self.records()

    def tombstone(self, incoming: Incoming) -> None:
        if (key := index.key_of(incoming)) is not None:
            self._deleted.add(key)
            self._page.tombstones.append(key)

    def records(self) -> list[Outgoing]:
        """End the present page, and return the records of all so far."""
        self._written += index.write(self._index, self._page)
        self._page = index.Page(FORMAT_VERSION)
        return self._written
