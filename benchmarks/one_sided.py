"""Feedback of one class: what it costs on a large ledger, and what it does to the ham that is accepted."""

import argparse
import itertools
import json
import random
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.growth import endless
from benchmarks.streams import read_corpus, unlabelled
from streamnb import Filter

HAM, SPAM, RUN, REPORTS = 100_000, 40, 800, 1000


def of_class(corpus, label):
    return (record for record in endless(corpus) if record["label"] == label)


def stalls(corpus):
    """CPU microseconds a label, for 800 spam labels and for 800 mixed ones, after 100,000 ham and 40 spam."""
    ham, spam, found = of_class(corpus, "ham"), of_class(corpus, "spam"), {}
    with tempfile.TemporaryDirectory() as folder:
        with Filter(db := Path(folder, "db")) as spam_filter:
            spam_filter.run(itertools.chain(itertools.islice(spam, SPAM), itertools.islice(ham, HAM - RUN)))
        runs = {
            "spam": [next(spam) for _ in range(RUN)],
            "mixed": [next((ham, spam)[n % 2]) for n in range(RUN)],
        }
        for (name, labels), size in itertools.product(runs.items(), (RUN, 1)):
            seconds = []
            for _ in range(3):
                with Filter(shutil.copy(db, Path(folder, "copy"))) as spam_filter:
                    spam_filter.run([next(ham)])  # the first label loads the index of standing ones
                    begun = time.process_time()
                    for start in range(0, RUN, size):
                        spam_filter.run(labels[start : start + size])
                    seconds.append(time.process_time() - begun)
            found[f"{name}, {size} at a time"] = round(1e6 * min(seconds) / RUN)
    return found


def harm(corpus, known, **settings):
    """The ham that is accepted after a thousand spam reports, as a percentage of that before."""
    records = random.Random(0).sample(corpus, len(corpus))
    taught, rest = records[:known], records[known:]
    ham = [unlabelled(record) for record in rest if record["label"] == "ham"][:1000]
    spam = itertools.islice(of_class(rest, "spam"), REPORTS)
    with Filter(None, **settings) as spam_filter:
        spam_filter.run(taught)
        before = sum(verdict.action == "accept" for verdict in spam_filter.run(ham))
        spam_filter.run({**r, "report": True, "source": f"user:{n % 200}"} for n, r in enumerate(spam))
        after = sum(verdict.action == "accept" for verdict in spam_filter.run(ham))
    return round(100 * after / before, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--stalls", action="store_true", help="measure the cost, and not the harm")
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.corpus)
    if arguments.stalls:
        print(json.dumps(stalls(corpus)))
        return
    for known in (200, 1000):
        figures = {"fixed": harm(corpus, known), "autopilot": harm(corpus, known, autopilot=True)}
        print(json.dumps({"known": known, **figures}))


if __name__ == "__main__":
    main()
