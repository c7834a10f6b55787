"""The export command: the ledger as JSON Lines that learn reads back."""

import json
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
import typer

from streamnb.cli.options import DEFAULT_DB, Db
from streamnb.engine.log import Label
from streamnb.records import Record
from streamnb.text.document import Document

_EPOCH = datetime.fromtimestamp(0, UTC)


def export(
    overridden: Annotated[
        bool, typer.Option("--all", help="Include the overridden labels that a revocation would restore.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write the labels as JSON Lines that learn reads back, oldest first."""
    from streamnb.engine.engine import Engine

    encode = msgspec.json.Encoder().encode
    on_terminal = sys.stdout.isatty()
    with Engine(db, readonly=True) as engine:
        for label in engine.labels(reserve=overridden):
            line = encode(_record(label))
            if on_terminal:  # JSON leaves some characters unescaped that a terminal obeys
                line = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line.decode()).encode()
            sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _record(label: Label) -> Record:
    record = Record(
        id=label.id,
        label=label.label,
        source=label.source,
        weight=None if label.weight == 1 else label.weight,
        auto=label.auto or None,
        labelled_at=_EPOCH + timedelta(milliseconds=label.time),
    )
    d = label.document or Document()
    if d == Document(d.text, d.subject, d.sender, features=d.features):
        record.text = d.text if d.text or d.features is None else None
        record.subject, record.sender, record.features = d.subject or None, d.sender or None, d.features
    else:
        record.document = msgspec.to_builtins(d)
    return record
