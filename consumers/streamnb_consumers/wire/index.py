"""The records on `index`, in which scorers and the active labeler tell all labelers what they have done.

One record holds a whole batch, so a labeler pays for the Kafka client only once for each. It is written
after the verdicts and routed records that it tells of, so a revision cannot come before those.
"""

import logging
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from streamnb.data.answers import Verdict
from streamnb.storage.remembered import Remembered, Revised
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.log.log_records import FORMAT_VERSION, MAX_BYTES

_log = logging.getLogger(__name__)

Scored = tuple[Remembered, int]
"""A message, and how many different words it has, which waves go by."""


class Page(msgspec.Struct, omit_defaults=True, gc=False):
    """One record, in MessagePack. Its lists take effect in this order."""

    version: int
    scored: list[Scored] = []
    tombstones: list[int] = []
    """The hashed keys of the tombstones that a scorer has read."""
    begun: list[tuple[Revised, Verdict]] = []
    """Revisions that are about to be written. The active labeler finishes any that another has left."""
    revised: list[Revised] = []
    """Revisions that have been written."""
    abandoned: list[Revised] = []
    """Revisions that were begun and are out of date. Their records may have been moved all the same."""
    ended: list[str] = []
    """The `begun_id` of each earlier page whose revisions are written, abandoned or begun again."""
    begun_id: str = ""
    """A random name for the revisions in `begun`."""


_LISTS = ("scored", "tombstones", "begun", "revised", "abandoned", "ended")
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Page).decode


def key_of(incoming: Incoming) -> int | None:
    """A hash of the record's topic and key."""
    if incoming.key is None:
        return None
    (hashed := _hash_of(incoming.topic).copy()).update(incoming.key)
    return int.from_bytes(hashed.digest(), signed=True)


@cache
def _hash_of(topic: str) -> blake2b:
    return blake2b(f"{topic} ".encode(), digest_size=8)


def location(topic: Topic, incoming: Incoming) -> str:
    """Where the record is. The topic goes by its id, since a recreated one has other records there."""
    return f"{topic.id}/{incoming.partition}:{incoming.offset}"


def read_location(location: str) -> tuple[str, int, int]:
    """The topic's id, the partition and the offset. Format 2 had one input, and stored no id."""
    stream, _, offset = location.rpartition(":")
    id, _, partition = stream.rpartition("/")
    return id, int(partition), int(offset)


def write(topic: Topic, page: Page) -> Iterator[Outgoing]:
    """A page that is too large for one record is halved."""
    size = sum(len(getattr(page, name)) for name in _LISTS)
    if len(value := _encode(page)) > MAX_BYTES and size > 1:
        for half in _halves(page, size // 2):
            yield from write(topic, half)
    elif size:
        yield Outgoing(topic.name, value, partition=0)


def _halves(page: Page, count: int) -> tuple[Page, Page]:
    first, second = replace(page), replace(page)
    for name in _LISTS:
        items = getattr(page, name)
        setattr(first, name, items[:count])
        setattr(second, name, items[count:])
        count = max(count - len(items), 0)
    return first, second


def read(incoming: Incoming) -> Page:
    try:
        return _decode(incoming.value or b"")
    except (ValueError, RecursionError) as error:
        _log.error("skipped a record of the index: %s", error, extra={"offset": incoming.offset})
        return Page(FORMAT_VERSION)
