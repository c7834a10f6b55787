"""The entry point: the list of commands, and how their errors reach the user."""

import gc
import os
import sys

from streamnb.cli.terminal import complain
from streamnb.errors import StreamnbError

COMMANDS: dict[str, dict[str, str]] = {
    "Filtering": {
        "run": "stream.run",
        "learn": "learn.learn",
        "score": "stream.score",
        "filter": "filter.filter_mail",
        "eval": "evaluate.evaluate",
        "compare": "compare.compare",
        "trial": "trial.trial",
        "serve": "serve.serve",
    },
    "Search, rules and tenants": {
        "search": "search.search",
        "rule": "rule_commands.rule",
        "rules": "rule_commands.rules",
        "tenants": "rule_commands.tenants",
    },
    "Accounts": {"user": "account_commands.user", "audit": "account_commands.audit"},
    "Upkeep": {
        "status": "database_commands.status",
        "revoke": "database_commands.revoke",
        "erase": "database_commands.erase",
        "rebuild": "database_commands.rebuild",
        "verify": "database_commands.verify",
        "export": "export.export",
        "snapshot": "database_commands.snapshot",
        "restore": "database_commands.restore",
        "compile": "compiling.compile_kernels",
    },
    "Kafka": {
        "check": "check.check",
        "send": "kafka_commands.send",
        "tail": "kafka_commands.tail",
        "publish": "kafka_commands.publish",
        "shorten": "kafka_commands.shorten",
    },
}
"""The module and function of each command, by its panel in the help."""


def main() -> None:
    # No matrix here is large enough for BLAS, whose idle threads would only burn time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # At its default pace, the garbage collector walks numba's objects many times while they load.
    gc.set_threshold(100_000)
    try:
        _run(sys.argv[1:])
    except (StreamnbError, OSError) as error:
        complain(str(error))
        sys.exit(2)
    finally:
        gc.freeze()  # spares the interpreter a last collection over numba's objects


def _run(arguments: list[str]) -> None:
    if arguments[:1] == ["filter"]:
        from streamnb.cli.marking import mark_quickly

        if (status := mark_quickly(arguments[1:])) is not None:
            sys.exit(status)
    from streamnb.cli.application import application
    from streamnb.cli.logs import log_to_stderr

    log_to_stderr()
    application(COMMANDS, *arguments[:1])(prog_name="streamnb")
