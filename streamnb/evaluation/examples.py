"""The labelled messages of the input, parsed, each with the place that it came from."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from streamnb.data.answers import Failure
from streamnb.data.message import Message
from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.ledger.entries import Label
from streamnb.readers import Batch
from streamnb.readers.leaks import LOOK_AHEAD, Leaks
from streamnb.readers.refusals import Refusals


class Example(NamedTuple):
    message: Message
    label: Label
    place: str
    share: float | None
    """How much of the input has been read with this one."""


def message_of(label: Label) -> Message:
    """The message of a label that brings its text."""
    assert label.document is not None
    return Message(
        label.id, label.document, label.version or label.document.version(), label.tenant, label.sent
    )


def examples(engine: Engine, batches: Iterable[Batch], refusals: Refusals) -> Iterator[Example]:
    """Without the marks that an import would leave out: scored with them, the filter would look perfect."""
    leaks, parsed = Leaks(engine.model_settings), _parsed(engine, batches, refusals)
    while some := list(islice(parsed, LOOK_AHEAD)):
        leaks.survey(labels := [label for label, _, _ in some])
        for (_, place, share), label in zip(some, leaks.cleaned(labels), strict=True):
            yield Example(message_of(label), label, place, share)
    for warning in leaks.warnings():
        logging.getLogger("streamnb").warning("%s", warning)


def _parsed(
    engine: Engine, batches: Iterable[Batch], refusals: Refusals
) -> Iterator[tuple[Label, str, float | None]]:
    before = 0.0
    for batch in batches:
        for index, record in enumerate(batch.records):
            if isinstance(record, Failure):
                refusals.add_failure(batch, index, record)
                continue
            try:
                label = _parse(engine, record)
            except InputError as error:
                refusals.add(str(error), batch.where(index))
                continue
            share = batch.share and before + (batch.share - before) * (index + 1) / len(batch.records)
            yield label, batch.where(index), share
        before = batch.share or 0


def _parse(engine: Engine, record: Record) -> Label:
    [label] = engine.parser.items([record])
    if isinstance(label, Failure):
        raise InputError(label.error)
    if not isinstance(label, Label):
        raise InputError("the record has no label to check its verdict against")
    if label.document is None:
        raise InputError("the record has no text, raw_b64 or features to score")
    return label
