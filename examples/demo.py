"""Watch a filter learn: `make run`.

A synthetic stream goes through an empty filter. Each message is scored, and then its label is given.
Halfway a new kind of spam appears. At the end a vandal teaches wrong labels, and is revoked.
"""

import random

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
NEW_SPAM = [
    "Hi, it's {who}. I lost my {thing}, can you wire me 300 {when}?",
    "Your {bank} account is on hold. Confirm your details {when}",
]

chance = random.Random(4)
console = Console(highlight=False, markup=False)


def message(spam_templates):
    label = "spam" if chance.random() < 0.4 else "ham"
    template = chance.choice(spam_templates if label == "spam" else HAM)
    return template.format(**{name: chance.choice(ways.split("|")) for name, ways in SLOTS.items()}), label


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
    console.print(f"  {right}/40 right")


def stream(spam_filter, spam_templates):
    for _ in range(40):
        text, label = message(spam_templates)
        yield spam_filter.score(text), label
        spam_filter.learn(text, label, source="moderator")


def main():
    with Filter(None) as spam_filter:
        console.print(
            "Each synthetic message is scored, then learned:  . right   ? review   X wrong", style="bold"
        )
        for n in range(6):
            if n == 3:
                console.print("A new kind of spam appears:", style="bold")
            show(f"messages {40 * n + 1}-{40 * n + 40}", stream(spam_filter, SPAM if n < 3 else NEW_SPAM))

        test = [message(SPAM + NEW_SPAM) for _ in range(40)]
        console.print("A vandal teaches 150 wrong labels, and is revoked:", style="bold")
        show("before", [(spam_filter.score(text), label) for text, label in test])
        digest = spam_filter.status().digest
        for text, label in (message(SPAM + NEW_SPAM) for _ in range(150)):
            spam_filter.learn(text, "ham" if label == "spam" else "spam", source="vandal")
        show("poisoned", [(spam_filter.score(text), label) for text, label in test])
        spam_filter.revoke("vandal")
        show("revoked", [(spam_filter.score(text), label) for text, label in test])
        console.print(f"  The tables are as they were, to the bit: {spam_filter.status().digest == digest}")

        text = "WINNER! Claim your free voucher tonight at win.example/go"
        verdict = spam_filter.score(text, explain=True)
        console.print(f"Why {text!r} gets {verdict.action}:", style="bold")
        for clue in verdict.clues[:4]:
            console.print(f"  {clue.contribution:+5.1f}  {clue.text}")


if __name__ == "__main__":
    main()
