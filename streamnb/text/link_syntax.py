"""Where the links in one token start and end. This is compiled code, which `links.py` calls.

The grammar reads a token's *kinds*: one byte for each character, and a 0 at the end. ASCII is itself in lower
case, and any other character is one of the four kinds below. Kinds come from the character table, so every
Python finds the same links.
"""

import re
from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import Codes, loop, step
from streamnb.text import characters as c

Kinds = NDArray[np.uint8]
Keys = NDArray[np.int64]
Class = NDArray[np.bool_]

# A Latin letter; a letter of the scripts that pass for Latin; any other letter; and all the rest.
_ACCENTED, _ALPHABETIC, _OTHER_LETTER, _SYMBOL = range(128, 132)
_DOT, _SLASH, _COLON, _AT, _DASH, _STAR = b"./:@-*"
_LOWER = np.array([ord(chr(code).lower()[0]) for code in range(0x2200)], np.uint32)
"""Beyond these, no capital has a small letter that is in a top-level domain."""
_NESTED_PATH_CHARS = 100
"""Of a link that lies inside another's path. Without a bound, a chain of them would take quadratic time."""


def _class(pattern: str) -> Class:
    """The kinds that a character class matches. `é`, `я`, `字` and `☺` stand for the four beyond ASCII."""
    kinds = [*map(chr, range(1, 128)), *"éя字☺"]
    return np.array([False, *(bool(re.match(pattern, kind)) for kind in kinds)])


def _word(text: str) -> Kinds:
    return np.frombuffer(text.encode(), np.uint8)


_DIGIT, _ALPHANUMERIC, _LETTER = _class("[0-9]"), _class("[a-z0-9]"), _class(r"[^\W_]")
_LATIN_LABEL, _ALPHABETIC_LABEL, _OTHER_LABEL = _class("[a-z0-9é-]"), _class("[я0-9-]"), _class("字")
_SLASHES, _USER, _PLAIN_USER = _class(r"[/\\]"), _class(r'[^/\\?#<>"|]'), _class("[a-z0-9_.~%:@+-]")
_HOST_LABEL, _IPV6 = _class(r"[\w%☺-]"), _class("[0-9a-f:.]")
_PATH, _IN_BRACKETS = _class(r"[a-z0-9éя/\\%=&?#_~+,;:@!$'-]"), _class("[^()]")
_PARAMETER, _RARE_IN_QUERY, _INDEXED_NAME = _class("[a-z0-9_]"), _class(r"[\[\]|{}^]"), _class(r"[\w\[\]]")
_HTTP, _HTTPS, _FTP, _MAILTO, _WWW = map(_word, ("http", "https", "ftp", "mailto:", "www."))


@step
def kind_of(code: int, entry: int) -> int:
    if code < 128:
        return int(_LOWER[code])
    if entry & c.ACCENTED or (code <= 0x36F and entry & (c.LETTER | c.SEVERAL | c.INVISIBLE)):
        return _ACCENTED
    if entry & c.LETTER and code < 0x530:
        return _ALPHABETIC
    return _OTHER_LETTER if entry & (c.LETTER | c.IDEOGRAPH) else _SYMBOL


@step
def links_in_token(kinds: Kinds, typed: Codes, tops: Keys) -> list[tuple[int, int, int, bool]]:
    """For each link: where its `://` or else its host starts, where its host starts, where it ends, and
    whether a user's name or an escape disguises its host. Top-level domains are looked up in `typed`."""
    found = []
    at = reached = 0
    while kinds[at]:
        begin, user = at, _after_scheme(kinds, at)
        start, at = _host_after_user(kinds, user) if user else (begin, _name_end(kinds, begin))
        if at == start:
            at = begin + 1
            continue
        if user:
            user_end, whole_end, shorter_end = _readings_of_host(kinds, typed, tops, user, start, at)
        elif _is_mail_address(kinds, start, at):
            continue
        else:
            user_end, whole_end, shorter_end = 0, 0, _host_in_name(kinds, typed, tops, start)
        is_nested = begin < reached
        for first, last in ((user, user_end), (start, whole_end), (start, shorter_end)):
            if last:
                at = _path_end(kinds, last, last + _NESTED_PATH_CHARS if is_nested else len(kinds))
                is_disguised = 0 < user < first or _find(kinds, ord("%"), first, last) < last
                found.append((begin, first, at, is_disguised))
                reached = max(reached, at)
        at = max(at, start + 1)
    return found


@loop
def _run(kinds: Kinds, i: int, among: Class) -> int:
    """The end of the run of these kinds that starts at `i`."""
    while among[kinds[np.uint64(i)]]:
        i += 1
    return i


@loop
def _find(kinds: Kinds, kind: int, start: int, end: int) -> int:
    """The first place of a kind, or else `end`."""
    while start < end and kinds[np.uint64(start)] != kind:
        start += 1
    return start


@loop
def _after_last(kinds: Kinds, kind: int, start: int, end: int) -> int:
    """The place after the last of a kind, or else `start`."""
    while end > start and kinds[np.uint64(end - 1)] != kind:
        end -= 1
    return end


@loop
def _is_ascii(kinds: Kinds) -> bool:
    bits = 0
    for kind in kinds:
        bits |= kind
    return bits < _ACCENTED


@loop
def _ends_with(kinds: Kinds, end: int, word: Kinds) -> bool:
    same = 0
    while same < min(len(word), end) and kinds[end - 1 - same] == word[-1 - same]:
        same += 1
    return same == len(word)


@loop
def _after_scheme(kinds: Kinds, i: int) -> int:
    """The place after the slashes, if `i` is the colon of `http://` or the like. Otherwise 0."""
    if kinds[i] != _COLON:
        return 0
    end = _run(kinds, i + 1, _SLASHES)
    is_web = _ends_with(kinds, i, _HTTP) or _ends_with(kinds, i, _HTTPS) or _ends_with(kinds, i, _FTP)
    return end if is_web and end > i + 2 else 0


@loop
def _host_after_user(kinds: Kinds, user: int) -> tuple[int, int]:
    """The start and end of the host that a browser would ask: the one after the last `@` that has one."""
    start = _run(kinds, user, _USER) + 1
    while start > user:
        start = _after_last(kinds, _AT, user, start - 1)
        end = _run(kinds, start, _HOST_LABEL)
        while end > start and kinds[end] == _DOT and _HOST_LABEL[kinds[end + 1]]:
            end = _run(kinds, end + 1, _HOST_LABEL)
        if end > start:
            return start, end
        end = _run(kinds, start + 1, _IPV6) if kinds[start] == ord("[") else start
        if end > start + 1 and kinds[end] == ord("]"):
            return start, end + 1
    return user, user


@loop
def _readings_of_host(
    kinds: Kinds, typed: Codes, tops: Keys, user: int, start: int, end: int
) -> tuple[int, int, int]:
    """Three ends, each 0 if there is no such host: of one at `user`, and of a whole and a shorter at `start`.

    What a browser takes for a user's name may as well be a link, and then a mention. Likewise, what it takes
    for a host may be a shorter one, and then text.
    """
    user_end = _host_in_name(kinds, typed, tops, user) if _run(kinds, user, _PLAIN_USER) < start else 0
    while end > start and kinds[end - 1] in (ord("_"), _DASH):
        end -= 1
    top = _after_last(kinds, _DOT, start, end)
    is_known = _is_top(typed, top, end, tops)
    shorter = 0 if is_known and _is_ascii(kinds[start:end]) else _host_in_name(kinds, typed, tops, start)
    if not 0 < shorter < end:
        return user_end, end, 0
    return user_end, end if is_known or _is_ascii(kinds[top:end]) else 0, shorter


@loop
def _name_end(kinds: Kinds, start: int) -> int:
    """A name is labels with dots between them. Each has one script, since text in another may touch it."""
    end = start
    while _LETTER[kinds[start]]:
        kind = kinds[start]
        script = _OTHER_LABEL if kind == _OTHER_LETTER else _ALPHABETIC_LABEL
        end = _run(kinds, start, _LATIN_LABEL if kind <= _ACCENTED else script)
        if kinds[end] != _DOT:
            break
        start = end + 1
    return end


@loop
def _is_mail_address(kinds: Kinds, start: int, end: int) -> bool:
    """`ann.lee@example.org` and `@ann.example` are no links, unless `mailto:` or a path makes them one."""
    if start == 0 or kinds[start - 1] != _AT:
        return bool(kinds[end] == _AT and _LETTER[kinds[end + 1]])
    for i in range(max(start - 65, 0), start):
        if _ends_with(kinds, i, _MAILTO):
            return False
    return bool(kinds[end] != _SLASH)


@loop
def _host_in_name(kinds: Kinds, typed: Codes, tops: Keys, start: int) -> int:
    """The end of the host in the name at `start`, or 0 if there is none.

    It reaches up to the name's last top-level domain, after which a blank may be missing.
    """
    whole = end = _name_end(kinds, start)
    label = _after_last(kinds, _DOT, start, end)
    while label > start:
        dash = _find(kinds, _DASH, label, end)
        if kinds[label] == _OTHER_LETTER:  # Such a script goes on without a blank.
            for cut in range(min(end, label + 12), label + 1, -1):
                if _is_top(typed, label, cut, tops):
                    return cut
        elif _is_top(typed, label, end, tops):
            return end
        elif dash < end and _is_top(typed, label, dash, tops):
            return dash
        end = label - 1
        label = _after_last(kinds, _DOT, start, end)
    is_www = (
        end == start + 3 and _find(kinds, _DOT, end + 1, whole) < whole and _ends_with(kinds, end + 1, _WWW)
    )
    return whole if is_www or _is_ipv4(kinds, start, whole) else 0


@loop
def _is_ipv4(kinds: Kinds, start: int, end: int) -> bool:
    """Four numbers up to 255, without leading zeros."""
    for part in range(4):
        last, number = _run(kinds, start, _DIGIT), 0
        for kind in kinds[start : min(last, start + 4)]:
            number = 10 * number + kind - ord("0")
        if last == start or number > 255 or (kinds[start] == ord("0") and last > start + 1):
            return False
        if not (last == end if part == 3 else kinds[last] == _DOT):
            return False
        start = last + 1
    return True


@loop
def _path_end(kinds: Kinds, i: int, limit: int) -> int:
    """The end of the port and the path that follow a host.

    A path ends at markup, at a bracket that it did not open, and where a script without blanks goes on.
    """
    if kinds[i] == _COLON and _DIGIT[kinds[i + 1]]:
        i = min(_run(kinds, i + 1, _DIGIT), i + 6)
    has_query = (
        kinds[i] == ord("?")
        and _PARAMETER[kinds[i + 1]]
        and kinds[_run(kinds, i + 1, _PARAMETER)] == ord("=")
    )
    if not (_SLASHES[kinds[i]] or has_query or (kinds[i] == ord("#") and _ALPHANUMERIC[kinds[i + 1]])):
        return i
    while i < limit:
        kind = kinds[np.uint64(i)]
        if _PATH[kind] or _is_in_path(kinds, i):
            i += 1
        elif kind == ord("(") and kinds[_run(kinds, i + 1, _IN_BRACKETS)] == ord(")"):
            i = _run(kinds, i + 1, _IN_BRACKETS) + 1
        else:
            break
    return min(i, limit)


@loop
def _is_in_path(kinds: Kinds, i: int) -> bool:
    """For the characters that may as well be text or markup after it."""
    kind = kinds[i]
    if kind == _DOT:
        return not (kinds[i + 1] == _DOT and kinds[i + 2] == _DOT)
    if kind == _STAR:
        return bool(kinds[i + 1] != _STAR)
    if kind == _OTHER_LETTER:
        return not _ALPHANUMERIC[kinds[i - 1]]
    if not _RARE_IN_QUERY[kind]:
        return False
    end = i + 1
    while end <= i + 40 and _INDEXED_NAME[kinds[end]]:
        end += 1
    return kinds[end] in (ord("="), ord("&"))  # as in `?a[b]=c`


@step
def _extended(key: int, code: int) -> int:
    """The hash of a name that is one character longer."""
    return (key * 0x110005 + code) % (2**41 - 21)


def keys_of(names: Iterable[str]) -> Keys:
    """The form in which top-level domains are looked up: a sorted array of hashes."""
    extended = _extended.__wrapped__  # type: ignore[attr-defined]
    return np.sort([reduce(extended, map(ord, name), 0) for name in names])


@loop
def _is_top(typed: Codes, start: int, end: int, tops: Keys) -> bool:
    key = 0
    for code in typed[start:end]:
        key = _extended(key, _LOWER[code] if code < len(_LOWER) else code)
    low, size = 0, len(tops)
    while size > 1:
        half = size >> 1
        low, size = low + half * (tops[np.uint64(low + half)] <= key), size - half
    return bool(tops[low] == key)
