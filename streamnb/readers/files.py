"""Which files the paths on a command line stand for: themselves, or what a folder or Maildir holds."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.errors import InputError
from streamnb.readers.streams import STDIN

_TRASHED = re.compile(r"[:;!]2,[A-Za-z]*T[A-Za-z]*$")
"""A mail that was moved elsewhere stays behind with this flag until its mailbox is expunged."""
_DIGITS = re.compile(r"[0-9]+")


class File(NamedTuple):
    path: str
    found: Literal["named", "folder", "maildir"]
    size: int | None
    """None for a pipe."""
    modified: int

    @property
    def name(self) -> str:
        """The path as text for a message, whatever bytes it has."""
        return "standard input" if self.path == STDIN else os.fsencode(self.path).decode(errors="replace")


def list_files(paths: Sequence[str]) -> list[File]:
    """Raises `InputError` for a path that cannot be read, before anything else is."""
    files: list[File] = []
    for path in paths:
        try:
            status = os.fstat(sys.stdin.fileno()) if path == STDIN else Path(path).stat()
            if stat.S_ISDIR(status.st_mode):
                files += _folder(path)
            else:
                size = status.st_size if stat.S_ISREG(status.st_mode) else None
                files.append(File(path, "named", size, status.st_mtime_ns))
        except OSError as error:
            raise InputError(f"{error.filename or path}: {error.strerror}") from None
    return files


def _folder(path: str) -> Iterator[File]:
    """A Maildir's subfolders are other mailboxes, such as Junk, and so are left out."""
    entries = _entries(path)
    boxes = [entry.path for entry in entries if entry.name in ("cur", "new") and entry.is_dir()]
    names = {entry.name for entry in entries}
    if "cur" in names.intersection(Path(box).name for box in boxes) or (boxes and "tmp" in names):
        yield from _maildir(boxes)
    elif Path(path).name in ("cur", "new") and (Path(path).parent / "tmp").is_dir():
        yield from _maildir([path])
    else:
        for entry in sorted(entries, key=_in_order):
            if entry.is_dir(follow_symlinks=False):
                yield from _folder(entry.path)
            else:
                yield from _file(entry, "folder")


def _maildir(boxes: list[str]) -> Iterator[File]:
    for entry in sorted((entry for box in boxes for entry in _entries(box)), key=_in_order):
        if not _TRASHED.search(entry.name):
            yield from _file(entry, "maildir")


def _entries(path: str) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        return [entry for entry in entries if not entry.name.startswith(".")]


def _in_order(entry: os.DirEntry[str]) -> tuple[str, str]:
    """2.eml comes before 10.eml. In a Maildir, this is the order of delivery."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), entry.name), entry.path


def _file(entry: os.DirEntry[str], found: Literal["folder", "maildir"]) -> Iterator[File]:
    try:
        status = entry.stat()
    except FileNotFoundError:  # a dangling link, or a mail that was just moved: reading it says so
        yield File(entry.path, found, 0, 0)
    else:
        if stat.S_ISREG(status.st_mode):
            yield File(entry.path, found, status.st_size, status.st_mtime_ns)
