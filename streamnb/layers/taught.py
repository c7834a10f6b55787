"""What one label added to the layers. It holds all that is needed to add it again, or to subtract it.

A step is stored for each feature. That takes more room than one for the whole message, and ranks better.
"""

from collections import Counter

import msgspec

from streamnb.errors import DatabaseError

SPAM, CORRECTS, BY_PAGE, MACHINE = 1, 2, 4, 8
"""The flags of a case:

SPAM      Its class is spam.
CORRECTS  The filter took the message for the other class.
BY_PAGE   It links to a site that hosts other people's content, so a copy must lead to the same pages.
MACHINE   It is the machine reviewer's label, which decides its own message and no copy.
"""


class Case(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A label in the index of precedents, less its sketch. The first five fields are the index's own."""

    group: int
    message: int = 0
    """A hash of the group, the message's id and the first eight bytes of its version."""
    wave: int = 0
    alive: int = 1
    hidden_from: int = 0
    """For ham, the key of its message's id: it must not protect an edit of that message. For spam that may be
    forged, the key of its sender's domain: it says nothing of that domain's real mail."""
    order: int = 0
    """Twice the label's position, less one for its second case."""
    giver: int = 0
    """The key of the reporter or the tenant that gave the label."""
    rest: int = 0
    """The last four bytes of the version."""
    flags: int = 0
    places: int = 0
    """The hash of its hosts or, `BY_PAGE`, of its pages."""
    words: int = 0


class Own(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a label taught its tenant."""

    tenant: str
    corrections: int = 0
    """As how many corrections of the shared model it counts."""
    steps: bytes = b""


class Taught(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    weight: int = 0
    """The weight with which the shared model counted it."""
    steps: bytes | None = None
    """The shared model's steps, or None if it learned nothing."""
    cases: tuple[Case, ...] = ()
    sender: int = 0
    """The key of the sender's record that it went on."""
    own: Own | None = None
    credits: tuple[tuple[int, int], ...] = ()
    """Keys and the points that they gained: a reporter's record, a kind of mail, or a sender whom another
    filter has passed against a sure verdict."""
    tentative: bool = False
    """Whether the shared model learned it as a tentative label."""
    ignored: bool = False
    """Whether it is a report, or another filter's verdict, that was too doubtful to learn."""


pack = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Taught).decode


def unpack(data: bytes) -> Taught:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DatabaseError(
            f"the database is damaged: what a label taught cannot be read: {error}"
        ) from error


def tally(counter: Counter[int], key: int, change: int) -> None:
    """Equal sums must give equal counters, so none keeps a zero."""
    counter[key] += change
    if not counter[key]:
        del counter[key]
