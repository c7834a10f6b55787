"""A writer's background thread: it saves messages, ends holds, drops what is old and takes checkpoints."""

import logging
import threading
import time
from contextlib import suppress

from streamnb.data.settings import Settings
from streamnb.engine import jobs
from streamnb.engine.autopilot import Autopilot, Kept, kept_in
from streamnb.engine.revising import Reviser
from streamnb.engine.store import Store
from streamnb.engine.writer import Writer
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.intake import clock
from streamnb.ledger.entries import AUTOPILOT, Expire, Lapse
from streamnb.storage.selection import Selection
from streamnb.traffic.memory import Memory

_log = logging.getLogger("streamnb")
_TICK_SECONDS = 0.25
_CHECKPOINT_SHARE = 0.02
"""The most of a core that checkpoints take during an import, which can be due for one every second."""


def expiries(store: Store, memory: Memory) -> list[Expire | Lapse]:
    """The entries that drop labels which have waited too long, and the autopilot's on forgotten messages."""
    due: list[Expire | Lapse] = []
    if not store.awaited and not any(store.state.committed.own.values()):
        return due
    with store.database.reading() as tables:
        first, last = memory.within(memory.park)
        if tables.parked.find(Selection(before=first, or_after=last)):
            due.append(Expire(before=first, after=last))
        first, last = memory.within(memory.age)
        first = max(first, min(tables.recent.horizon(), clock.now()))
        if tables.ledger.has(Selection(source=AUTOPILOT, before=first, or_after=last)):
            due.append(Lapse(before=first, after=last))
    return due


class Upkeep:
    """Work that fails is logged once, and tried again."""

    def __init__(
        self,
        store: Store,
        memory: Memory,
        writer: Writer,
        reviser: Reviser,
        autopilot: Autopilot | None,
        settings: Settings,
    ) -> None:
        self._store, self._memory, self._writer, self._reviser = store, memory, writer, reviser
        self._autopilot, self._settings = autopilot, settings
        self._aged, self._rest = -float("inf"), 0.0
        self._kept: Kept | None = None
        with self._store.database.reading() as tables:
            self._file_has_autopilot = kept_in(tables) is not None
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
        store, memory, serving = self._store, self._memory, self._writer.serving
        idle = not memory.unsaved
        if ageing := time.monotonic() - self._aged > min(10, memory.park / 1000, memory.hold / 1000):
            self._aged = time.monotonic()
        if ageing or not idle:
            memory.save()
        if (idle or serving) and not store.label_log:
            self._writer.teach_itself()
        # A server's queue and feed are current before anybody asks.
        if serving or ((ageing or not idle) and self._reviser.is_urgent()):
            self._reviser.work(_TICK_SECONDS)
        self._keep_autopilot()
        if ageing:
            self._expire()
        if ageing and memory.follows:
            memory.forget_routed()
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
        """Store the autopilot's state. It is dropped once messages are scored without an autopilot."""
        autopilot = self._autopilot
        kept = autopilot.kept() if autopilot else None
        stale = autopilot is None and self._file_has_autopilot and self._memory.has_added
        if kept != self._kept or stale:
            with self._store.database.transaction(durable=False) as tables:
                tables.meta.write(autopilot=kept)
            self._kept, self._file_has_autopilot = kept, kept is not None

    def _expire(self) -> None:
        """A replica drops labels when its label log says so. Behind a long job, it can wait."""
        if self._store.label_log or self._store.backlog.entries:
            return
        for entry in expiries(self._store, self._memory):
            [receipts] = self._writer.apply([entry], {}, rescore=False)
            for receipt in receipts if isinstance(receipts, list) else ():
                _log.warning("parked label for %r: %r", receipt.id, receipt.reason)

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()
        if not self._store.temporary:
            with suppress(UnavailableError):
                self._memory.save()
                if not self._store.label_log:
                    self._writer.teach_itself()
                if self._reviser.is_urgent() and self._reviser.work():
                    self._memory.save()
                self._keep_autopilot()
                self._expire()
                self._store.checkpoint()
