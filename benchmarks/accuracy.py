"""Score each message of a corpus and then learn it, from an empty model, under several kinds of feedback."""

import argparse
import json
import random
from collections import deque

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.streams import OTHER, read_corpus, unlabelled
from streamnb import Filter


def verdicts_for(records, multiclass, noise=0.0, delay=0, mistakes_only=False):
    chance = random.Random(0)
    waiting = deque()
    with Filter(None, remember=0, multiclass=multiclass) as spam_filter:
        for n, record in enumerate(records):
            [verdict] = spam_filter.run([unlabelled(record)])
            yield verdict
            taught = {**record, "label": OTHER[record["label"]]} if chance.random() < noise else record
            doubtful = verdict.label != record["label"] or verdict.action == "review"
            waiting.append([taught] if n < 200 or doubtful or not mistakes_only else [])
            if len(waiting) > delay:
                spam_filter.run(waiting.popleft())


def figures(records, verdicts):
    spam = np.array([record["label"] == "spam" for record in records])
    actions = np.array([verdict.action for verdict in verdicts])
    p = np.array([verdict.probabilities["spam"] for verdict in verdicts])
    tenths = np.digitize(p, np.linspace(0.1, 0.9, 9))
    shares = {
        "1-roca%": 1 - roc_auc_score(spam, [verdict.score for verdict in verdicts]),
        "ece%": sum(abs((p - spam)[tenths == tenth].sum()) for tenth in range(10)) / len(p),
        "ham_rejected%": np.mean(actions[~spam] == "reject"),
        "spam_accepted%": np.mean(actions[spam] == "accept"),
        "review%": np.mean(actions == "review"),
    }
    return {name: round(100 * float(share), 3) for name, share in shares.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    records = read_corpus(parser.parse_args().corpus)
    if any(record["label"] not in OTHER for record in records):
        right = [v.label == r["label"] for r, v in zip(records, verdicts_for(records, True), strict=True)]
        print(json.dumps({"accuracy%": round(100 * float(np.mean(right)), 2)}))
        return
    for feedback in ({}, {"mistakes_only": True}, {"noise": 0.05}, {"delay": 100}):
        print(json.dumps({**feedback, **figures(records, list(verdicts_for(records, False, **feedback)))}))


if __name__ == "__main__":
    main()
