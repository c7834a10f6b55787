"""An evaluation as the terminal shows it."""

import typer
from rich.console import Console
from rich.table import Table as Grid

from streamnb.cli.readable import reason_lines
from streamnb.cli.terminal import printable
from streamnb.evaluation.figures import ClassesEvaluation, SpamEvaluation
from streamnb.evaluation.text_tables import Table, headlines, loop_table, overview, tables


def show(figures: SpamEvaluation | ClassesEvaluation) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if figures.loop:
        _print(console, loop_table(figures.loop))
        _warn(console, figures.loop.warnings)
        console.print("\nWith every message labelled, and fixed thresholds", style="bold cyan")
    console.print(printable(overview(figures)), end="\n\n")
    grid = Grid.grid(padding=(0, 2))
    grid.add_column(style="bold cyan")
    grid.add_column(style="bold", justify="right")
    grid.add_column(style="dim")
    for headline in headlines(figures):
        grid.add_row(*headline)
    console.print(grid)
    for table in tables(figures):
        console.print()
        _print(console, table)
    if figures.refused:
        console.print(f"\n{figures.refused:,} records were refused", style="bold red")
        typer.echo("\n".join(reason_lines(figures.reasons)))
    _warn(console, figures.warnings)


def _warn(console: Console, warnings: list[str]) -> None:
    for warning in warnings:
        console.print(f"\n{warning}", style="yellow")


def _print(console: Console, table: Table) -> None:
    console.print(table.title, style="bold cyan")
    shown = Grid(box=None, pad_edge=False, header_style="dim")
    for i, name in enumerate(table.header):
        shown.add_column(printable(name), justify="left" if i < table.words else "right", overflow="fold")
    for row in table.rows:
        shown.add_row(*map(printable, row))
    console.print(shown)
    if table.note:
        console.print(table.note, style="dim")
