"""Watch a filter learn: `make run`.

A synthetic stream goes through an empty filter on autopilot. A moderator labels what it sends to review, and
users report some of its mistakes. Then come a vandal who is revoked, and a wave of copies.
"""

import random
from collections import Counter
from itertools import count

from rich.console import Console

from streamnb import Filter

SLOTS = {
    "who": "Sam|Priya|Tom|Mei|Olu|Ana|mum|the team",
    "when": "today|tonight|tomorrow|at 6|on Friday|this weekend|after lunch",
    "thing": "report|tickets|parcel|invoice|slides|keys|voucher|phone",
    "prize": "a free phone|£900 cash|a £250 voucher|a holiday for two|2 tickets",
    "link": "bit.example/x7|win.example/go|claim-now.example|promo.example/vip",
    "bank": "bank|card|parcel|tax|mail",
}
HAM = [
    "Are you free {when}? {who} wants to meet",
    "I left the {thing} with {who}, pick it up {when}",
    "Sorry, running late. Call you {when}",
    "Can you send {who} the {thing} {when}?",
    "We won the quiz! Drinks {when} with {who}",
    "Your {thing} came, I signed for it. See you {when}",
    "Did you check the {bank} account? {who} asked",
]
SPAM = [
    "WINNER! You have won {prize}. Claim {when} at {link}",
    "Free entry: text WIN to 80085 for {prize}",
    "{who}, last chance for {prize}! Ends {when}: {link}",
    "You are selected for {prize}. Call 0900 555 0142 {when}",
]
WAVE = (
    "Hi {who}, I lost my phone and this is my new number, can you send me 300 {when}? I left the keys at home"
)

chance, numbers = random.Random(4), count()
console = Console(highlight=False, markup=False)


def filled(template):
    return template.format(**{name: chance.choice(ways.split("|")) for name, ways in SLOTS.items()})


def message():
    label = "spam" if chance.random() < 0.3 else "ham"
    return filled(chance.choice(SPAM if label == "spam" else HAM)), label


def show(title, verdicts_and_labels):
    """One mark for each message: judged rightly, sent to review, or judged wrongly."""
    console.print(f"  {title:<18}", end="")
    right = 0
    for verdict, label in verdicts_and_labels:
        good = verdict.action == ("reject" if label == "spam" else "accept")
        mark, style = (
            (".", "green") if good else ("?", "yellow") if verdict.action == "review" else ("X", "bold red")
        )
        console.print(mark, style=style, end="")
        right += good
    console.print(f"  {right}/50 right")


def service(spam_filter, labels):
    """Fifty messages. The only labels are a moderator's on reviews, and reports of some mistakes."""
    for _ in range(50):
        (text, label), id = message(), f"m{next(numbers)}"
        verdict = spam_filter.score(text, id=id)
        yield verdict, label
        if verdict.action == "review":
            labels["moderator"] += 1
            spam_filter.learn(label=label, id=id, source="moderator")
        elif (verdict.action == "reject") != (label == "spam") and chance.random() < 1 / 3:
            labels["reports"] += 1
            spam_filter.learn(label=label, id=id, source=f"user:{id}", report=True)


def day_one(spam_filter):
    console.print("It starts empty, on synthetic messages:  . right   ? review   X wrong", style="bold")
    labels = Counter()
    for n in range(6):
        show(f"messages {50 * n + 1}-{50 * n + 50}", service(spam_filter, labels))
    console.print(
        f"  That took {labels['reports']} reports and {labels['moderator']} labels from a moderator."
    )


def wave(spam_filter):
    console.print("200 accounts post a new scam, each in its own words:", style="bold")
    verdicts = [spam_filter.score(filled(WAVE), id=f"copy{n}", sender=f"bot{n}") for n in range(200)]
    held = sum(verdict.action == "review" for verdict in verdicts)
    console.print(f"  With no label, {held} are held as one wave, and the first ones are called back.")
    cursor = spam_filter.revisions().cursor
    spam_filter.learn(label="spam", id="copy99", source="moderator")
    pulled = sum(revision.action == "reject" for revision in spam_filter.revisions(cursor).revisions)
    console.print(f"  A moderator labels one: {pulled} revisions tell the service to pull every copy.")


def vandal(spam_filter):
    console.print("A vandal teaches 150 wrong labels, and is revoked:", style="bold")
    test, digest = [message() for _ in range(50)], spam_filter.status().digest
    for text, label in (message() for _ in range(150)):
        spam_filter.learn(text, "ham" if label == "spam" else "spam", source="vandal")
    show("poisoned", [(spam_filter.score(text), label) for text, label in test])
    spam_filter.revoke("vandal")
    exact = spam_filter.status().digest == digest
    show("revoked", [(spam_filter.score(text), label) for text, label in test])
    console.print(f"  The tables went back to what they were, to the bit: {exact}")


def main():
    with Filter(None, autopilot=True) as spam_filter:
        day_one(spam_filter)
        vandal(spam_filter)
        wave(spam_filter)
        text = "WINNER! Claim your free voucher tonight at win.example/go"
        verdict = spam_filter.score(text, explain=True)
        console.print(f"Why {text!r} gets {verdict.action}:", style="bold")
        for clue in verdict.clues[:4]:
            console.print(f"  {clue.contribution:+5.1f}  {clue.text}")


if __name__ == "__main__":
    main()
