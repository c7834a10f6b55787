"""Give random text to the link finder, the reader of markup and the sender parser.

`python -m tests.text.fuzz ROUNDS [SEED]` runs longer than the test does. It then repeats short pieces to
two lengths, and prints the most that the time for each character grows: linear time gives about 1.
"""

import random
import sys
import time

from streamnb.data.document import LINE_CHARS, Document
from streamnb.jit.decorators import laid_out
from streamnb.text import links
from streamnb.text.markup import clues_in, unmarked
from streamnb.text.prose import links_of
from streamnb.text.senders import address_in, display_name, sender_key, shortened

PIECES = [
    *"a1.-_/:@?#&=%,;\\\"'()[]<>{}|*~` \n。，．字яéａᴘ🇺🎁\u200b\u0301\uffff\x00",
    *("http://", "https://", "://", "www.", "a.example", ".com", "xn--", "192.0.2.1", "(dot)", "mailto:"),
    *("?q=http%3A//c.example/", "aHR0cHM6Ly9kLmV4YW1wbGUv", "ann@a.example", "<b>", "</b>", "<a b='", "<!--"),
    *("[quote]", "[/quote]", "[url=", "](", "\n> ", "\n>>> ", "&#46;", "&gt;", "<@12>", ":ok:", "u/"),
]
READERS = {
    "links": lambda text: links_of(Document(text)),
    "sender": lambda text: (sender_key(text), display_name(text), shortened(text)),
}


def text(chance):
    """From a few pieces, so that they meet often."""
    some = [*chance.sample(PIECES, chance.randint(1, 8)), chr(chance.randrange(0xE000, 0x110000))]
    return "".join(chance.choices(some, k=chance.choice([1, 2, 3, 5, 10, 30])))


def check(text):
    for link in links_of(Document(text)):
        assert link.host.isascii() and link.host == link.host.lower() and link.path[:1] in ("", "/")
        assert not any(map(str.isspace, link.host + link.path))
    plain = unmarked(text, dict(clues_in(*laid_out([text]))).get(0, 0))
    assert len(plain.own) == len(text) >= len(plain.quoted)
    key = sender_key(text)
    assert key is None or sender_key(key) == key
    assert len(shortened(text * 20)) <= LINE_CHARS
    assert not address_in(text) or "@" in key


def fuzz(rounds, seed=0):
    chance = random.Random(seed)
    for made in (text(chance) for _ in range(rounds)):
        try:
            check(made)
        except Exception as error:
            error.add_note(f"the text was {made!a}")
            raise


def seconds_for_each_character(read, text):
    times = []
    for _ in range(3):
        links._cached_link.cache_clear()
        start = time.process_time()
        read(text)
        times.append(time.process_time() - start)
    return min(times) / len(text)


def report_growth(shapes, seed):
    chance = random.Random(seed)
    starts = ["".join(chance.choices(PIECES, k=chance.randrange(4))) for _ in range(shapes)]
    units = ["".join(chance.choices(PIECES, k=chance.randint(1, 3))) for _ in range(shapes)]
    for name, read in READERS.items():
        found = []
        for start, unit in zip(starts, units, strict=True):
            texts = (f"{start}{(unit * size)[:size]} a@a.example" for size in (500, 7900))
            short, long = (seconds_for_each_character(read, text) for text in texts)
            found.append((long / short, long, start, unit))
        growth, _, start, unit = max(found)
        slowest = max(long for _, long, _, _ in found) * 1e6
        print(f"{name}: grows {growth:.1f} times ({start!a}, {unit!a}); {slowest:.1f} µs a character at most")


if __name__ == "__main__":
    rounds, seed = map(int, [*sys.argv[1:], 0][:2])
    fuzz(rounds, seed)
    report_growth(rounds // 50, seed)
