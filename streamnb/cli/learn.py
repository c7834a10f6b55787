"""The learn command: import labelled files, and sum up what became of them."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from streamnb.cli.options import DEFAULT_DB, Db, Paths, groups, keeping_settings, model_settings
from streamnb.cli.output import emit_as
from streamnb.cli.progress import counted, progress_bar
from streamnb.cli.readable import reason_lines
from streamnb.cli.reading import feedback_options, message_options, read_options
from streamnb.cli.terminal import printable
from streamnb.errors import InputError
from streamnb.readers import Batch, ReadOptions
from streamnb.readers.files import list_files
from streamnb.readers.reading import UnlabelledError, read_files
from streamnb.settings import ModelSettings, Settings

if TYPE_CHECKING:
    from streamnb.readers.summary import Summary

_CLASSES_SHOWN = 8


@groups(labels=feedback_options, files=message_options, keeping=keeping_settings, model=model_settings)
def learn(
    paths: Paths,
    labels: ReadOptions,
    files: ReadOptions,
    keeping: dict[str, Any],
    model: dict[str, Any],
    db: Db = DEFAULT_DB,
) -> None:
    """Import labelled messages: JSON Lines, CSV, TSV, .eml, mbox or Maildir, also compressed.

    Importing the same again changes nothing, and an interrupted import resumes where it stopped.
    If serve has the database open, the labels go through it.
    """
    from streamnb.readers.summary import cursor_name

    found = list_files(paths)
    with _learner(db, keeping, model) as (settings, take):
        gc.freeze()  # the libraries are loaded, and no collection need look at their objects again
        options = read_options(settings, files, labels, required=True)
        try:
            with progress_bar("Learning") as advance:
                summary = take(counted(read_files(found, options), advance), cursor_name(found, options))
        except UnlabelledError as error:
            raise InputError(f"{error}: give it one with --label spam or --label ham") from None
    for warning in summary.marks:
        logging.getLogger("streamnb").warning("%s", warning)
    emit_as(summary, _lines(summary))
    if summary.errors:
        raise typer.Exit(1)


@contextmanager
def _learner(
    db: Path, keeping: dict[str, Any], model: dict[str, Any]
) -> Iterator[tuple[ModelSettings, Callable[[Iterable[Batch], str | None], "Summary"]]]:
    """The model's settings, and the function that imports batches under the name of a cursor."""
    from streamnb.servers.local.client import running_server

    settings = Settings(**keeping)
    with running_server(db) as server:
        if server is not None:
            yield server.model_settings(model), server.learn
            return
    from streamnb.engine.engine import Engine
    from streamnb.readers.importing import Import

    with Engine(db, settings, model=model) as engine:
        engine.refuse_replica()
        yield engine.model_settings, lambda batches, cursor: Import(engine, cursor).run(batches)


def _lines(summary: "Summary") -> Iterator[str]:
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
