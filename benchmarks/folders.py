"""Held-out errors and reviews after learning a corpus mixed, and one class after the other."""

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
        pairs = [(verdict, record["label"]) for verdict, record in zip(verdicts, held_out, strict=True)]
        ham = [verdict.action for verdict, label in pairs if label == "ham"]
        shares = {
            "error%": sum(verdict.label != label for verdict, label in pairs) / len(pairs),
            "review%": sum(verdict.action == "review" for verdict in verdicts) / len(pairs),
            "ham_review%": ham.count("review") / len(ham),
        }
        figures = {figure: round(100 * share, 2) for figure, share in shares.items()}
        print(json.dumps({"order": name, **figures, "cpu_s": seconds}))


if __name__ == "__main__":
    main()
