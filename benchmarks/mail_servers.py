"""The time and memory that the mail servers take: python -m benchmarks.mail_servers [--idle-seconds 20]

It starts `streamnb serve` with default tables and 1,024 descriptors, on synthetic mail, and prints three
tables. It needs Linux, spamc and prlimit. As root it also sends mail through Postfix.
"""

import argparse
import base64
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx

from streamnb import Filter
from streamnb.cli.supervision import raise_file_limit
from tests.mail.guide import recipe, shared_folder
from tests.mail.mails import HAM, SPAM, crlf, html, letter, mail, multipart
from tests.mail.postfix import postfix
from tests.mail.serving import Served, served
from tests.mail.test_milter import conversation, offer, packet, replies
from tests.mail.test_spamc import client
from tests.mail.test_spamd import ask, request

STREAMNB = str(Path(sys.executable).with_name("streamnb"))
MIB = 2**20


def median_ms(work, times: int) -> float:
    seconds = []
    for _ in range(times):
        begun = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - begun)
    return 1000 * statistics.median(seconds)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def time_commands(db: Path, how: str, times: int) -> None:
    for name, *options in (["filter"], ["learn", "--label", "spam", "-"]):
        command = [STREAMNB, name, *options, "--db", db]
        run = partial(subprocess.run, command, input=SPAM, capture_output=True, check=True)
        row(f"`{name}` {how}", f"{median_ms(run, times):,.0f}")


def time_servers(server: Served) -> None:
    check = partial(ask, server.facts["spamd"], request("PROCESS", SPAM))
    session = partial(replies, server.facts["milter"], b"".join([offer(), *conversation()]))
    row("spamd, a connection and `PROCESS`", f"{median_ms(check, 500):.1f}")
    row("The milter, a whole session", f"{median_ms(session, 500):.1f}")


def time_postfix(server: Served) -> None:
    with_milter = recipe("/etc/postfix/main.cf", milter=server.port("milter"))
    for name, main in (("without", ""), ("with", with_milter)):
        with shared_folder() as folder, postfix(folder, main) as site, site.connect() as smtp:
            send = partial(smtp.sendmail, "ann@example.org", "bob@example.test", crlf(HAM))
            row(f"Postfix accepts it, {name} the milter", f"{median_ms(send, 100):.1f}")


def large_mails(size: int) -> dict[str, bytes]:
    """Each is within the limits, and costly in another way."""
    attachment = base64.encodebytes(random.Random(0).randbytes(size * 7 // 10))
    binary = mail(attachment, "Content-Type: application/pdf", "Content-Transfer-Encoding: base64")
    return {
        "attachment": crlf(multipart("mixed", HAM, binary)),
        "text": crlf(HAM + "naïve words 😀 and more\n>From here\n".encode() * (size // 41)),
        "html": html(b'<p style="color:red"><a href="http://a.example/">word</a></p>\n' * (size // 63)),
        "headers": b"X-Spam-Flag: NO\nX-Other: value\n" * (size // 31) + HAM,
    }


def send_large(server: Served, way: str, raw: bytes) -> None:
    if way == "spamd":
        assert b"X-Streamnb-Id" in client(server.facts["spamd"])(mail=raw)[:1000]
    elif way == "milter":
        head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
        headers = (
            packet(b"L", line.replace(b": ", b"\0", 1) + b"\0") for line in head.split(b"\n", 1000)[:1000]
        )
        pieces = (packet(b"B", body[at : at + 65535]) for at in range(0, len(body), 65535))
        packets = [offer(), *headers, packet(b"N"), *pieces, packet(b"E"), packet(b"Q")]
        assert b"i" in replies(server.facts["milter"], b"".join(packets))
    else:
        httpx.post(
            f"{server.facts['http']}/v1/{'labels?label=ham' if way == 'label' else 'score'}",
            content=raw,
            headers={"Content-Type": "message/rfc822"},
            timeout=600,
            trust_env=False,
        ).raise_for_status()


def megabytes(server: Served, field: str) -> int:
    return round(server.memory(field) / 1e6)


def measure_memory(server: Served) -> None:
    heading("Mails at once", "Seconds for all", "Peak, MB", "A second later, MB")
    row("None", "", "", megabytes(server, "VmRSS"))
    httpx.get(f"{server.facts['http']}/v1/dashboard", timeout=600, trust_env=False).raise_for_status()
    row("None, once the dashboard has loaded river", "", "", megabytes(server, "VmRSS"))
    for size, copies in ((2, 10), (64, 1)):
        for name, raw in large_mails(size * MIB - 4096).items():
            server.reset_peak()
            begun, ways = time.perf_counter(), ["spamd", "milter", "score", "label"] * copies
            with ThreadPoolExecutor(len(ways)) as clients:
                list(clients.map(partial(send_large, server, raw=raw), ways))
            seconds = f"{time.perf_counter() - begun:.1f}"
            time.sleep(1)
            row(
                f"{len(ways)} of {size} MiB: {name}",
                seconds,
                megabytes(server, "VmHWM"),
                megabytes(server, "VmRSS"),
            )


def neglect(server: Served, seconds: float) -> None:
    """Hold 1,100 idle HTTP connections, opened anew every 10 s, while one client uses HTTP and spamd."""
    raise_file_limit()
    before, end, waits = server.log.stat().st_size, time.monotonic() + seconds, {"HTTP": [], "spamd": []}
    asks = {
        "HTTP": lambda: httpx.get(
            f"{server.facts['http']}/readyz", timeout=60, trust_env=False, verify=False
        ).raise_for_status(),
        "spamd": lambda: ask(server.facts["spamd"], b"PING SPAMC/1.5\r\n\r\n").index(b"PONG"),
    }
    while time.monotonic() < end:
        with ExitStack() as idle:
            for _ in range(1100):
                idle.enter_context(server.connect("http"))
            for _ in range(10):
                for name in ("spamd", "HTTP"):
                    waits[name].append(median_ms(asks[name], 1))
                time.sleep(1)
    heading("Idle connections", "Worst wait over HTTP, ms", "Over spamd, ms", "Log, bytes")
    worst = (f"{max(times):,.0f}" for times in waits.values())
    row(f"1,100 for {seconds:.0f} s", *worst, f"{server.log.stat().st_size - before:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle-seconds", type=float, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "mail.db")
        with Filter(db) as trained:
            trained.run(
                {"raw_b64": letter(label, n), "label": label}
                for n in range(2500)
                for label in ("spam", "ham")
            )
        heading("One mail of 500 bytes", "Median, ms")
        time_commands(db, "alone", 5)
        command = [STREAMNB, "serve", "--db", db, "--http", "0", "--spamd", "0", "--milter", "0"]
        with served(["prlimit", "--nofile=1024", *command], Path(folder, "log")) as server:
            time_commands(db, "beside `serve`", 15)
            time_servers(server)
            if os.getuid() == 0:
                time_postfix(server)
            measure_memory(server)
            if options.idle_seconds:
                neglect(server, options.idle_seconds)


if __name__ == "__main__":
    main()
