"""A writer's background thread: it saves remembered messages, drops what is too old and takes checkpoints."""

import logging
import threading
import time
from contextlib import suppress
from typing import cast

from streamnb.engine import clock, jobs
from streamnb.engine.answering import Answering
from streamnb.engine.autopilot import Kept, due_lapse, kept_in
from streamnb.engine.revising import Reviser
from streamnb.engine.store import Store
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.ledger.entries import Entry, Expire
from streamnb.records import Receipt
from streamnb.settings import Settings

_log = logging.getLogger("streamnb")
_TICK_SECONDS = 0.25
_CHECKPOINT_SHARE = 0.02
"""The most of a core that checkpoints take during an import, which can be due for one every second."""


def due_expiry(store: Store, settings: Settings) -> Expire | None:
    """The entry that drops the labels that have waited too long, if any has."""
    if not store.awaited:
        return None
    before = clock.now() - round(settings.park_hours * 3_600_000)
    with store.database.reading() as tables:
        oldest = tables.parked.oldest_time()
    return Expire(before=before) if oldest is not None and oldest < before else None


class Upkeep:
    """Work that fails is logged once, and tried again."""

    def __init__(self, answering: Answering, reviser: Reviser, settings: Settings) -> None:
        self._reviser = reviser
        self._store, self._memory, self._writer = answering.store, answering.memory, answering.writer
        self._answering, self._settings = answering, settings
        self._aged, self._rest = 0, 0.0
        self._kept: Kept | None = None
        with self._store.database.reading() as tables:
            self._piloted = kept_in(tables) is not None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="streamnb-upkeep", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        failing = False
        while not self._stop.wait(20 * _TICK_SECONDS if failing else _TICK_SECONDS):
            try:
                self._work()
                failing = False
            except Exception as error:  # checkpoints must not stop for good, whatever the cause
                if not failing:
                    trace = not isinstance(error, StreamnbError)
                    _log.error("upkeep failed and will be tried again: %s", error, exc_info=trace)
                failing = True

    def _work(self) -> None:
        store, settings, now = self._store, self._settings, clock.now()
        ageing = abs(now - self._aged) > min(10_000, settings.park_hours * 3_600_000)
        idle = not self._memory.unsaved
        if ageing or not idle:
            self._memory.save(now)
        if (idle or not self._answering.teaches) and not store.label_log:
            self._writer.teach_itself()
        if not self._answering.teaches:  # a server's queue and feed are current before anybody asks
            self._reviser.work(_TICK_SECONDS)
        self._keep_autopilot()
        if ageing:
            self._aged = now
            self._expire()
        if not store.temporary:
            self._checkpoint()
        store.tidy()
        if store.traces and not store.backlog.entries:
            with self._writer.lock:
                if store.traces:  # an erasure was cut short, or had no room
                    jobs.remove_traces(store)

    def _checkpoint(self) -> None:
        entries, seconds = self._store.unsaved()
        many = entries >= self._settings.checkpoint_labels and seconds >= self._rest
        if many or seconds >= self._settings.checkpoint_seconds:
            begun = time.thread_time()
            self._store.checkpoint()
            self._rest = (time.thread_time() - begun) / _CHECKPOINT_SHARE

    def _keep_autopilot(self) -> None:
        """Keep its state for the next start and for readers. Scoring without one forgets that state."""
        autopilot = self._answering.autopilot
        kept = autopilot.kept() if autopilot else None
        stale = autopilot is None and self._piloted and self._memory.has_added
        if kept != self._kept or stale:
            with self._store.database.transaction(durable=False) as tables:
                tables.meta.write(autopilot=kept)
            self._kept, self._piloted = kept, kept is not None

    def _expire(self) -> None:
        """A replica drops labels when its label log says so. Behind a long job, it can wait."""
        store, settings = self._store, self._settings
        if store.label_log or store.backlog.entries:
            return
        due: list[Entry | None] = [due_expiry(store, settings), due_lapse(store, settings)]
        for entry in filter(None, due):
            for receipt in (
                cast(list[Receipt] | None, self._writer.apply([entry], {}, rescore=False)[0]) or ()
            ):
                _log.warning("parked label for %r: %r", receipt.id, receipt.reason)

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()
        if not self._store.temporary:
            with suppress(UnavailableError):
                self._memory.save(clock.now())
                if not self._store.label_log:
                    self._writer.teach_itself()
                self._keep_autopilot()
                self._expire()
                self._store.checkpoint()
