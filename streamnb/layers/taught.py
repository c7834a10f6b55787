"""What one label added to the layers. It holds all that is needed to add it again, or to subtract it."""

import hashlib
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import msgspec

from streamnb.errors import DatabaseError

SPAM, CORRECTS, BELIEVED, LONE = 1, 2, 4, 8
"""The flags of a case: its class; whether the filter took it for the other one; whether the model learned
it; and whether that was on the word of one unproven reporter or tenant."""


class Case(NamedTuple):
    """A label in the index of precedents, less its sketch. The first five fields are the index's own."""

    group: int
    message: int = 0
    wave: int = 0
    alive: int = 1
    hidden_from: int = 0
    """For ham, the key of its message's id: it must not protect an edit of that message."""
    order: int = 0
    """Twice the label's position, less one for its second case."""
    voice: int = 0
    """Whose word it is: a reporter's or a tenant's."""
    rest: int = 0
    """What `message` has no room for of the version."""
    links: int = 0
    flags: int = 0
    odds: int = 0
    """The log-odds of spam that the shared model gave the text before, rounded down."""


class Own(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a label taught its tenant."""

    tenant: str
    cost: int = 0
    """What it spent of the tenant's say in the shared model."""
    credit: int = 0
    steps: bytes = b""


class Taught(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    weight: int = 0
    """Of the counts in the shared model."""
    steps: bytes | None = None
    """The shared model's, or None if it learned nothing."""
    fields: int = 0
    """A bit for each optional field that it showed the shared model."""
    cases: tuple[Case, ...] = ()
    sender: tuple[int, int] | None = None
    """The sender's record that it went on, and its points."""
    own: Own | None = None
    credits: tuple[tuple[int, int], ...] = ()
    """Reporters, and the points that their records gained."""
    hidden: int = 0
    """A bit for each field that it hid from the shared model."""


pack = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Taught).decode


def unpack(data: bytes) -> Taught:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DatabaseError(
            f"the database is damaged: what a label taught cannot be read: {error}"
        ) from error


@lru_cache(maxsize=4096)
def key_of(name: str) -> int:
    """A number for a name, never 0. A lesson may refer to another label's source, and must not name it."""
    digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) or 1


def tally(counter: Counter[int], key: int, change: int) -> None:
    """Equal sums must give equal counters, so none keeps a zero."""
    counter[key] += change
    if not counter[key]:
        del counter[key]
