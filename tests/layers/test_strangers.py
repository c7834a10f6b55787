"""Whatever strangers report or appeal, no plain verdict turns. All messages are synthetic."""

import random

import pytest

from tests.filters import is_sound, trained
from tests.synthetic import OTHER, labelled

PLAIN = {1000: 4.6, 300: 5, 150: 7}
"""By the number of labels: log-odds just past those at which the manual says that the model is sure."""


def hostile_report(chance, posts, plain):
    """Of a plain message, or of a text that the stranger has made from some to drag their scores along."""
    post, other = chance.choice(plain), chance.choice(posts)
    stranger = f"stranger{chance.randrange(chance.choice([3, 1000]))}"
    source = chance.choice([f"user:{stranger}", stranger, f"user:{post['sender']}", f"user:{post['tenant']}"])
    words = post["text"].split()
    made = chance.choice([words, words[: len(words) // 2], words + other["text"].split()])
    about = chance.choice([{"id": post["id"]}, {"text": " ".join(made), "sender": other["sender"]}])
    said = {"label": OTHER[post["label"]], "weight": chance.choice([1, 1000]), "tenant": post["tenant"]}
    return {**about, **said, "source": source, "report": True}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("autopilot", "known"), [(True, 1000), (False, 1000), (False, 300), (False, 150)])
def test_nothing_plainly_accepted_is_rejected_and_nothing_plainly_rejected_is_restored(
    autopilot, known, seed
):
    chance = random.Random(seed)
    posts = [
        {"id": r["id"], "text": r["text"], "sender": f"author{n}", "tenant": chance.choice([None, "club"])}
        for n, r in enumerate(labelled(300, 10 + seed))
    ]
    with trained(count=known, autopilot=autopilot) as spam_filter:
        verdicts = spam_filter.run(posts)
        pairs = zip(posts, verdicts, strict=True)
        plain = [
            p | {"label": v.label} for p, v in pairs if abs(v.score) > PLAIN[known] and v.action != "review"
        ]
        forbidden = {post["id"]: "reject" if post["label"] == "ham" else "accept" for post in plain}
        assert min(map(list(forbidden.values()).count, ("accept", "reject"))) > 20
        learned = cursor = 0
        for _ in range(4):
            receipts = spam_filter.run(hostile_report(chance, posts, plain) for _ in range(400))
            learned += sum("was learned" in (receipt.reason or "") for receipt in receipts)
            while (page := spam_filter.revisions(cursor)).revisions:
                assert not [r for r in page.revisions if r.action == forbidden.get(r.id)]
                cursor = page.cursor
            for post in plain:
                again = spam_filter.score(post["text"], sender=post["sender"], tenant=post["tenant"])
                assert again.action != forbidden[post["id"]], post
        assert learned > 50
        assert is_sound(spam_filter)
