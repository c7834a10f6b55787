"""Cut HTML into text and tags, by the rules of the HTML standard's tokenizer, in one compiled pass."""

from html.entities import html5
from string import hexdigits

import numpy as np
from numpy.typing import NDArray

from streamnb.text.compiled import kernel, loop, step
from streamnb.text.document import FIELD_CHARS

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]

MAX_TAGS = 1024
"""How many distinct tags are told apart by their styles. Later ones count by their name alone."""
_MAX_NAMES = 512
_SLOTS = 2048
_VALUE_BYTES = 1000
_TAG_BYTES = _VALUE_BYTES + 200
_MARKUP_BYTES = 200  # of one tag
_LINK_BYTES = 2**16
_SHEET_BYTES = 2**16
_HASH = 2**55 - 1
_LT, _GT, _SLASH, _EQUALS, _AMP, _SPACE, _DASH, _BANG = b"<>/=& -!"


def _key(name: str) -> int:
    key = 0
    for byte in name.encode():
        key = key * 131 + byte & _HASH
    return key


_STYLE, _SCRIPT, _TITLE = _key("style"), _key("script"), _key("title")
_LOOKS = tuple(map(_key, ("style", "class", "id", "hidden", "color", "bgcolor", "text", "background")))
_LINKS = tuple(map(_key, ("href", "src", "action", "background")))
_ENTITIES = np.array(sorted((_key(name), ord(text[0])) for name, text in html5.items()))
_DIGITS = np.array([int(char, 16) if char in hexdigits else 16 for char in map(chr, range(256))])
_WINDOWS = np.array([ord(char) for char in bytes(range(0x80, 0xA0)).decode("cp1252", "replace")])


@kernel
def tokenize(html: Bytes) -> tuple[Bytes, Ints, Bytes]:
    """Returns the text, the tags and four lists.

    Each row of the tags holds an offset in the text and a number. The lists have NUL between them:

    - The distinct tags by number, a line each: `name` or `/name`, then `\\tattribute=value` for each
      attribute that bears on its look.
    - The start tags as they were written, and the title.
    - Each link up to its path, a line each.
    - The style sheets.
    """
    size = len(html)
    text = np.empty(size + 4, np.uint8)
    tags = np.empty((size // 3 + 1, 2), np.int32)
    distinct = np.empty(size + 2 * _TAG_BYTES, np.uint8)
    markup = np.empty(FIELD_CHARS + _MARKUP_BYTES + 1, np.uint8)
    links = np.empty(_LINK_BYTES + _VALUE_BYTES + 8, np.uint8)
    sheet = np.empty(min(size, _SHEET_BYTES) + 1, np.uint8)
    keys, numbers = np.zeros(_SLOTS, np.int64), np.empty(_SLOTS, np.int32)
    distinct[0] = ord("\n")  # number 0 is a tag without a name
    i = written = count = marked = linked = styled = size - size  # a literal would be a type to compile for
    listed = known = 1 + i
    while i < size:
        byte = html[np.uint64(i)]
        if byte == _AMP:
            i, written = _entity(html, i, text, written)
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
        i, name = _name(html, first, _GT)
        distinct[listed] = _SLASH
        end = bare = _copy_lower(html, first, min(i, first + 32), distinct, listed + closing)
        if i < size and html[i] != _GT:
            i, end, linked = _attributes(html, i, distinct, bare, links, linked)
        if closing or known >= MAX_TAGS:
            end = bare
        key, slot = _find(distinct, listed, end, keys)
        if not keys[slot] and known < MAX_TAGS + _MAX_NAMES:
            keys[slot], numbers[slot] = key, known
            distinct[end] = ord("\n")
            listed, known = end + 1, known + 1
        tags[count, 0], tags[count, 1] = written, numbers[slot] if keys[slot] else 0
        count += 1
        if not closing and marked < FIELD_CHARS:
            marked = _copy_spaced(html, first, min(i, first + _MARKUP_BYTES), markup, marked)
        i += 1
        if not closing and name in (_STYLE, _SCRIPT, _TITLE):
            first, i = i, _raw_end(html, i, name)
            if name == _TITLE and marked < FIELD_CHARS:
                marked = _copy_spaced(html, first, min(i, first + _MARKUP_BYTES), markup, marked)
            elif name == _STYLE and styled < _SHEET_BYTES:
                styled = _copy_spaced(html, first, min(i, first + _SHEET_BYTES - styled), sheet, styled)
    distinct[listed - 1] = markup[marked] = links[linked] = 0
    lists = np.empty(listed + marked + linked + styled + 2, np.uint8)
    n = 0
    for source, length in ((distinct, listed), (markup, marked + 1), (links, linked + 1), (sheet, styled)):
        for j in range(length):
            lists[np.uint64(n + j)] = source[np.uint64(j)]
        n += length
    return text[:written], tags[:count], lists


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
    key = 0
    while i < len(html):
        byte = html[np.uint64(i)]
        if byte <= _SPACE or (byte == _GT) | (byte == _SLASH) | (byte == stop) & (key != 0):
            break
        key = key * 131 + _lower(byte) & _HASH
        i += 1
    return i, key


@loop
def _after_spaces(html: Bytes, i: int) -> int:
    while i < len(html) and html[np.uint64(i)] <= _SPACE:
        i += 1
    return i


@loop
def _attributes(
    html: Bytes, i: int, tag: Bytes, length: int, links: Bytes, linked: int
) -> tuple[int, int, int]:
    """Read up to the tag's `>`, adding to `tag` and `links`. Returns the new ends of all three."""
    size, limit = len(html), length + _TAG_BYTES
    while i < size and html[i] != _GT:
        if html[i] <= _SPACE or html[i] == _SLASH:
            i += 1
            continue
        first = i
        last, name = _name(html, i, _EQUALS)
        start = end = i = _after_spaces(html, last)
        if i < size and html[i] == _EQUALS:
            start = _after_spaces(html, i + 1)
            quote = html[start] if start < size and html[start] in (34, 39) else 0
            end = start = start + (quote != 0)
            if quote:
                while end < size and html[np.uint64(end)] != quote:
                    end += 1
            else:
                while end < size and html[np.uint64(end)] > _SPACE and html[np.uint64(end)] != _GT:
                    end += 1
            i = min(end + (quote != 0), size)
        if name in _LOOKS and length < limit and last - first < 16:
            tag[length] = ord("\t")
            length = _copy_lower(html, first, last, tag, length + 1)
            if end > start:
                tag[length] = _EQUALS
                length = _copy_value(html[start:end], False, tag, length + 1)
        if name in _LINKS and linked < _LINK_BYTES:
            linked = _copy_value(html[start:end], True, links, linked)
            links[linked] = ord("\n")
            linked += 1
    return i, length, linked


@loop
def _copy_value(value: Bytes, is_link: bool, out: Bytes, n: int) -> int:
    """Append a value in lower case and without entities; of a link, only what comes before its path."""
    i, limit, slashes = _after_spaces(value, 0), n + _VALUE_BYTES, 0
    while i < len(value) and n < limit:
        if value[np.uint64(i)] == _AMP:
            i, n = _entity(value, i, out, n)
        else:
            out[np.uint64(n)] = value[np.uint64(i)]
            i += 1
            n += 1
        byte = out[np.uint64(n - 1)]
        out[np.uint64(n - 1)] = max(_lower(byte), _SPACE)
        if is_link:
            slashes += byte == _SLASH
            if byte < _SPACE:
                n -= 1
            elif slashes == 3 or byte == ord("?"):
                break
    return n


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
def _find(source: Bytes, start: int, end: int, keys: NDArray[np.int64]) -> tuple[int, int]:
    """The key of some bytes, and the slot of the hash table where it is or belongs."""
    key = 1
    for i in range(start, end):
        key = key * 131 + source[np.uint64(i)] & _HASH
    slot = key % (_SLOTS - 9)
    while keys[slot] and keys[slot] != key + 1:
        slot = (slot + 1) % _SLOTS
    return key + 1, slot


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
    for i in range(start, len(html) - 1):
        if html[i] == _LT and html[i + 1] == _SLASH and _name(html[: i + 10], i + 2, _GT)[1] == name:
            return i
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
            key = key * 131 + html[i] & _HASH
            i += 1
            if 3 <= i - start <= 7 or html[i - 1] == ord(";"):
                row = 0
                for bit in range(11, -1, -1):
                    if row + (1 << bit) < len(_ENTITIES) and _ENTITIES[row + (1 << bit), 0] <= key:
                        row += 1 << bit
                if _ENTITIES[row, 0] == key:
                    code, end = _ENTITIES[row, 1], i
    if code < 0x80:
        out[n] = max(code, _SPACE)
        return end, n + 1
    more = 1 + (code >= 0x800) + (code >= 0x10000)
    out[n] = 0xFF80 >> more & 0xFF | code >> 6 * more
    for j in range(1, more + 1):
        out[n + j] = 0x80 | code >> 6 * (more - j) & 0x3F
    return end, n + more + 1
