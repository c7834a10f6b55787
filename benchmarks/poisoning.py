"""The error on held-out messages before a source poisons the filter, after it, and once it is revoked.

The last 1,000 messages are held out. The vandal's 500 flipped labels are mixed among the last 500
honest ones: half override an honest label, and half are for messages that nobody else labelled.
"""

import argparse
import json
import random

from benchmarks.streams import OTHER, read_corpus, unlabelled
from streamnb import Filter


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    records = read_corpus(parser.parse_args().corpus)
    honest, unseen, held_out = records[:-1250], records[-1250:-1000], records[-1000:]
    chance = random.Random(0)
    targets = chance.sample(honest[:-500], 250) + unseen
    poison = [{**r, "label": OTHER[r["label"]], "source": "vandal"} for r in chance.sample(targets, 500)]

    def report(stage, spam_filter):
        verdicts = spam_filter.run(map(unlabelled, held_out))
        wrong = sum(v.label != r["label"] for v, r in zip(verdicts, held_out, strict=True))
        print(json.dumps({"stage": stage, "error%": wrong / 10, "digest": spam_filter.status().digest[:16]}))

    with Filter(None) as clean:
        clean.run(honest)
        report("never poisoned", clean)
    with Filter(None) as spam_filter:
        spam_filter.run(honest[:-500] + [r for pair in zip(honest[-500:], poison, strict=True) for r in pair])
        report("poisoned", spam_filter)
        spam_filter.revoke("vandal")
        report("revoked", spam_filter)
        spam_filter.rebuild()
        report("rebuilt", spam_filter)


if __name__ == "__main__":
    main()
