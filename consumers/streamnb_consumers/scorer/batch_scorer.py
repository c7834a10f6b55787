"""Parse and score a batch of one input, for a live scorer or a shadow."""

import time
from collections.abc import Iterator

from streamnb.data.answers import Failure, Verdict
from streamnb.data.message import Message
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.intake.parsing import Item as Parsed
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.pipeline.file import Source
from streamnb_consumers.pipeline.mapping import Passed
from streamnb_consumers.wire import inputs
from streamnb_consumers.workers.group_worker import GroupWorker

BATCH = 2000
"""Records in one poll. Larger batches are hardly cheaper, and a crash repeats more."""
_AT_ONCE = 384
"""So many records are parsed and scored together, which keeps them in the processor's cache."""


class BatchScorer(GroupWorker):
    def __init__(self, follower: Follower, source: Source) -> None:
        super().__init__(follower)
        self.ready, self.source = False, source
        self._read_record = inputs.input_reader(self.settings, source)

    def score(self, records: list[Incoming]) -> Iterator[tuple[Incoming, Parsed | Passed, Verdict | None]]:
        """Each record in its order, parsed, and with its verdict if it is a message."""
        for start in range(0, len(records), _AT_ONCE):
            yield from self._score_some(records[start : start + _AT_ONCE])

    def _score_some(
        self, records: list[Incoming]
    ) -> Iterator[tuple[Incoming, Parsed | Passed, Verdict | None]]:
        begun, read = time.perf_counter(), list(map(self._read, records))
        items = self.engine.parser.items([record for record in read if not isinstance(record, str)])
        verdicts = self.engine.score([item for item in items if isinstance(item, Message)], live=True)
        if verdicts:
            self.context.service.metrics.count_verdicts(verdicts, time.perf_counter() - begun)
        parsed, rest, config = iter(items), iter(verdicts), self.context.configuration.name
        for incoming, record in zip(records, read, strict=True):
            item = record if isinstance(record, str) else next(parsed)
            if verdict := next(rest) if isinstance(item, Message) else None:
                verdict.config, verdict.topic = config, incoming.topic
                verdict.partition, verdict.offset = incoming.partition, incoming.offset
            yield incoming, item, verdict

    def _read(self, incoming: Incoming) -> Record | Failure | Passed:
        try:
            return self._read_record(incoming)
        except InputError as error:
            return Failure.of(None, error)
