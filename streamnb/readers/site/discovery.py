"""Find the mailboxes under some paths, and the login that each belongs to.

Only the places where a mail server keeps mail are searched. A home folder may hold patches, downloaded
archives and copies of other people's mail, and none of those says what its owner thinks is spam.
"""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from streamnb.errors import InputError
from streamnb.readers.files import shown
from streamnb.readers.notices import Notices
from streamnb.readers.site.folders import MAILDIR_PARTS, Folder, Problems, is_maildir, is_mbox, kind_of

_STORES = ("Maildir", "maildir", ".maildir", "mail", "Mail", "mdbox", "sdbox")
"""What a home folder calls the store of its mail."""
_SITES = ("home", "vmail", "vhosts")
"""Folders of users, which are searched even if they lie among homes or inboxes."""
_SPOOL_PARENTS = ("var", "spool")
"""In these, `mail` holds an inbox for each user. Anywhere else it holds one user's folders."""
_DOMAIN = re.compile(r"([\w-]+\.)+(xn--[a-z0-9-]+|[a-z]{2,})")
_DBOX = "Dovecot's mdbox and sdbox are not read: copy the mail out with doveadm backup -u USER maildir:PATH"


def find_mailboxes(paths: Sequence[str], problems: Problems) -> dict[str, list[Folder]]:
    """The folders of each tenant. Raises `InputError` for a path that is missing or inside a mailbox."""
    notices = Notices()
    mailboxes: dict[str, list[Folder]] = {}
    seen: set[Path] = set()
    for path in list(map(_checked, paths)):
        for store in _stores(path, notices, problems, named=True):
            if (real := store.resolve()) not in seen:
                seen.add(real)
                mailboxes.setdefault(_tenant(store), []).extend(_folders(store, problems))
    notices.sum_up()
    return {tenant: folders for tenant, folders in sorted(mailboxes.items()) if folders}


def _checked(given: str) -> Path:
    path = Path(os.path.abspath(given))  # noqa: PTH100 - the name of a link is the one that a login goes by
    try:
        path.stat()
    except OSError as error:
        raise InputError(f"{shown(given)}: {error.strerror}") from None
    for parent in reversed(path.parents):
        with suppress(PermissionError):
            if _is_store(parent):
                raise InputError(f"{shown(given)} is only a part of a mailbox: give --site {shown(parent)}")
    return path


def _stores(path: Path, notices: Notices, problems: Problems, *, named: bool = False) -> Iterator[Path]:
    """The path may be a store, an mbox inbox, a home, or a folder of such things."""
    with problems.at(path):
        if path.is_symlink() and not named:
            notices.add(shown(path), "skipped", "it is a symbolic link")
        elif not path.is_dir():
            yield from [path] if is_mbox(path) else []
        elif _is_store(path):
            yield path
        elif stores := [one for one in _children(path) if not one.is_symlink() and _is_store_of_home(one)]:
            yield from stores
        elif _holds_users(path) or (named and path.parent.name != "home"):
            for child in _children(path):
                if not child.name.startswith(".") and child.name != "lost+found":
                    yield from _stores(child, notices, problems)
        else:
            notices.add(shown(path), "skipped", "no Maildir or mail folder is directly in it")


def _holds_users(path: Path) -> bool:
    """A login such as `ann.smith` looks like a domain, but lies in `home` or has a Maildir."""
    is_home = path.parent.name == "home" or kind_of(path / "Maildir")
    return path.name in _SITES or bool(_DOMAIN.fullmatch(path.name) and not is_home)


def _is_store_of_home(path: Path) -> bool:
    """Such as `ann/Maildir`, but not `example.org/mail`, which is the user mail@example.org."""
    is_named_so = path.name in _STORES and not _holds_users(path.parent)
    return is_named_so and path.is_dir() and _is_store(path)


def _is_store(path: Path) -> bool:
    """Whether all the mail in this folder is one user's."""
    if any(is_maildir(path / inbox) for inbox in ("", "INBOX", ".INBOX")) or _is_dbox(path):
        return True
    if path.name.lower() == "mail" and path.parent.name not in _SPOOL_PARENTS:
        for child in _children(path):
            with suppress(OSError):  # if it is a store after all, reading its folders reports this
                if not child.is_symlink() and is_mbox(child):
                    return True
    return path.name == "Maildir"


def _is_dbox(store: Path) -> bool:
    return kind_of(store / "mailboxes" / "INBOX" / "dbox-Mails") == stat.S_IFDIR


def _tenant(store: Path) -> str:
    """In lower case, as Dovecot gives a login."""
    home = store.parent if _is_store_of_home(store) else store
    has_domain = "@" not in home.name and _DOMAIN.fullmatch(home.parent.name)
    return shown(f"{home.name}@{home.parent.name}" if has_domain else home.name).lower()


def _folders(store: Path, problems: Problems) -> Iterator[Folder]:
    """Each Maildir and mbox file in a store, at any depth."""
    waiting = [store]
    while waiting:
        with problems.at(path := waiting.pop()):
            if is_maildir(path) or is_mbox(path):
                yield Folder(path.resolve(), str(path.relative_to(store)))
            if _is_dbox(path):
                raise InputError(_DBOX)
            if path.is_dir():
                parts = MAILDIR_PARTS if is_maildir(path) else ()
                waiting += (one for one in _children(path) if one.name not in parts and not one.is_symlink())


def _children(path: Path) -> list[Path]:
    return sorted(path.iterdir())
