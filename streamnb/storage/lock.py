"""The lock that keeps a file to one writer."""

import fcntl
import os
from pathlib import Path

from streamnb.errors import DatabaseError


class WriterLock:
    """Held from construction to `release`, or to the end of the process.

    The lock is on a file beside the database, because closing any descriptor of the database itself
    would drop SQLite's own locks.
    """

    def __init__(self, database: Path) -> None:
        self._path = Path(f"{database.resolve()}-lock")
        while True:
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                holder = os.read(self._descriptor, 20).decode(errors="replace")
                os.close(self._descriptor)
                raise DatabaseError(
                    f"{database} is locked by another writer (process {holder}). Stop that one, or send "
                    "the labels to it; score, status and snapshot work beside it, and every command but run "
                    "beside serve."
                ) from None
            if os.fstat(self._descriptor).st_nlink:
                break
            os.close(self._descriptor)  # its last holder removed it after we opened it
        os.ftruncate(self._descriptor, 0)
        os.write(self._descriptor, str(os.getpid()).encode())

    def release(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)
