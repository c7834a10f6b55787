"""Cut HTML into text and tags, by the rules of the HTML standard's tokenizer, in one compiled pass."""

from html.entities import html5
from string import hexdigits
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.data.document import FIELD_CHARS
from streamnb.jit.decorators import find_byte, int64, kernel, loop, step
from streamnb.text.plain_urls import is_plain

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]

# The columns of a tag: where the text before it ends, its number among the distinct tags, which is that
# of its row (see tag_row.py), and where its attributes start in the source.
TEXT_END, TAG_ROW, ATTRIBUTES = range(3)
IMPLIED = ("html", "head", "body", "tbody", "tr", "wbr")
"""The first distinct tags: those of the elements that a page has even if it does not write them, and
one without effect."""
BASE, REFRESH, PLAIN = "\x01\x02\x03"
"""What a link's line starts with if it is the `href` of a `base`, the `content` of a `meta`, or a plain URL.
The last takes the place of the `h` of `http`."""

MAX_DISTINCT = 4096
"""How many distinct tags are told apart. Newsletters have a few hundred. Later ones have no effect."""
_PROBES = 16  # A tag that collides more often in the hash table is listed again, which keeps the cost linear.
_NAME_BYTES = 32
_MARKUP_BYTES = 200  # of one tag
_HASH = 2**54 - 1  # leaves room to multiply by 257
_LT, _GT, _SLASH, _EQUALS, _AMP, _SPACE, _DASH, _BANG, _TAB, _NEWLINE, _FORM_FEED = b"<>/=& -!\t\n\f"
_BASE_MARK, _REFRESH_MARK, _PLAIN_MARK = (BASE + REFRESH + PLAIN).encode()
_HTTP, _HTTPS = int.from_bytes(b"http://"), int.from_bytes(b"https://")


def name_key(name: str) -> int:
    """The hash by which the kernels know a name."""
    key = 0
    for byte in name.encode():
        key = key * 257 + byte & _HASH
    return key + (min(len(name.encode()), 255) << 54)  # With its length, a short name has no look-alike.


def _keys(names: str) -> tuple[int, ...]:
    return tuple(map(name_key, names.split()))


_STYLE, _SCRIPT, _TITLE, _TEMPLATE, _SVG, _META, _BASE = _keys("style script title template svg meta base")
_TEXTAREA, _XMP, _PLAINTEXT, _HREF, _CONTENT = _keys("textarea xmp plaintext href content")
_UNSHOWN = _keys("style script title iframe noembed noframes")
_STYLING = _keys("style hidden popover open color bgcolor text link size")
_SHEET_ATTRIBUTES = _keys("media type")
_PRESENT = _keys("href background")  # Only their presence bears on the style.
_LINKS = _keys("href src action formaction background poster xlink:href")
_IMPLIED = np.frombuffer("".join(f"{name}\n" for name in IMPLIED).encode(), np.uint8)
_IMPLIED_COUNT = len(IMPLIED)
_ENTITIES = np.array(sorted((name_key(name) & _HASH, ord(text[0])) for name, text in html5.items()))
_DIGITS = np.array([int(char, 16) if char in hexdigits else 16 for char in map(chr, range(256))])
_WINDOWS = np.array([ord(char) for char in bytes(range(0x80, 0xA0)).decode("cp1252", "replace")])


class Tokens(NamedTuple):
    html: Bytes
    text: Bytes
    """All the text end to end, with a space for each control character."""
    tags: Ints
    distinct: str
    """The distinct tags by number, a line each: `name` or `/name`, then `\\tattribute=value` for each
    attribute that bears on its style."""
    markup: str
    """The start tags as they were written, and the title."""
    links: str
    """The values of the attributes that hold a URL, a line each."""
    sheets: list[str]
    """Each style sheet, after a line with its tag."""
    whole: bool
    """Whether the page is within `MAX_DISTINCT`, and has no more tags than were asked for."""


def tokenize(source: str, most_tags: int) -> Tokens:
    html = np.frombuffer(source.encode(), np.uint8)
    text, tags, lists, whole = _tokenize(html, most_tags)
    distinct, markup, links, *sheets = lists.tobytes().decode(errors="ignore").split("\0")
    return Tokens(html, text, tags, distinct, markup.rstrip(), links, sheets, whole)


@kernel
def _tokenize(html: Bytes, most: int) -> tuple[Bytes, Ints, Bytes, bool]:
    """The four lists of `Tokens` come as one array, with NUL between them and between the sheets."""
    size = len(html)
    text = np.empty(size + 4, np.uint8)
    tags = np.empty((min(size // 3 + 1, most), 3), np.int32)
    distinct = np.empty(2 * size + 64, np.uint8)
    markup = np.empty(FIELD_CHARS + 2 * _MARKUP_BYTES + 4, np.uint8)
    links, sheets = np.empty(size + 8, np.uint8), np.empty(2 * size + 8, np.uint8)
    table = np.zeros((512 if size < 2**14 else 2 * MAX_DISTINCT, 2), np.int32)
    i = written = count = marked = linked = styled = 0
    templates = drawings = 0  # how many `template` and `svg` elements are open
    listed, known = copy(_IMPLIED, 0, len(_IMPLIED), distinct, 0), _IMPLIED_COUNT
    while i < size:
        byte = html[np.uint64(i)]
        if byte == _AMP:
            i, written = _entity(html, i, text, written)
            text[written - 1] = max(text[written - 1], _SPACE)
            continue
        if byte != _LT or i + 1 == size or not _opens(html[i + 1]):
            text[np.uint64(written)] = max(byte, _SPACE)
            written += byte != 0
            i += 1
            continue
        closing = html[i + 1] == _SLASH
        first = i + 1 + closing
        if first == size or not _letter(html[first]):
            i = _after_comment(html, i)
            continue
        if count == len(tags):
            break
        i, name = _name(html, first, _GT)
        tags[count, TEXT_END], tags[count, ATTRIBUTES] = written, i
        distinct[listed] = _SLASH
        end = bare = _copy_lower(html, first, min(i, first + _NAME_BYTES), distinct, listed + closing)
        if i < size and html[i] != _GT:
            i, end, after = _attributes(html, i, name, distinct, bare, links, linked)
            end, linked = (bare, linked) if closing else (end, after)
        empty = not closing and (drawings > 0 or name == _SVG) and html[i - 1] == _SLASH
        if empty:
            distinct[end], distinct[end + 1] = _TAB, _SLASH
            end += 2
        elif name == _SVG:
            drawings = max(drawings + 1 - 2 * closing, 0)
        elif name == _TEMPLATE:
            templates = max(templates + 1 - 2 * closing, 0)
        distinct[end] = _NEWLINE
        line, number = listed, _number(distinct, listed, end + 1, table, known)
        if number == MAX_DISTINCT:
            number = _IMPLIED_COUNT - 1
        elif number == known:
            listed, known = end + 1, known + 1
        tags[count, TAG_ROW] = number
        count += 1
        if not closing and marked < FIELD_CHARS:
            marked = _copy_spaced(html, first, min(i, first + _MARKUP_BYTES), markup, marked)
        first = i = min(i + 1, size)
        if closing or empty:
            continue
        if name in _UNSHOWN:
            i = _raw_end(html, first, name)
            if name == _TITLE and marked < FIELD_CHARS:
                marked = _copy_spaced(html, first, min(i, first + _MARKUP_BYTES), markup, marked)
            elif name == _STYLE and not templates:
                sheets[styled] = 0
                styled = copy(html, first, i, sheets, copy(distinct, line, end + 1, sheets, styled + 1))
        elif name in (_TEXTAREA, _XMP, _PLAINTEXT):
            i = size if name == _PLAINTEXT else _raw_end(html, first, name)
            written = _copy_value(html[first:i], _SPACE, text, written)
    distinct[listed - 1] = markup[marked] = 0
    lists = np.concatenate((distinct[:listed], markup[: marked + 1], links[:linked], sheets[:styled]))
    return text[:written], tags[:count], lists, i >= size and known < MAX_DISTINCT


@kernel
def attribute_values(html: Bytes, tags: Ints, wanted: int) -> tuple[Ints, Bytes]:
    """The tags that have the attribute whose key is `wanted`, and its values, each ended by NUL."""
    having, values = np.empty(len(tags), np.int32), np.empty(len(html) + 4, np.uint8)
    count = n = 0
    for t in range(len(tags)):
        i = int64(tags[t, ATTRIBUTES])
        while i < len(html) and html[i] != _GT:
            if html[i] <= _SPACE or html[i] == _SLASH:
                i += 1
                continue
            last, name = _name(html, i, _EQUALS)
            start, end, i = _value(html, last)
            if name == wanted:
                n = _copy_value(html[start:end], _SPACE, values, n)
                having[count], values[n] = t, 0
                count, n = count + 1, n + 1
                break
    return having[:count], values[:n]


@step
def _letter(byte: int) -> bool:
    return ord("a") <= byte | 32 <= ord("z")


@step
def _opens(byte: int) -> bool:
    return _letter(byte) | (byte == _SLASH) | (byte == _BANG) | (byte == ord("?"))


@step
def _lower(byte: int) -> int:
    return byte + 32 * (ord("A") <= byte <= ord("Z"))


@loop
def _name(html: Bytes, i: int, stop: int) -> tuple[int, int]:
    """The end of the name of a tag or an attribute, and its key."""
    key, first = 0, i
    while i < len(html):
        byte = html[np.uint64(i)]
        if byte <= _SPACE or (byte == _GT) | (byte == _SLASH) | (byte == stop) & (key != 0):
            break
        key = key * 257 + _lower(byte) & _HASH
        i += 1
    return i, key + (min(i - first, 255) << 54)


@loop
def _after_spaces(html: Bytes, i: int) -> int:
    while i < len(html) and html[np.uint64(i)] <= _SPACE:
        i += 1
    return i


@loop
def _value(html: Bytes, i: int) -> tuple[int, int, int]:
    """After an attribute's name: the start and the end of its value, and where the next may start."""
    size = len(html)
    i = _after_spaces(html, i)
    if i == size or html[i] != _EQUALS:
        return i, i, i
    start = _after_spaces(html, i + 1)
    quote = html[start] if start < size and html[start] in (34, 39) else 0
    end = start = start + (quote != 0)
    if quote:
        end += find_byte(html[start:], quote)
    else:
        while end < size and html[np.uint64(end)] > _SPACE and html[np.uint64(end)] != _GT:
            end += 1
    return start, end, min(end + (quote != 0), size)


@loop
def _attributes(
    html: Bytes, i: int, element: int, tag: Bytes, length: int, links: Bytes, linked: int
) -> tuple[int, int, int]:
    """Read up to the tag's `>`, adding to `tag` and `links`. Returns the new ends of all three."""
    while i < len(html) and html[i] != _GT:
        if html[i] <= _SPACE or html[i] == _SLASH:
            i += 1
            continue
        first = i
        last, name = _name(html, i, _EQUALS)
        start, end, i = _value(html, last)
        valued = name in _STYLING or (element == _STYLE and name in _SHEET_ATTRIBUTES)
        if valued or name in _PRESENT:
            tag[length] = _TAB
            length = _copy_lower(html, first, last, tag, length + 1)
            if end > start:
                # To CSS a form feed is a line end, which ends a string that was left open.
                tag[length], tag[length + 1] = _EQUALS, _DASH
                after = _copy_value(html[start:end], _FORM_FEED, tag, length + 1) if valued else length + 2
                length = _copy_lower(tag, length, after, tag, length)
        refresh = element == _META and name == _CONTENT and end > start and not _letter(html[start])
        if name in _LINKS or refresh:
            base = element == _BASE and name == _HREF
            links[linked] = _BASE_MARK if base else _REFRESH_MARK
            after = _copy_value(html[start:end], _TAB, links, linked + (base or refresh))
            if _is_plain_url(links[linked:after]):
                links[linked] = _PLAIN_MARK
            links[after], linked = _NEWLINE, after + 1
    return i, length, linked


@loop
def _is_plain_url(url: Bytes) -> bool:
    scheme = 0
    for i in range(min(len(url), len("https://"))):
        scheme = scheme << 8 | url[i]
        if i >= 6 and scheme == (_HTTP if i == 6 else _HTTPS):
            return is_plain(url[i + 1 :])
    return False


@loop
def _copy_value(value: Bytes, line_end: int, out: Bytes, n: int) -> int:
    """Append a value without entities, and with another byte for a line end. A link's tabs stay tabs."""
    i = 0
    while i < len(value):
        byte = value[np.uint64(i)]
        if byte == _AMP:
            i, n = _entity(value, i, out, n)
            byte = out[n - 1]
        else:
            i += 1
            n += 1
        if byte < _SPACE:
            byte = line_end if byte in (_NEWLINE, ord("\r")) or byte == line_end else _SPACE
        out[np.uint64(n - 1)] = byte
    return n


@loop
def copy(source: Bytes, start: int, end: int, out: Bytes, n: int) -> int:
    """Append bytes, but no NUL, which parts the style sheets."""
    for i in range(end - start):
        out[np.uint64(n + i)] = max(source[np.uint64(start + i)], 1)
    return n + end - start


@loop
def _copy_lower(source: Bytes, start: int, end: int, out: Bytes, n: int) -> int:
    for i in range(end - start):
        out[np.uint64(n + i)] = _lower(source[np.uint64(start + i)])
    return n + end - start


@loop
def _copy_spaced(source: Bytes, start: int, end: int, out: Bytes, n: int) -> int:
    """Append with single spaces, and end with one."""
    blank = True
    for i in range(start, end):
        byte = source[np.uint64(i)]
        out[np.uint64(n)] = max(byte, _SPACE)
        n += (byte > _SPACE) | (not blank)
        blank = byte <= _SPACE
    out[n] = _SPACE
    return n + (not blank)


@loop
def _number(lines: Bytes, start: int, end: int, table: Ints, new: int) -> int:
    """The number of an earlier line that equals this one, or else `new`. `table` has starts and numbers."""
    key = 0
    for i in range(start, end):
        key = key * 257 + lines[np.uint64(i)] & _HASH
    key %= 1_000_003
    for probe in range(_PROBES):
        slot = key + probe & len(table) - 1
        other = table[slot, 0]
        if not other:
            table[slot, 0], table[slot, 1] = start * (new < MAX_DISTINCT), new
            break
        i = 0
        while start + i < end and lines[np.uint64(other + i)] == lines[np.uint64(start + i)]:
            i += 1
        if start + i == end:
            return int(table[slot, 1])
    return new


@loop
def _after_comment(html: Bytes, start: int) -> int:
    """Skip a comment, or a declaration such as the doctype."""
    comment = (
        start + 3 < len(html) and html[start + 1] == _BANG and html[start + 2] == html[start + 3] == _DASH
    )
    for i in range(start + 2, len(html)):
        if html[i] == _GT:
            last = i - 1 - (html[i - 1] == _BANG and i > start + 6)
            if not comment or html[last] == html[last - 1] == _DASH:
                return i + 1
    return len(html)


@loop
def _raw_end(html: Bytes, start: int, name: int) -> int:
    """Where the end tag stands of an element that holds no other."""
    # In a script, a `<script>` inside a comment has an end tag of its own.
    commented = nested = False
    for i in range(start, len(html) - 3):
        if html[i] == _GT and html[i - 1] == html[i - 2] == _DASH:
            commented = nested = False
        elif html[i] == _LT:
            closing = html[i + 1] == _SLASH
            commented |= name == _SCRIPT and html[i + 1] == _BANG and html[i + 2] == html[i + 3] == _DASH
            if (closing or commented) and _name(html[: i + 12], i + 1 + closing, _GT)[1] == name:
                if closing and not nested:
                    return i
                nested = not closing
    return len(html)


@loop
def _entity(html: Bytes, start: int, out: Bytes, n: int) -> tuple[int, int]:
    """Append the character that the `&` at `start` stands for. Returns the new places in both."""
    code, end, i = _AMP, start + 1, start + 1
    if i + 1 < len(html) and html[i] == ord("#"):
        base = 16 if html[i + 1] | 32 == ord("x") else 10
        i += 1 + (base == 16)
        number = 0
        while i < len(html):
            digit = _DIGITS[html[i]]
            if digit >= base:
                break
            number = min(number * base + digit, 0x110000)
            i += 1
            code, end = number, i + (i < len(html) and html[i] == ord(";"))
        if 0x80 <= code < 0xA0:
            code = _WINDOWS[code - 0x80]
        elif code == 0 or code > 0x10FFFF or 0xD800 <= code < 0xE000:
            code = 0xFFFD
    else:
        # The longest name wins, and some old ones need no semicolon.
        key = 0
        while i < min(len(html), start + 33) and ord("0") <= html[i] <= ord("z") and html[i - 1] != ord(";"):
            key = key * 257 + html[i] & _HASH
            i += 1
            if 3 <= i - start <= 7 or html[i - 1] == ord(";"):
                row = 0
                for bit in range(11, -1, -1):
                    if row + (1 << bit) < len(_ENTITIES) and _ENTITIES[row + (1 << bit), 0] <= key:
                        row += 1 << bit
                if _ENTITIES[row, 0] == key:
                    code, end = _ENTITIES[row, 1], i
    if code < 0x80:
        out[n] = code
        return end, n + 1
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    out[n] = 0xFF80 >> more & 0xFF | code >> 6 * more
    for j in range(1, more + 1):
        out[n + j] = 0x80 | code >> 6 * (more - j) & 0x3F
    return end, n + more + 1
