"""The learn command: import labelled files, and sum up what became of them."""

import gc
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import typer

from streamnb.cli.options import DEFAULT_DB, Db, Paths, groups, keeping_settings, model_settings
from streamnb.cli.output import emit, printable
from streamnb.cli.progress import counted, progress_bar
from streamnb.cli.reading import label_options, message_options, read_options
from streamnb.errors import InputError
from streamnb.readers import ReadOptions
from streamnb.readers.files import list_files
from streamnb.readers.reading import UnlabelledError, read_files
from streamnb.readers.refusals import Reason
from streamnb.settings import Settings

if TYPE_CHECKING:
    from streamnb.readers.importing import Summary

_CLASSES_SHOWN = 8


@groups(labels=label_options, files=message_options, keeping=keeping_settings, model=model_settings)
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
    """
    from streamnb.engine.engine import Engine
    from streamnb.readers.importing import Import, cursor_name

    found = list_files(paths)
    with Engine(db, Settings(**keeping), model=model) as engine:
        engine.refuse_replica()
        gc.freeze()  # the libraries are loaded, and no collection need look at their objects again
        options = read_options(engine.model_settings, files, labels, required=True)
        try:
            with progress_bar("Learning") as advance:
                summary = Import(engine, cursor_name(found, options)).run(
                    counted(read_files(found, options), advance)
                )
        except UnlabelledError as error:
            raise InputError(f"{error}: give it one with --label spam or --label ham") from None
    if sys.stdout.isatty():
        typer.echo("\n".join(_lines(summary)))
    else:
        emit([summary])
    if summary.errors:
        raise typer.Exit(1)


def _lines(summary: "Summary") -> Iterator[str]:
    if summary.resumed:
        yield f"Resumed after record {summary.resumed:,}, where the last import of this stopped."
    for name in ("learned", "relabelled", "unchanged", "forgotten", "parked", "refused"):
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


def reason_lines(reasons: Sequence[Reason]) -> Iterator[str]:
    for reason in reasons:
        yield f"{reason.count:>9,} × {printable(reason.reason)}"
        if reason.places:
            places = ", ".join(reason.places) + (", ..." if reason.count > len(reason.places) else "")
            yield " " * 12 + typer.style(printable(places), dim=True)
