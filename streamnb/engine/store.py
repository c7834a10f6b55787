"""The state in memory and the file behind it, kept in step."""

import dataclasses
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from streamnb.engine.checkpointer import write_checkpoint
from streamnb.engine.state import Checkpoint, Progress, State, as_meta, digest, read_meta
from streamnb.errors import DatabaseError, UnavailableError
from streamnb.settings import ModelSettings
from streamnb.storage.database import Database
from streamnb.storage.files import too_new
from streamnb.storage.tables import Tables
from streamnb.text.features import FEATURE_VERSION

_PAUSE_SECONDS = 1.0
"""After a failed write, others fail at once for this long: each failure costs a recovery."""


class Store:
    """Opens or creates a file and recovers its state. Without a path, the file is temporary."""

    def __init__(self, path: Path | None, asked: Mapping[str, Any], *, readonly: bool) -> None:
        self.temporary = path is None
        self.copying = threading.Lock()
        """Held while a copy of the tables exists, so that there is at most one."""
        self.failure: str | None = None
        """Why the last write failed, until one succeeds."""
        self._failed_at = self._saved_at = time.monotonic()
        self._digest = (-1, "")
        meta = as_meta(settings=ModelSettings(**asked), progress=Progress(), checkpoint=Checkpoint())
        with ExitStack() as opened:
            if path is None:
                path = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="streamnb-")), "model.db")
            self.database = Database(path, meta, readonly=readonly)
            opened.callback(self.database.close)
            with self.database.reading() as tables:
                settings, progress, checkpoint = read_meta(tables)
                # A first attempt without --multiclass must not spoil the file's name for the second.
                unused = (
                    not progress.position
                    and not tables.parked.ids()
                    and tables.meta.all().keys() == meta.keys()
                )
            if checkpoint.feature_version > FEATURE_VERSION:
                raise too_new(path)
            if unused and asked and not readonly:
                with self.database.transaction() as tables:
                    tables.meta.update(as_meta(settings=dataclasses.replace(settings, **asked)))
            else:
                _refuse_other_settings(path, settings, asked)
            with self.database.reading() as tables:
                self.state = State.recover(tables)
            self.close = opened.pop_all().close

    @contextmanager
    def learning(self, *, durable: bool = True) -> Iterator[Tables]:
        """A transaction that may change the state. If it fails, the state goes back to the file's."""
        with self.database.write_lock:
            if self.failure and time.monotonic() - self._failed_at < _PAUSE_SECONDS:
                raise UnavailableError(self.failure)
            self._mend()
            if self.state.progress.position == self.state.checkpoint.position:
                self._saved_at = time.monotonic()
            try:
                with self.database.transaction(durable=durable and not self.temporary) as tables:
                    self.state.sound = False
                    yield tables
                    tables.meta.update(as_meta(progress=self.state.progress))
            except BaseException as error:
                self._mend()
                if isinstance(error, UnavailableError):
                    self.failure, self._failed_at = str(error), time.monotonic()
                raise
            self.state.sound, self.failure = True, None

    def _mend(self) -> None:
        if not self.state.sound:
            with self.database.reading() as tables:
                self.state = State.recover(tables)

    @contextmanager
    def at_rest(self) -> Iterator[Tables]:
        """Hold the state still, with a view of the file that matches it. A reader catches up first."""
        with self.database.write_lock, self.database.reading() as tables:
            progress = read_meta(tables)[1]
            if not self.state.sound or progress.position != self.state.progress.position:
                self.state = State.recover(tables)
            elif self.database.readonly:  # parking does not move the position
                self.state.parked, self.state.progress.expired = (
                    Counter(tables.parked.ids()),
                    progress.expired,
                )
            yield tables

    def digest(self) -> str:
        """The digest of the tables. The caller holds `copying` and is `at_rest`."""
        if self._digest[0] != self.state.progress.position:
            self._digest = (self.state.progress.position, digest(self.state.model.dump()))
        return self._digest[1]

    def unsaved(self) -> tuple[int, float]:
        """How many entries the checkpoint lacks, and for how many seconds it has lacked some."""
        entries = self.state.progress.position - self.state.checkpoint.position
        return entries, time.monotonic() - self._saved_at if entries else 0.0

    def checkpoint(self) -> None:
        with self.copying:
            if self.unsaved()[0] and not self.temporary:
                begun = time.monotonic()
                write_checkpoint(self.state, self.database)
                self._saved_at = begun


def _refuse_other_settings(path: Path, settings: ModelSettings, asked: Mapping[str, Any]) -> None:
    for name, stored in dataclasses.asdict(settings).items():
        if asked.get(name, stored) != stored:
            raise DatabaseError(
                f"{path} was created with {name} = {stored}, not {asked[name]}. Leave that setting out, "
                "or move the labels to a new file with streamnb export and learn."
            )
