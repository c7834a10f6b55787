"""The labelled messages of the input, parsed, each with the place that it came from."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streamnb.data.answers import Failure
from streamnb.data.batching import batched
from streamnb.data.message import Message
from streamnb.engine.engine import Engine
from streamnb.ledger.entries import Label
from streamnb.readers import Batch
from streamnb.readers.leaks import LOOK_AHEAD, Leaks
from streamnb.readers.refusals import Refusals


class Example(NamedTuple):
    label: Label
    place: str


def message_of(label: Label) -> Message:
    """The message of a label that brings its text."""
    assert label.document is not None
    return Message(
        label.id, label.document, label.version or label.document.version(), label.tenant, label.sent
    )


def examples(engine: Engine, batches: Iterable[Batch], refusals: Refusals) -> Iterator[Example]:
    """As in an import, an old filter's marks are left out: they would make any model look perfect."""
    leaks = Leaks(engine.model_settings)
    for some in batched(_parsed(engine, batches, refusals), LOOK_AHEAD):
        leaks.survey(labels := [example.label for example in some])
        yield from map(Example, leaks.cleaned(labels), (example.place for example in some))
    for warning in leaks.warnings():
        logging.getLogger("streamnb").warning("%s", warning)


def _parsed(engine: Engine, batches: Iterable[Batch], refusals: Refusals) -> Iterator[Example]:
    for batch in batches:
        for index, item in enumerate(engine.parser.items(batch.records)):
            if isinstance(item, Failure):
                refusals.add_failure(batch, index, item)
            elif not isinstance(item, Label):
                refusals.add("the record has no label to check its verdict against", batch.where(index))
            elif item.document is None:
                refusals.add("the record has no text, raw_b64 or features to score", batch.where(index))
            else:
                yield Example(item, batch.where(index))
