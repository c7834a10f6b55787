"""The memory of recently scored messages. New ones gather in a buffer, so that scoring waits for no write."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec

from streamnb.data.answers import Action
from streamnb.data.durations import DAY, HOUR, MINUTE, Span
from streamnb.data.message import Message
from streamnb.data.settings import Settings
from streamnb.errors import UnavailableError
from streamnb.features.hashed_text import with_hashed_text
from streamnb.mail.correspondence import Outgoing, ties_from, ties_of
from streamnb.storage.activity import ACTIVITY_DAYS
from streamnb.storage.database import Database
from streamnb.storage.full_text import Index
from streamnb.storage.remembered import Remembered
from streamnb.storage.revisions import Cause
from streamnb.storage.tables import Tables
from streamnb.storage.traces import Trace
from streamnb.storage.wave_rows import MAX_WAVES, PAUSE
from streamnb.traffic.tenure import Tenure
from streamnb.traffic.timeline import Instant, Timeline
from streamnb.traffic.waves import Waves

_log = logging.getLogger("streamnb")
_MAX_UNSAVED = 50_000
"""Reached only while the file is full or long busy. Further messages are remembered only if they are held."""
_HANDOVER = 10 * MINUTE
"""How long a standby keeps a displaced key, in case the active labeler has not dealt with it."""
_INDEX_SECONDS, _INDEX_SLACK = 86_400, 400_000
"""The search index keeps the words of messages that have gone. So it is dropped after a day, or once it has
more entries than twice the remembered messages and this many for the ledger."""


class Memory:
    """A message leaves the buffer only once it is committed, so it is always in one place or the other.

    The last `remember` messages are kept, and as many again for the sake of their holds.
    """

    def __init__(self, database: Database, settings: Settings, instant: Callable[[], Instant]) -> None:
        self._database, self._instant, self._keep = database, instant, settings.remember
        self.age = round(settings.remember_days * DAY)
        self.hold = min(round(settings.hold_hours * HOUR), self.age)
        self._hashes, self.has_added = settings.hash_text, False
        self.park = round(settings.park_hours * HOUR)
        self.follows = False
        """Whether this is a Kafka replica. Another process may then revise, so forgetting does not wait."""
        self.keeps_rejected = False
        """Whether up to `remember` rejected messages stay besides, for as long as a hold."""
        self.crowded = False
        """Whether messages that are due to be forgotten wait for revisions."""
        self._lock = threading.Lock()
        self._unsaved: list[Remembered] = []
        self._written: tuple[Tables | None, int] = None, 0
        """The transaction that last wrote the buffer, and how much of it."""
        self._dropped = 0
        self._search: Index | None = None
        with database.reading() as tables:
            self.waves = Waves(tables.waves.latest(MAX_WAVES))
            self.tenure = Tenure(tables.tenure.all())
            self._timeline = tables.meta.read("clock", Timeline, Timeline(instant()))
            self._erasures = tables.erasures.all()
        self._erased_at = max(self._erasures.values(), default=0)

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def within(self, period: int) -> Span:
        """A time outside this span is older than the period, however the clock has jumped.

        It reaches ahead, for what is stored meanwhile and, on Kafka, for the clocks of other machines.
        """
        with self._lock:
            self._timeline.advance(self._instant())
            first, last = self._timeline.within(period)
        return first, last + (period if self.follows else min(period, HOUR))

    def is_correspondence(self, mail: Message) -> bool:
        """Whether it answers a mail that its tenant has sent, or comes from one whom that has written to."""
        if not (ties := ties_of(mail.document, bool(mail.vouched))):
            return False
        with self._database.reading() as tables:
            return tables.correspondents.has(mail.tenant, ties)

    def note_sent(self, mails: Iterable[Outgoing]) -> None:
        with self._database.transaction(durable=False) as tables:
            for mail in mails:
                tables.correspondents.add(mail.tenant, ties_from(mail))

    def overdue(self, tables: Tables) -> list[tuple[int, Action]]:
        """The number and action of each message whose time of holding is over."""
        return tables.recent.overdue(self.within(self.hold), self._keep)

    def add(self, messages: Sequence[Remembered]) -> None:
        """They reach the file at the next `save`, which the Engine makes within a second."""
        self.has_added = True
        for seen in messages if self._hashes else ():
            seen.document = seen.document and with_hashed_text(seen.document)
        with self._lock:
            if len(self._unsaved) >= _MAX_UNSAVED:
                held = [seen for seen in messages if seen.held and len(self._unsaved) < 2 * _MAX_UNSAVED]
                messages, self._dropped = held, self._dropped + len(messages) - len(held)
            self._unsaved += messages

    def save(self, cursors: Mapping[str, int] | None = None) -> None:
        """Commit the buffer, with the cursors of the input that it came from, and drop what is too old."""
        with self._database.transaction(durable=False) as tables:
            self.flush(tables)
            self._prune(tables)
            tables.meta.move_cursors(cursors or {})

    def try_save(self, seconds: float) -> None:
        """Save, unless the disk is full or another write takes longer than this."""
        if self.unsaved and self._database.write_lock.acquire(timeout=seconds):
            try:
                with suppress(UnavailableError):
                    self.save()
            finally:
                self._database.write_lock.release()

    def flush(self, tables: Tables) -> bool:
        """Write what the buffer has gained since this transaction last did. False if that is nothing."""
        self.tenure.save(tables.tenure)
        first = self._written[0] is not tables
        start = 0 if first else self._written[1]
        if not (new := self._unsaved[start:]):
            return False
        self._written = tables, start + len(new)
        if self.follows:  # Kafka may bring a verdict after its message was erased or deleted
            new = [s for s in new if s.time > self._erased_at or not is_erased(s, self._erasures)]
        # With nothing to be remembered, a hold still needs its answer, for which the reading is enough.
        blank = (msgspec.structs.replace(s, document=None, sender=None, sketch=None) for s in new if s.held)
        last = tables.recent.last()
        tables.recent.add(new if self._keep else blank)
        tables.activity.add(new)
        tables.scores.add(new)
        for burst in filter(None, map(self.waves.bursts.get, {seen.wave or "" for seen in new})):
            tables.waves.put(row := burst.row(), self._timeline.last.wall)
            if burst.founders and tables.waves.enrol(row.id, burst.founders):
                tables.causes.add(Cause.of_wave(row.id)._replace(last=last))
        if first:
            self._forget(tables)
            tables.after_commit.append(self._release)
        return True

    def _release(self) -> None:
        with self._lock:
            saved, self._unsaved = self._unsaved[: self._written[1]], self._unsaved[self._written[1] :]
            dropped, self._dropped, self._written = self._dropped, 0, (None, 0)
        for burst in filter(None, map(self.waves.bursts.get, {seen.wave or "" for seen in saved})):
            burst.founders = ()
        if dropped:
            _log.warning("%d scored messages were not remembered: the file could not be written", dropped)

    def _forget(self, tables: Tables) -> None:
        """A message stays until every change that came while it was remembered has reached it."""
        last = max(tables.recent.last() - self._keep, tables.recent.last_outside(self.within(self.age)))
        waiting = None if self.follows else tables.causes.waiting_since()
        self.crowded = waiting is not None and last > max(
            waiting - self._keep, tables.meta.read("forgotten", int, 0)
        )
        last = waiting - self._keep if waiting is not None and self.crowded else last
        tables.recent.forget(last, keep_rejected=self.keeps_rejected)

    def forget_routed(self) -> None:
        """Drop what was kept only for Kafka routes. This reads all of it, so `save` does not do it."""
        with self._database.transaction(durable=False) as tables:
            tables.recent.forget_kept(self.within(self.hold), self._keep)
            tables.record_keys.drop_displaced(before=self.within(_HANDOVER)[0])

    def _prune(self, tables: Tables) -> None:
        self._forget(tables)
        tables.recent.end_holds(number for number, action in self.overdue(tables) if action != "review")
        tables.activity.drop(counted := self.within(ACTIVITY_DAYS * DAY)[0])
        tables.scores.drop(counted)
        tables.revisions.prune(remembered := self.within(self.age))
        tables.waves.prune(self.within(PAUSE)[0])
        if tables.erasures.drop(remembered[0]):
            self._erasures = tables.erasures.all()
        tables.meta.write(clock=self._timeline)
        if self._search and self._search.age() > _INDEX_SECONDS:
            self._search = None

    def search_index(self) -> Index:
        if self._search is None or self._search.entries > 2 * self._keep + _INDEX_SLACK:
            self._search = Index()
        return self._search

    def drop_search_index(self) -> None:
        self._search = None

    def rename_wave(self, old: str, new: str) -> None:
        with self._database.transaction(durable=False) as tables:
            self.flush(tables)
            tables.waves.rename(old, new)
            tables.causes.add(Cause.of_wave(new))
            self.waves.rename(old, new)

    def note_erasure(self, tables: Tables, key: str, time: int) -> None:
        """Kafka may still bring a verdict from before the erasure, which must not be remembered again."""
        tables.erasures.put(key, time)
        self._erasures[key], self._erased_at = (
            max(time, self._erasures.get(key, 0)),
            max(time, self._erased_at),
        )


def erasure_key(id: str | None = None, sender: str | None = None, tenant: str | None = None) -> str:
    return hashlib.blake2b(msgspec.json.encode((id, sender, tenant)), digest_size=12).hexdigest()


def deletion_key(id: str) -> str:
    """Kept among the erasures when a scorer deletes a message, since it could then use the id again."""
    return erasure_key(id, "deleted")


def is_erased(m: Remembered | Trace, erasures: Mapping[str, int]) -> bool:
    names = (m.id, None, None), (None, m.sender, None), (None, None, m.tenant), (m.id, None, m.tenant)
    return any(m.time <= erasures.get(erasure_key(*name), -1) for name in names)
