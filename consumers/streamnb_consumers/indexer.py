"""Remember what every scorer has seen, from `verdicts`: the id index and the review queue."""

import threading
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from streamnb.errors import InputError
from streamnb.text.document import Document
from streamnb_consumers import wire
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.follower import Follower
from streamnb_consumers.worker import Context, Worker

_BATCH = 2000
_SAVE_SECONDS = 1.0
_GATHER_SECONDS = 0.1


class Indexer(Worker):
    """Runs on standbys too, so that any of them can take over at once."""

    def __init__(self, context: Context, follower: Follower) -> None:
        super().__init__(context)
        self._follower = follower
        self._positions: dict[int, int] = {}
        self._progress = threading.Condition()
        self._hurry = threading.Event()
        self._candidates: set[str] = set()
        """Ids whose parked label and message may both be here. Whichever comes second adds the id."""
        follower.on_parked = self._candidates.add

    def work(self) -> None:
        if not self.wait_until(self._follower.connected.is_set):
            return
        topic = self._follower.topics.verdicts
        with Admin(self.settings) as admin:
            starts, ends = admin.starts(topic), admin.ends(topic)
        saved = {}
        for partition, (start, end) in enumerate(zip(starts, ends, strict=True)):
            offset = self.engine.cursor(f"{topic.id}/{partition}")
            # A new index skips what it would forget again. Up to half of the records may be receipts.
            offset = end - 2 * self.engine.settings.remember if offset is None else offset
            saved[partition] = min(max(offset, start), end)
        saved_at = time.monotonic()
        with Reader(self.settings, topic.name) as reader:
            reader.start_at(saved)
            self._advance(saved)
            while not self.halt.is_set() and topic == self._follower.topics.verdicts:
                records = reader.poll(_BATCH)
                sightings = list(filter(None, map(wire.read_sighting, records)))
                self.engine.remember(sightings)
                self._candidates.update([seen.id for seen in sightings if self.engine.awaits(seen.id)])
                self._advance(self._positions | reader.positions())
                unsaved = sum(self._positions.values()) - sum(saved.values())
                if unsaved >= _BATCH or (unsaved and time.monotonic() - saved_at > _SAVE_SECONDS):
                    saved, saved_at = self._positions, time.monotonic()
                    self.engine.save_memory({f"{topic.id}/{at}": offset for at, offset in saved.items()})
                self.resumed()
                # Larger batches cost far less, and only a waiting label is in a hurry.
                if 0 < len(records) < _BATCH // 2:
                    self._hurry.wait(_GATHER_SECONDS)

    def _advance(self, positions: dict[int, int]) -> None:
        with self._progress:
            self._positions = positions
            self._progress.notify_all()

    def reaches(self, ends: list[int], seconds: float) -> bool:
        """Wait until the index holds the verdicts before these offsets."""
        self._hurry.set()
        with self._progress:
            reached = self._progress.wait_for(
                lambda: all(self._positions.get(at, -1) >= end for at, end in enumerate(ends)), seconds
            )
        self._hurry.clear()
        return reached

    def take_candidates(self) -> list[str]:
        """The ids that have been parked, or seen while parked, since the last call."""
        return [self._candidates.pop() for _ in range(len(self._candidates))]

    def documents(self, ids: Collection[str], admin: Admin, messages: Reader) -> dict[str, Document]:
        """The documents of those ids that are known, and whose messages Kafka still has."""
        found = {}
        places: dict[int, dict[int, str]] = defaultdict(dict)
        for seen in filter(None, map(self.engine.recall, ids)):
            if seen.document is not None:
                found[seen.id] = seen.document
            elif place := wire.read_location(seen.location):
                places[place[0]][place[1]] = seen.id
        if places:
            topic = self._follower.topics.messages
            for partition, kept in enumerate(map(range, admin.starts(topic), admin.ends(topic))):
                wanted = {offset: id for offset, id in places[partition].items() if offset in kept}
                for incoming in messages.pick(partition, wanted):
                    # A topic that was created anew has other records at these offsets.
                    with suppress(InputError):
                        message = self.engine.parse_message(wire.read_record(incoming))
                        if message.id == wanted[incoming.offset]:
                            found[message.id] = message.document
        return found
