"""Tell in compiled code which URLs are plain, as most are: they lead just where they say, and nowhere else.

`urls.destinations` gives the same place for them, at several times the cost.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import loop
from streamnb.text.urls import UNESCAPED, Link

_DOT, _SLASH, _DASH, _EQUALS = b"./-="
_IN_PATH = np.array([bool(re.match(UNESCAPED, char)) and char not in ":%" for char in map(chr, range(128))])
_SIGNS = tuple(
    (int.from_bytes(bytes(byte | 32 for byte in sign)), 256 ** len(sign) - 1)
    for sign in (b"/.", b"/s/", b"/amp/", b"HR0c", b"3A__")
)
"""What shows a dot segment or a redirector's target: each as a number that ignores case, and its mask."""


def plain_link(address: str) -> Link:
    """The place of an address that `is_plain`."""
    host, _, path = address.partition("/")
    return Link(host.lower(), path and f"/{path}")


@loop
def is_plain(address: NDArray[Any]) -> bool:
    """Whether what follows `http://` is a name of two to four labels, and perhaps a path without tricks."""
    end = label = dots = 0
    is_word = True
    while end < len(address) and address[end] != _SLASH:
        code = address[end]
        end += 1
        if code == _DOT and 1 < end - label <= 64:
            label, dots, is_word = end, dots + 1, True
        elif ord("0") <= code <= ord("9") or code == _DASH:
            is_word = False
        elif not ord("a") <= code | 32 <= ord("z"):
            return False
    if not (1 <= dots <= 3 and is_word and 2 <= end - label <= 24) or address[-1] == ord("?"):
        return False
    recent, in_value, is_odd = 0, False, False
    for code in address[end:]:
        recent = (recent & 0xFFFFFFFF) << 8 | code | 32
        in_value |= code == _EQUALS
        is_odd |= (not _IN_PATH[min(code, 127)]) | in_value & ((code == _DOT) | (code == _SLASH))
        for sign, mask in _SIGNS:
            is_odd |= recent & mask == sign
    return not is_odd
