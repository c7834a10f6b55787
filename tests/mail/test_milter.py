"""The milter protocol byte by byte."""

import io
import random
import socket
import struct

import pytest

from streamnb.errors import InputError
from streamnb.servers.milter import MilterServer
from streamnb.servers.milter.envelope import Client, Envelope, word
from streamnb.servers.milter.protocol import ProtocolError, Step, events
from tests.mail.mails import SPAM, crlf


def packet(kind, data=b""):
    return struct.pack(">I", len(data) + 1) + kind + data


def offer(version=6, actions=0x1FF, options=0x1FFFFF):
    return packet(b"O", struct.pack(">III", version, actions, options))


def conversation(*more_headers):
    head, _, body = SPAM.partition(b"\n\n")
    return [
        packet(b"D", b"Cj\0mx.example.test\0"),
        packet(b"C", b"relay.example\x004\x00\x19192.0.2.7\0"),
        packet(b"H", b"relay\0"),
        packet(b"M", b"<a@example.org>\0SIZE=100\0"),
        packet(b"R", b"<bob@example.test>\0"),
        packet(b"T"),
        *(
            packet(b"L", line.replace(b": ", b"\0", 1) + b"\0")
            for line in [*head.splitlines(), *more_headers]
        ),
        packet(b"N"),
        packet(b"B", crlf(body)),
        packet(b"E"),
        packet(b"Q"),
    ]


def replies(address, data):
    """The kind of each packet that the server sends before it hangs up."""
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=60) as client:
        client.sendall(data)
        stream, kinds = client.makefile("rb"), b""
        while length := int.from_bytes(stream.read(4)):
            kinds += stream.read(length)[:1]
    return kinds


def test_the_values_of_each_step():
    found = {event.step: event.values for event in events(io.BytesIO(b"".join([offer(), *conversation()])))}
    assert found[Step.CONNECT] == (b"relay.example", b"192.0.2.7")
    assert (found[Step.MACROS], found[Step.SENDER]) == ((b"j", b"mx.example.test"), (b"<a@example.org>",))


def test_a_damaged_conversation_is_read_or_refused():
    chance, whole, outcomes = random.Random(0), b"".join([offer(), *conversation()]), set()
    for _ in range(1000):
        at = chance.randrange(200)
        data = whole[:at] + chance.randbytes(chance.randrange(3)) + whole[at + chance.choice([0, 1, 1]) :]
        try:
            list(events(io.BytesIO(data)))
            outcomes.add("read")
        except ProtocolError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_a_packet_that_is_cut_off_is_no_event():
    assert [event.step for event in events(io.BytesIO(offer() + packet(b"E", b"the end")[:-1]))] == [
        Step.OPTIONS
    ]


def test_only_the_steps_that_the_mail_server_waits_for_are_answered(service):
    steps = b"".join(conversation(b"X-Spam-Flag: NO"))
    with MilterServer(service, "0") as milter:
        assert replies(milter.address, offer() + steps) == b"Omiiiiiiic"
        assert replies(milter.address, offer(2, 0x3F, 0x7F) + steps) == b"O" + b"c" * 13 + b"miiiiiiic"


def test_the_removal_of_forged_marks_is_bounded(service):
    with MilterServer(service, "0") as milter:
        kinds = replies(milter.address, b"".join([offer(), *conversation(*[b"X-Spam-Flag: NO"] * 1500)]))
    assert kinds == b"O" + b"m" * 1000 + b"iiiiiiic"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"EHLO there\r\n", "the limit is"),
        (packet(b"E"), "first packet"),
        (offer(actions=1), "let us change headers"),
        (offer() + packet(b"?"), "is unknown"),
        (offer() + packet(b"L", b"Subject\0no end"), "cut short"),
    ],
)
def test_a_peer_that_is_no_mail_server_is_hung_up_on(service, caplog, data, cause):
    with MilterServer(service, "0") as milter:
        assert replies(milter.address, data) == (b"O" if data.startswith(offer()) else b"")
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("recipients", "tenants"),
    [
        (["Ann+shop@Example.org"], ["ann@example.org", "ann", "example.org", None]),
        (["ann@example.org", "ANN@example.org"], ["ann@example.org", "ann", "example.org", None]),
        (["postmaster"], ["postmaster", "postmaster", None, None]),
        (["ann@example.org", "bob@example.org"], [None] * 4),
    ],
)
def test_tenants(recipients, tenants):
    envelope = Envelope()
    for recipient in recipients:
        envelope.add_recipient(recipient)
    assert [envelope.tenant(naming) for naming in ("address", "user", "domain", "none")] == tenants


def test_the_envelope_cannot_add_a_header():
    hostile = word(b"<a\r\nAuthentication-Results: mx; dmarc=pass>")
    assert Envelope(hostile, [hostile]).headers(Client(*[hostile] * 4)).count(b"\n") == 2


def test_a_trial_cannot_refuse(service):
    with pytest.raises(InputError, match="a trial refuses no mail"):
        MilterServer(service, "0", trial=True, reject=True)
