"""What one-off commands do on the topics: send records, watch answers, and give the labeler an order."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from streamnb.engine.log import Rebuild, Revoke
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.readers import Batch
from streamnb.records import Failure, Receipt, Revocation, Verdict
from streamnb_consumers import topics, wire
from streamnb_consumers.batches import Item, encode
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.producer import Outgoing, Producer
from streamnb_consumers.settings import KafkaSettings

_RECORD_OVERHEAD = 4096
"""Kafka's limit also counts the key and the header of the batch."""
_ORDER_SECONDS = 120


class Sent(msgspec.Struct, tag_field="type", tag="sent"):
    messages: int = 0
    labels: int = 0
    errors: int = 0


def send(settings: KafkaSettings, batches: Iterable[Batch], sent: Sent) -> Iterator[list[Failure]]:
    """Put messages on `messages` and labels on `feedback`, counting in `sent`. Yields what could not go."""
    with Admin(settings) as admin:
        found = topics.prepare(admin, settings)
        limits = {
            topic: int(admin.configs(topic.name).get("max.message.bytes", settings.max_record_bytes))
            for topic in (found.messages, found.feedback)
        }
    with Producer(settings) as producer:
        for batch in batches:
            outgoing, failures = [], []
            for index, record in enumerate(batch.records):
                if isinstance(record, Failure):
                    failures.append(record)
                    continue
                topic = found.messages if record.label is None and not record.forget else found.feedback
                value = encode(record)
                if len(value) + _RECORD_OVERHEAD > limits[topic]:
                    cause = f"the record is larger than max.message.bytes of {topic.name}, {limits[topic]:,}"
                    failures.append(batch.failure(index, cause))
                else:
                    key = None if record.id is None else str(record.id)[:512].encode()
                    outgoing.append(Outgoing(topic.name, value, key))
            producer.deliver(outgoing)
            labels = sum(record.topic == found.feedback.name for record in outgoing)
            sent.messages += len(outgoing) - labels
            sent.labels += labels
            sent.errors += len(failures)
            yield failures


def tail(settings: KafkaSettings, *, dead_letters: bool, from_start: bool) -> Iterator[list[object]]:
    """The answers on `verdicts`, or the dead letters, as they come. It never ends."""
    with Admin(settings) as admin:
        found = topics.existing(admin, settings)
        topic = found.dead_letters if dead_letters else found.verdicts
        offsets = admin.starts(topic) if from_start else admin.ends(topic)
    with Reader(settings, topic.name) as reader:
        reader.start_at(dict(enumerate(offsets)))
        while True:
            yield [answer for incoming in reader.poll(1000) if (answer := _answer(incoming.value))]


def _answer(value: bytes | None) -> Any:
    for kind in (Verdict | Receipt | Revocation, dict):
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return msgspec.json.decode(value or b"", type=kind)
    return None


def order(settings: KafkaSettings, entry: Revoke | Rebuild) -> Any:
    """Have the labeler put the entry in the label log, and return its answer."""
    ticket = secrets.token_urlsafe(9)
    with Admin(settings) as admin:
        found = topics.existing(admin, settings)
        start = admin.ends(found.verdicts)[0]
    with Producer(settings) as producer:
        producer.deliver(wire.write_requests(found, [Item(order=entry, ticket=ticket)]))
    deadline = time.monotonic() + _ORDER_SECONDS
    with Reader(settings, found.verdicts.name) as reader:
        reader.start_at({0: start})
        while time.monotonic() < deadline:
            for incoming in reader.poll(2000):
                if wire.header(incoming, wire.TICKET) == ticket.encode():
                    answer = _answer(incoming.value)
                    if isinstance(answer, dict) and "error" in answer:
                        raise StreamnbError(answer["error"])
                    return answer
    raise UnavailableError(
        f"no labeler answered within {_ORDER_SECONDS} s. The order stays on {found.feedback.name}, and "
        "takes effect when one gets to it: see streamnb status --kafka."
    )
