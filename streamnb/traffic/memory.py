"""The memory of recently scored messages. New ones gather in a buffer, so that scoring waits for no write."""

import hashlib
import logging
import threading
from collections import Counter, OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec

from streamnb.batching import batched
from streamnb.document import Document
from streamnb.errors import UnavailableError
from streamnb.features.sketch import hash_all
from streamnb.ledger.entries import Erase, Label
from streamnb.message import sender_key
from streamnb.settings import Settings
from streamnb.storage.database import Database
from streamnb.storage.ledger import Scored
from streamnb.storage.recent import AUDITED, Sighting
from streamnb.storage.replacing import identities
from streamnb.storage.revisions import Cause
from streamnb.storage.search import Index
from streamnb.storage.tables import Tables
from streamnb.traffic.similarity import Latest
from streamnb.traffic.waves import MAX_WAVES, PAUSE, Burst, Waves

_log = logging.getLogger("streamnb")
_MAX_UNSAVED = 50_000
"""Reached only while the file is full or long busy; the oldest are then dropped."""
MAX_COMPARED = 250_000
"""Near-copies are looked for among this many of the latest messages."""
_INDEX_AGE, _INDEX_SLACK = 86_400_000, 400_000
"""The search index keeps the words of messages that have gone. So it is dropped after a day, or once it has
more entries than twice the remembered messages and this many for the ledger."""


class Memory:
    """A message leaves the buffer only once it is committed, so it is always in one place or the other."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._keep = settings.remember
        self._age = round(settings.remember_days * 86_400_000)
        self._dropped = 0
        self.has_added = False
        self._lock = threading.Lock()
        self._unsaved: OrderedDict[str, Sighting] = OrderedDict()
        self._activity: Counter[tuple[int, str]] = Counter()
        self._erasures: dict[str, int] = {}
        self._last_erasure = 0
        self._waved: set[str] = set()
        self._sketches = Latest(min(self._keep or 1, MAX_COMPARED))
        self._index: tuple[Index, int] | None = None
        with database.reading() as tables:
            self.waves = Waves(tables.waves.latest(MAX_WAVES))
            self._recall_erasures(tables)

    @property
    def unsaved(self) -> int:
        """About how many verdicts the file does not know of yet."""
        with self._lock:
            return self._activity.total()

    def add(self, sightings: Iterable[Sighting]) -> None:
        """They reach the file at the next `save`, which the Engine makes within a second."""
        self.has_added = True
        with self._lock:
            for seen in sightings:
                self._activity[seen.time // 60_000, seen.action] += 1
                if seen.audit:
                    self._activity[seen.time // 60_000, AUDITED] += 1
                if seen.wave:
                    self._waved.add(seen.wave)
                if seen.time >= self._last_erasure or not self._erased(seen):
                    self._unsaved.pop(seen.id, None)
                    self._unsaved[seen.id] = seen
            while len(self._unsaved) > min(self._keep, _MAX_UNSAVED):
                self._unsaved.popitem(last=False)
                self._dropped += self._keep > _MAX_UNSAVED

    def recall(self, ids: Collection[str], tables: Tables | None = None) -> dict[str, Sighting]:
        """Those of the messages that are remembered. Inside a transaction, give its `tables`."""
        found = {id: seen for id in ids if (seen := self._unsaved.get(id))}
        if tables is None:
            with self._database.reading() as tables:
                return self.recall(ids, tables) | found
        for some in batched((id for id in ids if id not in found), 1000):
            found |= tables.recent.find(some)
        return found

    def revise(self, sightings: Iterable[Sighting], tables: Tables) -> None:
        """Store the new documents that `resolve` gave to these sightings."""
        for seen in sightings:
            tables.recent.revise(seen)
            with self._lock:
                if seen.id in self._unsaved:
                    self._unsaved[seen.id] = seen

    def save(self, now: int, cursors: Mapping[str, int] | None = None) -> None:
        """Commit the buffer, along with the cursors of the input that it came from."""
        with self._database.transaction(durable=False) as tables:
            self.save_in(tables, now)
            tables.meta.move_cursors(cursors or {})

    def try_save(self, now: int, seconds: float) -> None:
        """Save, unless the disk is full or another write takes longer than this."""
        if self.unsaved and self._database.write_lock.acquire(timeout=seconds):
            try:
                with suppress(UnavailableError):
                    self.save(now)
            finally:
                self._database.write_lock.release()

    def save_in(self, tables: Tables, now: int) -> None:
        """Write the buffer, and drop what is past the limits. Call it once in a transaction."""
        with self._lock:
            while self._unsaved and next(iter(self._unsaved.values())).time < now - self._age:
                self._unsaved.popitem(last=False)
            saved, activity = list(self._unsaved.values()), self._activity.copy()
            dropped, self._dropped = self._dropped, 0
            waved, self._waved = self._waved, set()
        if dropped:
            _log.warning("%d scored messages were not remembered: the file could not be written", dropped)
        tables.recent.add(saved)
        tables.recent.count_verdicts(activity, now)
        tables.recent.prune(self._keep, now - self._age)
        tables.revisions.prune(self._keep, now - self._age)
        tables.waves.prune(now - PAUSE)
        for burst in filter(None, map(self.waves.bursts.get, waved)):
            _save_wave(burst, tables, now)
        if self._index and self._index[1] < now - _INDEX_AGE:
            self._index = None
        tables.after_commit.append(lambda: self._release(saved, activity))

    def rename_wave(self, old: str, new: str, now: int) -> None:
        with self._database.transaction(durable=False) as tables:
            self.save_in(tables, now)
            tables.waves.rename(old, new)
            tables.causes.add(Cause.of_wave(new))
            self.waves.rename(old, new)

    def sketches(self, tables: Tables) -> Latest:
        """Those of the remembered messages, by number."""
        known = self._sketches
        rows = tables.recent.sketches(known.last, known.size)
        made: dict[int, bytes] = {}
        for some in batched((number for number, sketch in rows if not sketch), 500):
            found = tables.recent.at(some)
            hashed = hash_all([seen.document or Document() for seen in found.values()])
            made.update(zip(found, (x.sketch.tobytes() for x in hashed), strict=True))
        self._sketches = known = known.extended([(number, sketch or made[number]) for number, sketch in rows])
        return known

    def index(self, now: int) -> Index:
        """Take it before opening a view of the file, so that it never learns what was erased in between."""
        index = self._index
        if index is None or index[0].entries > 2 * self._keep + _INDEX_SLACK:
            index = self._index = Index(), now
        return index[0]

    def _release(self, saved: list[Sighting], activity: Counter[tuple[int, str]]) -> None:
        with self._lock:
            self._activity -= activity
            for seen in saved:
                if self._unsaved.get(seen.id) is seen:
                    del self._unsaved[seen.id]

    def erase(self, entry: Erase, tables: Tables, limit: int) -> int:
        """Remove up to about `limit` of the messages, and return how many went."""
        key = _key(entry.id, entry.sender, entry.tenant)
        tables.recent.note_erasure(key, entry.time, entry.time - self._age)
        with self._lock:
            self._erasures, self._last_erasure = tables.recent.erasures(), max(self._last_erasure, entry.time)
            buffered = [seen.id for seen in self._unsaved.values() if key in _keys(seen)]
            for id in buffered:
                del self._unsaved[id]
        erased = tables.recent.erase(entry.selection, limit)
        tables.causes.erase(entry.selection)
        tables.revisions.erase(entry.selection)
        tables.waves.drop_empty()
        tables.after_commit.append(lambda: setattr(self, "_index", None))
        return len(buffered) + erased

    def note_erasures(self, erasures: Mapping[str, int], tables: Tables) -> bool:
        """Carry out those of another replica's erasures that this one missed. False if there are none."""
        known = tables.recent.erasures()
        missed = {key: time for key, time in erasures.items() if time > known.get(key, 0)}
        for key, time in missed.items():
            tables.recent.note_erasure(key, time, 0)
        for id, sender, tenant, time in list(identities(tables)) if missed else ():
            if any(time < missed.get(key, 0) for key in (_key(id), _key(sender=sender), _key(tenant=tenant))):
                self.erase(Erase(id=id, time=time + 1), tables, 1)
        tables.after_commit.append(lambda: self._recall_erasures(tables))
        return bool(missed)

    def _recall_erasures(self, tables: Tables) -> None:
        with self._lock:
            self._erasures = tables.recent.erasures()
            self._last_erasure = max(self._erasures.values(), default=0)

    def _erased(self, seen: Sighting) -> bool:
        return any(seen.time < self._erasures.get(key, 0) for key in _keys(seen))


def _save_wave(burst: Burst, tables: Tables, now: int) -> None:
    tables.waves.put(row := burst.row(), now)
    if burst.founders:
        tables.waves.enrol(row.id, burst.founders)
        tables.causes.add(Cause.of_wave(row.id))
        tables.after_commit.append(lambda: setattr(burst, "founders", ()))


def _key(id: str | None = None, sender: str | None = None, tenant: str | None = None) -> str:
    return hashlib.blake2b(msgspec.json.encode((id, sender, tenant)), digest_size=12).hexdigest()


def _keys(seen: Sighting) -> tuple[str, ...]:
    return _key(id=seen.id), _key(sender=seen.sender), _key(tenant=seen.tenant)


def resolve(
    labels: Sequence[Label], remembered: Mapping[str, Sighting]
) -> tuple[list[Label], list[Sighting]]:
    """An id stands for the text that last came under it, with a message or with a label.

    Returns the labels, those by id with their messages, and the sightings that labels gave another text.
    A person's label takes its message's verdict along, so a complaint is known after the message has gone.
    A label that is still without a document takes the one in the ledger, or else is parked.
    """
    resolved, revised = [], dict[str, Sighting]()
    for label in labels:
        seen = revised.get(label.id) or remembered.get(label.id)
        if seen is not None and label.document is None and seen.document is not None:
            label = label.about(seen.document, seen.tenant, seen.sent)
        elif seen is not None and label.document is not None and label.document != seen.document:
            sender = sender_key(label.document.sender)
            revised[label.id] = msgspec.structs.replace(seen, document=label.document, sender=sender)
        if seen is not None and not label.auto:
            label = msgspec.structs.replace(
                label, scored=Scored(seen.time, seen.label, seen.given or seen.action, seen.audit)
            )
        resolved.append(label)
    return resolved, list(revised.values())
