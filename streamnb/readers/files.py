"""Which files the paths on a command line stand for: themselves, or what a folder or Maildir holds."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from streamnb.errors import InputError
from streamnb.readers.folder_flags import Flag, folder_flag, keyword_flag, strongest
from streamnb.readers.streams import STDIN

_KEYWORDS = "dovecot-keywords"
"""Dovecot numbers a Maildir's keywords in this file, and flags a mail with `a` for number 0."""
_KEYWORDS_CHARS = 2**16  # far more than its 26 keywords need
_MAILDIR_FLAGS = re.compile(r"[:;!]2,([A-Za-z]*)$")
_DOVECOT_KEYWORD = re.compile(r"^(1?[0-9]|2[0-5]) (.*)", re.MULTILINE)
_DIGITS = re.compile(r"[0-9]+")


class File(NamedTuple):
    path: str
    found: Literal["named", "folder", "maildir"]
    """On the command line, or in a folder or Maildir that was."""
    size: int | None
    """None for a pipe."""
    modified: int
    """In nanoseconds."""
    flag: Flag | None = None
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
                files += _folder(Path(path), None)
            else:
                size = status.st_size if stat.S_ISREG(status.st_mode) else None
                files.append(File(path, "named", size, status.st_mtime_ns))
        except OSError as error:
            raise InputError(f"{error.filename or path}: {error.strerror}") from None
    return files


def _folder(path: Path, flag: Flag | None) -> Iterator[File]:
    """A Maildir's subfolders are other mailboxes, such as Junk, and so are left out."""
    entries = _entries(path)
    folders = {entry.name for entry in entries if entry.is_dir()}
    if "cur" in folders or {"new", "tmp"} <= folders:
        yield from maildir_files(path, folders & {"cur", "new"}, flag)
    elif path.name in ("cur", "new") and (path.parent / "tmp").is_dir():
        yield from maildir_files(path.parent, [path.name], flag)
    else:
        for entry in sorted(entries, key=_in_order):
            if not entry.is_dir(follow_symlinks=False):
                yield from _file(entry, "folder", flag)
            elif entry.name != "Attachments" or "Messages" not in folders:  # Apple Mail stores them apart
                yield from _folder(Path(entry), folder_flag(entry.name) or flag)


def maildir_files(
    maildir: Path, parts: Iterable[str], flag: Flag | None = None, *, follow_links: bool = True
) -> Iterator[File]:
    """The mails in these parts of a Maildir, in order of name. One that has no flag gets `flag`."""
    meanings: dict[str, Flag | None] = {"T": "deleted"}
    if (keywords := maildir / _KEYWORDS).is_file() and (follow_links or not keywords.is_symlink()):
        with keywords.open(encoding="utf-8", errors="replace") as file:
            for number, name in _DOVECOT_KEYWORD.findall(file.read(_KEYWORDS_CHARS)):
                meanings[chr(ord("a") + int(number))] = keyword_flag(name)
    for entry in sorted((entry for part in parts for entry in _entries(maildir / part)), key=_in_order):
        if follow_links or not entry.is_symlink():
            letters = found[1] if (found := _MAILDIR_FLAGS.search(entry.name)) else ""
            yield from _file(entry, "maildir", strongest(map(meanings.get, letters)) or flag)


def _entries(path: Path) -> list[os.DirEntry[str]]:
    with os.scandir(path) as entries:
        return [entry for entry in entries if not entry.name.startswith(".")]


def _in_order(entry: os.DirEntry[str]) -> tuple[str, str]:
    """2.eml comes before 10.eml. In a Maildir, this is the order of delivery."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), entry.name), entry.path


def _file(entry: os.DirEntry[str], found: Literal["folder", "maildir"], flag: Flag | None) -> Iterator[File]:
    try:
        status = entry.stat()
    except FileNotFoundError:  # a dangling link, or a mail that was just moved: opening it reports that
        yield File(entry.path, found, 0, 0, flag)
    else:
        if stat.S_ISREG(status.st_mode):
            yield File(entry.path, found, status.st_size, status.st_mtime_ns, flag)
