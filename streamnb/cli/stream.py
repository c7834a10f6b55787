"""The commands that answer a stream of records: run and score."""

import dataclasses
import gc
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli.options import (
    DEFAULT_DB,
    Db,
    Paths,
    autopilot_settings,
    groups,
    keeping_settings,
    model_settings,
    rate_settings,
    verdict_settings,
)
from streamnb.cli.output import emit
from streamnb.cli.progress import counted, progress_bar
from streamnb.cli.reading import feedback_options, message_options, read_options
from streamnb.readers import Batch, ReadOptions, read
from streamnb.readers.files import list_files
from streamnb.records import Answer, Failure, Record, Verdict
from streamnb.settings import Settings

if TYPE_CHECKING:
    from streamnb.engine.engine import Engine


@groups(
    files=message_options,
    labels=feedback_options,
    settings=verdict_settings,
    piloting=autopilot_settings,
    rate=rate_settings,
    keeping=keeping_settings,
    model=model_settings,
)
def run(
    paths: Paths,
    files: ReadOptions,
    labels: ReadOptions,
    settings: Settings,
    piloting: dict[str, Any],
    rate: dict[str, Any],
    keeping: dict[str, Any],
    model: dict[str, Any],
    revisions: Annotated[
        bool, typer.Option("--revisions", help="Also print the earlier verdicts that change.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Score messages and learn labels: one answer for each record, in order."""
    from streamnb.engine.engine import Engine

    list_files(paths)  # a mistyped path must not leave a new database behind
    with Engine(db, dataclasses.replace(settings, **piloting, **rate, **keeping), model=model) as engine:
        engine.refuse_replica()
        options = read_options(engine.model_settings, files, labels)
        revise: Callable[[], None] = partial(_print_revisions, engine) if revisions else lambda: None
        revise()
        _answer_all(paths, options, lambda records: engine.answer(engine.parser.items(records)), revise)


def _print_revisions(engine: "Engine") -> None:
    """Each is printed at least once: the file keeps how far the printing has got."""
    cursor = engine.cursor("revisions") or 0
    while (page := engine.revisions(cursor, 10_000)).revisions:
        emit(page.revisions)
        engine.apply([], {"revisions": (cursor := page.cursor)})


@groups(files=message_options, settings=verdict_settings)
def score(
    paths: Paths,
    files: ReadOptions,
    settings: Settings,
    explain: Annotated[
        bool, typer.Option("--explain", help="List the strongest clues, and the labels most like it.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Give verdicts only. It writes nothing, and works beside a running writer."""
    from streamnb.engine.engine import Engine

    with Engine(db, settings, readonly=True) as engine:
        options = read_options(engine.model_settings, files)
        _answer_all(
            paths, options, lambda records: engine.score(engine.parser.messages(records), explain, explain)
        )


def _answer_all(
    paths: list[str],
    options: ReadOptions,
    answer: Callable[[Sequence[Record | Failure]], Sequence[Answer]],
    then: Callable[[], None] = lambda: None,
) -> None:
    """Exits with status 1 if any record was bad."""
    failed = False
    gc.freeze()  # or collections would go through all of numba's objects again and again
    with progress_bar("Reading", answering=True) as advance:
        for batch in counted(read(paths, options), advance):
            answers = list(answer(batch.records))
            if Failure in map(type, answers) or None in map(attrgetter("id"), batch.records):
                _name_places(batch, answers)
                failed |= Failure in map(type, answers)
            emit(answers)
            then()
    if failed:
        raise typer.Exit(1)


def _name_places(batch: Batch, answers: list[Answer]) -> None:
    """Say where a bad record stood, and one that has no id to know it by."""
    for i, (record, given) in enumerate(zip(batch.records, answers, strict=True)):
        if isinstance(given, Failure) and given is not record:  # the reader's own failures say it already
            answers[i] = batch.failure(i, given.error)
        elif isinstance(given, Verdict) and record.id is None:
            given.place = batch.where(i)
