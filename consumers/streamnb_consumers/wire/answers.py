"""The records on `verdicts`. None of them holds any of a message's text."""

import zlib

from streamnb.data.answers import Receipt, Revision, Verdict
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.outgoing import Headers, Outgoing
from streamnb_consumers.cluster.topics import Topics
from streamnb_consumers.log.log_records import encode

TICKET = "streamnb-ticket"


def write(topics: Topics, answer: Verdict | Receipt | Revision, headers: Headers = ()) -> Outgoing:
    """All answers for an id go to one partition, and so stay in order."""
    key, topic = answer.id.encode(), topics.verdicts
    return Outgoing(topic.name, encode(answer), key, headers, partition_for(key, topic))


def partition_for(key: bytes, topic: Topic) -> int:
    """It is chosen by CRC-32, as in librdkafka, since Java's hash is slow in Python."""
    return zlib.crc32(key) % topic.partitions


def write_receipt(topics: Topics, receipt: Receipt, ticket: str | None) -> Outgoing:
    return write(topics, receipt, [(TICKET, ticket.encode())] if ticket else ())


def write_answer(topics: Topics, answer: object, ticket: str | None) -> Outgoing:
    """The answer to an order. The command that gave it watches partition 0 for its ticket."""
    key = (ticket or "order").encode()  # a compacted topic takes no record without one
    return Outgoing(topics.verdicts.name, encode(answer), key, [(TICKET, (ticket or "").encode())], 0)
