"""What the benchmarks share: a corpus, and the command run on it."""

import json
import lzma
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

STREAMNB = [sys.executable, "-m", "streamnb"]
OTHER = {"spam": "ham", "ham": "spam"}


def read_corpus(path):
    """JSON Lines, plain or .xz, each with an id, a label, and text or raw_b64."""
    with (lzma.open if Path(path).suffix == ".xz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def unlabelled(record):
    return {name: value for name, value in record.items() if name != "label"}


def write_lines(path, records):
    with Path(path).open("w") as out:
        out.writelines(json.dumps(record) + "\n" for record in records)
    return path


def timed(job, items):
    """CPU seconds for doing it to each."""
    begun = time.process_time()
    for item in items:
        job(item)
    return time.process_time() - begun


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float


def cost(command):
    """Run a command to its end. Linux counts the parent's memory in a child's peak, so stay small."""
    begun = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in ((0, 1, 2) if command[0] == "bogofilter" else (0,)):
        raise SystemExit(f"{command} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - begun, usage.ru_maxrss / 1024)
