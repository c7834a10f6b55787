"""The labelled messages of the input, parsed, each with the place that it came from."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamnb.engine.engine import Engine
from streamnb.engine.log import Label, Message
from streamnb.errors import InputError
from streamnb.readers import Batch
from streamnb.readers.refusals import Refusals
from streamnb.records import Failure, Record


class Example(NamedTuple):
    message: Message
    label: Label
    place: str
    share: float | None
    """How much of the input has been read with this one."""


def examples(engine: Engine, batches: Iterable[Batch], refusals: Refusals) -> Iterator[Example]:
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
    label = engine.parse(record)
    if not isinstance(label, Label):
        raise InputError("the record has no label to check its verdict against")
    if label.document is None:
        raise InputError("the record has no text, raw_b64 or features to score")
    return Message(label.id, label.document), label
