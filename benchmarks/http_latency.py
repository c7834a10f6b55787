"""Measure POST /v1/score with wrk on loopback, while labels flow in and checkpoints are written.

    python -m benchmarks.http_latency CORPUS.jsonl.xz

The corpus holds labelled records with short texts, one a line. It is learned first; then wrk scores its
texts in turn, each under a new id, as another client keeps labelling.
"""

import argparse
import itertools
import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from benchmarks.streams import read_corpus

SCRIPT = """
local texts, n = {}, 0
function init(args)
  for line in io.lines(args[1]) do texts[#texts + 1] = line end
end
function request()
  n = n + 1
  return wrk.format("POST", nil, nil, '{"id":"w' .. n .. '","text":' .. texts[n % #texts + 1] .. '}')
end
function done(summary, latency)
  local e = summary.errors
  print(string.format(
    '{"per_second": %.0f, "p50_ms": %.2f, "p99_ms": %.2f, "p999_ms": %.2f, "max_ms": %.2f, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    latency:percentile(99.9) / 1e3, latency.max / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def call(url, body=None):
    with urlopen(url, None if body is None else json.dumps(body).encode()) as response:
        return response.read().decode()


@contextmanager
def server(db, checkpoint_seconds):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    command = [sys.executable, "-m", "streamnb", "serve", "--db", db, "--http", address]
    with subprocess.Popen([*command, "--checkpoint-seconds", str(checkpoint_seconds)]) as process:
        try:
            while process.poll() is None:
                try:
                    call(f"http://{address}/readyz")
                    break
                except OSError:
                    time.sleep(0.2)
            yield f"http://{address}"
        finally:
            process.terminate()


def keep_labelling(url, records, per_second, stop, counts):
    """Also counts checkpoints: each one resets the age that the metrics report."""
    begun, age = time.monotonic(), 0.0
    for n, record in enumerate(itertools.cycle(records)):
        if stop.wait(begun + n / per_second - time.monotonic()):
            return
        receipt = json.loads(call(f"{url}/v1/labels", record | {"id": f"live{n}", "source": "live"}))
        counts["labels"] += receipt["result"] == "learned"
        if n % per_second == 0:
            found = re.search(r"^streamnb_checkpoint_age_seconds (.+)", call(f"{url}/metrics"), re.M)
            counts["checkpoints"] += float(found[1]) < age
            age = float(found[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--connections", type=int, default=1)
    parser.add_argument("--labels-per-second", type=int, default=20)
    parser.add_argument("--checkpoint-seconds", type=float, default=10)
    options = parser.parse_args()
    records = read_corpus(options.corpus)
    with (
        tempfile.TemporaryDirectory() as folder,
        server(f"{folder}/bench.db", options.checkpoint_seconds) as url,
    ):
        call(f"{url}/v1/labels", records[:10_000])
        Path(folder, "score.lua").write_text(SCRIPT)
        Path(folder, "texts").write_text("".join(json.dumps(record["text"]) + "\n" for record in records))
        stop, counts = threading.Event(), {"labels": 0, "checkpoints": 0}
        labeller = threading.Thread(
            target=keep_labelling, args=(url, records, options.labels_per_second, stop, counts)
        )
        labeller.start()
        try:
            load = ["-t1", f"-c{options.connections}", f"-d{options.seconds}s", "-s", "score.lua"]
            printed = subprocess.check_output(["wrk", *load, f"{url}/v1/score", "--", "texts"], cwd=folder)
        finally:
            stop.set()
            labeller.join()
    print(json.dumps({"connections": options.connections} | json.loads(printed.splitlines()[-1]) | counts))


if __name__ == "__main__":
    main()
