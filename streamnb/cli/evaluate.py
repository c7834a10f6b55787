"""The eval command: how the filter would have done on the user's own labelled messages."""

import dataclasses
import os
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli.learn import reason_lines
from streamnb.cli.options import groups, model_settings, verdict_settings
from streamnb.cli.output import emit, printable
from streamnb.cli.progress import progress_bar
from streamnb.cli.reading import label_options, message_options, read_options
from streamnb.errors import InputError
from streamnb.readers import Batch, ReadOptions
from streamnb.readers.files import File, list_files
from streamnb.readers.reading import UnlabelledError, read_files
from streamnb.readers.refusals import Refusals
from streamnb.settings import Settings

if TYPE_CHECKING:
    from streamnb.evaluation.examples import Example
    from streamnb.evaluation.figures import ClassesEvaluation, SpamEvaluation
    from streamnb.evaluation.trial import Trial

_BUDGETS = ("0.1", "0.5", "1")


@groups(labels=label_options, files=message_options, settings=verdict_settings, model=model_settings)
def evaluate(
    labels: ReadOptions,
    files: ReadOptions,
    settings: Settings,
    model: dict[str, Any],
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Labelled files; - is standard input.")
    ] = None,
    ham: Annotated[
        list[str] | None, typer.Option("--ham", metavar="PATH", help="A file or folder that is all ham.")
    ] = None,
    spam: Annotated[
        list[str] | None, typer.Option("--spam", metavar="PATH", help="A file or folder that is all spam.")
    ] = None,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Mix the messages first, the same way each time.")
    ] = False,
    delay: Annotated[
        int,
        typer.Option("--delay", min=0, metavar="N", help="Learn each label N messages after its verdict."),
    ] = 0,
    ham_loss: Annotated[
        list[str] | None,
        typer.Option(
            "--ham-loss",
            metavar="PERCENT",
            help="Find the threshold that loses at most this much ham.",
            show_default=", ".join(_BUDGETS),
        ),
    ] = None,
    baseline: Annotated[
        bool, typer.Option("--baseline", help="Run river's MultinomialNB too, for comparison.")
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            "--report", metavar="FILE.html", help="Write a page with curves and the worst mistakes."
        ),
    ] = None,
    db: Annotated[Path | None, typer.Option("--db", hidden=True)] = None,
) -> None:
    """Score each labelled message and then learn it, on a throw-away model. No database is touched."""
    from streamnb.engine.engine import Engine
    from streamnb.evaluation.examples import examples
    from streamnb.evaluation.figures import evaluation
    from streamnb.evaluation.trial import Trial

    budgets = [_budget(text) for text in ham_loss or _BUDGETS]
    named = {labels.label: list(paths or ())}
    for label, more in (("ham", ham), ("spam", spam)):
        named[label] = [*named.get(label, ()), *(more or ())]
    if not any(named.values()):
        raise InputError("name the labelled files to evaluate on, or give --ham PATH and --spam PATH")
    inputs = {label: list_files(some) for label, some in named.items() if some}
    if report:
        _check_writable(report, inputs.values())
    with Engine(None, settings, model=model) as engine:
        options = read_options(engine.model_settings, files, labels, required=True)
        trial = Trial(engine, Refusals(), delay, _baseline(options) if baseline else None)
        _run(trial, examples(engine, _batches(inputs, options), trial.refusals), shuffle)
    figures = evaluation(trial, budgets, shuffle)
    if sys.stdout.isatty():
        _show(figures)
    else:
        emit([figures])
    if report:
        _write_report(report, trial, figures, [_title(path) for some in named.values() for path in some])
    if figures.refused:
        raise typer.Exit(1)


def _title(path: str) -> str:
    return "standard input" if path == "-" else Path(path).name or path


def _budget(text: str) -> float:
    try:
        budget = float(text.removesuffix("%"))
    except ValueError:
        budget = -1
    if not 0 <= budget <= 100:
        raise InputError(f"--ham-loss takes a percentage from 0 to 100, such as 0.1, not {text!r}")
    return budget


def _check_writable(report: Path, inputs: Iterable[Sequence[File]]) -> None:
    """Better now than after a long run."""
    if report.is_dir() or not report.parent.is_dir():
        raise InputError(f"{report}: the report needs a file name in a folder that exists")
    if report.exists() and any(
        os.path.realpath(f.path) == str(report.resolve()) for some in inputs for f in some
    ):
        raise InputError(f"{report}: the report would overwrite an input")


def _baseline(options: ReadOptions) -> Any:
    if options.features:
        raise InputError("the baseline reads text, and the mixed model reads columns: leave out --baseline")
    from streamnb.evaluation.baseline import Baseline

    return Baseline()


def _batches(inputs: dict[str | None, list[File]], options: ReadOptions) -> Iterator[Batch]:
    sizes = {label: sum(file.size or 0 for file in files) for label, files in inputs.items()}
    done = 0
    for label, files in inputs.items():
        try:
            for batch in read_files(
                files, dataclasses.replace(options, label=label), several=len(inputs) > 1
            ):
                batch.share = batch.share and (done + batch.share * sizes[label]) / sum(sizes.values())
                yield batch
        except UnlabelledError as error:
            raise InputError(f"{error}: give mail as --ham PATH --spam PATH --shuffle") from None
        done += sizes[label]


def _run(trial: "Trial", examples: Iterable["Example"], shuffle: bool) -> None:
    if shuffle:
        held = []
        with progress_bar("Reading") as advance:
            for example in examples:
                held.append(example)
                advance(1, example.share)
        random.Random(0).shuffle(held)
        examples = (example._replace(share=n / len(held)) for n, example in enumerate(held, 1))
    with progress_bar("Evaluating") as advance:
        for example in examples:
            trial.add(example)
            advance(1, example.share)
    if not trial.truth:
        causes = "".join(f"; {r.places[0]}: {r.reason}" for r in trial.refusals.reasons()[:1])
        raise InputError(f"there is no labelled message to evaluate on{causes}")


def _write_report(
    path: Path, trial: "Trial", figures: "SpamEvaluation | ClassesEvaluation", inputs: list[str]
) -> None:
    from streamnb.evaluation.report import report

    try:
        path.write_text(report(trial, figures, inputs), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if sys.stdout.isatty():
        typer.echo(f"\nThe report is in {printable(str(path))}.")


def _show(figures: "SpamEvaluation | ClassesEvaluation") -> None:
    from rich.console import Console
    from rich.table import Table

    from streamnb.evaluation.tables import headlines, overview, tables

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(printable(overview(figures)), end="\n\n")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold cyan")
    grid.add_column(style="bold", justify="right")
    grid.add_column(style="dim")
    for headline in headlines(figures):
        grid.add_row(*headline)
    console.print(grid)
    for table in tables(figures):
        console.print(f"\n{table.title}", style="bold cyan")
        shown = Table(box=None, pad_edge=False, header_style="dim")
        for i, name in enumerate(table.header):
            shown.add_column(printable(name), justify="left" if i < table.words else "right", overflow="fold")
        for row in table.rows:
            shown.add_row(*map(printable, row))
        console.print(shown)
        if table.note:
            console.print(table.note, style="dim")
    if figures.refused:
        console.print(f"\n{figures.refused:,} records were refused", style="bold red")
        typer.echo("\n".join(reason_lines(figures.reasons)))
    for warning in figures.warnings:
        console.print(f"\n{warning}", style="yellow")
