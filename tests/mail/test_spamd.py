"""The protocol byte by byte, and the server's limits."""

import math
import random
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.errors import StreamnbError, UnavailableError
from streamnb.records import Clue, Verdict
from streamnb.servers.spamd import SpamdServer, server, wording
from streamnb.servers.spamd.request import RefusalError, read_request
from streamnb.settings import Settings
from streamnb.text.marks import mark
from tests.mail.mails import HAM, SPAM, crlf, nested

LEARN = "Message-class: spam", "Set: local"


def request(command, mail=SPAM, *headers, version="1.5"):
    lines = [f"{command} SPAMC/{version}", *headers, f"Content-length: {len(mail)}", "", ""]
    return "\r\n".join(lines).encode() + mail


def connect(port):
    return socket.create_connection(("127.0.0.1", int(str(port).rpartition(":")[2])), timeout=30)


def reply_on(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def ask(port, data):
    client = connect(port)
    client.sendall(data)
    client.shutdown(socket.SHUT_WR)
    return reply_on(client)


def read(pieces):
    pieces = iter(pieces)
    return read_request(lambda: next(pieces, b""), lambda size: None)


REQUESTS = [
    request("CHECK"),
    request("PROCESS", zlib.compress(SPAM), "Compress: zlib", "User: ann"),
    b"SYMBOLS SPAMC/1.2\n\n" + SPAM,
]


@pytest.mark.parametrize("data", REQUESTS, ids=["plain", "compressed", "no length"])
def test_a_request_whole_and_byte_by_byte(data):
    assert read([data]) == read(bytes([byte]) for byte in data)
    assert read([data]).mail == SPAM


def test_a_damaged_request_is_read_or_refused_alike_however_it_is_cut():
    def outcome(pieces):
        try:
            return read(pieces)
        except RefusalError as error:
            assert error.reply().count(b"\n") == 1
            return error.code

    chance = random.Random(0)
    for _ in range(3000):
        data, at = chance.choice(REQUESTS), chance.randrange(90)
        data = data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.choice([0, 1, 999]) :]
        assert outcome([data]) == outcome(data[i : i + 7] for i in range(0, len(data), 7))


def test_a_compressed_request_gets_the_same_reply(port):
    raw = SPAM + b"\0\xff" + SPAM * 5000
    reply = ask(port, request("PROCESS", zlib.compress(raw), "Compress: zlib"))
    assert reply == ask(port, request("PROCESS", raw))
    assert reply.endswith(raw)


def test_old_clients_get_no_length(port):
    assert ask(port, request("REPORT", version="1.2")).startswith(b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; ")
    assert b"\r\nContent-length: 0\r\n" in ask(port, request("REPORT_IFSPAM", HAM))
    assert ask(port, b"SKIP SPAMC/1.5\r\n\r\n") == ask(port, b"") == b""


BAD = {
    "http": (b"POST / HTTP/1.1\r\n\r\n" + request("TELL", SPAM, *LEARN), b"76 EX_PROTOCOL expected"),
    "command": (request("DANCE"), b"76 EX_PROTOCOL expected"),
    "endless line": (b"C" * 100_000, b"76 EX_PROTOCOL the request's headers are over"),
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
    "too deep": (request("CHECK", nested(40)), b"65 EX_DATAERR the mail's MIME parts nest"),
    "no class": (request("TELL", SPAM, "Set: local"), b"76 EX_PROTOCOL Set: local needs"),
    "set and remove": (request("TELL", SPAM, *LEARN, "Remove: local"), b"76 EX_PROTOCOL Set: local needs"),
    "long user": (request("TELL", SPAM, *LEARN, "User: " + "a" * 600), b"65 EX_DATAERR the source"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_request_gets_one_line_and_teaches_nothing(port, taught, name):
    data, error = BAD[name]
    assert ask(port, data).startswith(b"SPAMD/1.1 " + error)
    assert taught() == []


def test_inflating_stops_at_the_limit():
    deflater, reserved = zlib.compressobj(1), []
    bomb = b"".join(deflater.compress(bytes(2**20)) for _ in range(100)) + deflater.flush()
    with pytest.raises(RefusalError, match="larger than the limit"):
        read_request(iter([request("CHECK", bomb, "Compress: zlib")]).__next__, reserved.append)
    assert sum(reserved) == 64 * 2**20


def test_large_mails_share_a_bound_that_spares_small_ones(port, monkeypatch):
    monkeypatch.setattr(server, "MAX_HELD_BYTES", 2**20)
    assert b"75 EX_TEMPFAIL too many large" in ask(port, request("CHECK", HAM.ljust(3 * 2**20)))
    for _ in range(3):
        assert b"EX_OK" in ask(port, request("CHECK", HAM.ljust(2 * 2**20 - 1)))


def test_tell_is_off_by_default(serve, taught):
    assert b"77 EX_NOPERM" in ask(serve().address, request("TELL", SPAM, *LEARN))
    assert taught() == []


def test_a_label_that_is_not_durable_is_a_temporary_failure(port, service, monkeypatch):
    def full(records):
        raise UnavailableError("the disk\r\nis full")

    monkeypatch.setattr(service, "teach", full)
    assert ask(port, request("TELL", SPAM, *LEARN)) == b"SPAMD/1.1 75 EX_TEMPFAIL the disk\\r\\nis full\r\n"


def test_an_idle_client_times_out_and_the_next_waits_its_turn(serve):
    address = serve(max_connections=1, timeout=0.5).address
    idle = connect(address)
    idle.sendall(b"CHECK SPAMC/1.5\r\n")
    assert b"PONG" in ask(address, b"PING SPAMC/1.5\r\n\r\n")
    idle.setblocking(False)  # its answer must be there already
    assert b"75 EX_TEMPFAIL" in reply_on(idle)


def test_many_clients_at_once(serve):
    address = serve(max_connections=4).address
    mails = [HAM + b"%d" % n for n in range(60)]
    with ThreadPoolExecutor(20) as pool:
        replies = pool.map(lambda mail: ask(address, request("PROCESS", mail)), mails)
    assert all(reply.endswith(mail) for reply, mail in zip(replies, mails, strict=True))


def test_stopping_neither_waits_for_nor_learns_half_a_request(service, taught):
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


@given(st.floats(0.2, 1), st.floats(-1e-9, 1e-9) | st.floats(-0.2, 0.2) | st.floats(-500, 500))
def test_points_reach_five_exactly_when_the_action_is_reject(threshold, offset):
    score = offset + (math.log(threshold / (1 - threshold)) if threshold < 1 else 0)
    reject = 1 / (1 + math.exp(-score)) > threshold
    verdict = Verdict(
        "id", "spam" if score > 0 else "ham", "reject" if reject else "review", score, {}, True, 1
    )
    assert (float(f"{wording.points(verdict, Settings(reject_above=threshold)):.1f}") >= 5) == reject


def test_a_report_holds_no_control_characters():
    verdict = Verdict("id", "spam", "review", 9.0, {}, False, 1, [Clue("a\r\nX-Evil: \x1b é", "text", 1.0)])
    lines = wording.report(verdict, wording.points(verdict, Settings())).split("\n")
    assert lines[0].startswith("No, score=0.0 ")
    assert (len(lines), lines[2].isascii(), lines[2].isprintable()) == (4, True, True)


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
    assert b"".join(mark(ends(raw), ["M: 1"])) == ends(marked)
