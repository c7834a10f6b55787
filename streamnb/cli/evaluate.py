"""The eval command: how the filter would have done on the user's own labelled messages."""

import dataclasses
import functools
import os
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli.file_options import label_options, read_options
from streamnb.cli.options import (
    autopilot_settings,
    groups,
    model_settings,
    only_given,
    option,
    verdict_settings,
)
from streamnb.cli.output import emit
from streamnb.cli.progress_bar import progress_bar
from streamnb.cli.terminal import printable
from streamnb.data.settings import Settings
from streamnb.errors import InputError
from streamnb.readers import Batch, ReadOptions
from streamnb.readers.dispatch import UnlabelledError, read_files
from streamnb.readers.files import File, list_files
from streamnb.readers.refusals import Refusals

if TYPE_CHECKING:
    from streamnb.evaluation.examples import Example
    from streamnb.evaluation.loop import People, Run
    from streamnb.evaluation.prequential import Trial
    from streamnb.evaluation.schedule import Schedule

_BUDGETS = ("0.1", "0.5", "1")
_REVIEW_SHARE = 0.002
"""Simulated moderators have little time, unless the user says otherwise."""
_simulated = functools.partial(option, panel="The simulated service, with --autopilot")


def _service_options(
    spam_share: Annotated[
        float | None,
        _simulated("--spam-share SHARE", "Thin the input to this share of spam.", show_default="0.01"),
    ] = None,
    messages_per_day: Annotated[
        float | None,
        _simulated(
            "--messages-per-day N",
            "Your traffic. The simulation lasts as long as the input.",
            show_default="the input over 30 days",
        ),
    ] = None,
    known: Annotated[
        int | None,
        _simulated("--known N", "Messages that are labelled at the start.", min=0, show_default="220"),
    ] = None,
) -> dict[str, Any]:
    return only_given(spam_share=spam_share, messages_per_day=messages_per_day, known=known)


def _people_options(
    reported: Annotated[
        float | None,
        _simulated(
            "--reported SHARE", "The share of mistakes that users report.", min=0, max=1, show_default="0.1"
        ),
    ] = None,
) -> dict[str, Any]:
    return only_given(reported=reported)


@groups(
    files=label_options,
    settings=verdict_settings,
    autopilot_options=autopilot_settings,
    service_options=_service_options,
    people_options=_people_options,
    model=model_settings,
)
def evaluate(
    files: ReadOptions,
    settings: Settings,
    autopilot_options: dict[str, Any],
    service_options: dict[str, Any],
    people_options: dict[str, Any],
    model: dict[str, Any],
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Labelled files; - is standard input.")
    ] = None,
    ham: Annotated[
        list[str] | None, option("--ham PATH", "A file or folder that is all ham. Repeatable.")
    ] = None,
    spam: Annotated[
        list[str] | None, option("--spam PATH", "A file or folder that is all spam. Repeatable.")
    ] = None,
    shuffle: Annotated[
        bool, option("--shuffle", "Mix the messages in memory first, the same way each time.")
    ] = False,
    delay: Annotated[int, option("--delay N", "Learn each label N messages after its verdict.", min=0)] = 0,
    ham_loss: Annotated[
        list[str] | None,
        option(
            "--ham-loss PERCENT",
            "Find the threshold that loses at most this much ham. Repeatable.",
            show_default=", ".join(_BUDGETS),
        ),
    ] = None,
    baseline: Annotated[bool, option("--baseline", "Run river's MultinomialNB too, for comparison.")] = False,
    report: Annotated[
        Path | None, option("--report FILE.html", "Write a page with curves and the worst mistakes.")
    ] = None,
    db: Annotated[Path | None, typer.Option("--db", hidden=True)] = None,
) -> None:
    """Score each labelled message and then learn it, on a throw-away model. No database is touched.

    With --autopilot it first simulates a month of a service. There --review-share is 0.002 by default.
    """
    from streamnb.cli.evaluation_view import show
    from streamnb.engine.engine import Engine
    from streamnb.evaluation.examples import examples
    from streamnb.evaluation.figures import evaluation
    from streamnb.evaluation.loop import People
    from streamnb.evaluation.loop_figures import loop_figures
    from streamnb.evaluation.prequential import Trial
    from streamnb.evaluation.report import report as page
    from streamnb.evaluation.schedule import Service, schedule

    budgets = [_budget(text) for text in ham_loss or _BUDGETS]
    named = {files.label: list(paths or ())}
    for label, more in (("ham", ham), ("spam", spam)):
        named[label] = [*named.get(label, ()), *(more or ())]
    if not any(named.values()):
        raise InputError("name the labelled files to evaluate on, or give --ham PATH and --spam PATH")
    inputs = {label: list_files(some) for label, some in named.items() if some}
    if report:
        _check_writable(report, inputs.values())
    piloted = dataclasses.replace(settings, **{"review_share": _REVIEW_SHARE, **autopilot_options})
    if (given := [*service_options, *people_options]) and not piloted.autopilot:
        raise InputError(f"--{given[0].replace('_', '-')} takes effect only with --autopilot")
    service, people = Service(**service_options), People(**people_options)
    runs, loop = [], None
    with Engine(None, settings, model=model) as engine:
        if piloted.autopilot and not engine.model_settings.layered:
            raise InputError("--autopilot needs the default spam model: leave out --multiclass and --model")
        options = read_options(engine.model_settings, files, required=True)
        trial = Trial(engine, Refusals(), delay, _baseline(options) if baseline else None)
        stream: Iterable[Example] = examples(engine, _batches(inputs, options), trial.refusals)
        if shuffle or piloted.autopilot:
            stream = _held(stream, shuffle)
        if piloted.autopilot and stream:
            month = schedule([example.label for example in stream], service)
            runs = [_play(month, people, piloted, model, autopilot) for autopilot in (True, False)]
            loop = loop_figures(month, people, piloted, *runs)
        _run(trial, stream)
    figures = evaluation(trial, budgets, shuffle)
    figures.loop = loop
    if sys.stdout.isatty():
        show(figures)
    else:
        emit([figures])
    if report:
        titles = [_title(path) for some in named.values() for path in some]
        _write_report(report, page(trial, figures, titles, runs))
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


def _held(examples: Iterable["Example"], shuffle: bool) -> list["Example"]:
    held = []
    with progress_bar("Reading") as advance:
        for example in examples:
            held.append(example)
            advance(1, example.share)
    if shuffle:
        random.Random(0).shuffle(held)
    return [example._replace(share=n / len(held)) for n, example in enumerate(held, 1)]


def _play(
    month: "Schedule", people: "People", settings: Settings, model: dict[str, Any], autopilot: bool
) -> "Run":
    from streamnb.engine.engine import Engine
    from streamnb.evaluation.loop import play

    with (
        Engine(None, dataclasses.replace(settings, autopilot=autopilot), model=model) as engine,
        progress_bar("Simulating autopilot" if autopilot else "Simulating fixed thresholds") as advance,
    ):
        return play(engine, month, people, advance)


def _run(trial: "Trial", examples: Iterable["Example"]) -> None:
    with progress_bar("Evaluating") as advance:
        for example in examples:
            trial.add(example)
            advance(1, example.share)
    if not trial.truth:
        causes = "".join(f"; {r.places[0]}: {r.reason}" for r in trial.refusals.reasons()[:1])
        raise InputError(f"there is no labelled message to evaluate on{causes}")


def _write_report(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if sys.stdout.isatty():
        typer.echo(f"\nThe report is in {printable(str(path))}.")
