"""What the largest records add to a process's peak memory: python -m benchmarks.largest_records [SHAPE ...]

Each shape is synthetic, is just within the limits of data/records.py, and goes in by every way that takes it.
The figures are MB of resident memory, over that of an idle `serve` or of the command on one short record.
The way `socket` is `learn` beside `serve`, and gives the server's figure. It needs Linux and spamc.
"""

import base64
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks.mail_servers import STREAMNB, heading, large_mails, row, send_large
from streamnb.data import records as limits
from tests.mail.mails import HAM
from tests.mail.serving import served

SLACK, VALUES = 4096, limits.MAX_JSON_VALUES
COMMANDS = ("score", "learn", "run")
WAYS = ("/v1/score", "/v1/labels", "spamd", "milter", "socket", *COMMANDS)
MEASURED = """
import atexit, sys
from streamnb.cli.main import main
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
main()
"""
"""The peak that `wait4` gives would count this benchmark's own memory."""


def record(**fields) -> bytes:
    return json.dumps({"label": "ham", **fields}, ensure_ascii=False, separators=(",", ":")).encode()


def of_mail(raw: bytes, **fields) -> bytes:
    return record(raw_b64=base64.b64encode(raw).decode(), **fields)


def text(size: int, unit: str = "word ") -> str:
    """One emoji makes Python keep four bytes for each character."""
    return unit * ((size - 4) // len(unit)) + "😀"


def listed(records) -> bytes:
    return b"[%s]" % b",".join(records)


def mail(kind: str, size: int = limits.MAX_MESSAGE_BYTES - SLACK) -> bytes:
    return HAM + text(size).encode() if kind == "wide" else large_mails(size)[kind]


def features(number: int) -> dict[str, float]:
    return {f"f{n}": random.Random(number).random() for n in range(VALUES // 10_000 - 4)}


ROOM, ROW = limits.MAX_TEXT_BYTES - SLACK, limits.MAX_ROW_BYTES - SLACK
IN_JSON = limits.MAX_RECORD_BYTES * 3 // 4 - SLACK
SHAPES = {
    "attachment.eml": lambda: mail("attachment"),
    "text.eml": lambda: mail("text"),
    "html.eml": lambda: mail("html"),
    "wide.eml": lambda: mail("wide"),
    "wide.mbox": lambda: b"From ann\n" + mail("wide"),
    "quoted.mbox": lambda: b"From ann\n" + HAM + b">From x\n" * ((limits.MAX_MESSAGE_BYTES - SLACK) // 8),
    "three.mbox": lambda: (b"From ann\n" + mail("wide") + b"\n\n") * 3,
    "three.jsonl": lambda: (of_mail(mail("wide", IN_JSON)) + b"\n") * 3,
    "attachment.jsonl": lambda: of_mail(mail("attachment", IN_JSON)),
    "wide-mail.jsonl": lambda: of_mail(mail("wide", IN_JSON)),
    "faulty-mail.jsonl": lambda: of_mail(
        mail("text", IN_JSON - ROOM * 3 // 4), weight="2", subject=text(ROOM)
    ),
    "text.jsonl": lambda: record(text=text(ROOM)),
    "escapes.jsonl": lambda: rb'{"label":0,"text":"%s\ud83d\ude00\ud83d"}' % (rb"a word\n" * (ROOM // 8)),
    "nested.jsonl": lambda: record(text=text(ROOM // 2), time=[{"ab": {}}] * (VALUES // 3 - 9)),
    "text.csv": lambda: b'label,text\nham,good day\nspam,"%s"\n' % text(ROW).encode(),
    "cells.csv": lambda: b"label,text\nham,good day\nspam,%s\n" % text(ROW, "я,").encode(),
    "texts.json": lambda: listed(record(id=n, text=text(ROOM // 10_000 - 40)) for n in range(10_000)),
    "features.json": lambda: listed(record(features=features(n)) for n in range(10_000)),
    "mails.json": lambda: listed(
        of_mail(b"Subject: %d\n\n%s" % (n, text(IN_JSON // 10_000 - 50).encode())) for n in range(10_000)
    ),
}


def command_peak(command: str, db: Path, file: Path) -> int:
    labelled = ["--label", "ham"] if command == "learn" and file.suffix in (".eml", ".mbox") else []
    run = [sys.executable, "-c", MEASURED, command, "--db", db, file, *labelled]
    done = subprocess.run(run, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert done.returncode < 2, done.stderr
    return int(done.stderr.split()[-1]) * 1024


def server_adds(server, way: str, file: Path) -> int | None:
    data, is_mail = file.read_bytes(), file.suffix == ".eml"
    server.reset_peak()
    before = server.memory("VmRSS")
    if way == "socket":
        command_peak("learn", Path(server.facts["db"]), file)
    elif way.startswith("/") and (is_mail or "json" in file.suffix):
        query = {"label": "ham"} if is_mail and way == "/v1/labels" else {}
        headers = {"Content-Type": "message/rfc822"} if is_mail else {}
        url = server.facts["http"] + way
        reply = httpx.post(url, params=query, content=data, headers=headers, timeout=600, trust_env=False)
        assert reply.status_code in (200, 400) and "limit of" not in reply.text, reply.text
    elif is_mail:
        send_large(server, way, data)
    else:
        return None
    return server.memory("VmHWM") - before


def main(shapes: list[str]) -> None:
    heading("Shape", *WAYS)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (short := folder / "short.jsonl").write_bytes(of_mail(HAM))
        # With the default tables, whether a checkpoint copies them would change a command's peak by 64 MiB.
        create = [STREAMNB, "learn", "--db", folder / "a.db", "--memory", "1", short]
        subprocess.run(create, stdout=subprocess.DEVNULL, check=True)
        idle = {command: command_peak(command, folder / "a.db", short) for command in COMMANDS}
        serve = [STREAMNB, "serve", "--db", folder / "b.db", "--http", "0", "--spamd", "0", "--milter", "0"]
        with served([*serve, "--label-rate", "0"], folder / "log") as server:
            for shape in shapes:
                (file := folder / shape).write_bytes(SHAPES[shape]())
                added = [server_adds(server, way, file) for way in WAYS if way not in COMMANDS]
                added += [command_peak(way, folder / "a.db", file) - idle[way] for way in COMMANDS]
                row(shape, *("" if one is None else round(one / 1e6) for one in added))
                file.unlink()


if __name__ == "__main__":
    main(sys.argv[1:] or list(SHAPES))
