"""Turn documents into hashed features.

A feature is a 32-bit number: a hash in the high 28 bits and its kind in the low 4. Each counts once in
a document, and they come in the order in which they first appear.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.text import characters as c
from streamnb.text.compiled import kernel, step
from streamnb.text.document import Document, FeatureValue, clip
from streamnb.text.folding import DISGUISED, Folded, Ints

FEATURE_VERSION = 1
"""Rises with any change to features or to how a model learns them; older files are then rebuilt."""

Features = NDArray[np.uint32]

KIND = 15
WORD, PAIR, GRAM2, GRAM3, GRAM4, SHAPE, TRAIT, HOST = range(8)
SUBJECT, SENDER, HEADER, MARKUP, ATTACHMENT, HIDDEN, COLUMN, EDGE = range(8, 16)

FIELDS = ("text", "subject", "sender", "headers", "markup", "attachments", "hidden", "features", "links")
_TEXT, _SUBJECT, _FEATURES, _LINKS, _FIELD_COUNT = 0, 1, 7, 8, len(FIELDS)

# How many characters, from the start, give each kind of feature. Short n-grams and shapes matter in
# short messages, where words are few; in long ones they would only cost time.
_GRAM4_CHARS = 1500
_SHORT_GRAM_CHARS = 200
_SHAPE_CHARS = 300
# Enough to know a trick by, and too little for hidden padding to dilute the rest.
_HIDDEN_CHARS = 200

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio
_PLACE_BITS = 20
_LONGEST_SPAN = (1 << 8) - 1


def extract(documents: Sequence[Document]) -> tuple[Features, Ints]:
    """The features of all documents end to end; those of the i-th lie between bounds i and i + 1."""
    folded = Folded([text for document in documents for text in field_texts(document)])
    return _extract_all(folded.chars, folded.bounds)


def locate(document: Document) -> tuple[Features, Ints, Ints, Ints]:
    """A document's features, and for each its index in `FIELDS` and its start and end in that field.

    A feature of the whole message, such as its length, has an empty span.
    """
    folded = Folded(field_texts(document))
    found = _found(folded.chars, folded.bounds)
    field, length, first = (
        found >> 28 & 15,
        found >> _PLACE_BITS & _LONGEST_SPAN,
        found & (1 << _PLACE_BITS) - 1,
    )
    first += folded.bounds[field]
    start, end = np.zeros_like(found), np.zeros_like(found)
    placed = length > 0
    start[placed] = folded.places[first[placed]]
    end[placed] = folded.places[(first + length - 1)[placed]] + 1
    return (found >> 32).astype(np.uint32), field, start, end


def field_texts(d: Document) -> tuple[str, ...]:
    """The text of each of `FIELDS`."""
    columns = _columns(d.features) if d.features else ""
    hidden = d.hidden[:_HIDDEN_CHARS]
    return d.text, d.subject, d.sender, d.headers, d.markup, d.attachments, hidden, columns, d.links


def _columns(features: dict[str, FeatureValue]) -> str:
    """Tabular values as text, numbers rounded so that close ones share a feature."""
    return clip(
        "\n".join(
            f"{name}={value}" if isinstance(value, str | bool) else f"{name}={value:.2g}"
            for name, value in sorted(features.items())
            if value is not None
        )
    )


@kernel
def _extract_all(chars: Ints, bounds: Ints) -> tuple[Features, Ints]:
    count = len(bounds) // _FIELD_COUNT
    features = np.empty(_room(bounds[-1]) + _room(0) * count, np.uint32)
    ends = np.zeros(count + 1, np.int64)
    for d in range(count):
        found = _found(chars, bounds[d * _FIELD_COUNT : (d + 1) * _FIELD_COUNT + 1])
        mine = features[ends[d] :]
        for i in range(len(found)):
            mine[i] = found[i] >> 32
        ends[d + 1] = ends[d] + len(found)
    return features[: ends[count]], ends


@step
def _room(length: int) -> int:
    """The most features that so many characters can give."""
    return 10 * length + 64


@kernel
def _found(chars: Ints, bounds: Ints) -> Ints:
    """One document's distinct features, each with its place in the low half."""
    out = np.empty(_room(bounds[-1] - bounds[0]), np.int64)
    n = 0
    for field in range(_FIELD_COUNT):
        text = chars[bounds[field] : bounds[field + 1]]
        if len(text) == 0:
            continue
        place = field << 28
        if field <= _SUBJECT:
            n += _words(text, WORD, PAIR, place, out[n:])
            n += _grams(text[:_GRAM4_CHARS], 4, GRAM4, place, out[n:])
            n += _grams(text[:_SHORT_GRAM_CHARS], 3, GRAM3, place, out[n:])
            n += _grams(text[:_SHORT_GRAM_CHARS], 2, GRAM2, place, out[n:])
            n += _shapes(text[:_SHAPE_CHARS], place, out[n:])
            n += _edges(text, place, out[n:])
            n += _traits(text, field, out[n:])
        if field <= _SUBJECT or field == _LINKS:
            n += _hosts(text, field == _LINKS, place, out[n:])
        if _SUBJECT <= field <= _FEATURES:
            kind = SUBJECT + field - _SUBJECT
            n += _words(text, kind, kind, place, out[n:])
    return _distinct(out[:n])


@step
def _roll(state: int, value: int) -> int:
    # Unsigned, because the compiler may assume that a signed product never overflows.
    return np.int64(np.uint64(state ^ value) * _MIX)  # type: ignore[return-value]


@step
def _feature(state: int, kind: int, place: int, start: int, length: int) -> int:
    mixed = _roll(state >> 29, state ^ kind << 40)
    return (mixed >> 36 << 4 | kind) << 32 | place | min(length, _LONGEST_SPAN) << _PLACE_BITS | start


@kernel
def _words(text: Ints, kind: int, pair_kind: int, place: int, out: Ints) -> int:
    n = i = previous = previous_start = 0
    while i < len(text):
        entry = text[np.uint64(i)]
        start = i
        i += 1
        if not entry & (c.WORD | c.IDEOGRAPH | c.SYMBOL):
            continue
        word = _roll(1, entry & c.CODE)
        if entry & c.WORD:
            while i < len(text) and text[np.uint64(i)] & c.WORD:
                word = _roll(word, text[np.uint64(i)] & c.CODE)
                i += 1
        out[np.uint64(n)] = _feature(word, kind, place, start, i - start)
        n += 1
        if previous:
            pair = _roll(previous >> 7, word)
            out[np.uint64(n)] = _feature(pair, pair_kind, place, previous_start, i - previous_start)
            n += 1
        previous, previous_start = word, start
    return n


@kernel
def _grams(text: Ints, size: int, kind: int, place: int, out: Ints) -> int:
    """Every run of `size` characters, up to four."""
    a = b = d = 0
    keep_a, keep_b = -np.int64(size > 3), -np.int64(size > 2)
    n = 0
    for i in range(len(text)):
        e = text[i] & c.CODE
        if i >= size - 1:
            state = _roll(_roll(2, a & keep_a), (b & keep_b) << 42 | d << 21 | e)
            out[np.uint64(n)] = _feature(state, kind, place, i - size + 1, size)
            n += 1
        a, b, d = b, d, e
    return n


@kernel
def _shapes(text: Ints, place: int, out: Ints) -> int:
    """Runs of four characters with letters reduced to their case and digits to 0."""
    shape = np.empty(len(text), np.int64)
    for i, entry in enumerate(text):
        if entry & c.DIGIT:
            shape[i] = ord("0")
        elif entry & c.IDEOGRAPH:
            shape[i] = ord("字")
        elif entry & c.WORD:
            shape[i] = ord("A") if entry & c.UPPER else ord("a")
        else:
            shape[i] = entry
    n = _grams(shape, 4, SHAPE, place, out)
    return n + _grams(shape[:_SHORT_GRAM_CHARS], 2, SHAPE, place, out[n:])


@kernel
def _edges(text: Ints, place: int, out: Ints) -> int:
    """The first and the last one to four characters: greetings, tags and signatures."""
    head, tail = 7, 8
    sizes = min(4, len(text))
    for i in range(sizes):
        head = _roll(head, text[i] & c.CODE)
        tail = _roll(tail, text[-1 - i] & c.CODE)
        out[2 * i] = _feature(head, EDGE, place, 0, i + 1)
        out[2 * i + 1] = _feature(tail, EDGE, place, len(text) - 1 - i, i + 1)
    return 2 * sizes


@kernel
def _traits(text: Ints, field: int, out: Ints) -> int:
    """How long the text is, how many digits, capitals and marks it opens with, and any tricks."""
    digits = capitals = marks = number = longest_number = flags = 0
    for entry in text[:_SHAPE_CHARS]:
        digit = entry & c.DIGIT != 0
        digits += digit
        number = (number + 1) * digit
        longest_number = max(longest_number, number)
        capitals += entry & c.UPPER != 0
        marks += entry & (c.PUNCTUATION | c.SYMBOL) != 0
    for entry in text:
        flags |= entry
    length = _scale(len(text))
    traits = (
        # Overlapping ranges, so that similar lengths share some.
        *(length, (length + 1) // 2, length // 2, (length + 2) // 4, length // 4),
        *(_scale(digits), _scale(capitals), _scale(marks), min(longest_number, 16)),
        np.int64(flags & (DISGUISED | c.STYLED) != 0) + 2 * np.int64(flags & c.INVISIBLE != 0),
    )
    for i, value in enumerate(traits):
        out[i] = _feature(_roll(_roll(16 * field + 16 + i, 0), value), TRAIT, 0, 0, 0)
    return len(traits)


@step
def _scale(count: int) -> int:
    """A logarithm to a base of about 1.5."""
    steps = limit = 0
    while count > limit:
        steps += 1
        limit += limit // 2 + 1
    return steps


@kernel
def _hosts(text: Ints, bare: bool, place: int, out: Ints) -> int:
    """The host of each link, and its parent domains. With `bare`, the text is a list of hosts."""
    n = 0
    i = 0
    while i < len(text):
        if not (bare or _starts_host(text, i)):
            i += 1
            continue
        start = end = i
        while end < len(text) and (text[end] & c.WORD or _joins_host(text[end] & c.CODE)):
            end += 1
            if text[end - 1] & c.CODE == ord("@"):
                start = end
        i = end + 1
        for j in range(start, end):
            if text[j] & c.CODE == ord(":"):
                end = j
                break
        while end > start and not text[end - 1] & c.WORD:
            end -= 1
        state = 6
        for j in range(end - 1, start - 1, -1):
            state = _roll(state, text[j] & c.CODE)
            if j == start or text[j - 1] & c.CODE == ord("."):
                out[n] = _feature(state, HOST, place, j, end - j)
                n += 1
    return n


@step
def _joins_host(code: int) -> bool:
    return code in (ord("."), ord("-"), ord("_"), ord("@"), ord(":"))


@step
def _starts_host(text: Ints, i: int) -> bool:
    """Whether a host name starts here: after `://` or `www.`."""
    if i < 4:
        return False
    last = text[np.uint64(i - 1)] & c.CODE
    if last | 1 != ord("/"):  # neither "." nor "/"
        return False
    three = (text[i - 4] & c.CODE) << 42 | (text[i - 3] & c.CODE) << 21 | text[i - 2] & c.CODE
    if last == ord("."):
        return bool(three == ord("w") << 42 | ord("w") << 21 | ord("w"))
    return bool(three & (1 << 42) - 1 == ord(":") << 21 | ord("/"))


@kernel
def _distinct(found: Ints) -> Ints:
    """Keep the first of each feature, in place."""
    bits = 6
    while 1 << bits < 4 * len(found):
        bits += 1
    seen = np.zeros(1 << bits, np.uint32)
    mask = np.uint64((1 << bits) - 1)
    n = 0
    for item in found:
        key = np.uint32(~(item >> 32))
        at = np.uint64(key >> 4) & mask
        while (seen[at] != 0) & (seen[at] != key):
            at = (at + np.uint64(1)) & mask
        found[np.uint64(n)] = item
        n += seen[at] == 0
        seen[at] = key
    return found[:n]
