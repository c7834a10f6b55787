"""The error on held-out messages after learning a corpus mixed, and one class after the other."""

import argparse
import json
import random
import time

from benchmarks.streams import read_corpus, unlabelled
from streamnb import Filter


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    records = read_corpus(parser.parse_args().corpus)
    random.Random(0).shuffle(records)
    cut = 2 * len(records) // 3
    mixed, held_out = records[:cut], records[cut:]
    ham_first = sorted(mixed, key=lambda record: record["label"])
    for name, order in (("mixed", mixed), ("ham first", ham_first), ("spam first", ham_first[::-1])):
        with Filter(None) as spam_filter:
            begun = time.process_time()
            spam_filter.run(order)
            seconds = round(time.process_time() - begun, 1)
            verdicts = spam_filter.run(map(unlabelled, held_out))
        wrong = sum(v.label != r["label"] for v, r in zip(verdicts, held_out, strict=True))
        print(json.dumps({"order": name, "error%": round(100 * wrong / len(held_out), 2), "cpu_s": seconds}))


if __name__ == "__main__":
    main()
