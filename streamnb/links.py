"""The hosts that a click on a link would reach, however the link is written. Nothing is fetched."""

import binascii
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from ada_url import URL

_LONGEST_HOST = 253  # the limit of DNS
_TARGET_CHARS = 2000  # Servers refuse much longer addresses, so a redirector's target is not sought further.
_MOST_HOSTS = 6  # Mail gateways wrap a link two or three times.
_NO_BASE = "https://base.invalid/"
_BLANKS = "".join(map(chr, range(33)))
_SCHEMES = ("http:", "https:", "ftp:")

# Most links need no parser, since the host is a plain name in ASCII or a plain IPv4 address.
_BYTE = r"(?:1\d\d|2[0-4]\d|25[0-5]|[1-9]?\d)"
_NAME = r"(?:[A-Za-z0-9-]{1,63}+\.){1,3}+[A-Za-z]{2,24}+"
_ORIGIN = rf"https?://({_NAME}|(?:{_BYTE}\.){{3}}{_BYTE})(?::\d{{1,4}}+)?+"
_SIMPLE = re.compile(rf"{_ORIGIN}([/?#][^\\\t\n\r]*+|)", re.A)
_MAILTO = re.compile(r"mailto:[^@?]*+@([^?,;>\s]++)", re.I)
_BARE = re.compile(r"\s*+www\d?\.", re.I)
# The ways in which redirectors carry their target in a path, a query or a fragment. A new way also
# needs its clue in `plain_links`.
_TARGET = re.compile(
    r"""(?P<plain> https?:[/\\]*+ | (?<==)[/\\]{2} | (?<==)(?=www\.) | ^/(?:amp/(?:s/)?|[cv]/s/)
          | (?<![^?&])(?:q|u|url|to|goto|dest|target|redirect)=(?=[\w-]++(?:\.[\w-]++)++/) )
      | (?P<dashed> https?(?-i:-3A__)[\w.-]++ )
      | (?P<base64> (?-i:aHR0c[\w+-]{11,}+) )""",
    re.I | re.X,
)
_AUTHORITY = re.compile(r"(?:[^/\\?#]*@)?[^/\\?#&]*+")


def hosts_of(link: str, base: str = "") -> tuple[str, ...]:
    """The link's own host, then each host that it names as a redirector's target.

    The own host stays, because anybody can add a harmless target to a link that does not redirect.
    Hosts are spelled as a browser sends them: in lower case, in punycode, and an IP address in its
    usual form. A relative link is resolved against `base`, and has no host without one.
    """
    return _remembered(link, base) if len(link) + len(base) <= _TARGET_CHARS else _hosts(link, base)


def _hosts(link: str, base: str) -> tuple[str, ...]:
    if address := _MAILTO.match(link.lstrip()):
        link = f"http://{address[1]}"
    elif not base and _BARE.match(link):
        link = f"http://{link.lstrip()}"
    own, rest = _split(link, base)
    if not own or not rest:
        return (own,) if own else ()
    # More are tried than are kept, since a target is often found again after each decoding.
    targets = (_split(link)[0] for link in islice(_targets(rest[:_TARGET_CHARS]), 4 * _MOST_HOSTS))
    hosts = dict.fromkeys([own, *(host for host in targets if "." in host or ":" in host)])
    return tuple(hosts)[:_MOST_HOSTS]


_remembered = lru_cache(maxsize=1024)(_hosts)


def _split(link: str, base: str = "") -> tuple[str, str]:
    """The host by the WHATWG URL standard, and all that follows it. Both are empty if no browser can go."""
    if (found := _SIMPLE.fullmatch(link)) and "/." not in found[2]:
        return found[1].lower(), found[2]
    if not base and ":" not in link and not link.lstrip(_BLANKS).startswith(("/", "\\")):
        return "", ""
    try:
        # `//host` needs a base for its scheme. `https:host` must get none, or it would be a path.
        url = URL(link, base or (_NO_BASE if link.lstrip(_BLANKS).startswith(("/", "\\")) else None))
    except ValueError:
        return "", ""
    host = url.hostname.removesuffix(".")
    if url.protocol not in _SCHEMES or len(host) > _LONGEST_HOST or host == "base.invalid":
        return "", ""
    return host, url.pathname + url.search + url.hash


def _targets(rest: str) -> Iterator[str]:
    """The links inside a path, a query and a fragment."""
    for piece in rest.split("&"):
        # Each redirector encodes the one inside it once more.
        for _ in range(_MOST_HOSTS):
            yield from map(_target, _TARGET.finditer(piece))
            if "%" not in piece or piece == (piece := unquote(piece)):
                break


def _target(found: re.Match[str]) -> str:
    if found["base64"]:
        digits = found[0].replace("-", "+").replace("_", "/")
        return binascii.a2b_base64(digits[: -1 if len(digits) % 4 == 1 else None] + "==").decode("latin-1")
    if found["dashed"]:  # Proofpoint writes % as - and / as _.
        return unquote(found[0].replace("-", "%").replace("_", "/"))
    authority = _AUTHORITY.match(found.string, found.end())
    return f"http://{authority[0].partition('__;')[0] if authority else ''}"
