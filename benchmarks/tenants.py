"""(1-ROCA)% with tenants' layers and with the shared model alone, on a corpus dealt out to 20 tenants.

In `random` they all agree. In `disagreeing` they have simulated tastes: the spam is clustered into 8 topics,
on 3 of which half of the tenants call it ham. Each also slips in one label of 200.
"""

import argparse
import json
import random

from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from benchmarks.streams import OTHER, read_corpus, unlabelled
from streamnb import Filter

TENANTS, TOPICS, CONTESTED = 20, 8, 3


def topics(records):
    """The topic of each spam, by its id."""
    spam = [record for record in records if record["label"] == "spam"]
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), min_df=3, max_features=20_000)
    vectors = vectorizer.fit_transform(record["text"][:500] for record in spam)
    found = KMeans(TOPICS, n_init=1, random_state=0).fit_predict(vectors)
    return {record["id"]: topic for record, topic in zip(spam, found, strict=True)}


def dealt(records, disagreeing):
    chance, topic_of = random.Random(0), topics(records) if disagreeing else {}
    wanted = [{topic for topic in range(CONTESTED) if chance.random() < 0.5} for _ in range(TENANTS)]
    for record in records:
        tenant = chance.randrange(TENANTS)
        label = "ham" if topic_of.get(record["id"]) in wanted[tenant] else record["label"]
        label = OTHER[label] if disagreeing and chance.random() < 0.005 else label
        yield {**record, "tenant": f"tenant-{tenant}", "label": label}


def roca(records):
    with Filter(None, remember=0) as spam_filter:
        answers = spam_filter.run(step for record in records for step in (unlabelled(record), record))
    truth = [record["label"] == "spam" for record in records]
    return round(100 * (1 - roc_auc_score(truth, [verdict.score for verdict in answers[::2]])), 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    corpus = read_corpus(parser.parse_args().corpus)
    for name in ("random", "disagreeing"):
        records = list(dealt(corpus, name == "disagreeing"))
        shared = roca([{**record, "tenant": None} for record in records])
        print(json.dumps({"tenants": name, "shared_alone": shared, "with_layers": roca(records)}))


if __name__ == "__main__":
    main()
