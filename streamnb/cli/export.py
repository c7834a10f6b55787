"""The export command: the ledger as JSON Lines that learn reads back."""

import json
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Annotated

import msgspec

from streamnb.cli.options import DEFAULT_DB, Db, option


def export(
    overridden: Annotated[
        bool, option("--all", "Include the overridden labels that a revocation would restore.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the labels, oldest first, and then the rules, as JSON Lines that learn reads back."""
    from streamnb.engine.engine import Engine
    from streamnb.intake.parsing import as_record
    from streamnb.ledger.entries import Feedback

    encode = msgspec.json.Encoder().encode
    on_terminal = sys.stdout.isatty()
    with Engine(db, readonly=True) as engine:
        entries: Iterable[Feedback] = chain(engine.labels(overridden), engine.rules(overridden))
        for entry in entries:
            line = encode(as_record(entry))
            if on_terminal:  # JSON leaves some characters unescaped that a terminal obeys
                line = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line.decode()).encode()
            sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
