"""The kernels that find and hash the features of folded text."""

import numpy as np

from streamnb.text import characters as c
from streamnb.text import kinds as k
from streamnb.text.compiled import int64, kernel, loop, step
from streamnb.text.folding import DISGUISED, Ints
from streamnb.text.kinds import FIELDS, Features

_SUBJECT, _LINKS, _HIDDEN = map(FIELDS.index, ("subject", "links", "hidden"))
_FIELD_KINDS = (k.WORD, k.SUBJECT, k.SENDER, k.HEADER, k.MARKUP, k.HOST, k.ATTACHMENT, k.HIDDEN, k.COLUMN)

# How many characters, from the start, give each kind of feature. Short n-grams and shapes matter in
# short messages, where words are few; in long ones they would only cost time.
_GRAM4_CHARS = 1000
_SHORT_GRAM_CHARS = 200
_SHAPE_CHARS = 300
# Enough to know a trick by, and too little for hidden padding to dilute the rest.
_HIDDEN_CHARS = 200

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio
_GRAM_MIX = (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F)  # large primes below 2^32
_WWW, _SLASHES = int.from_bytes(b"www."), int.from_bytes(b"://")
_IN_WORD = c.WORD | c.IDEOGRAPH | c.SYMBOL


@kernel
def extract_all(
    chars: Ints, bounds: Ints, fields: Ints, count: int, short_grams: bool
) -> tuple[Features, Ints]:
    """The folded texts are those of the first field for each document, then those of the next."""
    longest = 0
    for d in range(count):
        length = 0
        for i in range(len(fields)):
            length += bounds[i * count + d + 1] - bounds[i * count + d]
        longest = max(longest, length)
    features = np.empty(_room(bounds[-1]) + _room(0) * count, np.uint32)
    ends = np.zeros(count + 1, np.int64)
    found, seen = np.empty(_room(longest), np.uint32), np.empty(_table_size(_room(longest)), np.uint32)
    work, spans = np.empty(longest + 1, np.int64), np.empty(0, np.int64)
    for d in range(count):
        n = 0
        for i in range(len(fields)):
            n += _find(
                chars[bounds[i * count + d] : bounds[i * count + d + 1]],
                fields[i],
                short_grams,
                work,
                found[n:],
                spans,
            )
        ends[d + 1] = ends[d] + _distinct(found[:n], seen[: _table_size(n)], features[ends[d] :])
    return features[: ends[count]], ends


@kernel
def locate_all(chars: Ints, bounds: Ints, short_grams: bool) -> tuple[Features, Ints, Ints]:
    room = _room(bounds[-1])
    found, spans, fields = np.empty(room, np.uint32), np.zeros(room, np.int64), np.empty(room, np.int64)
    work = np.empty(bounds[-1] + 1, np.int64)
    n = 0
    for field in range(len(bounds) - 1):
        for _ in range(
            _find(chars[bounds[field] : bounds[field + 1]], field, short_grams, work, found[n:], spans[n:])
        ):
            fields[n] = field
            n += 1
    return found[:n], spans[:n], fields[:n]


@loop
def _room(length: int) -> int:
    """The most features that so many characters can give."""
    return 10 * length + 64


@loop
def _find(text: Ints, field: int, short_grams: bool, work: Ints, out: Features, spans: Ints) -> int:
    """Write the features of one field to `out`, and return how many there are.

    Here and below, unless `spans` is empty, each feature's `_span` is written to it.
    """
    if len(text) == 0:
        return 0
    kind = _FIELD_KINDS[field]
    if field == _LINKS:
        return _hosts(text, field == _LINKS, out, spans)
    if field > _SUBJECT:
        return _words(text[: _HIDDEN_CHARS if field == _HIDDEN else len(text)], kind, work, out, spans)
    n = _words(text, kind, work, out, spans)
    if field == _SUBJECT:  # its words count as the subject's, and as the text's
        n += _words(text, int64(k.WORD), work, out[n:], spans[n:])
    for size in range(4, 1 if short_grams else 3, -1):
        start = text[: _GRAM4_CHARS if size == 4 else _SHORT_GRAM_CHARS]
        n += _grams(start, size, k.GRAM2 + size - 2, out[n:], spans[n:])
    shape = work[: _shape(text[:_SHAPE_CHARS], work)]
    n += _grams(shape, int64(4), int64(k.SHAPE), out[n:], spans[n:])
    n += _grams(shape[:_SHORT_GRAM_CHARS], int64(2), int64(k.SHAPE), out[n:], spans[n:])
    n += _edges(text, out[n:], spans[n:])
    n += _traits(text, field, out[n:])
    return n + _hosts(text, field == _LINKS, out[n:], spans[n:])


@step
def _roll(state: int, value: int) -> int:
    # Unsigned, because the compiler may assume that a signed product never overflows.
    return int64(np.uint64(state ^ value) * _MIX)


@step
def _feature(state: int, kind: int) -> int:
    return _roll(state >> 29, state ^ kind << 40) >> 36 << 4 & 0xFFFFFFFF | kind


@step
def _span(start: int, end: int) -> int:
    return end << 32 | start


@loop
def _words(text: Ints, kind: int, work: Ints, out: Features, spans: Ints) -> int:
    """Each word, and after each but the first, the pair that it ends."""
    count = word = was_letter = was_in_word = 0
    for i in range(len(text)):
        # Masks instead of branches: where a word ends cannot be predicted.
        letter = -int64(text[i] & c.WORD != 0)
        goes_on = letter & was_letter
        work[np.uint64(count)] = word
        count += was_in_word & ~goes_on
        word = _roll(word & goes_on, text[i] & c.CODE)
        was_letter, was_in_word = letter, int64(text[i] & _IN_WORD != 0)
    work[count] = word
    count += was_in_word
    if count == 0:
        return 0
    pair_kind = k.PAIR if kind == k.WORD else kind
    out[0] = _feature(work[0], kind)
    for i in range(count - 1):
        out[2 * i + 1] = _feature(work[i + 1], kind)
        out[2 * i + 2] = _feature(_roll(work[i] >> 7, work[i + 1]), pair_kind)
    if len(spans):
        _word_spans(text, spans)
    return 2 * count - 1


@loop
def _word_spans(text: Ints, spans: Ints) -> None:
    n = end = last_start = 0
    while end < len(text):
        start = end
        end += 1
        if text[start] & _IN_WORD:
            while text[start] & c.WORD and end < len(text) and text[end] & c.WORD:
                end += 1
            spans[n] = _span(start, end)
            if n:
                spans[n + 1] = _span(last_start, end)
            n += 2 if n else 1
            last_start = start


@loop
def _grams(text: Ints, size: int, kind: int, out: Features, spans: Ints) -> int:
    """Every run of two, three or four characters, in 32-bit arithmetic so that eight go at once."""
    count = max(len(text) - size + 1, 0)
    second, third, last = text[1:], text[min(2, size - 1) :], text[size - 1 :]
    a, b, d, e = _GRAM_MIX
    for i in range(count):
        total = (
            (text[i] & c.CODE) * a
            + (second[i] & c.CODE) * b
            + (third[i] & c.CODE) * d
            + (last[i] & c.CODE) * e
        )
        mixed = np.uint32(total + (16 * size + kind) * 0x3C6EF372)
        out[i] = np.uint32(np.uint32(mixed ^ mixed >> np.uint32(15)) * np.uint32(b)) & ~k.KIND | kind
    for i in range(count if len(spans) else 0):
        spans[i] = _span(i, i + size)
    return count


@loop
def _shape(text: Ints, shape: Ints) -> int:
    """The text with letters reduced to their case, and digits to 0."""
    for i in range(len(text)):
        entry = text[i]
        letter = ord("A") if entry & c.UPPER else ord("a")
        other = ord("字") if entry & c.IDEOGRAPH else entry
        shape[i] = ord("0") if entry & c.DIGIT else letter if entry & c.WORD else other
    return len(text)


@loop
def _edges(text: Ints, out: Features, spans: Ints) -> int:
    """The first and the last one to four characters: greetings, tags and signatures."""
    head, tail = 1 << 30, 1 << 31
    sizes = min(4, len(text))
    for i in range(sizes):
        head, tail = _roll(head, text[i] & c.CODE), _roll(tail, text[-1 - i] & c.CODE)
        out[2 * i], out[2 * i + 1] = _feature(head, k.EDGE), _feature(tail, k.EDGE)
        if len(spans):
            spans[2 * i], spans[2 * i + 1] = _span(0, i + 1), _span(len(text) - 1 - i, len(text))
    return 2 * sizes


@loop
def _traits(text: Ints, field: int, out: Features) -> int:
    """How long the text is, how many digits, capitals and marks it opens with, and any tricks."""
    digits = capitals = marks = number = longest_number = flags = 0
    opening = min(len(text), _SHAPE_CHARS)
    for i in range(opening):
        digits += text[i] & c.DIGIT != 0
        capitals += text[i] & c.UPPER != 0
        marks += text[i] & (c.PUNCTUATION | c.SYMBOL) != 0
    for i in range(opening if digits else 0):
        number = (number + 1) * (text[i] & c.DIGIT != 0)
        longest_number = max(longest_number, number)
    for i in range(len(text)):
        flags |= text[i]
    length = _scale(len(text))
    traits = (
        # Overlapping ranges, so that similar lengths share some.
        *(length, (length + 1) // 2, length // 2, (length + 2) // 4, length // 4),
        *(_scale(digits), _scale(capitals), _scale(marks), min(longest_number, 16)),
        int64(flags & (DISGUISED | c.STYLED) != 0) + 2 * int64(flags & c.INVISIBLE != 0),
    )
    for i in range(len(traits)):
        out[i] = _feature(_roll(16 * field + i << 32, traits[i]), k.TRAIT)
    return len(traits)


@step
def _scale(count: int) -> int:
    """A logarithm to a base of about 1.5."""
    steps = limit = 0
    for _ in range(24):
        steps += count > limit
        limit += limit // 2 + 1
    return steps


@loop
def _hosts(text: Ints, bare: bool, out: Features, spans: Ints) -> int:
    """The host of each link, and its parent domains. With `bare`, the text is a list of hosts."""
    n = 0
    start = 0 if bare else _next_host(text, int64(0))
    while start < len(text):
        end = start
        while end < len(text) and (text[end] & c.WORD or _joins_host(text[end] & c.CODE)):
            end += 1
            if text[end - 1] & c.CODE == ord("@"):
                start = end
        following = end + 1 if bare else _next_host(text, end)
        for i in range(end - 1, start - 1, -1):
            if text[i] & c.CODE == ord(":") or (i == end - 1 and not text[i] & c.WORD):
                end = i
        state = 1 << 29
        for i in range(end - 1, start - 1, -1):
            state = _roll(state, text[i] & c.CODE)
            if i == start or text[i - 1] & c.CODE == ord("."):
                out[n] = _feature(state, k.HOST)
                if len(spans):
                    spans[n] = _span(i, end)
                n += 1
        start = following
    return n


@step
def _joins_host(code: int) -> bool:
    return code in (ord("."), ord("-"), ord("_"), ord("@"), ord(":"))


@loop
def _next_host(text: Ints, start: int) -> int:
    """Where the next `://` or `www.` from `start` on ends, or the end of the text."""
    last = 0
    for i in range(max(start - 1, 0), len(text)):  # the colon may have ended the last host
        last = (last << 8 | text[np.uint64(i)] & 0xFF) & 0xFFFFFFFF
        if i >= start and (last == _WWW or last & 0xFFFFFF == _SLASHES):
            return i + 1
    return len(text)


@loop
def _table_size(count: int) -> int:
    """A power of two that leaves most of a hash table empty."""
    size = 64
    while size < 4 * count + 512:
        size *= 2
    return size


@loop
def _distinct(found: Features, seen: Features, out: Features) -> int:
    """Copy the first of each feature. Returns how many there are."""
    for i in range(len(seen)):
        seen[i] = 0
    mask = np.uint64(len(seen) - 1)
    n = 0
    for i in range(len(found)):
        key = np.uint32(~found[i])
        at = np.uint64(key >> 4) & mask
        # One test, which is seldom true; "not empty" alone could not be predicted.
        while min(seen[at], seen[at] ^ key):
            at = (at + np.uint64(1)) & mask
        out[np.uint64(n)] = found[i]
        n += seen[at] == 0
        seen[at] = key
    return n
