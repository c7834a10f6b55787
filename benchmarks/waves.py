"""Waves in a real chat that has no labels, and the revisions that one label brings.

CHAT has real senders. The adverts are spams of CORPUS, half of them cut to four words. Each is posted 100
times within five minutes, from as many new accounts. Each copy of a long one is edited up to three times.
"""

import argparse
import json
import random
import time
from datetime import UTC, datetime, timedelta

from benchmarks.streams import read_corpus
from streamnb import Filter

WAVES, COPIES, TAUGHT = 40, 100, 500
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


def held(chat):
    """The ids that an autopilot holds as a wave, at once or by a revision."""
    found, cursor = set(), 0
    with Filter(None, autopilot=True) as spam_filter:
        for start in range(0, len(chat), 1000):
            answers = spam_filter.run(chat[start : start + 1000])
            while (page := spam_filter.revisions(cursor)).revisions:
                answers, cursor = answers + page.revisions, page.cursor
            found.update(answer.id for answer in answers if answer.decided_by == "wave")
    return found


def marking(lines, records, chance, seconds):
    """The chat's lines come so many seconds apart."""
    chat = [record(f"line{n}", r["text"], r["sender"], n * seconds) for n, r in enumerate(lines)]
    alone = held(chat)
    spams = [r["text"] for r in records if r["label"] == "spam" and len(r["text"].split()) > 8]
    for wave, text in enumerate(chance.sample(spams, WAVES)):
        begins, kind = chance.uniform(0, len(lines) * seconds), "short" if wave % 2 else "long"
        for n in range(COPIES):
            copy = " ".join(text.split()[:4]) if kind == "short" else edited(text, chance)
            chat.append(record(f"{kind}{wave}-{n}", copy, f"bot{wave}-{n}", begins + chance.uniform(0, 300)))
    mixed = held(sorted(chat, key=lambda message: message["time"]))
    totals = {"line": len(lines), "short": WAVES * COPIES / 2, "long": WAVES * COPIES / 2}
    shares = {kind: sum(id.startswith(kind) for id in mixed) / total for kind, total in totals.items()}
    return {
        f"{kind}_held%": round(100 * share, 3)
        for kind, share in {"alone": len(alone) / len(lines), **shares}.items()
    }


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
    parser.add_argument("chat")
    parser.add_argument("corpus")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    records, chance = read_corpus(arguments.corpus), random.Random(arguments.seed)
    for seconds in (10, 1, 0.1):
        figures = marking(read_corpus(arguments.chat), records, chance, seconds)
        print(json.dumps({"seconds_apart": seconds, **figures}))
    for senders in (True, None):
        print(json.dumps(revising(records, chance, senders)))


if __name__ == "__main__":
    main()
