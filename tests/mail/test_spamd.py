"""The protocol byte by byte, and the server's limits."""

import io
import random
import select
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.data.answers import Clue, DecidedBy, Verdict
from streamnb.data.records import Rule
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.mail.marks import mark
from streamnb.servers import connections, spool
from streamnb.servers.spamd import SpamdServer
from streamnb.servers.spamd import request as reading
from streamnb.servers.spamd.request import RefusalError, read_head, read_mail
from streamnb.servers.wording import Marks
from tests.mail.mails import HAM, SPAM, crlf, multipart, nested

LEARN = "Message-class: spam", "Set: local"


def request(command, mail=SPAM, *headers, version="1.5"):
    lines = [f"{command} SPAMC/{version}", *headers, f"Content-length: {len(mail)}", "", ""]
    return "\r\n".join(lines).encode() + mail


def connect(port):
    return socket.create_connection(("127.0.0.1", int(str(port).rpartition(":")[2])), timeout=120)


def reply_on(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def ask(port, data):
    client = connect(port)
    client.sendall(data)
    client.shutdown(socket.SHUT_WR)
    return reply_on(client)


def pieces_of(data):
    return read_mail(incoming := io.BytesIO(data), read_head(incoming))


REQUESTS = [
    request("CHECK"),
    request("PROCESS", zlib.compress(SPAM), "Compress: zlib", "User: ann"),
    b"SYMBOLS SPAMC/1.2\n\n" + SPAM,
]


@pytest.mark.parametrize("data", REQUESTS, ids=["plain", "compressed", "no length"])
def test_a_request_may_come_byte_by_byte(port, data):
    client = connect(port)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in data:
        client.sendall(bytes([byte]))
    client.shutdown(socket.SHUT_WR)
    assert reply_on(client) == ask(port, data)
    assert b"".join(pieces_of(data)) == SPAM


def test_a_damaged_request_is_read_or_refused_in_one_line():
    chance, refusals = random.Random(0), []
    for _ in range(3000):
        data, at = chance.choice(REQUESTS), chance.randrange(90)
        data = data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.choice([0, 1, 999]) :]
        try:
            list(pieces_of(data))
        except RefusalError as error:
            refusals.append(error.reply())
    assert {reply.count(b"\n") for reply in refusals} == {1}


def test_a_compressed_request_gets_the_same_reply(port):
    raw = SPAM + b"\0\xff" + SPAM * 5000
    reply = ask(port, request("PROCESS", zlib.compress(raw), "Compress: zlib"))
    assert reply == ask(port, request("PROCESS", raw))
    assert reply.endswith(raw)


def test_a_mail_past_a_limit_is_judged_and_marked(port):
    reply = ask(
        port, request("PROCESS", b"X-Spam-Status: No, forged\n" + multipart("mixed", SPAM, nested(40)))
    )
    assert b"Spam: True" in reply
    assert b"tests=STREAMNB_REJECT,STREAMNB_LIMIT " in reply
    assert b"forged" not in reply
    assert b"a limit: MIME nesting depth of 32 levels" in ask(port, request("REPORT", nested(40)))


def test_old_clients_get_no_length(port):
    assert ask(port, request("REPORT", version="1.2")).startswith(b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; ")
    assert b"\r\nContent-length: 0\r\n" in ask(port, request("REPORT_IFSPAM", HAM))
    assert ask(port, b"SKIP SPAMC/1.5\r\n\r\n") == ask(port, b"") == b""


BAD = {
    "http": (b"POST / HTTP/1.1\r\n\r\n" + request("TELL", SPAM, *LEARN), b"76 EX_PROTOCOL expected"),
    "command": (request("DANCE"), b"76 EX_PROTOCOL expected"),
    "endless line": (b"C" * 100_000, b"76 EX_PROTOCOL the request's headers are over"),
    "cut head": (b"CHECK SPAMC/1.5\r\nUser: a", b"76 EX_PROTOCOL the request ended inside"),
    "length": (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", b"76 EX_PROTOCOL Content-length"),
    "two lengths": (request("CHECK", SPAM, "Content-length: 1"), b"76 EX_PROTOCOL a request header"),
    "too large": (
        b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n",
        b"65 EX_DATAERR the mail is larger",
    ),
    "cut short": (request("TELL", SPAM, *LEARN)[:-1], b"76 EX_PROTOCOL the mail ended"),
    "not zlib": (request("CHECK", SPAM, "Compress: zlib"), b"76 EX_PROTOCOL the mail is not valid"),
    "cut zlib": (
        request("CHECK", zlib.compress(SPAM)[:-5], "Compress: zlib"),
        b"76 EX_PROTOCOL the compressed",
    ),
    "no class": (request("TELL", SPAM, "Set: local"), b"76 EX_PROTOCOL Set: local needs"),
    "set and remove": (request("TELL", SPAM, *LEARN, "Remove: local"), b"76 EX_PROTOCOL Set: local needs"),
    "long user": (request("TELL", SPAM, *LEARN, "User: " + "a" * 600), b"65 EX_DATAERR the source"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_request_gets_one_line_and_teaches_nothing(port, taught, name):
    data, error = BAD[name]
    assert ask(port, data).startswith(b"SPAMD/1.1 " + error)
    assert taught() == []


def test_inflating_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_MAIL_BYTES", 2**20)
    pieces = []
    with pytest.raises(RefusalError, match="larger than the limit"):
        pieces += pieces_of(request("CHECK", zlib.compress(bytes(2**24)), "Compress: zlib"))
    assert sum(map(len, pieces)) == 2**20


def test_waiting_mails_share_a_bound_that_spares_small_ones(port, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES", {"memory": 0, "disk": 2**20})
    assert b"75 EX_TEMPFAIL too many large" in ask(port, request("CHECK", HAM.ljust(2**20 + 1)))
    for _ in range(3):
        assert b"EX_OK" in ask(port, request("CHECK", HAM.ljust(2**20)))
    monkeypatch.setitem(spool.MAX_BYTES, "disk", 0)
    assert b"EX_OK" in ask(port, request("CHECK", HAM))


def test_tell_is_off_by_default(serve, taught):
    assert b"77 EX_NOPERM" in ask(serve().address, request("TELL", SPAM, *LEARN))
    assert taught() == []


def test_a_label_that_is_not_durable_is_a_temporary_failure(port, service, monkeypatch):
    def full(records):
        raise UnavailableError("the disk\r\nis full")

    monkeypatch.setattr(service, "_submit", full)
    assert ask(port, request("TELL", SPAM, *LEARN)) == b"SPAMD/1.1 75 EX_TEMPFAIL the disk\\r\\nis full\r\n"


@pytest.mark.parametrize("sent", [b"", b"CHECK SPAMC/1.5\r\n"])
def test_an_idle_client_times_out(serve, sent):
    idle = connect(serve(timeout=0.1).address)
    idle.sendall(sent)
    with idle:
        assert idle.recv(100).startswith(b"SPAMD/1.1 75 EX_TEMPFAIL")


def test_a_client_beyond_the_limit_waits_its_turn(serve, monkeypatch):
    monkeypatch.setattr(connections, "GRACE_SECONDS", 600)
    address = serve(max_connections=1, timeout=600).address
    first, second = connect(address), connect(address)
    second.sendall(b"PING SPAMC/1.5\r\n\r\n")
    assert select.select([second], [], [], 0.2)[0] == []
    first.close()
    assert b"PONG" in reply_on(second)


def test_a_silent_client_gives_way_when_the_server_is_full(serve, monkeypatch):
    monkeypatch.setattr(connections, "GRACE_SECONDS", 0.05)
    assert b"75 EX_TEMPFAIL" in reply_on(connect(serve(max_connections=1, timeout=600).address))


def test_many_clients_at_once(serve, monkeypatch):
    monkeypatch.setattr(connections, "GRACE_SECONDS", 600)
    address = serve(max_connections=4).address
    mails = [HAM + b"%d" % n for n in range(60)]
    with ThreadPoolExecutor(20) as pool:
        replies = pool.map(lambda mail: ask(address, request("PROCESS", mail)), mails)
    assert all(reply.endswith(mail) for reply, mail in zip(replies, mails, strict=True))


def test_stopping_neither_waits_for_nor_learns_half_a_request(service, taught, monkeypatch):
    monkeypatch.setattr(connections, "GRACE_SECONDS", 0.1)
    with SpamdServer(service, "0", allow_tell=True, timeout=600) as running:
        client = connect(running.address)
        client.sendall(b"TELL SPAMC/1.5\r\nMessage-class: spam\r\nSet: local\r\n\r\nhalf a m")
        assert b"PONG" in ask(running.address, b"PING SPAMC/1.5\r\n\r\n")
    assert b"EX_OK" not in reply_on(client)
    assert taught() == []


def test_addresses(serve, tmp_path):
    taken, path, file = serve().address, tmp_path / "spamd", tmp_path / "notes"
    assert taken.startswith("127.0.0.1:")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    serve(str(path))
    file.write_text("kept")
    for address in (taken, str(path), str(file)):
        with pytest.raises(StreamnbError, match=r"cannot listen for spamd on .* already in use"):
            serve(address)
    assert (path.is_socket(), file.read_text()) == (True, "kept")
    with pytest.raises(StreamnbError, match="HOST:PORT"):
        serve("localhost")


@given(
    st.floats(-30, 30),
    st.floats(-500, 500),
    st.sampled_from(["accept", "review", "reject"]),
    st.booleans(),
    st.sampled_from([None, "thresholds", "allow", "deny"]),
)
@pytest.mark.parametrize("cause", get_args(DecidedBy))
def test_points_reach_five_exactly_when_the_action_is_reject(cause, line, score, action, ready, rule):
    verdict = Verdict("id", "spam" if score > 0 else "ham", action, score, {}, ready, 1, cause)
    verdict.rule = rule and Rule(rule, tenant="ann")
    assert (float(f"{Marks(verdict, line).points:.1f}") >= 5) == (action == "reject")
    assert f"Decided by {cause}: " in Marks(verdict, line).report()


def test_marks_hold_no_control_characters_and_no_long_line():
    hostile = "a\r\nX-Evil: \x1b é"
    verdict = Verdict("id", "spam", "review", 9.0, {}, False, 1, "limit", clues=[Clue(hostile, "text", 1.0)])
    verdict.rule = Rule("allow", sender=hostile * 30, tenant=hostile * 30)
    marks = Marks(verdict, 4.6)
    lines = [*marks.report().split("\n"), *marks.headers().values()]
    assert lines[0].startswith("No, score=0.0 ")
    assert [line for line in lines if not (line.isascii() and line.isprintable() and len(line) < 900)] == []
    assert len(marks.report().splitlines()) == 4


@pytest.mark.parametrize("ends", [bytes, crlf, lambda raw: raw.replace(b"\n", b"\r")])
@pytest.mark.parametrize(
    ("raw", "marked"),
    [
        (
            b"x-spam-flag : NO\n\tmore\nTo: a\nX-Streamnb-Id: 1\n\nX-Spam-Flag: body\n",
            b"M: 1\nTo: a\n\nX-Spam-Flag: body\n",
        ),
        (b"From a Mon\nTo: a\n\nb", b"From a Mon\nM: 1\nTo: a\n\nb"),
        (b"From : a\n", b"M: 1\nFrom : a\n"),
        (b" no headers\n", b"M: 1\n\n no headers\n"),
        (b"\nbody", b"M: 1\n\nbody"),
    ],
)
def test_marks_replace_forged_ones(raw, marked, ends):
    head, body = mark(ends(raw), {"M": "1"})
    assert head + ends(raw)[body:] == ends(marked)
