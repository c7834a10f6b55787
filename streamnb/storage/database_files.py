"""Create, recognise and copy database files. A file appears whole or not at all, private to its owner."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from streamnb.errors import DatabaseError, StreamnbError, UnavailableError
from streamnb.storage.lock import WriterLock
from streamnb.storage.tables import Tables

APPLICATION_ID = 0x736E6231  # "snb1"
FORMAT_VERSION = 3
"""A file with a lower `user_version` is migrated, and one with a higher is refused."""
PAGE_BYTES = 16384
"""A mail fits one page, and an import takes a quarter of the system calls that it would at the default."""
BUSY_SECONDS = 10
"""How long a connection waits for a lock of SQLite's."""

_OLDEST_SQLITE = (3, 26)
_VARIABLES = 32_766
"""The parameters of one statement. Before 3.32 SQLite allows 999, unless built for more as Debian's is."""
_PARTIAL = ".streamnb-partial"
_TRANSIENT = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)
_DENIED = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM)


def exists(path: Path) -> bool:
    """An empty file, as `mktemp` leaves it, counts as none."""
    try:
        return path.stat().st_size > 0  # newer Pythons' Path.exists takes a denied access for a missing file
    except (FileNotFoundError, NotADirectoryError):
        return False


def connect(path: Path, *, immutable: bool = False) -> sqlite3.Connection:
    """It never creates the file. An `immutable` connection takes no lock and ignores the write-ahead log."""
    uri = f"{path.absolute().as_uri()}?{'immutable=1' if immutable else 'mode=rw'}"
    connection = sqlite3.connect(
        uri, timeout=BUSY_SECONDS, uri=True, check_same_thread=False, isolation_level=None
    )
    if sqlite3.sqlite_version_info < (3, 32):
        connection.create_function("iif", 3, lambda test, yes, no: yes if test else no, deterministic=True)
    return connection


def migrate(connection: sqlite3.Connection) -> None:
    if is_older(connection):
        # Imported only now: sqlite-utils loads pandas, where that is installed.
        from sqlite_utils import Database

        from streamnb.storage.schema import migrations

        migrations.apply(Database(connection, execute_plugins=False))


def is_older(connection: sqlite3.Connection) -> bool:
    return _version(connection) < FORMAT_VERSION


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def create(path: Path, meta: Mapping[str, object]) -> None:
    with _staged(path) as connection:
        connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute("PRAGMA synchronous = OFF")
        migrate(connection)
        Tables(connection).meta.write(**meta)
        connection.execute("PRAGMA journal_mode = WAL")


def copy(source: sqlite3.Connection, path: Path) -> None:
    """Copy all that `source` has committed, while others go on writing to it."""
    with _staged(path) as connection:
        source.backup(connection)


@contextmanager
def _staged(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to a new file that takes the path once it is whole. The caller holds the `WriterLock`."""
    path = path.resolve()
    _remove_abandoned(path.parent)
    folder = path.with_name(f".{path.name}{_PARTIAL}")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(0o700)
        (staged := folder / "new").touch(0o600)
        with closing(connect(staged)) as connection:
            yield connection
        _sync(staged)
        # SQLite would replay a log that an earlier file of this name left behind.
        for suffix in ("-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        staged.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    _sync(path.parent)


def _remove_abandoned(folder: Path) -> None:
    """Remove the partial copies of processes that were killed, whatever names they were meant to get."""
    for partial in folder.glob(f".?*{_PARTIAL}"):
        with suppress(DatabaseError, OSError):  # it is still being written, or is another user's
            lock = WriterLock(partial.with_name(partial.name[1:].removesuffix(_PARTIAL)))
            shutil.rmtree(partial, ignore_errors=True)
            lock.release()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def refuse_old_sqlite(path: Path) -> None:
    """Without this check, the errors of a library that is too old would look like damage to the file."""
    with closing(sqlite3.connect(":memory:")) as connection:
        variables = connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE or variables < _VARIABLES:
        raise DatabaseError(
            f"this Python has SQLite {sqlite3.sqlite_version} with MAX_VARIABLE_NUMBER={variables}, and "
            f"streamnb needs {'.'.join(map(str, _OLDEST_SQLITE))} or later with at least {_VARIABLES}, the "
            f"default since 3.32. {path} was left as it is; use a Python with a newer SQLite."
        )


def refuse_foreign(path: Path) -> None:
    """Look at the header alone, so that another program's file gets no lock, log or recovery from us."""
    if not path.is_file():
        raise DatabaseError(f"{path} is not a file")
    try:
        with closing(connect(path, immutable=True)) as connection:
            foreign = connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID
    except sqlite3.DatabaseError as error:
        # Without its write-ahead log a sound file can look cut short; the real open decides that.
        foreign = error.sqlite_errorcode == sqlite3.SQLITE_NOTADB
    if foreign:
        raise DatabaseError(f"{path} is not a streamnb database. It was left as it is; choose another --db.")


def refuse_newer(path: Path, connection: sqlite3.Connection) -> None:
    if _version(connection) > FORMAT_VERSION:
        raise too_new(path)


def too_new(path: Path) -> DatabaseError:
    return DatabaseError(f"{path} was written by a newer streamnb. It was left as it is; upgrade to open it.")


@contextmanager
def translated(path: Path) -> Iterator[None]:
    """Turn the errors of SQLite and the file system into ours."""
    try:
        yield
    except sqlite3.ProgrammingError as error:
        raise StreamnbError(f"{path}: {error}") from error
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _TRANSIENT:
            raise UnavailableError(f"cannot write to {path}: {error}") from error
        if code in _DENIED:
            raise DatabaseError(
                f"cannot use {path}: {error}. Check its permissions and its folder's."
            ) from error
        raise DatabaseError(
            f"{path} is damaged ({error}). It was left as it is; restore a snapshot to a new file."
        ) from error
    except OSError as error:
        raise DatabaseError(f"cannot use {path}: {error.strerror}") from error
