"""The memory of recently scored messages. New ones gather here, so that scoring waits for no write."""

import logging
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterable

from streamnb.settings import Settings
from streamnb.storage.recent import Sighting
from streamnb.storage.tables import Tables
from streamnb.text.document import Document

_log = logging.getLogger("streamnb")
_MAX_UNSAVED = 50_000
"""Reached only while the file is full or long busy, as in a rebuild; the oldest are then dropped."""


class Memory:
    def __init__(self, settings: Settings) -> None:
        self._keep = settings.remember
        self._age = round(settings.remember_days * 86_400_000)
        self._dropped = 0
        self._lock = threading.Lock()
        self._unsaved: OrderedDict[str, Sighting] = OrderedDict()
        self._activity: Counter[tuple[int, str]] = Counter()

    @property
    def unsaved(self) -> bool:
        return bool(self._activity or self._unsaved)

    def add(self, sightings: Iterable[Sighting]) -> None:
        with self._lock:
            for sighting in sightings:
                self._activity[sighting.time // 60_000, sighting.action] += 1
                self._unsaved.pop(sighting.id, None)
                self._unsaved[sighting.id] = sighting
            while len(self._unsaved) > min(self._keep, _MAX_UNSAVED):
                self._unsaved.popitem(last=False)
                self._dropped += self._keep > _MAX_UNSAVED

    def revise(self, id: str, document: Document, tables: Tables) -> None:
        if unsaved := self._unsaved.get(id):
            unsaved.document = document
        tables.recent.revise(id, document)

    def get(self, id: str, tables: Tables) -> Sighting | None:
        """`tables` must be the writer's, since `save` moves sightings there before they commit."""
        return self._unsaved.get(id) or tables.recent.get(id)

    def save(self, tables: Tables, now: int) -> None:
        """Write what has gathered, and drop what is past the limits."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, OrderedDict()
            activity, self._activity = self._activity, Counter()
            dropped, self._dropped = self._dropped, 0
        if dropped:
            _log.warning("%d scored messages were not remembered: the file could not be written", dropped)
        tables.recent.add(unsaved.values())
        tables.recent.count_verdicts(activity, now)
        tables.recent.prune(self._keep, now - self._age)
