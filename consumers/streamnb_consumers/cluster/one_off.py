"""What one-off commands do on the topics: send records, watch answers, and give the labeler an order."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from streamnb.data.accounts import Account, Accounts
from streamnb.data.answers import Erasure, Failure, Receipt, Revision, Revocation, Verdict
from streamnb.data.records import Record, Rule, is_feedback, subject
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.ledger.entries import Actor, Order
from streamnb.readers import Batch
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import header
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.log.log_records import Item, encode
from streamnb_consumers.wire import answers, requests

_RECORD_OVERHEAD = 4096
"""Kafka's limit also counts the key and the header of the batch."""
_ORDER_SECONDS = 120
"""How long a command waits for the labeler's answer."""


class Sent(msgspec.Struct, tag_field="type", tag="sent"):
    messages: int = 0
    labels: int = 0
    errors: int = 0


def send(settings: KafkaSettings, batches: Iterable[Batch], sent: Sent) -> Iterator[list[Failure]]:
    """Put messages on `messages` and the rest on `feedback`, counting in `sent`. Yields what could not go."""
    with Admin(settings) as admin:
        # Where all the others exist, a missing `messages` means that the scorers read a pipeline's topic.
        served = len(admin.topics(settings.own_topics)) == len(settings.own_topics)
        found = topics.existing(admin, settings) if served else topics.prepare(admin, settings)
        limits = {
            name: int(admin.configs(name).get("max.message.bytes", settings.max_record_bytes))
            for name in (found.feedback.name, *found.inputs)
        }
    with Producer(settings) as producer:
        for batch in batches:
            outgoing, failures = [], []
            for index, record in enumerate(batch.records):
                if isinstance(record, Failure):
                    failures.append(record)
                    continue
                topic = found.feedback.name if is_feedback(record) else settings.inputs[0].topic
                if topic not in limits:
                    cause = f"there is no topic {topic}: with --pipeline, messages go to your own topic"
                    failures.append(batch.failure(index, cause))
                elif len(value := encode(record)) + _RECORD_OVERHEAD > limits[topic]:
                    cause = f"the record is larger than max.message.bytes of {topic}, {limits[topic]:,}"
                    failures.append(batch.failure(index, cause))
                else:
                    key = None if record.id is None else str(record.id)[:512].encode()
                    outgoing.append(Outgoing(topic, value, key))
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
    for kind in (Verdict | Receipt | Revision | Revocation | Erasure | Account | Accounts, dict):
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return msgspec.json.decode(value or b"", type=kind)
    return None


def order(settings: KafkaSettings, entry: Order) -> Any:
    """Have the labeler put the entry in the label log, and return its answer."""
    return _ask(settings, Item(order=entry))


def shorten(settings: KafkaSettings) -> Any:
    return _ask(settings, Item(shorten=True))


def accounts(settings: KafkaSettings) -> Accounts:
    found: Accounts = _ask(settings, Item(accounts=True))
    return found


def rule(settings: KafkaSettings, asked: Rule, by: Actor | None = None) -> Receipt:
    """The rule must be spelled as `checked_rule` leaves it, since its receipt is found by its subject."""
    receipt: Receipt = _ask(settings, Item(Record(rule=msgspec.to_builtins(asked)), by=by), subject(asked))
    return receipt


def _ask(settings: KafkaSettings, item: Item, id: str = "") -> Any:
    """Send a request, and wait for its answer: a receipt in the partition of `id`, others in partition 0."""
    item.ticket = ticket = secrets.token_urlsafe(9)
    with Admin(settings) as admin:
        found = topics.existing(admin, settings)
        ends = admin.ends(found.verdicts)
    with Producer(settings) as producer:
        requests.send(producer, found, [item])
    try:
        starts = {at: ends[at] for at in (0, answers.partition_for(id.encode(), found.verdicts))}
        answer = _await_answer(settings, found.verdicts.name, starts, ticket)
    except StreamnbError as error:  # it must not sound as if nothing had happened
        raise type(error)(
            f"the order is on {found.feedback.name}, and takes effect when a labeler gets to it. Only its "
            f"answer could not be read from {found.verdicts.name}: {error}"
        ) from error
    if isinstance(answer, dict) and "error" in answer:
        raise StreamnbError(answer["error"])
    return answer


def _await_answer(settings: KafkaSettings, topic: str, starts: dict[int, int], ticket: str) -> Any:
    deadline = time.monotonic() + _ORDER_SECONDS
    with Reader(settings, topic) as reader:
        reader.start_at(starts)
        while time.monotonic() < deadline:
            for incoming in reader.poll(2000):
                if header(incoming, answers.TICKET) == ticket.encode():
                    return _answer(incoming.value)
    raise UnavailableError(f"no labeler answered within {_ORDER_SECONDS} s. See streamnb status --kafka.")
