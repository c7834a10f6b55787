"""Which files the paths on a command line stand for: themselves, or what a folder or Maildir holds."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.errors import InputError
from streamnb.readers.folder_flags import Mark, folder_mark, keyword_mark, strongest
from streamnb.readers.streams import STDIN

KEYWORDS = "dovecot-keywords"
"""Dovecot numbers a Maildir's keywords in this file, and flags a mail with `a` for number 0."""
_KEYWORDS_CHARS = 2**16  # far more than its 26 keywords need
_MAILDIR_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*)$")
_DOVECOT_KEYWORD = re.compile(r"^(1?[0-9]|2[0-5]) (.*)", re.MULTILINE)
_DIGITS = re.compile(r"[0-9]+")


class File(NamedTuple):
    path: str
    found: Literal["named", "folder", "maildir"]
    size: int | None
    """None for a pipe."""
    modified: int
    mark: Mark | None = None
    """What its Maildir flags, or the name of a subfolder that holds it, say of it."""

    @property
    def name(self) -> str:
        return "standard input" if self.path == STDIN else shown(self.path)


def shown(path: str | Path) -> str:
    """The path as text for a message, whatever bytes it has."""
    return os.fsencode(path).decode(errors="replace")


def list_files(paths: Sequence[str]) -> list[File]:
    """Raises `InputError` for a path that cannot be read, before anything else is."""
    files: list[File] = []
    for path in paths:
        try:
            status = os.fstat(sys.stdin.fileno()) if path == STDIN else Path(path).stat()
            if stat.S_ISDIR(status.st_mode):
                files += _folder(path, None)
            else:
                size = status.st_size if stat.S_ISREG(status.st_mode) else None
                files.append(File(path, "named", size, status.st_mtime_ns))
        except OSError as error:
            raise InputError(f"{error.filename or path}: {error.strerror}") from None
    return files


def _folder(path: str, mark: Mark | None) -> Iterator[File]:
    """A Maildir's subfolders are other mailboxes, such as Junk, and so are left out."""
    entries = _entries(path)
    boxes = [entry.path for entry in entries if entry.name in ("cur", "new") and entry.is_dir()]
    names = {entry.name for entry in entries}
    if "cur" in names.intersection(Path(box).name for box in boxes) or (boxes and "tmp" in names):
        yield from _maildir(boxes, mark)
    elif Path(path).name in ("cur", "new") and (Path(path).parent / "tmp").is_dir():
        yield from _maildir([path], mark)
    else:
        for entry in sorted(entries, key=_in_order):
            if not entry.is_dir(follow_symlinks=False):
                yield from _file(entry, "folder", mark)
            elif entry.name != "Attachments" or "Messages" not in names:  # Apple Mail keeps them apart
                yield from _folder(entry.path, folder_mark(entry.name) or mark)


def _maildir(boxes: list[str], mark: Mark | None) -> Iterator[File]:
    for entry, own in maildir_entries(boxes, Path(boxes[0]).parent / KEYWORDS):
        yield from _file(entry, "maildir", own or mark)


def maildir_entries(
    boxes: list[str], keywords: Path | None
) -> Iterator[tuple[os.DirEntry[str], Mark | None]]:
    """What a Maildir's `cur` and `new` hold, in order of name, and what the flags of each say."""
    marks: dict[str, Mark | None] = {"T": "deleted"}
    if keywords and keywords.is_file():
        with keywords.open(encoding="utf-8", errors="replace") as file:
            numbered = _DOVECOT_KEYWORD.findall(file.read(_KEYWORDS_CHARS))
        for number, name in numbered:
            marks[chr(ord("a") + int(number))] = keyword_mark(name)
    for entry in sorted((entry for box in boxes for entry in _entries(box)), key=_in_order):
        flags = found[1] if (found := _MAILDIR_FLAGS.search(entry.name)) else ""
        yield entry, strongest(map(marks.get, flags))


def _entries(path: str) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        return [entry for entry in entries if not entry.name.startswith(".")]


def _in_order(entry: os.DirEntry[str]) -> tuple[str, str]:
    """2.eml comes before 10.eml. In a Maildir, this is the order of delivery."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), entry.name), entry.path


def _file(entry: os.DirEntry[str], found: Literal["folder", "maildir"], mark: Mark | None) -> Iterator[File]:
    try:
        status = entry.stat()
    except FileNotFoundError:  # a dangling link, or a mail that was just moved: reading it says so
        yield File(entry.path, found, 0, 0, mark)
    else:
        if stat.S_ISREG(status.st_mode):
            yield File(entry.path, found, status.st_size, status.st_mtime_ns, mark)
