"""What one label added to the layers. It holds all that is needed to add it again, or to subtract it."""

import hashlib

import msgspec

from streamnb.errors import DatabaseError


class _Part(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class Said(_Part):
    """What a label changed in a set of `Claims`. Its class and sketch are the label's own."""

    voice: int = 0
    """Who made a new claim, if anyone did."""
    scope: int = 0
    lone: bool = False
    settled: tuple[int, ...] = ()
    """The keys of others' claims that it confirmed or overruled."""


class Heard(_Part):
    """What a label changed among the reporters."""

    said: Said
    credits: tuple[tuple[int, int], ...] = ()
    """Voices, and the points that their records gained."""


class Own(_Part):
    """What a label taught its tenant."""

    tenant: str
    cost: int = 0
    """What it spent of the tenant's say in the shared model."""
    credit: int = 0
    example: bool = False
    steps: bytes = b""
    said: Said | None = None


class Taught(_Part):
    weight: int = 0
    """Of the counts in the shared model."""
    steps: bytes | None = None
    """The shared model's, or None if it learned nothing."""
    fields: int = 0
    """A bit for each optional field that it showed the shared model."""
    own: Own | None = None
    heard: Heard | None = None
    early: bool = False
    """Whether it is kept to recognise near-copies by, since the model was too young for that."""
    hidden: int = 0
    """A bit for each field that it hid from the shared model."""
    sender: tuple[int, int] | None = None
    """The sender's record that it went on, and its points."""


pack = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Taught).decode


def unpack(data: bytes) -> Taught:
    try:
        return _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DatabaseError(
            f"the database is damaged: what a label taught cannot be read: {error}"
        ) from error


def key_of(name: str | bytes) -> int:
    """A number for a name, never 0. A lesson may refer to another label's source, and must not name it."""
    digest = hashlib.blake2b(name.encode() if isinstance(name, str) else name, digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) or 1
