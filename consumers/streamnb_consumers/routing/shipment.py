"""Deliver routed records, and account for those that do not reach their route."""

import logging

from streamnb.errors import StreamnbError
from streamnb_consumers.client.consumer import Incoming, coordinates
from streamnb_consumers.client.producer import Outgoing, Producer
from streamnb_consumers.metrics import Metrics
from streamnb_consumers.wire.inputs import DeadLetter, dead_letter

_log = logging.getLogger(__name__)


class Shipment:
    def __init__(self) -> None:
        self.records: list[Outgoing] = []
        self._routed: list[tuple[list[Outgoing], Incoming, str | None]] = []
        self._lost: list[DeadLetter] = []

    def route(self, records: list[Outgoing], incoming: Incoming, id: str | None) -> None:
        self.records += records
        self._routed.append((records, incoming, id))

    def lose(self, letter: DeadLetter) -> None:
        self._lost.append(letter)

    def deliver(self, producer: Producer, metrics: Metrics) -> list[DeadLetter]:
        """One that is too large for its route is no reason to stop, or any sender could block a partition."""
        producer.deliver(self.records, too_large := list[Outgoing]())
        refused = {id(record): record for record in too_large}
        for records, incoming, name in self._routed if refused else ():
            for record in (record for record in records if refused.pop(id(record), None)):
                error = f"it was not routed, since it is larger than max.message.bytes of {record.topic}"
                self.lose(dead_letter(incoming, name, error))
        if refused:
            raise StreamnbError(f"raise max.message.bytes of {refused.popitem()[1].topic}")
        for letter in self._lost:
            metrics.unrouted.inc()
            _log.error("%s: %s", coordinates(letter.topic, letter.partition, letter.offset), letter.error)
        return self._lost
