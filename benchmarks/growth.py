"""Memory, file size and cost as one database grows. Each text gains words that were never seen before."""

import argparse
import base64
import itertools
import json
import random
import tempfile
from pathlib import Path

from benchmarks.streams import STREAMNB, cost, read_corpus, unlabelled, write_lines


def endless(corpus):
    chance = random.Random(0)
    for n, record in enumerate(itertools.cycle(corpus)):
        news = " ".join(chance.randbytes(4).hex() for _ in range(3))
        if "text" in record:
            yield {**record, "id": str(n), "text": f"{record['text']} {news}"}
        else:
            raw = base64.b64decode(record["raw_b64"]) + f"\n{news}\n".encode()
            yield {**record, "id": str(n), "raw_b64": base64.b64encode(raw).decode()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 100_000, 200_000])
    parser.add_argument("--window", default="100000")
    parser.add_argument("--scored", type=int, default=200_000, help="enough to drown the noise in start-up")
    arguments = parser.parse_args()
    records = endless(read_corpus(arguments.corpus))
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "db")

        def run(job, count, *flags):
            lines = itertools.islice(records, count)
            path = write_lines(Path(folder, "in.jsonl"), map(unlabelled, lines) if job == "score" else lines)
            return cost([*STREAMNB, job, "--db", db, *flags, path])

        learn_start_up = run("learn", 2, "--window", arguments.window).cpu
        for done, size in itertools.pairwise([0, *arguments.sizes]):
            learning, reopening = run("learn", size - done), run("run", 0)
            scoring, start_up = run("score", arguments.scored), run("score", 2)
            found = {
                "labels": size,
                "learn_us": 1e6 * (learning.cpu - learn_start_up) / (size - done),
                "score_us": 1e6 * (scoring.cpu - start_up.cpu) / arguments.scored,
                "learn_peak_mb": learning.peak_mb,
                "score_peak_mb": scoring.peak_mb,
                "file_mb": db.stat().st_size / 2**20,
                "reopen_s": reopening.wall,
            }
            print(json.dumps({name: round(value, 1) for name, value in found.items()}), flush=True)


if __name__ == "__main__":
    main()
