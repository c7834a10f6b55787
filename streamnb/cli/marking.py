"""What `filter` does: mark the mail on standard input, through a running server or else from the file.

The command starts anew for every mail, and loading typer would take it from 0.1 s to 0.25 s. So this
module does not import typer, and reads the usual options itself.
"""

import argparse
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from streamnb.cli.arguments import checked_tenant
from streamnb.cli.terminal import complain
from streamnb.data.records import MAX_MESSAGE_BYTES
from streamnb.data.settings import Settings
from streamnb.errors import InputError, StreamnbError
from streamnb.servers.local.client import running_server
from streamnb.servers.local.wire import socket_path

_SERVER_SECONDS = 30


def mark_quickly(arguments: list[str]) -> int | None:
    """Do `filter`'s job and return its exit status, or return None to leave the job to typer.

    The job is done here only if a server's socket is there, and no flag or variable sets any other option.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--db", type=Path, default=os.environ.get("STREAMNB_DB"))
    parser.add_argument("--tenant")
    parser.add_argument("--trust", action="append")
    parser.add_argument("--trial", action="store_true")
    try:
        asked, others = parser.parse_known_args(arguments)
    except argparse.ArgumentError:
        return None
    others += [name for name in (*vars(Settings()), "trial") if f"STREAMNB_{name.upper()}" in os.environ]
    if others or asked.db is None or not os.access(socket_path(asked.db), os.W_OK):
        return None
    given: dict[str, Any] = {"trust": asked.trust} if asked.trust else {}
    return mark_input(asked.db, Settings(**given), given, asked.tenant, asked.trial)


def mark_input(db: Path, settings: Settings, given: dict[str, Any], tenant: str | None, trial: bool) -> int:
    """Returns the exit status. A server is used only if it agrees with the settings that were `given`."""
    tenant = checked_tenant(tenant)
    source, status = sys.stdin.buffer, os.EX_OK
    try:
        start, more = source.read(MAX_MESSAGE_BYTES), source.read(1)
        head, body = b"", 0
        try:
            mail = _Mail(start, len(start) + len(more), tenant, trial)
            head, body = _through_server(mail, db, given) or _from_file(mail, db, settings)
        except _UnjudgeableError as error:
            complain(f"{error}; it is passed on unmarked")
        except Exception as error:  # Whatever went wrong, the mail must go on.
            complain(f"{str(error) or type(error).__name__}; the mail is passed on unmarked")
            status = os.EX_TEMPFAIL
        # A writer of its own: sys.stdout may be unbuffered, and could then write only a part.
        with open(sys.stdout.fileno(), "wb", closefd=False) as out:
            out.writelines((head, memoryview(start)[body:], more))
            if more:
                shutil.copyfileobj(source, out)
    except OSError as error:
        complain(f"the mail could not be copied: {error.strerror}")
        status = os.EX_TEMPFAIL
    return status


class _UnjudgeableError(InputError):
    """The fault lies with the mail, and not with the database or the settings."""


class _Mail(NamedTuple):
    start: bytes
    size: int
    tenant: str | None
    trial: bool


def _through_server(mail: _Mail, db: Path, given: dict[str, Any]) -> tuple[bytes, int] | None:
    """The same as `_from_file`, or None if no server runs, or it refuses or fails."""
    with suppress(StreamnbError), running_server(db, _SERVER_SECONDS) as server:
        return server.mark(*mail, given) if server else None
    return None


def _from_file(mail: _Mail, db: Path, settings: Settings) -> tuple[bytes, int]:
    """The new header block, and where the body begins."""
    from streamnb.engine.engine import Engine
    from streamnb.mail.marks import mark
    from streamnb.servers.judging import marks_of, read_mail

    with Engine(db, settings, readonly=True) as engine:
        try:
            message = read_mail(engine, mail.start, mail.size, mail.tenant)
        except InputError as error:
            raise _UnjudgeableError(error) from None
        marks = marks_of(engine, engine.score([message])[0], mail.trial)
    return mark(mail.start, marks.headers(), trial=mail.trial)
