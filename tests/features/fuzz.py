"""Fold and hash random texts, and check what must always hold.

`python -m tests.features.fuzz ROUNDS [SEED]` runs longer than the test does. The kernels check their
bounds, so an access outside an array shows as an `IndexError`.
"""

import random
import sys

from streamnb.data.document import Document
from streamnb.features.extraction import column_texts, extract, locate
from streamnb.features.words import placed_words
from tests.features import reference

PIECES = [
    *"aiIw130 \n.-/:@$!|=_éßﬃ免яр🎉£กש\u200b\u0301\ud800\x00",
    *map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]),
    *("w i n ", "f.r.e.e", "a - b - c - d", "fr33 ", "m0ney ", "สวัสดี", "Ab3d" * 13, "[SPAM] "),
    *(
        "**",
        "<b>",
        "</b>",
        "<a title='x y'>",
        "[quote]",
        "[/quote]",
        "\n> ",
        "&#46;",
        "@ann",
        ":ok:",
        "<@12>",
    ),
    *(
        "://",
        "www.",
        "http://a.example/",
        "u@b.example",
        "?q=http%3A//c.example/",
        "aHR0cHM6Ly9kLmV4YW1wbGUv",
    ),
]


def text(chance):
    """From a few pieces, so that they meet often, and sometimes repeated up to a document's limits."""
    some = [*chance.sample(PIECES, chance.randint(1, 10)), chr(chance.randrange(0x110000))]
    made = "".join(chance.choices(some, k=chance.choice([0, 1, 2, 3, 5, 10, 30])))
    return (made * 500)[:3000] if chance.random() < 0.01 else made


def check(documents, short_grams):
    features, bounds, *_ = extract(documents, short_grams=short_grams)
    for i, document in enumerate(documents):
        found, fields, starts, ends = locate(document, short_grams=short_grams)
        assert found.tolist() == features[bounds[i] : bounds[i + 1]].tolist()
        assert found.tolist() == reference.features(document, short_grams)
        lengths = list(map(len, column_texts(document)))
        assert all(0 <= s <= e <= lengths[field] for field, s, e in zip(fields, starts, ends, strict=True))
        assert all(0 <= s < e <= len(document.text) for _, s, e in placed_words(document.text))


def fuzz(rounds, seed=0):
    chance = random.Random(seed)
    for _ in range(rounds):
        documents = [
            Document(*(text(chance) for _ in range(chance.choice([1, 1, 3, 8]))))
            for _ in range(chance.randint(1, 2))
        ]
        try:
            check(documents, chance.random() < 0.3)
        except Exception as error:
            error.add_note(f"the documents were {documents!a}")
            raise


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
