"""An evaluation as the terminal shows it."""

from collections.abc import Iterable

import rich.table
from rich.console import Console

from streamnb.cli.terminal import printable
from streamnb.evaluation.figures import ClassesEvaluation, SpamEvaluation
from streamnb.evaluation.text_tables import AFTER_LOOP, Table, headlines, loop_table, overview, tables

_console = Console(markup=False, highlight=False, emoji=False)


def show(figures: SpamEvaluation | ClassesEvaluation) -> None:
    if figures.loop:
        _print([loop_table(figures.loop)], figures.loop.warnings)
        _console.print(AFTER_LOOP, style="bold cyan")
    summary = [[one.name, f"{one.value:>8} {one.meaning}"] for one in headlines(figures)]
    _console.print(printable(overview(figures)), end="\n\n")
    _print([Table("Summary", ["", ""], summary, words=2), *tables(figures)], figures.warnings)


def _print(some: Iterable[Table], warnings: list[str]) -> None:
    for table in some:
        grid = rich.table.Table(box=None, pad_edge=False, header_style="dim", show_header=any(table.header))
        for i, name in enumerate(table.header):
            grid.add_column(name, justify="left" if i < table.words else "right", overflow="fold")
        for row in table.rows:
            grid.add_row(*map(printable, row))
        _console.print(table.title, style="bold cyan")
        _console.print(grid)
        _console.print(table.note and f"{table.note}\n", style="dim")
    for warning in warnings:
        _console.print(warning, style="yellow", end="\n\n")
