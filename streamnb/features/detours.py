"""Take the links that do not plainly show where they lead out of a text, and name the hosts that they reach.

`https://bank.example@evil.example` and a redirector's link are mostly the name of a trusted host, which
would vouch for the message.
"""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from streamnb.compiled import Codes, kernel, laid_out, loop
from streamnb.links import hosts_of
from streamnb.plain_links import plain_host

# A link in text ends where ASCII does, since Chinese and Thai go on without a blank. Each pattern starts
# with a literal, which `re` finds ten times as fast.
_LINKS = re.compile(r"://[!#-;=?-~]++"), re.compile(r"www\.(?<![/\w.]www\.)[!#-;=?-~]++")
_IN_LINK = np.array([bool(_LINKS[0].match(f"://{chr(code)}")) for code in range(128)])
_COLON, _SLASH, _DOT, _W = b":/.w"


def with_detours(texts: Sequence[str]) -> list[int]:
    """The indices of the texts that `without_detours` may change. Few do, and this is far quicker."""
    linked = [i for i, text in enumerate(texts) if "/" in text or "www." in text]
    if not linked:
        return linked
    doubtful = np.empty(len(linked), np.bool_)
    _mark_doubtful(*laid_out([texts[i] for i in linked]), doubtful)
    return list(compress(linked, doubtful.tolist()))


def without_detours(text: str) -> tuple[str, list[str]]:
    """The text with only `://` and blanks left of such links, so that offsets hold, and their hosts."""
    found: list[str] = []

    def blank(link: re.Match[str]) -> str:
        address = link[0].removeprefix("://")
        hosts = hosts_of(f"http://{address}")
        if not hosts or (len(hosts) == 1 and address.lower().startswith(hosts[0])):
            return link[0]
        found.extend(hosts)
        return "://".ljust(len(link[0]))

    for pattern in _LINKS:
        text = pattern.sub(blank, text)
    return text, found


@kernel
def _mark_doubtful(codes: Codes, starts: NDArray[np.int64], out: NDArray[np.bool_]) -> None:
    for i in range(len(out)):
        out[i] = _has_doubtful_link(codes[starts[i] : starts[i + 1]])


@loop
def _has_doubtful_link(text: Codes) -> bool:
    """Whether any of the links that `_LINKS` find is not plain."""
    plain_until = 0
    for i in range(2, len(text)):
        if text[i] >> 1 != _DOT >> 1:  # one test for a dot and a slash
            continue
        if text[i] == _SLASH and text[i - 1] == _SLASH and text[i - 2] == _COLON:
            start = i + 1
        elif text[i] == _DOT and i > 2 and text[i - 1] == text[i - 2] == text[i - 3] == _W:
            start = i - 3
            if start and text[start - 1] == _SLASH:
                continue
        else:
            continue
        if start < plain_until:  # A link inside a link is rare, and checking each would take quadratic time.
            return True
        end = start
        while end < len(text) and _IN_LINK[np.uint64(min(text[np.uint64(end)], 127))]:
            end += 1
        if end > start and not plain_host(text[start:end]):
            return True
        plain_until = end
    return False
