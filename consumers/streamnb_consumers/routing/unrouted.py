"""Account for the records that do not reach their route."""

import logging
from collections.abc import Iterable, Sequence

from streamnb.errors import StreamnbError
from streamnb_consumers.client.incoming import coordinates
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.replica.kafka_metrics import Metrics
from streamnb_consumers.routing.router import Routed
from streamnb_consumers.wire.inputs import DeadLetter, dead_letter

_log = logging.getLogger(__name__)


def letters(
    metrics: Metrics, too_large: Iterable[Outgoing], gone: Sequence[DeadLetter] = ()
) -> list[DeadLetter]:
    """Their dead letters. If an oversized record ended the process, any sender could block a partition."""
    found = list(gone)
    for record in too_large:
        if not isinstance(record, Routed):
            raise StreamnbError(f"raise max.message.bytes of {record.topic}")
        error = f"it was not routed, since it is larger than max.message.bytes of {record.topic}"
        found.append(dead_letter(record.incoming, record.id, error))
    for letter in found:
        metrics.unrouted.inc()
        _log.error("%s: %s", coordinates(letter.topic, letter.partition, letter.offset), letter.error)
    return found
