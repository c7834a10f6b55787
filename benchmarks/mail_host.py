"""A simulated mail host without moderators, set up as docs/mail.md says, on a corpus of raw mails.

Each mail is judged as the milter and then as its recipient's Sieve script would have it judged.
"""

import argparse
import base64
import json
import logging
import random
from collections import Counter, defaultdict
from typing import NamedTuple

from benchmarks.streams import read_corpus
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.ledger.entries import OTHER_FILTER
from streamnb.text.senders import sender_key

MAILBOXES, DELAY, MOVED, FALSE_ALARMS = 300, 30, 0.8, 0.003


class Host(NamedTuple):
    reporters: int = 10
    known: int = 0
    other_filter: float = 0
    """The share of the spam that it finds."""


HOSTS = {
    "empty": Host(),
    "empty, 60 report": Host(reporters=60),
    "1,000 sorted mails": Host(known=1000),
    "beside a filter": Host(other_filter=0.95),
}


def play(mails, host, chance):
    """For each mail after the known ones: its label, whether it was junked, and its list and sender."""
    due, outcomes = defaultdict(list), []
    with Engine(None, Settings(autopilot=True, review_share=0, ham_cost=99)) as engine:

        def answer(*records):
            return engine.answer(engine.parser.items(records))

        answer(*(Record(raw=raw, label=label) for raw, label in mails[: host.known]))
        for n, (raw, label) in enumerate(mails[host.known :]):
            user = chance.randrange(MAILBOXES)
            tenant = f"user{user}@example.org"
            junked = (
                answer(*due.pop(n, []), Record(raw=raw), Record(raw=raw, tenant=tenant))[-1].action
                == "reject"
            )
            if host.other_filter:
                found = chance.random() < (host.other_filter if label == "spam" else FALSE_ALARMS)
                answer(
                    Record(
                        raw=raw,
                        label="spam" if found else "ham",
                        source=OTHER_FILTER,
                        auto=True,
                        tenant=tenant,
                    )
                )
            if user < host.reporters and junked != (label == "spam") and chance.random() < MOVED:
                due[n + DELAY].append(Record(raw=raw, label=label, source=tenant, tenant=tenant, report=True))
            document = engine.parser.message(Record(raw=raw)).document
            outcomes.append(
                (label, junked, {document.mailing_list, sender_key(document.sender)} - {"", None})
            )
    return outcomes


def longest_loss(outcomes):
    """The most good mails of one list or sender that were junked in a row."""
    runs, longest = Counter(), 0
    for label, junked, names in outcomes:
        for name in names if label == "ham" else ():
            runs[name] = runs[name] + 1 if junked else 0
            longest = max(longest, runs[name])
    return longest


def junked_share(outcomes, wanted):
    junked = [junked for label, junked, _ in outcomes if label == wanted]
    return round(100 * sum(junked) / len(junked), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--host", action="append", choices=HOSTS, help="Only this one. Repeatable.")
    parser.add_argument("--in-order", action="store_true", help="Do not shuffle the corpus.")
    parser.add_argument("--seeds", type=int, default=4)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    mails = [
        (base64.b64decode(record["raw_b64"]), record["label"]) for record in read_corpus(arguments.corpus)
    ]
    for name in arguments.host or HOSTS:
        runs = []
        for chance in map(random.Random, range(arguments.seeds)):
            runs.append(
                play(mails if arguments.in_order else chance.sample(mails, len(mails)), HOSTS[name], chance)
            )
        figures = {
            "late_spam_caught%": junked_share([one for run in runs for one in run[len(run) // 2 :]], "spam"),
            "ham_lost%": junked_share([one for run in runs for one in run], "ham"),
            "longest_loss": [longest_loss(run) for run in runs],
        }
        print(json.dumps({"host": name, **figures}), flush=True)


if __name__ == "__main__":
    main()
