"""Write a synthetic corpus of long Chinese mails, made of short texts and headlines, for `accuracy` to read.

Two thirds are spam, in campaigns that repeat a subject and mostly an advert. Half of the campaigns keep their
sender. Both classes are padded with headlines of one topic.
"""

import argparse
import base64
import json
import random
import string
from collections import defaultdict

from benchmarks.streams import read_corpus


def by_label(path):
    texts = defaultdict(list)
    for record in read_corpus(path):
        texts[record["label"]].append(record["text"])
    return texts


def mails(short, topics, count, chance):
    def address():
        return f"{''.join(chance.choices(string.ascii_lowercase, k=6))}@host{chance.randrange(5)}.example"

    def body(label):
        padding = chance.sample(chance.choice(topics), chance.choice([0, 3, 8, 20]))
        return chance.sample(short[label], chance.randint(1, 4)) + padding

    campaigns = []
    for _ in range(count):
        if chance.random() < 1 / 3:
            lines = body("ham")
            yield "ham", address(), lines[0][:12], lines
            continue
        if not campaigns or chance.random() < 0.2:
            campaigns.append((body("spam"), chance.choice([address(), None])))
        lines, sender = chance.choice(campaigns[-60:])
        said = lines if chance.random() < 0.8 else body("spam")
        yield "spam", sender or address(), lines[0][:12], said + chance.sample(chance.choice(topics), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("short", help="a corpus of Chinese spam and ham")
    parser.add_argument("headlines", help="a corpus of Chinese texts by topic")
    parser.add_argument("--no-charset", action="store_true", help="leave the body's charset undeclared")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    short, topics = by_label(args.short), list(by_label(args.headlines).values())
    kind = "text/plain" if args.no_charset else "text/plain; charset=gb2312"
    for n, (label, sender, subject, lines) in enumerate(mails(short, topics, 6000, random.Random(args.seed))):
        encoded = base64.b64encode(subject.encode("gb18030")).decode()
        head = f"From: {sender}\nSubject: =?gb2312?B?{encoded}?=\nContent-Type: {kind}\n\n"
        raw = (head + "。\n".join(lines)).encode("gb18030")
        print(json.dumps({"id": str(n), "label": label, "raw_b64": base64.b64encode(raw).decode()}))


if __name__ == "__main__":
    main()
