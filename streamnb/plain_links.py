"""Recognise the links whose one host can be read off as it is written. Only the rest need `links.hosts_of`.

It may call a plain link doubtful, but never the reverse.
"""

import numpy as np

from streamnb.compiled import Codes, int64, loop, step

_DOT, _DASH, _UNDERSCORE, _COLON, _SLASH, _BACKSLASH, _EQUALS, _PERCENT = b".-_:/\\=%"
_STARTS_REST = tuple(b"/?#")
_LONGEST_LABEL, _MOST_LABELS = 63, 4  # These keep a name within the limit of DNS.

# Each way in which a redirector carries its target has one of these, or `=name.example/`, or an escape.
_CLUES = (b"http:", b"https:", b"-3a__", b"ahr0c", b"=www.", b"/amp/", b"/s/")
_CLUE_BITS = tuple(int.from_bytes(clue) for clue in _CLUES)
_CLUE_MASKS = tuple(256 ** len(clue) - 1 for clue in _CLUES)
_ENDS_CLUE = np.array([any(clue[-1] == code for clue in _CLUES) for code in range(128)])


@loop
def plain_host(link: Codes) -> int:
    """The length of the host if the link is plain, or else 0. `link` is what follows `http://`."""
    length = end = _host(link)
    if end < len(link) and link[end] == _COLON:
        end += 1
        while end < min(len(link), length + 5) and _is_digit(link[end]):
            end += 1
    if end < len(link) and (link[end] not in _STARTS_REST or _may_redirect(link[end:])):
        return 0
    return length


@loop
def _host(link: Codes) -> int:
    """The length of a name that ends in letters, or of an IPv4 address in its usual form; or else 0."""
    labels = octets = i = 0
    while True:
        start, number, letters, digits = i, 0, 0, 0
        while i < min(len(link), start + _LONGEST_LABEL + 1):
            code = int64(link[np.uint64(i)])
            letter, digit = _is_letter(code), _is_digit(code)
            if not (letter | digit | (code == _DASH)):
                break
            number, letters, digits = (
                (10 * number + code - ord("0")) & 0xFFFF,
                letters + letter,
                digits + digit,
            )
            i += 1
        size, labels = i - start, labels + 1
        if not 0 < size <= _LONGEST_LABEL or labels > _MOST_LABELS:
            return 0
        octets += digits == size <= 3 and number < 256 and (size == 1 or link[start] != ord("0"))
        if i == len(link) or link[i] != _DOT:
            return i if octets == 4 or (labels > 1 and 2 <= letters == size <= 24) else 0
        i += 1


@loop
def _may_redirect(rest: Codes) -> bool:
    """Whether a path, a query and a fragment may name another host."""
    recent = 0  # the last six characters, in lower case
    value, dotted = -1, False  # how many characters of a name have come since an `=`, and any dot among them
    for i in range(len(rest)):
        code = int64(rest[i])
        if code < ord(" ") or code > 126 or code == _BACKSLASH:
            return True
        if code == _PERCENT and not (
            i + 2 < len(rest) and rest[i + 1] == ord("2") and rest[i + 2] == ord("0")
        ):
            return True
        letter = _is_letter(code)
        code |= 32 * letter
        recent = (recent << 8 | code) & 0xFFFFFFFFFFFF
        if _ENDS_CLUE[np.uint64(code)]:
            if code == _SLASH and (value == 0 or (value > 0 and dotted)):
                return True
            for clue in range(len(_CLUE_BITS)):
                if recent & _CLUE_MASKS[clue] == _CLUE_BITS[clue]:
                    return True
        in_name = letter | _is_digit(code) | (code == _DOT) | (code == _DASH) | (code == _UNDERSCORE)
        value = 0 if code == _EQUALS else value + 1 if in_name & (value >= 0) else -1
        dotted = (dotted | (code == _DOT)) & (value > 0)
    return False


@step
def _is_letter(code: int) -> bool:
    return (code | 32 >= ord("a")) & (code | 32 <= ord("z"))


@step
def _is_digit(code: int) -> bool:
    return (code >= ord("0")) & (code <= ord("9"))
