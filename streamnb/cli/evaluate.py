"""The eval command: how the filter would have done on the user's own labelled messages."""

import dataclasses
import functools
import random
import sys
from collections.abc import Iterable, Iterator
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
from streamnb.cli.progress_bar import counted, progress_bar
from streamnb.cli.terminal import printable
from streamnb.data.settings import Settings
from streamnb.errors import InputError
from streamnb.readers import Batch, ReadOptions
from streamnb.readers.dispatch import UnlabelledError, read_files
from streamnb.readers.files import File, list_files

if TYPE_CHECKING:
    from streamnb.evaluation.loop import People, Run
    from streamnb.evaluation.schedule import Schedule

_BUDGETS = ("0.1", "0.5", "1")
_REVIEW_SHARE = 0.002
"""Simulated moderators have little time, unless the user says otherwise."""
_simulated = functools.partial(option, panel="The simulated service, with --autopilot")


def _simulation_options(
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
    reported: Annotated[
        float | None,
        _simulated(
            "--reported SHARE", "The share of mistakes that users report.", min=0, max=1, show_default="0.1"
        ),
    ] = None,
) -> dict[str, Any]:
    return only_given(**locals())


@groups(
    files=label_options,
    settings=verdict_settings,
    autopilot=autopilot_settings,
    simulation=_simulation_options,
    model=model_settings,
)
def evaluate(
    files: ReadOptions,
    settings: Settings,
    autopilot: dict[str, Any],
    simulation: dict[str, Any],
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
    from streamnb.evaluation.examples import Example, examples
    from streamnb.evaluation.figures import evaluation
    from streamnb.evaluation.loop import People
    from streamnb.evaluation.loop_figures import loop_figures
    from streamnb.evaluation.prequential import Replay
    from streamnb.evaluation.report import report as page
    from streamnb.evaluation.schedule import Scenario, schedule

    budgets = [_budget(text) for text in ham_loss or _BUDGETS]
    named = [(label, some) for label, some in ((files.label, paths), ("ham", ham), ("spam", spam)) if some]
    if not named:
        raise InputError("name the labelled files to evaluate on, or give --ham PATH and --spam PATH")
    inputs = [(label, list_files(some)) for label, some in named]
    if report:
        _check_writable(report, [file for _, some in inputs for file in some])
    simulated = dataclasses.replace(settings, **{"review_share": _REVIEW_SHARE, **autopilot})
    if simulation and not simulated.autopilot:
        raise InputError(f"--{next(iter(simulation)).replace('_', '-')} takes effect only with --autopilot")
    people = People(reported=simulation.pop("reported", People.reported))
    scenario = Scenario(**simulation)
    runs, loop = [], None
    with Engine(None, settings, model=model) as engine:
        if simulated.autopilot and not engine.model_settings.layered:
            raise InputError("--autopilot needs the default spam model: leave out --multiclass and --model")
        options = read_options(engine.model_settings, files, required=True)
        replay = Replay(engine, delay, _baseline(options) if baseline else None)
        held: list[Example] = []
        take = held.append if shuffle or simulated.autopilot else replay.add
        with progress_bar("Reading") as advance:
            for example in examples(engine, counted(_batches(inputs, options), advance), replay.refusals):
                take(example)
        if shuffle:
            random.Random(0).shuffle(held)
        if simulated.autopilot and held:
            month = schedule([example.label for example in held], scenario)
            runs = [_play(month, people, simulated, model, autopilot=on) for on in (True, False)]
            loop = loop_figures(month, people, simulated, *runs)
        with progress_bar("Evaluating") as advance:
            for done, example in enumerate(held, 1):
                replay.add(example)
                advance(1, done / len(held))
    if not replay.messages:
        causes = "".join(f"; {r.places[0]}: {r.reason}" for r in replay.refusals.reasons()[:1])
        raise InputError(f"there is no labelled message to evaluate on{causes}")
    figures = evaluation(replay, budgets, shuffle)
    figures.loop = loop
    if sys.stdout.isatty():
        show(figures)
    else:
        emit([figures])
    if report:
        titles = [_title(path) for _, some in named for path in some]
        report.write_text(page(replay, figures, titles, runs), encoding="utf-8")
        if sys.stdout.isatty():
            typer.echo(f"The report is in {printable(str(report))}.")
    raise typer.Exit(1 if figures.refused else 0)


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


def _check_writable(report: Path, inputs: Iterable[File]) -> None:
    """So that a long run does not end with nowhere to write."""
    if report.is_dir() or not report.parent.is_dir():
        raise InputError(f"{report}: the report needs a file name in a folder that exists")
    if report.exists() and any(Path(file.path).resolve() == report.resolve() for file in inputs):
        raise InputError(f"{report}: the report would overwrite an input")


def _baseline(options: ReadOptions) -> Any:
    if options.features:
        raise InputError("the baseline reads text, and the mixed model reads columns: leave out --baseline")
    from streamnb.evaluation.baseline import Baseline

    return Baseline()


def _batches(inputs: list[tuple[str | None, list[File]]], options: ReadOptions) -> Iterator[Batch]:
    """Each group of files has a label for all its messages, or else None."""
    for label, files in inputs:
        try:
            yield from read_files(files, dataclasses.replace(options, label=label), several=len(inputs) > 1)
        except UnlabelledError as error:
            raise InputError(f"{error}: give mail as --ham PATH --spam PATH --shuffle") from None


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
