"""The kernel that folds texts, and finds and hashes their features."""

import numpy as np

from streamnb.features import kinds as k
from streamnb.features import looks
from streamnb.features.direction import Places
from streamnb.features.folding import Ints, fold
from streamnb.features.kinds import COLUMNS, Features
from streamnb.features.mixing import feature, roll, span
from streamnb.jit.decorators import Codes, int64, kernel, loop, step
from streamnb.text import characters as c

_TEXT, _SUBJECT, _SENDER, _LINKS = map(COLUMNS.index, ("text", "subject", "sender", "links"))
_UNTRUSTED, _QUOTED = map(COLUMNS.index, ("untrusted", "quoted"))
_READ_AS = (*range(_QUOTED), _TEXT, _LINKS)
"""For each column, the one whose features it gives."""
_FIELD_KINDS = (k.WORD, k.SUBJECT, k.SENDER, k.HEADER, k.MARKUP, k.HOST, k.ATTACHMENT, k.HIDDEN, k.COLUMN)

# How many characters, from the start, give runs of characters. They matter in short messages, where words
# are few; in long ones they would only cost time.
_GRAM4_CHARS = 400
_SHORT_GRAM_CHARS = 200
# Enough to know a trick by, and too little for hidden padding to dilute the rest.
_HIDDEN_CHARS = 200
_MARKUP_CHARS = 600  # Later tags repeat what the first ones tell.

MOST_PER_CHARACTER, MOST_BESIDES = 12 * c.LONGEST_FOLD, 160
"""Bounds on the features of a document: for each character before folding, and for the whole."""

_GRAM_MIX = (0x9E3779B1, 0x85EBCA77, 0xC2B2AE3D, 0x27D4EB2F)  # large primes below 2^32
_IN_WORD = c.WORD | c.IDEOGRAPH | c.SYMBOL


@kernel
def extract_all(
    codes: Codes, starts: Ints, columns: Ints, table: Ints, short_grams: bool, located: Ints
) -> tuple[Features, Ints, Ints]:
    """The texts are those of the first of `columns` for each document, then those of the next.

    `located` has three rows. If it has any columns there is one document, whose features come with their
    repetitions, and each gets a column: its start, its end and its index in `COLUMNS`.
    """
    count = (len(starts) - 1) // len(columns)
    longest = 0
    for d in range(count):
        length = 0
        for at in range(d, len(starts) - 1, count):
            length += starts[at + 1] - starts[at]
        longest = max(longest, length)
    features = np.empty(_room(len(codes)) + _room(0) * count, np.uint32)
    ends, quotes = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    ends[0] = 0
    # Every text goes through the same arrays, which so stay in the processor's cache.
    found, seen = np.empty(_room(longest), np.uint32), np.empty(_table_size(_room(longest)), np.uint32)
    chars, places = np.empty(c.LONGEST_FOLD * longest, np.int64), np.empty(c.LONGEST_FOLD * longest, np.int32)
    work, spans = np.empty(c.LONGEST_FOLD * longest + 1, np.int64), located[0]
    for d in range(count):
        n = own = 0
        has_link = False
        for i in range(len(columns)):
            has_link |= columns[i] == _LINKS and starts[i * count + d + 1] > starts[i * count + d]
        for i in range(len(columns)):
            start, end, field = starts[i * count + d], starts[i * count + d + 1], _READ_AS[columns[i]]
            if end > start:
                text = chars[: fold(codes[start:end], field <= _SENDER, table, chars, places)]
                first, n = n, n + _find(text, field, has_link, short_grams, work, found[n:], spans[n:])
                own = n if columns[i] < _QUOTED else own
                if len(spans):
                    _locate(located, first, n, columns[i], places)
        if len(spans):
            return found[:n], ends, quotes
        slots = seen[: _table_size(n)]
        slots[:] = 0
        quotes[d] = ends[d] + _distinct(found[:own], slots, features[ends[d] :])
        ends[d + 1] = quotes[d] + _distinct(found[own:n], slots, features[quotes[d] :])
    return features[: ends[count]], ends, quotes


@loop
def _room(length: int) -> int:
    """The most features that so many characters can give."""
    return MOST_PER_CHARACTER * length + MOST_BESIDES


@loop
def _locate(located: Ints, first: int, last: int, column: int, places: Places) -> None:
    """Turn the spans in the first row, which are of folded text, into offsets in the original."""
    for i in range(first, last):
        where, located[2, i] = located[0, i], column
        if where:
            one, other = places[where & 0xFFFFFFFF], places[(where >> 32) - 1]  # text may be reversed
            located[0, i], located[1, i] = min(one, other), max(one, other) + 1


@loop
def _find(
    text: Ints, field: int, has_link: bool, short_grams: bool, work: Ints, out: Features, spans: Ints
) -> int:
    """Write the features of one field to `out`, and return how many there are.

    Here and below, unless `spans` is empty, each feature's `span` is written to it.
    """
    if len(text) == 0:
        return 0
    if field in (_LINKS, _UNTRUSTED):
        return _tokens(text, field, work, out, spans)
    kind = _FIELD_KINDS[field]
    if field == _SENDER:
        n = _words(text, kind, work, out, spans)
        return n + _untrusted(text, work, out[n:], spans[n:])
    if field > _SUBJECT:
        size = _HIDDEN_CHARS if kind == k.HIDDEN else _MARKUP_CHARS if kind == k.MARKUP else len(text)
        return _words(text[:size], kind, work, out, spans)
    n = _words(text, kind, work, out, spans)
    words, word_spans = out[:n], spans[:n]
    if field == _SUBJECT:  # its words count as the subject's, and as the text's
        n += _words(text, k.WORD, work, out[n:], spans[n:])
    n += _grams(text[:_GRAM4_CHARS], 4, k.GRAM4, out[n:], spans[n:])
    for size in range(3, 1 if short_grams else 3, -1):
        n += _grams(text[:_SHORT_GRAM_CHARS], size, k.GRAMS, out[n:], spans[n:])
    n += _unspaced_grams(text[:_GRAM4_CHARS], not short_grams, out[n:], spans[n:])
    shape = work[: looks.shape(text[: looks.OPENING_CHARS], work)]
    n += _grams(shape, 4, k.SHAPE, out[n:], spans[n:])
    n += _grams(shape[:_SHORT_GRAM_CHARS], 2, k.SHAPE, out[n:], spans[n:])
    n += looks.edges(text, out[n:], spans[n:])
    n += looks.edge_shapes(text, out[n:], spans[n:])
    n += looks.edge_words(words, word_spans, out[n:], spans[n:])
    n += looks.marks(text, out[n:], spans[n:])
    return n + looks.traits(text, field, has_link, out[n:])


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
        word = roll(word & goes_on, text[i] & c.CODE)
        was_letter, was_in_word = letter, int64(text[i] & _IN_WORD != 0)
    work[count] = word
    count += was_in_word
    if count == 0:
        return 0
    pair_kind = k.PAIR if kind == k.WORD else kind
    out[0] = feature(work[0], kind)
    for i in range(count - 1):
        out[2 * i + 1] = feature(work[i + 1], kind)
        out[2 * i + 2] = feature(roll(work[i] >> 7, work[i + 1]), pair_kind)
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
            spans[n] = span(start, end)
            if n:
                spans[n + 1] = span(last_start, end)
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
        spans[i] = span(i, i + size)
    return count


@loop
def _unspaced_grams(text: Ints, short: bool, out: Features, spans: Ints) -> int:
    """More runs, where the script puts no blank between words: of six letters, and of two and three.

    Only those that touch such a script count, so that one of its characters cannot dilute a text.
    """
    found = False
    for i in range(len(text)):
        found |= _is_unspaced(text[i]) | (text[i] & c.IDEOGRAPH != 0)
    n = letters = ideographs = 0  # a bit for each of the latest characters
    for end in range(1, len(text) + 1 if found else 0):
        letters = (letters << 1 | _is_unspaced(text[end - 1])) & 63
        ideographs = (ideographs << 1 | (text[end - 1] & c.IDEOGRAPH != 0)) & 63
        early = short and end <= _SHORT_GRAM_CHARS
        for size, wanted in (
            (2, early and ideographs & 3 in (1, 2)),  # two ideographs are a pair of words already
            (3, early and (ideographs | letters) & 7 != 0),
            (6, letters == 63),  # four letters are about a word, so six stand in for a pair
        ):
            if wanted and end >= size:
                state = 1 << 27
                for i in range(end - size, end):
                    state = roll(state, text[i] & c.CODE)
                out[n] = feature(state, k.GRAMS)
                if len(spans):
                    spans[n] = span(end - size, end)
                n += 1
    return n


@step
def _is_unspaced(entry: int) -> bool:
    """Thai, Lao, Tibetan and Myanmar, or Khmer."""
    code = entry & c.CODE
    return (code >= 0x0E00) & (code < 0x10A0) | (code >> 7 == 0x1780 >> 7)


@loop
def _tokens(text: Ints, field: int, work: Ints, out: Features, spans: Ints) -> int:
    """A list of hosts, or of untrusted pieces."""
    n = start = count = 0
    for end in range(len(text) + 1):
        if end < len(text) and not text[end] & c.SPACE:
            continue
        if field == _UNTRUSTED:
            out[n] = count << 4 | k.UNTRUSTED  # a separator
            found = 1 + _untrusted(text[start:end], work, out[n + 1 :], spans[n + 1 :])
        else:
            found = _domains(text[start:end], out[n:], spans[n:])
        _shift(spans[n : n + found], start)
        n, start, count = n + found, end + 1, count + 1
    return n


@loop
def _untrusted(text: Ints, work: Ints, out: Features, spans: Ints) -> int:
    """What the text would give in the message."""
    n = _words(text, k.WORD, work, out, spans)
    n += _grams(text, 4, k.GRAM4, out[n:], spans[n:])
    if text[0] & c.CODE == ord(":"):  # `://host`
        hosts = _domains(text[3:], out[n:], spans[n:])
        _shift(spans[n : n + hosts], 3)
        n += hosts
    for i in range(n):
        out[i] = out[i] & ~k.KIND | k.UNTRUSTED
    return n


@loop
def _shift(spans: Ints, offset: int) -> None:
    for i in range(len(spans)):
        spans[i] += span(offset, offset) * (spans[i] != 0)


@loop
def _domains(host: Ints, out: Features, spans: Ints) -> int:
    """The host and its parent domains."""
    n, state = 0, 1 << 29
    for i in range(len(host) - 1, -1, -1):
        state = roll(state, host[i] & c.CODE)
        if i == 0 or host[i - 1] & c.CODE == ord("."):
            out[n] = feature(state, k.HOST)
            if len(spans):
                spans[n] = span(i, len(host))
            n += 1
    return n


@loop
def _table_size(count: int) -> int:
    """A power of two that leaves most of a hash table empty."""
    size = 64
    while size < 4 * count + 512:
        size *= 2
    return size


@loop
def _distinct(found: Features, seen: Features, out: Features) -> int:
    """Copy the first of each feature that is not `seen` yet. Returns how many there are."""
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
