"""The learn command: import labelled files, and sum up what became of them."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer
from msgspec.structs import replace

from streamnb.cli.file_options import feedback_options, given_options, read_options
from streamnb.cli.options import DEFAULT_DB, Db, Paths, groups, keeping_settings, model_settings
from streamnb.cli.output import emit_as
from streamnb.cli.progress_bar import counted, progress_bar
from streamnb.cli.readable import reason_lines
from streamnb.cli.terminal import printable
from streamnb.data.settings import ModelSettings, Settings
from streamnb.errors import InputError
from streamnb.readers import Batch, ReadOptions
from streamnb.readers.dispatch import UnlabelledError, read_files
from streamnb.readers.files import list_files
from streamnb.servers.allocator import return_freed_memory

if TYPE_CHECKING:
    from streamnb.readers.site.site_reader import NoteSent
    from streamnb.readers.summary import LeftOut, Mailbox, Summary

_CLASSES_SHOWN = 8
_MAILBOXES_SHOWN = 10
_OTHER_TEXTS = (
    "labels that replaced one with the same id and another text: {:,}. If those are different messages, as "
    "when two files both count from 1, change the ids in one file and import both again"
)


class _Learner(NamedTuple):
    """The database, or the `serve` that has it open."""

    settings: ModelSettings
    learn: Callable[[Iterable[Batch], str | None], "Summary"]
    """Imports batches under the name of a cursor."""
    note_sent: "NoteSent"


@groups(files=feedback_options, keeping=keeping_settings, model=model_settings)
def learn(
    paths: Paths,
    files: ReadOptions,
    keeping: dict[str, Any],
    model: dict[str, Any],
    db: Db = DEFAULT_DB,
    site: Annotated[
        bool,
        typer.Option(
            "--site", help="Learn every mailbox under these paths as its tenant, with Junk as spam."
        ),
    ] = False,
) -> None:
    """Import labelled messages: JSON Lines, CSV, TSV, .eml, mbox or Maildir, also compressed.

    Importing the same again changes nothing, and an interrupted import resumes where it stopped.
    If serve has the database open, the labels go through it.
    """
    if site and (given := given_options(files)):
        raise InputError(
            f"--site takes labels, tenants and formats from the mailboxes: leave out {', '.join(given)}"
        )
    opening = _learner(db, keeping, model)
    summary = _learn_site(paths, opening) if site else _learn_files(paths, files, opening)
    for warning in summary.marks + [_OTHER_TEXTS.format(summary.other_texts)] * bool(summary.other_texts):
        logging.getLogger("streamnb").warning("%s", warning)
    emit_as(summary, _lines(summary))
    if summary.errors:
        raise typer.Exit(1)


def _learn_files(
    paths: list[str], files: ReadOptions, opening: AbstractContextManager[_Learner]
) -> "Summary":
    from streamnb.readers.summary import cursor_name

    found = list_files(paths)
    with opening as learner:
        options = read_options(learner.settings, files, required=True)
        try:
            return _learn(learner, read_files(found, options), cursor_name(found, options))
        except UnlabelledError as error:
            raise InputError(f"{error}: give it one with --label spam or --label ham") from None


def _learn_site(paths: list[str], opening: AbstractContextManager[_Learner]) -> "Summary":
    from streamnb.readers.site.site_reader import Site

    with progress_bar("Counting") as advance:
        site = Site(paths, advance)
    with opening as learner:
        summary = _learn(learner, site.batches(learner.settings.window, learner.note_sent), site.cursor)
    return replace(summary, mailboxes=site.mailboxes, left_out=site.left_out)


def _learn(learner: _Learner, batches: Iterable[Batch], cursor: str | None) -> "Summary":
    return_freed_memory()
    gc.freeze()  # the libraries are loaded, and no collection need look at their objects again
    with progress_bar("Learning") as advance:
        return learner.learn(counted(batches, advance), cursor)


@contextmanager
def _learner(db: Path, keeping: dict[str, Any], model: dict[str, Any]) -> Iterator[_Learner]:
    from streamnb.intake.local_user import local_actor
    from streamnb.servers.local.client import running_server

    settings = Settings(**keeping)
    with running_server(db) as server:
        if server is not None:
            yield _Learner(
                server.model_settings(model), partial(server.learn, by=local_actor()), server.note_sent
            )
            return
    from streamnb.engine.engine import Engine
    from streamnb.readers.importing import Import

    with Engine(db, settings, model=model) as engine:
        engine.refuse_replica()
        yield _Learner(
            engine.model_settings,
            lambda batches, cursor: Import(engine, cursor).run(batches),
            engine.note_sent,
        )


def _lines(summary: "Summary") -> Iterator[str]:
    if summary.left_out is not None:
        yield from _site_lines(summary.mailboxes, summary.left_out)
    if summary.resumed:
        yield f"Resumed after record {summary.resumed:,}, where the last import of this stopped."
    for name in ("learned", "relabelled", "unchanged", "forgotten", "deleted", "parked", "refused"):
        count = getattr(summary, name)
        if count or name in ("learned", "unchanged", "refused"):
            colour = "red" if name == "refused" and count else "cyan"
            yield typer.style(f"{name:<11}", fg=colour, bold=True) + f"{count:>9,}"
    yield from reason_lines(summary.reasons)
    classes = ", ".join(f"{count:,} {printable(name)}" for name, count in summary.labels.items() if count)
    if len(summary.labels) > _CLASSES_SHOWN:
        classes = f"{sum(summary.labels.values()):,} labels of {len(summary.labels):,} classes"
    unready = "" if summary.ready else " That is too few for verdicts: see streamnb status."
    yield f"The filter now holds {classes or 'no labels'}.{unready}"


def _site_lines(mailboxes: list["Mailbox"], left_out: "LeftOut") -> Iterator[str]:
    yield typer.style(f"{'ham':>9}{'spam':>9}{'sent':>9}  tenant", bold=True)
    for one in sorted(mailboxes, key=lambda one: -(one.ham + one.spam + one.sent))[:_MAILBOXES_SHOWN]:
        yield f"{one.ham:>9,}{one.spam:>9,}{one.sent:>9,}  {printable(one.tenant)}"
    if len(mailboxes) > _MAILBOXES_SHOWN:
        yield f"These are the largest of {len(mailboxes):,} mailboxes."
    yield (
        f"Left out: {left_out.trash_or_drafts:,} in trash or drafts, {left_out.deleted:,} deleted, "
        f"{left_out.over_cap:,} over the cap, {left_out.copies:,} copies.\n"
    )
