"""streamnb's own records on `feedback`, with which its processes and commands ask things of the labeler."""

from collections.abc import Iterable

from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster.topics import Topics
from streamnb_consumers.log.log_records import FORMAT_VERSION, REQUEST_TYPE, Item, Request, encode, packed


def send(producer: Producer, topics: Topics, items: Iterable[Item]) -> None:
    """One request at a time, so that a failed write leaves no gap before a later one."""
    for run in packed(items):
        request, headers = encode(Request(FORMAT_VERSION, run)), [("content-type", REQUEST_TYPE)]
        producer.deliver([Outgoing(topics.feedback.name, request, None, headers, 0)])
