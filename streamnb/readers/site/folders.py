"""The mails of one Maildir or mbox file, and what the folder and their flags make of each.

Root reads these, and their owners can write to them. So no symbolic link is followed.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.errors import InputError
from streamnb.mail.correspondence import HEAD_BYTES
from streamnb.readers.files import File, maildir_files, shown
from streamnb.readers.folder_flags import (
    Flag,
    FolderRole,
    folder_role,
    header_flag,
    parsed_headers,
    seconds_of,
)
from streamnb.readers.formats import starts_mbox
from streamnb.readers.mail import Mail, failed_mail, read_eml, read_mbox
from streamnb.readers.streams import Stream

Fate = Literal["ham", "spam", "sent", "trash_or_drafts", "deleted"]
_NO_LEVEL = {"", "inbox", "[gmail]", "mbox"}
"""Parts of a folder's name that do not make it a subfolder."""
MAILDIR_PARTS = ("cur", "new", "tmp")


class Stored(NamedTuple):
    """A mail that is listed, and is read only if it is chosen."""

    fate: Fate
    time: float
    read: Callable[[], Mail]


class Problems:
    """What could not be read, so that the import can go on and report it."""

    def __init__(self) -> None:
        self.failures: dict[str, Mail] = {}

    @contextmanager
    def at(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            self.failures[shown(path)] = _failure(path, error)


class Folder(NamedTuple):
    path: Path
    """Resolved, so that it holds no link."""
    name: str
    """Within its mailbox, as on disk."""

    def files(self) -> list[File]:
        """The files whose size or time changes when a mail comes, goes or is flagged."""
        statuses = {
            path: path.lstat() for path in [self.path / part for part in _parts(self.path)] or [self.path]
        }
        return [File(str(path), "folder", one.st_size, one.st_mtime_ns) for path, one in statuses.items()]

    def mails(self) -> Iterator[Stored]:
        """Oldest first. Raises `OSError` or `InputError`."""
        role, depth = folder_role(self.name), len(set(re.split("[./]", self.name.lower())) - _NO_LEVEL)
        # `Spam.False positives` and `Orders.Bulk` may hold anything.
        role = "trash" if role == "junk" and depth > 1 else role
        return (_maildir if is_maildir(self.path) else _mbox)(self.path, role)


def kind_of(path: Path) -> int | None:
    """Such as `stat.S_IFDIR`, without following a link. None if there is no such file."""
    try:
        return stat.S_IFMT(path.lstat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_maildir(path: Path) -> bool:
    """Any two parts will do, since a copy may lack an empty one."""
    return sum(kind_of(path / part) == stat.S_IFDIR for part in MAILDIR_PARTS) >= 2


def is_mbox(path: Path) -> bool:
    if not path.is_file():
        return False
    with _opened(path.resolve()) as stream:
        return starts_mbox(stream.head(HEAD_BYTES))


def _parts(maildir: Path) -> list[str]:
    return [part for part in ("cur", "new") if kind_of(maildir / part) == stat.S_IFDIR]


def _maildir(path: Path, role: FolderRole | None) -> Iterator[Stored]:
    """Only the flags in a file's name count, since here a header such as `X-Keywords` is the sender's."""
    for file in sorted(maildir_files(path, _parts(path), follow_links=False), key=lambda file: file.modified):
        fate = _fate(role, file.flag)
        yield Stored(fate, file.modified / 1e9, partial(_read, file.path, whole=fate != "sent"))


def _read(path: str, *, whole: bool) -> Mail:
    try:
        with _opened(Path(path)) as stream:
            return read_eml(stream if whole else [stream.head(HEAD_BYTES)], shown(path))
    except (OSError, InputError) as error:
        return _failure(Path(path), error)


def _mbox(path: Path, role: FolderRole | None) -> Iterator[Stored]:
    with _opened(path) as stream:
        for mail in read_mbox(stream, f"{shown(path)}: "):
            time = seconds_of(parsed_headers(mail.raw).get("Date", ""))
            yield Stored(_fate(role, header_flag(mail.raw)), time, partial(Mail, *mail))


def _fate(role: FolderRole | None, flag: Flag | None) -> Fate:
    if flag == "deleted":
        return "deleted"
    if role in ("trash", "drafts") or flag == "trash":
        return "trash_or_drafts"
    if role == "sent":
        return "sent"
    return "spam" if "junk" in (role, flag) else "ham"


@contextmanager
def _opened(path: Path) -> Iterator[Stream]:
    """Since it was listed, the file or its folder may have been replaced by a link, or by a pipe."""
    if os.path.realpath(path) != str(path):
        raise InputError("it is behind a symbolic link")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        if not (stream := Stream(file)).regular:
            raise InputError("it is not a regular file")
        yield stream


def _failure(path: Path, error: OSError | InputError) -> Mail:
    return failed_mail(shown(path), str(error.strerror if isinstance(error, OSError) else error))
