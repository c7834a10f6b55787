"""Where a click on a URL would lead, however it is written. Nothing is fetched."""

import binascii
import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

import msgspec
from ada_url import URL

_LONGEST_HOST = 253  # the limit of DNS
_TARGET_CHARS = 2000  # Servers refuse much longer addresses, so a redirector's target is not sought further.
_MOST_HOSTS = 6  # Mail gateways wrap a link two or three times.
_NO_BASE = "https://base.invalid/"
_BLANKS = "".join(map(chr, range(33)))
_SERIALISED = re.compile(
    r"""(?:https?|ftp):// (?:[^/@]*+@)? (?P<host> \[[^\]]*+\] | [^:/]++ ) (?::\d++)?
        (?P<path> [^?\#]*+ ) (?: (?P<query> \?[^\#]++ ) | \? )? (?P<fragment> \#.++ )?""",
    re.X,
)
"""A URL as the parser writes it. Asking the parser for each part takes longer than the parsing."""

# Most links need no parser: the host is a plain name or IPv4 address, and nothing in the rest needs escaping.
_BYTE = r"(?:1\d\d|2[0-4]\d|25[0-5]|[1-9]?\d)"
IPV4 = rf"(?:{_BYTE}\.){{3}}{_BYTE}"
_NAME = r"(?:[A-Za-z0-9-]{1,63}+\.){1,3}+[A-Za-z]{2,24}+"
_ORIGIN = rf"https?://({_NAME}|{IPV4})(?::\d{{1,4}}+)?+"
UNESCAPED = r"[!$-&(-;=?-\[\]_a-z|~]"
_SIMPLE = re.compile(rf"{_ORIGIN}(/{UNESCAPED}*+(?<!\?)(?:#{UNESCAPED}++)?+|)", re.A)
_MAILTO = re.compile(r"mailto:[^@?]*+@([^?,;>\s]++)", re.I)
_BARE = re.compile(r"\s*+www\d?\.", re.I)
# The ways in which redirectors carry their target in a path, a query or a fragment.
_TARGET = re.compile(
    r"""(?P<plain> https?:[/\\]*+ | (?<==)[/\\]{2} | (?<==)(?=www\.) | ^/(?:amp/(?:s/)?|[cv]/s/)
          | (?<![^?&])(?:q|u|url|to|goto|dest|target|redirect)=(?=[\w-]++(?:\.[\w-]++)++/) )
      | (?P<dashed> https?(?-i:-3A__)[\w.-]++ )
      | (?P<base64> (?-i:aHR0c[A-Za-z0-9_+-]{11,}+) )""",
    re.I | re.X,
)
_MAY_REDIRECT = re.compile(r":|%|=(?:[/\\]|[\w-]++\.)|/(?i:s|amp)/|HR0c|3A__")
"""Each way in `_TARGET` leaves one of these signs, which are far quicker to look for."""
_ADDRESS = re.compile(r"(?:[^/\\?#]*@)?[^&]*+")


class Link(msgspec.Struct, frozen=True, gc=False):
    host: str
    """As a browser sends it: in lower case, in punycode, and an IP address in its usual form."""
    path: str = ""
    """All that follows the host and the port. It is empty for a site's front page."""


def destinations(url: str, base: str = "") -> tuple[Link, ...]:
    """The URL's own place, then each that it names as a redirector's target.

    The first is kept because anybody can add a harmless target to a link that does not redirect. A relative
    URL is resolved against `base`, and leads nowhere without one.
    """
    own = _parsed(url, base)
    if own is None:
        return ()
    if not _MAY_REDIRECT.search(own.path):
        return (own,)
    found = {own.host: own}
    # More are tried than are kept, since a target is often found again after each decoding.
    for target in map(_parsed, islice(_targets(own.path[:_TARGET_CHARS]), 4 * _MOST_HOSTS)):
        if target and ("." in target.host or ":" in target.host):
            found.setdefault(target.host, target)
    return tuple(found.values())[:_MOST_HOSTS]


def host_named(name: str) -> str:
    """A domain, or a URL's host, spelled as `Link.host` is. Empty if it cannot be one."""
    link = _parsed(name if "://" in name else f"http://{name}")
    return link.host if link else ""


def _parsed(url: str, base: str = "") -> Link | None:
    """The place by the WHATWG URL standard. None if no browser can go there."""
    if found := _SIMPLE.fullmatch(url):
        host, path = found.groups()
        if "/." not in path:
            return Link(host.lower(), "" if path == "/" else path)
    if address := _MAILTO.match(url.lstrip()):
        return _parsed(f"http://{address[1]}")
    if not base and _BARE.match(url):
        url = f"http://{url.lstrip()}"
    has_slash = url.lstrip(_BLANKS).startswith(("/", "\\"))
    if not (base or has_slash or ":" in url):
        return None
    try:
        # `//host` needs a base for its scheme. `https:host` must get none, or it would be a path.
        parts = _SERIALISED.match(URL(url, base or (_NO_BASE if has_slash else None)).href)
    except ValueError:
        return None
    if parts is None:
        return None
    host, path = parts["host"].removesuffix("."), "".join(parts.groups("")[1:])
    if not 0 < len(host) <= _LONGEST_HOST or host == "base.invalid":
        return None
    return Link(host, "" if path == "/" else path)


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
    address = _ADDRESS.match(found.string, found.end())
    return f"http://{address[0].partition('__;')[0] if address else ''}"
