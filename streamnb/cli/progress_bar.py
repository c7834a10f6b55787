"""A progress bar on the terminal while files are read."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from streamnb.readers import Batch

Advance = Callable[[int, float | None], None]
"""Takes how many more records are done, and the share of the whole work that is done, if known."""


@contextmanager
def progress_bar(doing: str, *, answering: bool = False) -> Iterator[Advance]:
    """The bar is on standard error, if that is a terminal, and leaves no trace.

    A command that is `answering` on the terminal, or through a pipe that may end there, gets no bar.
    """
    if not sys.stderr.isatty() or (answering and not (sys.stdout.seekable() and not sys.stdout.isatty())):
        yield lambda records, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    columns = (
        doing,
        BarColumn(),
        TaskProgressColumn(),
        "{task.fields[records]:,} records",
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(doing, total=None, records=0)
        count = 0

        def advance(records: int, share: float | None) -> None:
            nonlocal count
            count += records
            progress.update(task, total=None if share is None else 1, completed=share, records=count)

        yield advance


def counted(batches: Iterable[Batch], advance: Advance) -> Iterator[Batch]:
    """Pass batches on, and move the bar as each is done with."""
    for batch in batches:
        yield batch
        advance(len(batch.records), batch.share)
