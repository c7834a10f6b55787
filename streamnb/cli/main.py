"""The entry point: the list of commands, and how their errors reach the user."""

import gc
import os
import sys
from typing import Annotated

import typer

from streamnb.cli import evaluate, export, learn, serve, stream, topics, upkeep
from streamnb.cli.filter import filter_mail
from streamnb.cli.logs import log_to_stderr
from streamnb.cli.options import Command
from streamnb.cli.output import printable
from streamnb.errors import StreamnbError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)

_COMMANDS: dict[str, dict[str, Command]] = {
    "Filtering": {
        "run": stream.run,
        "learn": learn.learn,
        "score": stream.score,
        "filter": filter_mail,
        "eval": evaluate.evaluate,
        "serve": serve.serve,
    },
    "Upkeep": {
        "status": upkeep.status,
        "revoke": upkeep.revoke,
        "rebuild": upkeep.rebuild,
        "verify": upkeep.verify,
        "export": export.export,
        "snapshot": upkeep.snapshot,
        "restore": upkeep.restore,
    },
    "Kafka": {"send": topics.send, "tail": topics.tail, "publish": topics.publish},
}
for panel, commands in _COMMANDS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=panel)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"streamnb {version('streamnb')}")
        raise typer.Exit


@app.callback()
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
    # numba and sqlite-utils load these if they can, for features that streamnb does not use. That takes
    # half a second and 80 MB. Only river's baseline in eval needs them.
    if context.invoked_subcommand != "eval":
        for unused in ("pandas", "scipy.linalg"):
            sys.modules.setdefault(unused, None)  # type: ignore[arg-type]


def main() -> None:
    # No matrix here is large enough for BLAS, whose idle threads would only burn time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Collecting at the default pace goes through numba's objects again and again while they load.
    gc.set_threshold(100_000)
    log_to_stderr()
    try:
        app(prog_name="streamnb")
    except (StreamnbError, OSError) as error:
        typer.echo(f"streamnb: {printable(str(error))}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # nor need they be collected on the way out
