"""The commands that answer a stream of records: run and score."""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.cli.file_options import feedback_options, message_options, read_options
from streamnb.cli.options import (
    DEFAULT_DB,
    Db,
    Paths,
    groups,
    model_settings,
    service_settings,
    verdict_settings,
)
from streamnb.cli.output import emit
from streamnb.cli.progress_bar import counted, progress_bar
from streamnb.data.answers import Answer, Failure, Verdict
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.errors import UnavailableError
from streamnb.readers import Batch, ReadOptions, read
from streamnb.readers.files import list_files
from streamnb.servers.allocator import return_freed_memory

if TYPE_CHECKING:
    from streamnb.engine.engine import Engine

_POLL_SECONDS = 0.5

_Turn = Callable[[], AbstractContextManager[object]]
"""What is entered to answer a batch and print the answers."""


@groups(files=feedback_options, settings=service_settings, model=model_settings)
def run(
    paths: Paths,
    files: ReadOptions,
    settings: Settings,
    model: dict[str, Any],
    revisions: Annotated[
        bool, typer.Option("--revisions", help="Also print the earlier verdicts that change.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Score messages and learn labels: one answer for each record, in order."""
    from streamnb.engine.engine import Engine
    from streamnb.intake.local_user import with_signed_rules

    return_freed_memory()
    list_files(paths)  # a mistyped path must not leave a new database behind
    with Engine(db, settings, model=model) as engine:
        engine.refuse_replica()
        options = read_options(engine.model_settings, files)
        with _revising(engine) if revisions else nullcontext(nullcontext) as turn:
            _answer_all(
                paths,
                options,
                lambda records: engine.answer(with_signed_rules(engine.parser.items(records))),
                turn,
            )


@contextmanager
def _revising(engine: "Engine") -> Iterator[_Turn]:
    """Print revisions after each batch, and from a thread while the input is quiet, since holds time out."""
    printing, ended = threading.Lock(), threading.Event()
    cursor = engine.cursor("revisions") or 0

    def print_new() -> None:
        """Each is printed at least once: the file keeps how far the printing has got."""
        nonlocal cursor
        while (page := engine.revisions(cursor, 10_000)).revisions:
            emit(page.revisions)
            engine.apply([], {"revisions": (cursor := page.cursor)})

    @contextmanager
    def turn() -> Iterator[None]:
        with printing:  # so that no revision comes before its verdict
            yield
            print_new()

    def poll() -> None:
        while not ended.wait(_POLL_SECONDS):
            # If the disk or the output goes on refusing, the next batch says so.
            with suppress(UnavailableError, OSError), printing:
                print_new()

    print_new()
    (thread := threading.Thread(target=poll, name="streamnb-revisions", daemon=True)).start()
    try:
        yield turn
    finally:
        ended.set()
        thread.join()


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
    turn: _Turn = nullcontext,
) -> None:
    """Exits with status 1 if any record was bad."""
    failed = False
    gc.freeze()  # or collections would go through all of numba's objects again and again
    with progress_bar("Reading", answering=True) as advance:
        for batch in counted(read(paths, options), advance):
            with turn():
                answers = list(answer(batch.records))
                if Failure in map(type, answers) or None in map(attrgetter("id"), batch.records):
                    _name_places(batch, answers)
                    failed |= Failure in map(type, answers)
                emit(answers)
    if failed:
        raise typer.Exit(1)


def _name_places(batch: Batch, answers: list[Answer]) -> None:
    """Say where a bad record stood, and one that has no id to know it by."""
    for i, (record, given) in enumerate(zip(batch.records, answers, strict=True)):
        if isinstance(given, Failure) and given is not record:  # the reader's own failures say it already
            answers[i] = batch.failure(i, given.error)
        elif isinstance(given, Verdict) and record.id is None:
            given.place = batch.where(i)
