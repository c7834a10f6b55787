"""Spam that borrows good text, a good form or a good host neither gains by it nor harms its owner."""

import random
from collections import Counter

import pytest

from streamnb import Filter
from tests import synthetic

TRAINING = synthetic.labelled(1500)


def texts(label, count, words=None, seed=7):
    chance = random.Random(seed)
    return [synthetic.text(chance, label, words) for _ in range(count)]


def actions(spam_filter, messages):
    return Counter(spam_filter.score(message).action for message in messages)


def teach(spam_filter, label, messages):
    for n, message in enumerate(messages):
        spam_filter.learn(message, label, id=f"{label}-{n}", source="ban")


@pytest.fixture
def taught():
    with Filter(None, memory=8) as spam_filter:
        spam_filter.run(TRAINING)
        yield spam_filter


def test_learning_spam_that_is_padded_with_good_words_leaves_ham_accepted(spam_filter):
    """A salad needs a larger vocabulary than the other synthetic texts have."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("abdeiklmnorstu", k=5)) for _ in range(1500)]

    def good(count, words):
        return [" ".join(chance.choices(vocabulary, k=words)) for _ in range(count)]

    known = [{"text": text, "label": "ham"} for text in good(600, 12)]
    known += [{"text": text, "label": "spam"} for text in texts("spam", 150, seed=1)]
    spam_filter.run(chance.sample(known, len(known)))
    ham = good(200, 12)
    before = actions(spam_filter, ham)["accept"]
    teach(spam_filter, "spam", map(" ".join, zip(texts("spam", 100), good(100, 500), strict=True)))
    assert actions(spam_filter, ham)["accept"] >= 0.95 * before > 150


def test_calling_reposts_of_known_ham_spam_leaves_other_ham_accepted(taught):
    ham = texts("ham", 200)
    before = actions(taught, ham)["accept"]
    teach(taught, "spam", [record["text"] for record in TRAINING if record["label"] == "ham"][:30])
    after = actions(taught, ham)
    assert after["accept"] >= 0.9 * before > 150
    assert not after["reject"]


def test_a_contact_form_is_not_blamed_for_the_spam_that_it_carried(taught):
    def form(text):
        head = "From: Website <forms@example.org>\nSubject: Enquiry via website\nX-Mailer: Formbot\n\n"
        return f"{head}Somebody wrote:\n{text}\n-- \nSubmitted through Formbot\n".encode()

    teach(taught, "spam", map(form, texts("spam", 10, 40)))
    enquiries = actions(taught, map(form, texts("ham", 100, 40)))
    assert enquiries["accept"] > 80
    assert not enquiries["reject"]
    clues = taught.score(form(texts("ham", 1, 40)[0]), explain=True).clues
    assert not [clue for clue in clues if "sender's earlier" in clue.text]
    assert actions(taught, map(form, texts("spam", 100, 40, 1)))["accept"] < 3


def test_spam_above_a_long_good_thread_is_not_accepted(taught):
    pairs = zip(texts("spam", 50, 30), texts("ham", 50, 900), strict=True)
    assert actions(taught, [spam + "\n" * 80 + thread for spam, thread in pairs])["accept"] <= 1


def test_a_name_can_accuse_but_not_vouch(taught):
    advert, kind = "win cash prize claim free bonus now", "mum thanks for lunch see you at home"
    assert taught.score("ok thanks", sender=advert).action != taught.score("ok thanks").action == "accept"
    assert taught.score(advert, sender=kind).action == taught.score(advert).action == "reject"


@pytest.mark.parametrize(
    "link",
    ["https://docs.example@prizehub.example/x", "https://docs.example/url?q=https%3A%2F%2Fprizehub.example"],
)
def test_a_disguised_link_to_a_host_of_spam_is_not_accepted(taught, link):
    for label, host, seed in (("ham", "docs", 1), ("spam", "prizehub", 2)):
        teach(
            taught,
            label,
            [f"{t} https://{host}.example/{n}" for n, t in enumerate(texts("ham", 20, 6, seed))],
        )
    comments = texts("ham", 50, 6)
    assert actions(taught, [f"{text} https://docs.example/x" for text in comments])["accept"] > 25
    assert actions(taught, [f"{text} {link}" for text in comments])["accept"] < 5
