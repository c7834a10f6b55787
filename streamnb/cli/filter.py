"""The filter command: one mail in, the marked mail out, for procmail and maildrop."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import typer

from streamnb.cli.options import DEFAULT_DB, Db, groups, verdict_settings
from streamnb.cli.output import printable
from streamnb.errors import InputError
from streamnb.settings import Settings


@groups(settings=verdict_settings)
def filter_mail(settings: Settings, db: Db = DEFAULT_DB) -> None:
    """Copy one mail from standard input to standard output, with the verdict in its headers.

    A mail that cannot be judged is copied unchanged. The exit status is then 75 (try again later),
    or 0 if the mail is past a limit, since trying again would not help.
    """
    from streamnb.records import MAX_MESSAGE_BYTES

    source, status = sys.stdin.buffer, os.EX_OK
    try:
        raw = source.read(MAX_MESSAGE_BYTES + 1)
        pieces: tuple[bytes | memoryview, ...] = (raw,)
        try:
            pieces = _marked(raw, db, settings)
        except _UnjudgeableError as error:
            _complain(f"{error}; it is passed on unmarked")
        except Exception as error:  # Whatever went wrong, the mail must go on.
            _complain(f"{str(error) or type(error).__name__}; the mail is passed on unmarked")
            status = os.EX_TEMPFAIL
        # A writer of its own: sys.stdout may be unbuffered, and could then write only a part.
        with open(sys.stdout.fileno(), "wb", closefd=False) as out:
            out.writelines(pieces)
            if len(raw) > MAX_MESSAGE_BYTES:
                shutil.copyfileobj(source, out)
    except OSError as error:
        _complain(f"the mail could not be copied: {error.strerror}")
        status = os.EX_TEMPFAIL
    raise typer.Exit(status)


class _UnjudgeableError(InputError):
    """The fault lies with the mail, and not with the database or the settings."""


def _marked(raw: bytes, db: Path, settings: Settings) -> tuple[bytes, memoryview]:
    from streamnb.engine.engine import Engine
    from streamnb.records import Failure, Record
    from streamnb.servers.spamd import wording
    from streamnb.text.marks import mark

    with Engine(db, settings, readonly=True) as engine:
        [verdict] = engine.score_records([Record(raw=raw)], engine.score)
    if isinstance(verdict, Failure):
        raise _UnjudgeableError(verdict.error)
    return mark(raw, wording.headers(verdict, wording.points(verdict, settings)))


def _complain(message: str) -> None:
    with suppress(OSError):  # A full log must not stop the mail.
        typer.echo(f"streamnb: {printable(message)}", err=True)
