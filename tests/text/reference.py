"""Features in plain Python, to check the kernels against. It starts from folded text."""

import re

from streamnb.text import characters as c
from streamnb.text import kinds
from streamnb.text.features import field_texts
from streamnb.text.folding import DISGUISED, Folded

MIX = 0x9E3779B97F4A7C15


def roll(state, value):
    product = (state ^ value) * MIX % 2**64
    return product - 2**64 * (product >= 2**63)


def rolled(state, codes):
    for code in codes:
        state = roll(state, code)
    return state


def feature(state, kind):
    return roll(state >> 29, state ^ kind << 40) % 2**64 >> 36 << 4 | kind


def words(entries, kind):
    classes = "".join("w" if e & c.WORD else "1" if e & (c.IDEOGRAPH | c.SYMBOL) else " " for e in entries)
    hashes = [rolled(0, codes(entries[m.start() : m.end()])) for m in re.finditer("w+|1", classes)]
    for i, word in enumerate(hashes):
        yield feature(word, kind)
        if i:
            yield feature(roll(hashes[i - 1] >> 7, word), kinds.PAIR if kind == kinds.WORD else kind)


def codes(entries):
    return [entry & c.CODE for entry in entries]


def grams(text, size, kind):
    for i in range(len(text) - size + 1):
        four = text[i], text[i + 1], text[i + min(2, size - 1)], text[i + size - 1]
        total = sum(
            a * b for a, b in zip(four, (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F), strict=True)
        )
        mixed = (total + (16 * size + kind) * 0x3C6EF372) % 2**32
        yield (mixed ^ mixed >> 15) * 0x85EBCA77 % 2**32 >> 4 << 4 | kind


def shape(entry):
    if entry & c.WORD:
        return ord("0" if entry & c.DIGIT else "A" if entry & c.UPPER else "a")
    return ord("字") if entry & c.IDEOGRAPH else entry & c.CODE


def scale(count, limit=0):
    return 0 if count <= limit else 1 + scale(count, limit + limit // 2 + 1)


def traits(entries, field):
    def count(flags, among=entries[:300]):
        return sum(bool(entry & flags) for entry in among)

    numbers = "".join("0" if entry & c.DIGIT else " " for entry in entries[:300]).split()
    n = scale(len(entries))
    values = [n, (n + 1) // 2, n // 2, (n + 2) // 4, n // 4]
    values += [scale(count(flags)) for flags in (c.DIGIT, c.UPPER, c.PUNCTUATION | c.SYMBOL)]
    values.append(min(16, max(map(len, numbers), default=0)))
    values.append(bool(count(DISGUISED | c.STYLED, entries)) + 2 * bool(count(c.INVISIBLE, entries)))
    return [feature(roll(16 * field + i << 32, value), kinds.TRAIT) for i, value in enumerate(values)]


def hosts(text, bare):
    for match in re.finditer(r"\S+" if bare else r"(?:://|www\.)([\w.@:-]*)", text):
        labels = match[0 if bare else 1].rpartition("@")[2].partition(":")[0].rstrip(".-_").split(".")
        for i in reversed(range(len(labels))):
            yield feature(rolled(1 << 29, map(ord, reversed(".".join(labels[i:])))), kinds.HOST)


def field_features(entries, field, short_grams):
    name, text = kinds.FIELDS[field], codes(entries)
    kind = {"text": kinds.WORD, "subject": kinds.SUBJECT, "sender": kinds.SENDER, "headers": kinds.HEADER}
    kind |= {
        "markup": kinds.MARKUP,
        "attachments": kinds.ATTACHMENT,
        "hidden": kinds.HIDDEN,
        "features": kinds.COLUMN,
    }
    if name != "links":
        yield from words(entries[:200] if name == "hidden" else entries, kind[name])
    if name == "subject":
        yield from words(entries, kinds.WORD)
    if name in ("text", "subject"):
        yield from grams(text[:1000], 4, kinds.GRAM4)
        if short_grams:
            yield from grams(text[:200], 3, kinds.GRAM3)
            yield from grams(text[:200], 2, kinds.GRAM2)
        yield from grams(list(map(shape, entries[:300])), 4, kinds.SHAPE)
        yield from grams(list(map(shape, entries[:200])), 2, kinds.SHAPE)
        for size in range(1, min(4, len(text)) + 1):
            yield feature(rolled(1 << 30, text[:size]), kinds.EDGE)
            yield feature(rolled(1 << 31, text[::-1][:size]), kinds.EDGE)
        yield from traits(entries, field)
    if name in ("text", "subject", "links"):
        yield from hosts("".join(map(chr, text)), name == "links")


def features(document, short_grams=False):
    found = []
    for field, text in enumerate(field_texts(document)):
        folded = Folded([text])
        if entries := folded.chars[: folded.bounds[1]].tolist():
            found += field_features(entries, field, short_grams)
    return list(dict.fromkeys(found))
