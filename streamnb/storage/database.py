"""An open database file: its checks, its writer lock and its transactions."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from streamnb.errors import DatabaseError
from streamnb.storage import database_files
from streamnb.storage.lock import WriterLock
from streamnb.storage.tables import Tables

_CHECKED_BYTES = {"reader": 4 * 2**20, "writer": 512 * 2**20}
"""A larger file opens without a check of every page, which would take seconds; `verify` makes one."""
_LOG_BYTES = 24 * 2**20
"""SQLite's write-ahead log is reused once it has 16 MiB, and one transaction may add to that."""


def _temporary_folder() -> Path:
    """The folder in which SQLite keeps its temporary files."""
    names = (os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp")
    return next(
        (Path(n) for n in names if n and Path(n).is_dir() and os.access(n, os.W_OK | os.X_OK)), Path()
    )


class Database:
    """A file opened by its one writer, or by one of any number of readers.

    `meta` is what a writer creates a missing file with. A foreign, newer or damaged file raises
    `DatabaseError` before anything is written to it.
    """

    def __init__(self, path: Path, meta: Mapping[str, object], *, readonly: bool) -> None:
        self.path = path
        self._file = path.resolve()  # the process may change its working folder
        self.readonly = readonly
        self.write_lock = threading.RLock()
        """Held through each transaction. Hold it to keep the file, and so the tables, from changing."""
        with database_files.translated(path), ExitStack() as opened:
            database_files.refuse_old_sqlite(path)
            if database_files.exists(path):
                database_files.refuse_foreign(path)
            elif readonly:
                raise DatabaseError(f"{path} does not exist. Teach it first, with streamnb learn or run.")
            if not readonly:
                opened.callback(WriterLock(path).release)
                if not database_files.exists(path):
                    database_files.create(path, meta)
            self._connection = opened.enter_context(self._connected())
            database_files.refuse_newer(path, self._connection)
            if path.stat().st_size <= _CHECKED_BYTES["reader" if readonly else "writer"]:
                Tables(self._connection).check_pages()
            if not readonly:
                database_files.migrate(self._connection)
            self.older = database_files.is_older(self._connection)
            """Whether this is a reader of a file in an older format, of which only `meta` can be read."""
            self._opened = opened.pop_all()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # WAL mode needs a shared-memory file beside the database. A reader that cannot create that file, and
        # sees no writer's log, must tell SQLite that nothing will change.
        shared = (
            not self.readonly or os.access(self._file.parent, os.W_OK) or Path(f"{self._file}-wal").exists()
        )
        with closing(database_files.connect(self._file, immutable=not shared)) as connection:
            connection.execute(f"PRAGMA query_only = {int(self.readonly)}")
            connection.execute("PRAGMA secure_delete = ON")  # forgotten text must not linger in free pages
            connection.execute("PRAGMA cache_size = -16384")  # in KiB
            connection.execute(f"PRAGMA wal_autocheckpoint = {16 * 2**20 // database_files.PAGE_BYTES}")
            connection.execute(f"PRAGMA journal_size_limit = {32 * 2**20}")
            yield connection

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Tables]:
        """All or nothing. A `durable` commit also survives a power cut, as do all commits before it."""
        if self.readonly:
            raise DatabaseError(f"{self.path} was opened read-only")
        with self.write_lock, database_files.translated(self.path):
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield (tables := Tables(self._connection))
                tables.flush()
                self._connection.commit()
            finally:
                self._connection.rollback()
            for call in tables.after_commit:
                call()

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """A consistent view of what is committed. It neither waits for the writer nor holds it up."""
        with database_files.translated(self.path), self._connected() as connection:
            connection.execute("BEGIN")
            connection.execute("PRAGMA user_version")  # the first read fixes the view
            yield Tables(connection)

    def empty_log(self) -> bool:
        """Move SQLite's write-ahead log into the file and cut it. False if a reader still needs it."""
        with self.write_lock, database_files.translated(self.path):
            self._connection.execute("PRAGMA busy_timeout = 0")
            try:
                return not self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._connection.execute(f"PRAGMA busy_timeout = {1000 * database_files.BUSY_SECONDS}")

    def rewrite(self) -> None:
        """Copy every row afresh. When SQLite moves rows between pages it leaves stale copies behind, even
        with `secure_delete`, and nothing else removes those."""
        with self.write_lock, database_files.translated(self.path):
            self._connection.execute("VACUUM")

    def free_bytes(self, folder: Path) -> int:
        return shutil.disk_usage(folder).free

    def lacking_room(self, *, rewriting: bool) -> tuple[Path, int, int] | None:
        """A folder that lacks room for a checkpoint or a `rewrite`, the bytes it needs, and those it has."""
        with self.reading() as tables:
            (used, spare), checkpoint = tables.page_bytes(), tables.checkpoints.stored_bytes()
        # A new checkpoint is written beside the old one, whose deletion then fills the write-ahead log.
        own, temporary = self._file.parent, _temporary_folder()
        needs = {own: 2 * checkpoint + min(_LOG_BYTES, 2 * used) - spare}
        if rewriting and own.stat().st_dev == temporary.stat().st_dev:
            # The rows go to a temporary file, and back through the write-ahead log.
            needs = {own: max(needs[own], 2 * used)}
        elif rewriting:
            needs = {own: max(needs[own], used), temporary: used}
        return next(((at, n, free) for at, n in needs.items() if (free := self.free_bytes(at)) < n), None)

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy to a new file."""
        with database_files.translated(path), ExitStack() as held:
            if database_files.exists(path):
                raise DatabaseError(f"{path} already exists. Remove it or choose another name.")
            held.callback(WriterLock(path).release)
            database_files.copy(held.enter_context(self._connected()), path)

    def close(self) -> None:
        with self.write_lock:
            self._opened.close()
