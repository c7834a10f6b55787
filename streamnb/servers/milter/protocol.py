"""Versions 2 to 6 of the milter protocol: bytes in, events out, and the bytes of each reply.

A packet is a 32-bit length, a letter for its kind, and data, in which strings end with NUL.
"""

import struct
from collections.abc import Iterator
from enum import Enum
from typing import BinaryIO, NamedTuple

MAX_PACKET_BYTES = 2**20 + 1024
"""Room for a header of 1 MiB. Postfix cuts them at 100 kB, and sends a body in pieces of 64 KiB."""


class ProtocolError(Exception):
    """The peer is no mail server that we can talk to."""


class Step(Enum):
    OPTIONS = b"O"
    MACROS = b"D"
    CONNECT = b"C"
    HELO = b"H"
    SENDER = b"M"
    RECIPIENT = b"R"
    DATA = b"T"
    HEADER = b"L"
    END_OF_HEADERS = b"N"
    BODY = b"B"
    END_OF_MAIL = b"E"
    ABORT = b"A"
    UNKNOWN_COMMAND = b"U"
    NEXT_CLIENT = b"K"
    QUIT = b"Q"


class Event(NamedTuple):
    step: Step
    values: tuple[bytes, ...]
    """A host and its address; a header's name and value; macros' names and values in turn; or one value."""
    reply: bytes
    """What the mail server waits for, if the mail is to go on. It may be nothing."""


_VERSIONS = range(2, 7)
_ADD_HEADERS, _CHANGE_HEADERS = 0x01, 0x10
_NO_REPLY = {
    Step.HEADER: 0x80,
    Step.CONNECT: 0x1000,
    Step.HELO: 0x2000,
    Step.SENDER: 0x4000,
    Step.RECIPIENT: 0x8000,
    Step.DATA: 0x10000,
    Step.UNKNOWN_COMMAND: 0x20000,
    Step.END_OF_HEADERS: 0x40000,
    Step.BODY: 0x80000,
}
"""The option by which the mail server goes on after a step without waiting for us."""
_NEVER_ANSWERED = {Step.MACROS, Step.ABORT, Step.NEXT_CLIENT}
_STRINGS = {Step.HELO: 1, Step.SENDER: 1, Step.RECIPIENT: 1, Step.HEADER: 2}
"""How many strings of a packet we need. An address may be followed by its ESMTP parameters."""


def _packet(kind: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data) + 1) + kind + data


_CONTINUE = _packet(b"c")


def insert_header(index: int, name: str, value: str) -> bytes:
    """Index 0 is the top."""
    return _packet(b"i", struct.pack(">I", index) + f"{name}\0{value}\0".encode("ascii"))


def remove_header(name: bytes, occurrence: int) -> bytes:
    """The first of a name is occurrence 1."""
    return _packet(b"m", struct.pack(">I", occurrence) + name + b"\0\0")


def refuse(smtp_reply: str) -> bytes:
    return _packet(b"y", smtp_reply.encode("ascii") + b"\0")


def events(incoming: BinaryIO) -> Iterator[Event]:
    """Until the mail server quits or hangs up. Raises `ProtocolError`."""
    options = None
    for step, data in _packets(incoming):
        if step is Step.OPTIONS:
            options, reply = _negotiate(data)
            yield Event(step, (), reply)
        elif options is None:
            raise ProtocolError("the first packet must offer options")
        elif step is Step.QUIT:
            return
        else:
            silent = step in _NEVER_ANSWERED or options & _NO_REPLY.get(step, 0)
            yield Event(step, _values(step, data), b"" if silent else _CONTINUE)


def _packets(incoming: BinaryIO) -> Iterator[tuple[Step, bytes]]:
    while len(start := incoming.read(4)) == 4:
        length = int.from_bytes(start)
        if not 0 < length <= MAX_PACKET_BYTES:
            raise ProtocolError(f"a packet has {length:,} bytes, and the limit is {MAX_PACKET_BYTES:,}")
        if len(packet := incoming.read(length)) < length:
            return
        try:
            step = Step(packet[:1])
        except ValueError:
            raise ProtocolError(f"the packet kind {packet[:1]!r} is unknown") from None
        yield step, packet[1:]


def _negotiate(offer: bytes) -> tuple[int, bytes]:
    """The options that both sides will use, and the reply that says so."""
    if len(offer) < 12:
        raise ProtocolError("the offer of options is cut short")
    version, actions, options = struct.unpack_from(">III", offer)
    needed = _ADD_HEADERS | _CHANGE_HEADERS
    if version < _VERSIONS[0] or actions & needed != needed:
        raise ProtocolError("the mail server must speak version 2 or later, and let us change headers")
    options &= sum(_NO_REPLY.values())
    return options, _packet(b"O", struct.pack(">III", min(version, _VERSIONS[-1]), needed, options))


def _values(step: Step, data: bytes) -> tuple[bytes, ...]:
    if step in (Step.BODY, Step.END_OF_MAIL):
        return (data,)
    if step is Step.MACROS:  # the first byte names the step that they belong to
        return tuple(data[1:].split(b"\0")[:-1])
    if step is Step.CONNECT:  # between host and address stand a letter for the family and a 16-bit port
        host, _, rest = data.partition(b"\0")
        return host, rest[3:].partition(b"\0")[0]
    *strings, _ = data.split(b"\0", count := _STRINGS.get(step, 0))
    if len(strings) < count:
        raise ProtocolError(f"a packet of the kind {step.value!r} is cut short")
    return tuple(strings)
