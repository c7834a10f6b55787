"""The labelled messages of the input, parsed, each with the place that it came from."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.ledger.entries import Label
from streamnb.message import Message
from streamnb.readers import Batch
from streamnb.readers.leaks import LOOK_AHEAD, Leaks
from streamnb.readers.refusals import Refusals
from streamnb.records import Failure, Record


class Example(NamedTuple):
    message: Message
    label: Label
    place: str
    share: float | None
    """How much of the input has been read with this one."""


def examples(engine: Engine, batches: Iterable[Batch], refusals: Refusals) -> Iterator[Example]:
    """Without the marks that an import would leave out: scored with them, the filter would look perfect."""
    leaks, parsed = Leaks(engine.model_settings), _parsed(engine, batches, refusals)
    while some := list(islice(parsed, LOOK_AHEAD)):
        leaks.survey(labels := [example.label for example in some])
        for example, label in zip(some, leaks.cleaned(labels), strict=True):
            yield example._replace(message=replace(example.message, document=label.document), label=label)
    for warning in leaks.warnings():
        logging.getLogger("streamnb").warning("%s", warning)


def _parsed(engine: Engine, batches: Iterable[Batch], refusals: Refusals) -> Iterator[Example]:
    before = 0.0
    for batch in batches:
        for index, record in enumerate(batch.records):
            if isinstance(record, Failure):
                refusals.add_failure(batch, index, record)
                continue
            try:
                message, label = _parse(engine, record)
            except InputError as error:
                refusals.add(str(error), batch.where(index))
                continue
            share = batch.share and before + (batch.share - before) * (index + 1) / len(batch.records)
            yield Example(message, label, batch.where(index), share)
        before = batch.share or 0


def _parse(engine: Engine, record: Record) -> tuple[Message, Label]:
    [label] = engine.parser.items([record])
    if isinstance(label, Failure):
        raise InputError(label.error)
    if not isinstance(label, Label):
        raise InputError("the record has no label to check its verdict against")
    if label.document is None:
        raise InputError("the record has no text, raw_b64 or features to score")
    return Message(label.id, label.document, label.document.version(), label.tenant, label.sent), label
