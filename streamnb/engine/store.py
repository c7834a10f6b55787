"""The state in memory and the file behind it, kept in step."""

import dataclasses
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import msgspec

from streamnb.data.settings import ModelSettings
from streamnb.errors import DatabaseError, UnavailableError
from streamnb.features.extraction import FEATURE_VERSION
from streamnb.layers.checkpoints import Checkpoint, compressed, recover, store_checkpoint
from streamnb.layers.stack import Dump
from streamnb.layers.state import State, digest
from streamnb.layers.teaching import Teaching
from streamnb.ledger.entries import Entry
from streamnb.ledger.ledger import Ledger
from streamnb.ledger.parking import Parking
from streamnb.ledger.progress import Progress
from streamnb.ledger.rules_in_force import Rules
from streamnb.ledger.standing import Standing
from streamnb.storage.database import Database
from streamnb.storage.database_files import too_new
from streamnb.storage.tables import Tables

ROWS_AT_ONCE = 500
"""How many rows a long job changes in one transaction. It bounds the job's space, and others' waits."""
_LABEL_LOG = "note:label_log"
_PAUSE_SECONDS = 1.0
"""After a failed write, others fail at once for this long: each failure costs a recovery."""


class Backlog(msgspec.Struct, omit_defaults=True):
    """Entries that are durable and not yet applied: a long job, and those that came with it."""

    entries: list[Entry] = []
    first: int | None = None
    """Once a job has begun to replace the lessons: the position from which it does."""
    counts: tuple[int, ...] = (0, 0)
    """What the job will answer with: the labels removed, those restored and, if any, the autopilot's."""


def open_database(path: Path, asked: Mapping[str, Any], *, readonly: bool) -> Database:
    """`asked` holds the `ModelSettings` that shape a new file, and that an existing one must agree with."""
    meta = {"settings": ModelSettings(**asked), "progress": Progress(), "checkpoint": Checkpoint()}
    with ExitStack() as opened:
        opened.callback((database := Database(path, meta, readonly=readonly)).close)
        with database.reading() as tables:
            if tables.meta.read("checkpoint", Checkpoint).feature_version > FEATURE_VERSION:
                raise too_new(path)
            settings = tables.meta.read("settings", ModelSettings)
            # A first attempt without --multiclass must not spoil the file's name for the second.
            used = (
                tables.meta.read("progress", Progress).position
                or tables.meta.names() - {"clock", "forgotten"} != meta.keys()
            )
            used = used or len(tables.parked.ids())
        if asked and not readonly and not used:
            with database.transaction() as tables:
                tables.meta.write(settings=(settings := dataclasses.replace(settings, **asked)))
        require_model(path, settings, asked)
        opened.pop_all()
    return database


def require_model(path: Path, settings: ModelSettings, asked: Mapping[str, Any]) -> None:
    for name, stored in dataclasses.asdict(settings).items():
        if asked.get(name, stored) != stored:
            raise DatabaseError(
                f"{path} was created with {name} = {stored}, not {asked[name]}. Leave that setting out, "
                "or move the labels to a new file with streamnb export and learn."
            )


def is_outdated(tables: Tables) -> bool:
    """Whether the file's lessons and checkpoint come from older features, and so mean nothing now."""
    return tables.meta.read("checkpoint", Checkpoint).feature_version != FEATURE_VERSION


class Store:
    def __init__(self, database: Database, *, temporary: bool) -> None:
        self.database = database
        self.temporary = temporary
        self.checkpointing = threading.Lock()
        self.failure: str | None = None
        """Why the last write failed, until one succeeds."""
        self._failed_at = self._saved_at = time.monotonic()
        self._digest = (-1, "")
        self.horizon = 0
        """The position of the latest checkpoint that was begun."""
        self._log_emptied = True
        with database.reading() as tables:
            self._recover(tables)

    def _recover(self, tables: Tables) -> None:
        settings, progress = (
            tables.meta.read("settings", ModelSettings),
            tables.meta.read("progress", Progress),
        )
        self.saved = tables.meta.read("checkpoint", Checkpoint)
        self.horizon = max(self.horizon, self.saved.position)
        self.backlog = tables.meta.read("backlog", Backlog, Backlog())
        self.traces = tables.meta.read("traces", bool, False)
        """Whether the file may still hold stale copies of something that was erased."""
        self.awaited = Counter(tables.parked.ids())
        """How many labels are parked for each id."""
        self.accounts = tables.accounts.directory()
        self.label_log = cast(str | None, tables.meta.get(_LABEL_LOG))
        """The id of the topic that the file is a replica of, if it is one."""
        self._standing: Standing | None = None
        outdated = is_outdated(tables)
        self.state = (
            State(settings, progress) if outdated else recover(tables, settings, progress, self.saved)
        )
        self._in_step = True
        """Whether the state in memory is known to match the file."""

    @property
    def position(self) -> int:
        return self.state.committed.position

    def is_relearning(self, tables: Tables) -> bool:
        return tables.meta.read("backlog", Backlog, Backlog()).first is not None

    def cursor(self, name: str) -> int | None:
        """How far an input has been read."""
        with self.database.reading() as tables:
            return cast(int | None, tables.meta.get(f"cursor:{name}"))

    def follow(self, label_log: str) -> None:
        """From here on the file is a replica of this label log, and of no other."""
        with self.database.transaction() as tables:
            tables.meta.set(_LABEL_LOG, label_log)
        self.label_log = label_log

    def refuse_replica(self) -> None:
        """Raise if the file follows a label log: a label taught directly would set it apart for good."""
        if self.label_log is not None:
            raise DatabaseError(
                f"{self.database.path} is a replica of a label log on Kafka, and learns from that alone. "
                "Use --kafka or streamnb send; or export its labels and learn them into a new file."
            )

    def parking(self, tables: Tables) -> Parking:
        return Parking(tables.parked, self.awaited)

    @contextmanager
    def teaching(self, tables: Tables, entries: Sequence[Entry] = ()) -> Iterator[Teaching]:
        """Inside a `transaction`. It holds the model, once the entries' documents are encoded."""
        state = self.state
        if self._standing is None:
            self._standing = Standing(tables.ledger.standing())
        ledger = Ledger(
            tables.ledger, self.parking(tables), state.progress, self._standing, state.settings.window
        )
        teaching = Teaching(state, ledger, tables, entries, self.horizon)
        with state.held(writer=True):
            yield teaching

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Goes around all that the writer does, and keeps the disk's refusal as `failure`."""
        if self.failure and time.monotonic() - self._failed_at < _PAUSE_SECONDS:
            raise UnavailableError(self.failure)
        try:
            yield
        except UnavailableError as error:
            self.failure, self._failed_at = str(error), time.monotonic()
            raise
        self.failure = None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Tables]:
        """A transaction that may change the state. If it fails, the state goes back to the file's."""
        with self.database.write_lock:
            self._recover_if_needed()
            if not self.unsaved()[0]:
                self._saved_at = time.monotonic()
            backlog = self.backlog
            try:
                with self.database.transaction(durable=durable and not self.temporary) as tables:
                    self._in_step = False
                    yield tables
                    tables.meta.write(progress=self.state.progress)
                    if self.backlog is not backlog:
                        tables.meta.write(backlog=self.backlog if self.backlog.entries else None)
                self.state.commit()
                self._in_step = True
            finally:
                self._recover_if_needed()

    @contextmanager
    def replacing(self) -> Iterator[Tables]:
        """A transaction that may change anything in the file, from which the state is then read afresh."""
        with self.checkpointing, self.database.write_lock:
            try:
                with self.database.transaction() as tables:
                    yield tables
            finally:
                self._in_step, self._digest, self._log_emptied = False, (-1, ""), False
                self._recover_if_needed()

    def _recover_if_needed(self) -> None:
        if not self._in_step:
            with self.database.reading() as tables:
                self._recover(tables)

    @contextmanager
    def frozen(self) -> Iterator[tuple[Tables, Progress, Dump]]:
        """A view of the file, with the counters and a copy of the tables as of the same moment.

        The writer is held off only while the copy is made. A reader catches up with the file first.
        """
        with ExitStack() as viewing:
            with self.database.write_lock:
                self.catch_up(tables := viewing.enter_context(self.database.reading()))
                progress, dump = self.state.committed, [part.copy() for part in self.state.dump()]
            yield tables, progress, dump

    def catch_up(self, tables: Tables) -> None:
        """The caller holds the write lock."""
        progress = tables.meta.read("progress", Progress)
        if not self._in_step or progress.position != self.state.committed.position:
            self._recover(tables)
        elif self.database.readonly:  # parking does not move the position
            self.awaited, self.state.committed = Counter(tables.parked.ids()), progress

    def digest(self) -> tuple[Progress, str]:
        """The counters, and the digest of the tables that go with them."""
        if self.database.readonly:
            with self.database.write_lock, self.database.reading() as tables:
                self.catch_up(tables)
        progress, (position, known) = self.state.committed, self._digest
        if progress.position != position:
            with self.database.write_lock:
                self._recover_if_needed()
                progress, known = self.state.committed, digest(self.state.dump(), self.state.committed_rules)
                self._digest = progress.position, known
        return progress, known

    def unsaved(self) -> tuple[int, float]:
        """How many entries the checkpoint lacks, and for how many seconds it has lacked some."""
        entries = self.state.committed.position - self.saved.position
        return entries, time.monotonic() - self._saved_at if entries else 0.0

    def checkpoint(self) -> None:
        with self.checkpointing:
            begun = time.monotonic()
            with self.database.write_lock:
                self._recover_if_needed()
                if not self.unsaved()[0]:
                    return
                taken = compressed(self.state)
                self.horizon = taken.position
            self.saved = store_checkpoint(self.database, taken)
            self._saved_at, self._log_emptied = begun, False
        self.tidy()

    def adopt(self, state: State, backlog: Backlog, also: Callable[[Tables], object] | None = None) -> None:
        """Go on with a model that was learned on the side, whose lessons are all in the file.

        What `also` changes goes in the same commit.
        """

        def along(tables: Tables) -> None:
            tables.meta.write(progress=state.progress, backlog=backlog if backlog.entries else None)
            if also:
                also(tables)
            state.rules = Rules(tables.rules)

        with self.checkpointing, self.database.write_lock:  # or another thread could find the file ahead
            self._in_step = False
            self.saved = store_checkpoint(self.database, compressed(state), along)
            state.commit()
            self.state, self.backlog, self.horizon = state, backlog, self.saved.position
            self._standing, self._digest, self._in_step, self._log_emptied = None, (-1, ""), True, False
        self.tidy()

    def tidy(self) -> bool:
        """Overwrite what the last checkpoint made needless. False while a reader keeps some of it alive."""
        while not self._log_emptied:
            with self.database.transaction(durable=False) as tables:
                if tables.lessons.delete_amendments(self.saved.position, ROWS_AT_ONCE):
                    continue
            self._log_emptied = self.database.empty_log()
            break
        return self._log_emptied

    def overwrite(self, seconds: float) -> None:
        """Leave no trace of what was erased. If a reader is in the way for longer, `tidy` ends the work.

        The caller holds the writer's lock.
        """
        self.digest()  # so that status need not wait for the file
        self.database.rewrite()
        with self.database.transaction() as tables:
            tables.meta.write(traces=None)
        self.traces, self._log_emptied, deadline = False, False, time.monotonic() + seconds
        while not self.tidy() and time.monotonic() < deadline:
            time.sleep(0.02)
