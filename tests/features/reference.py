"""Features in plain Python, to check the kernels against. It starts from folded text."""

import re
from itertools import groupby, pairwise

from streamnb.features import kinds
from streamnb.features.extraction import column_texts
from streamnb.features.folding import folded
from streamnb.text import characters as c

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


def runs(entries, flags):
    return "".join("x" if entry & flags else " " for entry in entries).split()


def traits(entries, field, has_link):
    opening, n = entries[:300], min(scale(len(entries)), 20)
    digits, capitals, marks, symbols = (
        sum(bool(entry & flag) for entry in opening) for flag in (c.DIGIT, c.UPPER, c.PUNCTUATION, c.SYMBOL)
    )
    numbers, spelled = runs(opening, c.DIGIT), runs(opening, c.WORD)
    mixes = sum(bool((a | b) & c.DIGIT and (a | b) & c.LATIN) for a, b in pairwise(opening))
    values = [n, (n + 1) // 2, n // 2, (n + 2) // 4, n // 4]
    values += map(scale, (digits, capitals, marks, symbols, len(numbers)))
    values += [min(16, max(map(len, numbers), default=0)), scale(max(map(len, spelled), default=0))]
    values += [scale(mixes), len(opening) // (len(spelled) + 1)]
    values += [10 * capitals // len(opening), 25 * marks // len(opening)]
    digits, capitals = scale(digits) // 3, scale(capitals) // 3
    crossed = [(n, has_link), (n, digits), (n, capitals), (digits, capitals), (digits, has_link)]
    values += [a << 8 | b for a, b in [*crossed, (shape(entries[-1]), n)]]
    values.append(bool(runs(entries, c.DISGUISED | c.STYLED | c.RESPELLED)))
    for i, value in enumerate(values):
        yield feature(roll(64 * field + i << 32, value), kinds.TRAIT)
    for trick in (c.DISGUISED, c.STYLED, c.RESPELLED, c.INVISIBLE, c.ACCENTED):
        for length in (0, 1 + rough_length(entries)) if runs(entries, trick) else ():
            yield feature(roll(trick, length << 8 | field), kinds.TRAIT)


def rough_length(entries):
    return (len(entries) >= 40) + (len(entries) >= 100)


def domains(host):
    labels = host.split(".")
    for i in reversed(range(len(labels) - (not labels[-1]))):
        yield feature(rolled(1 << 29, map(ord, reversed(".".join(labels[i:])))), kinds.HOST)


def unspaced_grams(entries, short):
    for end in range(1, len(entries) + 1):
        for size in (size for size in (2, 3, 6) if size <= end):
            run = entries[end - size : end]
            letters = sum(0xE00 <= code < 0x10A0 or 0x1780 <= code < 0x1800 for code in codes(run))
            ideographs, early = sum(bool(entry & c.IDEOGRAPH) for entry in run), short and end <= 200
            if {2: early and ideographs == 1, 3: early and letters + ideographs, 6: letters == 6}[size]:
                yield feature(rolled(1 << 27, codes(run)), kinds.GRAMS)


def edges(entries, own_words):
    text = codes(entries)
    for size in range(1, min(4, len(text)) + 1):
        yield feature(rolled(1 << 30, text[:size]), kinds.EDGE)
        yield feature(rolled(1 << 31, text[::-1][:size]), kinds.EDGE)
    for seed, ordered in ((1 << 25, entries), (1 << 26, entries[::-1])):
        shapes = [one for one, _ in groupby(map(shape, ordered[:40]))][:4]
        yield from (feature(rolled(seed, shapes[: i + 1]), kinds.EDGE) for i in range(len(shapes)))
    single = own_words[:1] + own_words[1::2]
    for first, last in zip(single[:3], single[::-1], strict=False):
        yield feature(roll(1 << 40, first), kinds.EDGE)
        yield feature(roll(2 << 40, last), kinds.EDGE)


def untrusted(entries):
    text = "".join(map(chr, codes(entries)))
    hosts = domains(text[3:]) if text.startswith(":") else ()
    found = [*words(entries, kinds.WORD), *grams(codes(entries), 4, kinds.GRAM4), *hosts]
    return [one >> 4 << 4 | kinds.UNTRUSTED for one in found]


def listed(entries, name):
    for count, token in enumerate(re.finditer("[^ ]+", "".join(map(chr, codes(entries))))):
        if name == "untrusted":
            yield from (count << 4 | kinds.UNTRUSTED, *untrusted(entries[slice(*token.span())]))
        else:
            yield from domains(token[0])


def prose(entries, field, own_words, has_link, short_grams):
    text = codes(entries)
    yield from grams(text[:400], 4, kinds.GRAM4)
    for size in (3, 2) if short_grams else ():
        yield from grams(text[:200], size, kinds.GRAMS)
    yield from unspaced_grams(entries[:400], not short_grams)
    yield from grams(list(map(shape, entries[:300])), 4, kinds.SHAPE)
    yield from grams(list(map(shape, entries[:200])), 2, kinds.SHAPE)
    yield from edges(entries, own_words)
    for entry in entries[:300]:
        if entry & (c.PUNCTUATION | c.SYMBOL):
            yield feature(roll(3 + rough_length(entries) << 40, entry & c.CODE), kinds.TRAIT)
    yield from traits(entries, field, has_link)


def field_features(entries, name, has_link, short_grams):
    if name in ("links", "untrusted"):
        return listed(entries, name)
    kind = {"text": kinds.WORD, "subject": kinds.SUBJECT, "sender": kinds.SENDER, "headers": kinds.HEADER}
    kind |= {"markup": kinds.MARKUP, "attachments": kinds.ATTACHMENT, "hidden": kinds.HIDDEN}
    own = list(words(entries[: {"hidden": 200, "markup": 600}.get(name)], kind.get(name, kinds.COLUMN)))
    if name == "sender":
        return own + untrusted(entries)
    if name not in ("text", "subject"):
        return own
    as_text = words(entries, kinds.WORD) if name == "subject" else ()
    return [*own, *as_text, *prose(entries, kinds.COLUMNS.index(name), own, has_link, short_grams)]


def features(document, short_grams=False):
    found, texts = [], dict(zip(kinds.COLUMNS, column_texts(document), strict=True))
    for column, text in texts.items():
        name = {"quoted": "text", "quoted links": "links"}.get(column, column)
        if entries := folded(text, name in ("text", "subject", "sender"))[0].tolist():
            found += field_features(entries, name, bool(texts["links"]), short_grams)
    return list(dict.fromkeys(found))
