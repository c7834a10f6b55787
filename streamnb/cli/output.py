"""Print records: as JSON Lines for a program, and as readable lines on a terminal."""

import sys
from collections.abc import Iterable, Sequence

import msgspec
import typer

from streamnb.cli.readable import lines_of

_encode_lines = msgspec.json.Encoder().encode_lines


def emit(records: Sequence[object]) -> None:
    """Print and flush."""
    if sys.stdout.isatty():
        for record in records:
            typer.echo("\n".join(lines_of(record)))
    else:
        sys.stdout.buffer.write(_encode_lines(records))
        sys.stdout.buffer.flush()


def emit_as(record: object, lines: Iterable[str]) -> None:
    """`emit` for a record that its command puts into words itself. The `lines` must be printable."""
    if sys.stdout.isatty():
        typer.echo("\n".join(lines))
    else:
        emit([record])
