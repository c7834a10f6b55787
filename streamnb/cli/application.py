"""The typer application, with the options that come before a command."""

import importlib
import sys
from typing import Annotated

import typer

_OPTIONAL_LIBRARIES = {"pandas": ("eval",), "scipy.linalg": ("eval", "serve")}
"""numba and sqlite-utils load these if they can, for features that streamnb does not use. That takes half a
second and 80 MB, so they are hidden from every command but those listed. river needs them for the baseline of
`eval`, and for the dashboard's alarms."""


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"streamnb {version('streamnb')}")
        raise typer.Exit


def _streamnb(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A spam filter that learns as labels arrive, and can undo any of them.

    Output is JSON Lines unless it goes to a terminal. The exit status is 1 if a record was bad, and 2 if
    the command could not do its job.
    """
    for library, needed_by in _OPTIONAL_LIBRARIES.items():
        if context.invoked_subcommand not in needed_by:
            sys.modules.setdefault(library, None)  # type: ignore[arg-type]


def application(panels: dict[str, dict[str, str]], asked: str | None = None) -> typer.Typer:
    """If a command is `asked` for, only its module is imported, for a quicker start."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    app.callback()(_streamnb)
    commands = [(panel, *command) for panel, listed in panels.items() for command in listed.items()]
    for panel, name, place in [command for command in commands if command[1] == asked] or commands:
        module, function = place.split(".")
        command = getattr(importlib.import_module(f"streamnb.cli.{module}"), function)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
    return app
