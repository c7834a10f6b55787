"""Synthetic waves."""

import random
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 1, tzinfo=UTC)
ADVERT = (
    "thanks for the weekend movie notes, see you at home for coffee and football with mum at view-up.example"
)


def copies(count, text=ADVERT, prefix="copy", seconds=1, start=START, **fields):
    """Each from another sender, with a word of its own in a place of its own."""
    chance, records = random.Random(count), []
    for n in range(count):
        words = text.split()
        words.insert(chance.randrange(len(words) + 1), f"{chance.getrandbits(20):x}")
        time = (start + timedelta(seconds=n * seconds)).isoformat()
        record = {"id": f"{prefix}{n}", "text": " ".join(words), "sender": f"{prefix}-bot{n}", "time": time}
        records.append(record | fields)
    return records


def earn_tenure(spam_filter, senders):
    """Each posts three messages that a filter with autopilot, or one that is trained, accepts."""
    for day in (3, 2, 1):
        for n, sender in enumerate(senders):
            time, text = (
                START - timedelta(days=day, hours=n),
                f"thanks, see you at home for dinner, mum {day}",
            )
            assert spam_filter.score(text, sender=sender, time=time).action == "accept"


def moves(revisions):
    return {revision.id: (revision.was, revision.action) for revision in revisions}
