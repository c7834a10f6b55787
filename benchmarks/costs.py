"""What senders, tenants, remembering and autopilot add to the CPU and memory of `run`.

Each CPU figure is microseconds a message, the least of three rounds, without start-up.
"""

import argparse
import itertools
import json
import random
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.growth import endless
from benchmarks.streams import STREAMNB, cost, read_corpus, unlabelled, write_lines
from streamnb.data.settings import Settings
from tests.command import memory_of

TENANTS, LABELS_EACH, SENDERS = 100_000, 3, 20_000
START = datetime(2026, 1, 1, tzinfo=UTC)


class Bench:
    def __init__(self, folder, corpus):
        self.folder, self.corpus = Path(folder), corpus

    def file(self, name, count, labelled=False, fields=lambda n: {}):
        records = ({**r, **fields(n)} for n, r in enumerate(itertools.islice(endless(self.corpus), count)))
        shown = records if labelled else ({**unlabelled(r), "id": f"new{r['id']}"} for r in records)
        return write_lines(self.folder / f"{name}.jsonl", shown)

    def taught(self, name, path, *flags):
        cost([*STREAMNB, "learn", "--db", self.folder / name, *flags, path])
        return self.folder / name

    def once(self, db, *command):
        shutil.copy(db, copy := self.folder / "copy")
        return cost([*STREAMNB, *command, "--db", copy])

    def each(self, db, count, path, *command):
        two = self.file("two", 2)
        whole, start_up = (min(self.once(db, *command, p).cpu for _ in range(3)) for p in (path, two))
        return round(1e6 * (whole - start_up) / count, 1)


def of_running(bench, count):
    """The corpus repeats. With a second between messages that makes no waves; with no times it does."""
    chance = random.Random(0)

    def context(n):
        return {"sender": f"user{chance.randrange(SENDERS)}", "tenant": f"room{chance.randrange(20)}"}

    def time(n):
        return {"time": (START + timedelta(seconds=n)).isoformat()}

    plain = bench.file("plain", count, fields=time)
    full = bench.file("full", count, fields=lambda n: context(n) | time(n))
    waves = bench.file("waves", count, fields=context)
    db = bench.taught("db", bench.file("labels", 2000, True))
    personal = bench.taught("personal", bench.file("labels", 2000, True, context))
    return {
        "run --remember 0": bench.each(db, count, plain, "run", "--remember", "0"),
        "run": bench.each(db, count, plain, "run"),
        "run, senders and tenants": bench.each(personal, count, full, "run"),
        "run --autopilot, senders and tenants": bench.each(personal, count, full, "run", "--autopilot"),
        "the same, all in waves": bench.each(personal, count, waves, "run", "--autopilot"),
    }


def of_memory(bench, count):
    """Resident MB, and the peak so far, along one run in which every message has a new sender."""
    db, found, step = bench.taught("db", bench.file("labels", 2000, True)), {}, 500_000
    path = bench.file("long", 2 * step + 10_000, fields=lambda n: {"sender": f"user{n}"})
    with subprocess.Popen([*STREAMNB, "run", "--autopilot", "--db", db, path], stdout=subprocess.PIPE) as run:
        for n, _ in enumerate(run.stdout, 1):
            if n % step == 0:
                found[n] = {field: memory_of(run.pid, field) >> 20 for field in ("VmRSS", "VmHWM")}
    return found


def of_searching(bench, count):
    """Seconds for `search`, which first builds its index, with a full memory of messages."""
    db = bench.taught("db", bench.file("labels", 2000, True))
    cost([*STREAMNB, "run", "--db", db, bench.file("remembered", Settings().remember)])
    return {"search_s": round(bench.once(db, "search", "free").wall, 1)}


def of_tenants(bench, count):
    """The same labels are taught to no tenant, and dealt out to 100,000."""
    found, labels = {}, TENANTS * LABELS_EACH
    for name, fields in (("shared", lambda n: {}), ("tenants", lambda n: {"tenant": f"user{n % TENANTS}"})):
        db = bench.taught(name, bench.file("labels", labels, True, fields), "--window", str(labels))
        path = bench.file("scored", count, fields=fields)
        found[f"{name}: score_us"] = bench.each(db, count, path, "score")
        few = bench.file("few", 1000, True, fields)
        found[f"{name}: run_peak_mb"] = round(bench.once(db, "run", "--source", "new", few).peak_mb)
    return found


def main():
    parts = {"running": of_running, "memory": of_memory, "searching": of_searching, "tenants": of_tenants}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.corpus)
    for name in [arguments.only] if arguments.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(parts[name](Bench(folder, corpus), arguments.messages)), flush=True)


if __name__ == "__main__":
    main()
