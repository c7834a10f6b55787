"""Waves and revisions on a synthetic chat that is made from a real corpus.

The corpus is the chat, from 3,000 accounts at two messages a second. Twenty of its spams are posted again 150
times each, within five minutes and from as many accounts. Each copy is edited up to three times.
"""

import argparse
import json
import random
import time
from datetime import UTC, datetime, timedelta

from benchmarks.streams import read_corpus
from streamnb import Filter

WAVES, COPIES, ACCOUNTS, TAUGHT = 20, 150, 3000, 500
START = datetime(2026, 1, 1, tzinfo=UTC)


def edited(text, chance):
    for _ in range(chance.randrange(4)):
        at, noise = chance.randrange(len(text)), f"{chance.getrandbits(20):x}"
        text = chance.choice(
            [
                f"{text} {noise}",
                f"@{noise} {text}",
                f"{text[:at]} 🔥 {text[at:]}",
                text[:at] + text[at + 1 :],
                text[:at] + text[at : at + 10].upper() + text[at + 10 :],
                text[:at] + noise + text[at + 5 :],
            ]
        )
    return text


def record(id, text, sender, second):
    return {"id": id, "text": text, "sender": sender, "time": START + timedelta(seconds=second)}


def marking(records, chance):
    adverts = chance.sample(
        [r["text"] for r in records if r["label"] == "spam" and len(r["text"]) > 30], WAVES
    )
    others = [r for r in records if r["text"] not in adverts]
    chat = [
        record(r["label"] + str(n), r["text"], f"u{chance.randrange(ACCOUNTS)}", n / 2)
        for n, r in enumerate(others)
    ]
    for wave, text in enumerate(adverts):
        begins = chance.uniform(0, len(others) / 2)
        chat += [
            record(f"copy{wave}-{n}", edited(text, chance), f"bot{wave}-{n}", begins + chance.uniform(0, 300))
            for n in range(COPIES)
        ]
    with Filter(None) as spam_filter:
        verdicts = spam_filter.run(sorted(chat, key=lambda message: message["time"]))
    marked = {
        kind: [bool(v.wave) for v in verdicts if v.id.startswith(kind)] for kind in ("copy", "ham", "spam")
    }
    marked["other"] = marked["ham"] + marked["spam"]
    return {f"{kind}_marked%": round(100 * sum(its) / len(its), 2) for kind, its in marked.items()}


def revising(records, chance, senders):
    """One label on one of 200 accepted copies, among the rest of the corpus."""
    with Filter(None) as spam_filter:
        spam_filter.run(records[:TAUGHT])
        verdicts = spam_filter.run({"id": r["id"], "text": r["text"]} for r in records[TAUGHT:])
        pairs = zip(records[TAUGHT:], verdicts, strict=True)
        text = chance.choice([r["text"] for r, v in pairs if v.score < -3 and 60 < len(r["text"]) < 200])
        spam_filter.run(
            record(f"copy{n}", edited(text, chance), senders and f"bot{n}", n) for n in range(200)
        )
        begun = time.perf_counter()
        spam_filter.learn(label="spam", id="copy100")
        revisions = spam_filter.revisions().revisions
        seconds = round(time.perf_counter() - begun, 3)
    source = {r["id"] for r in records if r["text"] == text}
    copies = sum(revision.id.startswith("copy") for revision in revisions)
    others = sum(not revision.id.startswith("copy") and revision.id not in source for revision in revisions)
    return {"senders": bool(senders), "copies_revised": copies, "others_revised": others, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    records, chance = read_corpus(arguments.corpus), random.Random(arguments.seed)
    print(json.dumps(marking(records, chance)))
    for senders in (True, None):
        print(json.dumps(revising(records, chance, senders)))


if __name__ == "__main__":
    main()
