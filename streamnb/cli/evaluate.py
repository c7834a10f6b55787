"""The eval command: how the filter would have done on the user's own labelled messages."""

import dataclasses
import functools
import os
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli.options import autopilot_settings, groups, model_settings, only_given, verdict_settings
from streamnb.cli.output import emit
from streamnb.cli.progress import progress_bar
from streamnb.cli.reading import label_options, message_options, read_options
from streamnb.cli.terminal import printable
from streamnb.errors import InputError
from streamnb.readers import Batch, ReadOptions
from streamnb.readers.files import File, list_files
from streamnb.readers.reading import UnlabelledError, read_files
from streamnb.readers.refusals import Refusals
from streamnb.settings import Settings

if TYPE_CHECKING:
    from streamnb.evaluation.examples import Example
    from streamnb.evaluation.loop import Loop
    from streamnb.evaluation.trial import Trial

_BUDGETS = ("0.1", "0.5", "1")
_simulated = functools.partial(typer.Option, rich_help_panel="Autopilot")


def _people_options(
    reported: Annotated[
        float | None,
        _simulated(
            metavar="SHARE", min=0, max=1, help="Of mistakes, by simulated users.", show_default="0.3"
        ),
    ] = None,
    known: Annotated[
        int | None,
        _simulated(metavar="N", min=0, help="Messages that are labelled at the start.", show_default="100"),
    ] = None,
) -> dict[str, Any]:
    return only_given(reported=reported, known=known)


@groups(
    labels=label_options,
    files=message_options,
    settings=verdict_settings,
    piloting=autopilot_settings,
    people=_people_options,
    model=model_settings,
)
def evaluate(
    labels: ReadOptions,
    files: ReadOptions,
    settings: Settings,
    piloting: dict[str, Any],
    people: dict[str, Any],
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
    from streamnb.cli.evaluation_view import show
    from streamnb.engine.engine import Engine
    from streamnb.evaluation.examples import examples
    from streamnb.evaluation.figures import SpamEvaluation, evaluation
    from streamnb.evaluation.loop import Loop, People
    from streamnb.evaluation.loop_figures import loop_figures
    from streamnb.evaluation.report import report as page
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
    piloted = dataclasses.replace(settings, **piloting)
    if people and not piloted.autopilot:
        raise InputError("--reported and --known take effect only with --autopilot")
    with ExitStack() as opened:
        engine = opened.enter_context(Engine(None, settings, model=model))
        loops = [
            Loop(opened.enter_context(Engine(None, each, model=model)), People(each.review_share, **people))
            for each in (piloted, dataclasses.replace(piloted, autopilot=False))
            if piloted.autopilot
        ]
        options = read_options(engine.model_settings, files, labels, required=True)
        trial = Trial(engine, Refusals(), delay, _baseline(options) if baseline else None)
        _run(trial, loops, examples(engine, _batches(inputs, options), trial.refusals), shuffle)
    figures = evaluation(trial, budgets, shuffle)
    if loops and isinstance(figures, SpamEvaluation):
        figures.loop = loop_figures(*loops)
    if sys.stdout.isatty():
        show(figures)
    else:
        emit([figures])
    if report:
        titles = [_title(path) for some in named.values() for path in some]
        _write_report(report, page(trial, figures, titles, loops))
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


def _run(trial: "Trial", loops: Sequence["Loop"], examples: Iterable["Example"], shuffle: bool) -> None:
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
            for loop in loops:
                loop.add(example)
            advance(1, example.share)
    if not trial.truth:
        causes = "".join(f"; {r.places[0]}: {r.reason}" for r in trial.refusals.reasons()[:1])
        raise InputError(f"there is no labelled message to evaluate on{causes}")
    if loops and not loops[0].fates:
        raise InputError(f"all {len(trial.truth):,} messages were labelled at the start: lower --known")


def _write_report(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if sys.stdout.isatty():
        typer.echo(f"\nThe report is in {printable(str(path))}.")
