"""Synthetic short messages. Spam and ham draw on vocabularies that overlap, so some are hard to tell."""

import random

_COMMON = """
    the a to you your for and is in on now at we it this have will can please today with be from our get just
    call time new here week day only all out about more send next back
""".split()
_TOPICS = {
    "spam": """
        win prize cash claim free offer urgent winner bonus voucher discount loan casino guaranteed click
        reward jackpot cheap pills deal credit selected exclusive crypto profit unsubscribe ringtone lottery
    """.split(),
    "ham": """
        lunch meeting report tomorrow home dinner thanks sorry train late mum office project weekend coffee
        notes doctor school movie kitchen garden review agenda birthday football library ticket parcel
    """.split(),
}
OTHER = {"spam": "ham", "ham": "spam"}


def text(chance, label, words=None):
    def word():
        draw = chance.random()
        if draw < 0.1:  # a name: most are seen once, as in real text
            return "".join(chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(3))
        return chance.choice(_COMMON if draw < 0.55 else _TOPICS[label if draw < 0.96 else OTHER[label]])

    return " ".join(word() for _ in range(words or chance.randint(8, 24)))


def labelled(count, seed=0, spam_share=0.4, prefix="m", **fields):
    """Records with an id, a text and a label."""
    chance = random.Random(seed)
    labels = ["spam" if chance.random() < spam_share else "ham" for _ in range(count)]
    return [
        {"id": f"{prefix}{n}", "text": text(chance, label), "label": label, **fields}
        for n, label in enumerate(labels)
    ]


def unlabelled(records):
    return [{"id": record["id"], "text": record["text"]} for record in records]
