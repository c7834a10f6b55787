"""Find the links in a text: all that a reader could click, or would type.

A kernel picks the few tokens that could hold one. Patterns then read a token's *kinds*: a string of the same
length, in which ASCII is itself in lower case and any other character is one of the four below. These come
from the character table, so every Python finds the same links.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from publicsuffixlist import PSLFILE

from streamnb.jit.decorators import Codes, Laid, kernel, laid_out, step
from streamnb.text import characters as c
from streamnb.text.urls import IPV4, Link, destinations, host_named

_ACCENTED, _ALPHABETIC, _OTHER_LETTER, _SYMBOL = "éя字☺"
"""A Latin letter; a letter of the scripts that pass for Latin; any other letter; and all the rest."""
_STOP = "。"
"""It ends a Chinese sentence, but browsers also take it for a dot."""

_KEYCAP = "\u20e3"
_RESERVED = ("example", "internal", "invalid", "local", "localhost", "test")
"""Top-level domains that are set aside, and so are not in the public suffix list."""
_REMEMBERED_CHARS = 300
_MAY_JOIN = np.array([chr(code) in "./)]}" or code == 127 for code in range(128)])
"""The characters that `_joins` need look at. The last stands for all beyond ASCII."""

# In a name without a scheme each label has one script, since text in another may touch it on either side.
_LABEL = r"(?:[a-z0-9é][a-z0-9é-]*+|я[я0-9-]*+|字++)"
_NAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*+")
_START = re.compile(
    rf"""(?:(?<=https)|(?<=http)|(?<=ftp)) :[/\\]{{2,}}+ (?P<user>[^/\\?#<>"|]*@)?
             (?P<host> \[[0-9a-f:.]++\] | [\w%☺-]++(?:\.[\w%☺-]++)*+ )
       | (?P<name> {_NAME.pattern} )""",
    re.X,
)
_PLAIN_USER = re.compile(r"[a-z0-9_.~%:@+-]*+")
# A path ends at markup, at a bracket that it did not open, and where text in a script without blanks goes on.
_REST = re.compile(
    r"""(?::\d{1,5}+)?+ (?: (?: [/\\] | \?(?=[a-z0-9_]++=) | \#(?=[a-z0-9]) )
        (?: [a-z0-9éя/\\%=&?#_~+,;:@!$'-]++ | \.(?!\.\.) | \*(?!\*) | (?<![a-z0-9])字++
          | \([^()]*+\) | [\[\]|{}^](?=[\w\[\]]{0,40}+[&=]) )*+ )?""",
    re.X,
)
_USUAL = re.compile(
    r"""[(<"]? (?: (https?://(?:[a-z0-9][a-z0-9-]*+\.)++(?P<top>[a-z]++) (?:/(?:[\w/%=&?~+-]|\.(?!\.))*+)?)
                 | [a-z0-9]++(?:\.[a-z0-9]++)*+@[a-z0-9]++(?:\.[a-z0-9]++)++ ) [)>".,]*+""",
    re.X | re.A,
)
"""Most tokens are one plain link or one mail address. This gives what the other patterns would, sooner."""
_LAST_MARKS = ".,;:!?'*_~"
_WRITTEN_DOT = re.compile(r"[(\[{](?:\.|dot|DOT)[)\]}]")


class Written(msgspec.Struct, frozen=True, gc=False):
    """One link of a text."""

    leads_to: tuple[Link, ...]
    disguise: str = ""
    """Its text from `://` on, if that shows another host than it reaches, or more than one."""

    @property
    def host(self) -> str:
        return self.leads_to[0].host


def links_in(texts: Sequence[str], laid: Laid | None = None) -> dict[int, list[Written]]:
    """For each text that has any, by its index. `laid` spares laying them out again."""
    found: dict[int, list[Written]] = {}
    for index, token in candidates(texts, laid):
        if links := _remembered(token) if len(token) <= _REMEMBERED_CHARS else _in_token(token):
            found.setdefault(index, []).extend(links)
    return found


def candidates(texts: Sequence[str], laid: Laid | None = None) -> list[tuple[int, str]]:
    """The tokens that may hold a link, each with the index of its text."""
    spans = _candidates(*(laid or laid_out(texts)), c.table()).T.tolist()
    return [(index, texts[index][start:end]) for index, start, end in zip(*spans, strict=True)]


@kernel
def _candidates(codes: Codes, starts: NDArray[np.int64], table: c.Entries) -> NDArray[np.int64]:
    spans, count = np.empty((len(codes) // 2 + 1, 3), np.int64), 0
    for index in range(len(starts) - 1):
        text, end = codes[starts[index] : starts[index + 1]], 0
        for i in range(1, len(text) - 1):
            if _MAY_JOIN[np.uint64(min(text[np.uint64(i)], 127))] and i >= end and _joins(text, i, table):
                start = end = i
                while start and not _ends_token(text, start - 1, table):
                    start -= 1
                while end < len(text) and not _ends_token(text, end, table):
                    end += 1
                spans[count, 0], spans[count, 1], spans[count, 2] = index, start, end
                count += 1
    return spans[:count]


@step
def _joins(text: Codes, i: int, table: c.Entries) -> bool:
    """Whether this character is, or ends, a dot between two labels or the `:/` of a scheme."""
    before, own, after = table[text[i - 1]], table[text[i]] & c.CODE, table[text[i + 1]]
    if own == ord(".") and before & after & c.DIGIT:  # not in a price, but in an IP address
        dots = 0
        for following in text[i + 2 : i + 5]:
            dots += table[following] & c.CODE == own
        return dots > 0
    if own == ord("."):
        return not (before | after) & c.SPACE and ord(".") not in (before & c.CODE, after & c.CODE)
    if own == ord(_STOP):
        return bool(before & c.WORD and after & c.WORD)
    if own == ord("/"):
        return bool(before & c.CODE == ord(":"))
    return bool(own in (ord(")"), ord("]"), ord("}")) and before & c.CODE == ord("t") and after & c.WORD)


@step
def _ends_token(text: Codes, i: int, table: c.Entries) -> bool:
    """A blank does, and the punctuation of scripts that have no blanks."""
    entry = table[text[i]]
    if entry & c.PUNCTUATION and text[i] > 127 and entry & c.CODE not in (ord("."), ord("/"), ord(":")):
        return not (0 < i < len(text) - 1 and _joins(text, i, table))
    return bool(entry & c.SPACE)


def _in_token(token: str) -> tuple[Written, ...]:
    if (usual := _USUAL.fullmatch(token)) and (not usual[1] or usual["top"] in top_level_domains()):
        places = destinations(usual[1].rstrip(_LAST_MARKS)) if usual[1] else ()
        if len(places) < 2:
            return (Written(places),) if places else ()
    written = _WRITTEN_DOT.sub(".", token if token.isascii() else token.translate(_VISIBLE))
    if written.isascii():
        return tuple(_read(written, written.lower(), written))
    found = [*_read(written, written.translate(_KINDS), written)]
    if (typed := written.translate(_TYPED)) != written:
        # Decorated and look-alike letters make two more links: the one that a reader would type, and the
        # one that a click on the same letters would reach.
        kinds, known = typed.translate(_KINDS), {link.host for link in found}
        in_ascii = (link for link in _read(typed, kinds, typed) if "xn--" not in link.host)
        found += (link for link in (*in_ascii, *_read(written, kinds, typed)) if link.host not in known)
    return tuple(found)


_remembered = lru_cache(maxsize=4096)(_in_token)


def _read(token: str, kinds: str, typed: str) -> Iterator[Written]:
    """Links are found in `kinds`, known by their top-level domains in `typed`, and taken from `token`."""

    at = 0

    def link(start: int, end: int, user: str = "") -> Iterator[Written]:
        nonlocal at
        rest = _REST.match(kinds, end)
        at = rest.end() if rest else end
        address = token[start:at].rstrip(_LAST_MARKS)
        if places := destinations(f"http://{address}"):
            is_disguised = user or len(places) > 1 or "%" in token[start:end]
            yield Written(places, token[begin:start] + address if is_disguised else "")

    def name_end(start: int) -> int:
        name = _NAME.match(kinds, start)
        return start + _name_length(typed[start : name.end()].lower(), name[0]) if name else start

    while found := _START.search(kinds, at):
        begin, at = found.span()
        if found["name"]:
            if (
                "." in found["name"]
                and not _is_address(kinds, begin, at)
                and (end := name_end(begin)) > begin
            ):
                yield from link(begin, end)
            continue
        user, host, start = found["user"] or "", found["host"].rstrip("_-"), found.start("host")
        # What a browser takes for a user's name may as well be a link, and then a mention.
        if not _PLAIN_USER.fullmatch(user) and (end := name_end(found.start("user"))) > found.start("user"):
            yield from link(found.start("user"), end)
        # Likewise, what it takes for a host may be a shorter one, and then text.
        top = typed[start : start + len(host)].rpartition(".")[2].lower()
        is_known = top in top_level_domains()
        end = start if is_known and host.isascii() else name_end(start)
        is_shorter = start < end < start + len(host)
        if is_known or top.isascii() or not is_shorter:
            yield from link(start, start + len(host), user)
        if is_shorter:
            yield from link(start, end, user)
        at = max(at, start + 1)


def _is_address(kinds: str, start: int, end: int) -> bool:
    """`ann.lee@example.org` and `@ann.example` are no links, unless `mailto:` or a path makes them one."""
    if kinds.endswith("@", 0, start):
        return not (kinds.startswith("/", end) or "mailto:" in kinds[max(start - 72, 0) : start])
    return kinds.startswith("@", end) and kinds[end + 1 : end + 2].isalnum()


def _name_length(name: str, kinds: str) -> int:
    """How much of a name is a host: up to its last top-level domain, after which a blank may be missing."""
    end = len(name)
    while (dot := name.rfind(".", 0, end)) > 0:
        label = name[dot + 1 : end]
        if kinds[dot + 1] == _OTHER_LETTER:  # Such a script goes on without a blank.
            endings = [label[:size] for size in range(min(len(label), 12), 1, -1)]
        else:
            endings = [label, label.partition("-")[0]]
        for ending in endings:
            if ending in top_level_domains():
                return dot + 1 + len(ending)
        end = dot
    return len(name) if re.fullmatch(IPV4, name, re.A) or (name.startswith("www.") and "." in name[4:]) else 0


@cache
def top_level_domains() -> frozenset[str]:
    """In Unicode and in punycode. Features depend on them, so the list's package is pinned."""
    rules = (line for line in Path(PSLFILE).read_text("utf-8").splitlines() if line and line[0] != "/")
    names = {rule.rpartition(".")[2] for rule in rules}
    return frozenset((*_RESERVED, *names, *(host_named(name) for name in names if not name.isascii())))


class _Translation(dict[int, str]):
    """A table for `str.translate`, filled in from the character table as characters come."""

    def __init__(self, rule: Callable[[str, int], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        if len(self) > 2**16:
            self.clear()
        result = self[code] = self._rule(chr(code), c.table().item(code))
        return result


def _visible(char: str, entry: int) -> str:
    """A loose accent belongs to its letter, and a keycap makes an emoji of its digit."""
    if (entry & c.INVISIBLE and not ("\u0300" <= char <= "\u036f" or char == _KEYCAP)) or char == c.GONE:
        return ""
    return chr(entry & c.CODE) if entry & c.PUNCTUATION else char


def _typed(char: str, entry: int) -> str:
    if char.isascii() or entry & c.ACCENTED:
        return char
    if entry & (c.LATIN | c.DIGIT):
        return chr(entry & c.CODE)
    return "." if char == _STOP else chr(entry >> c.TWIN_SHIFT or ord(char))


def _kind(char: str, entry: int) -> str:
    if char.isascii():
        return char.lower()
    if entry & c.ACCENTED or (char <= "\u036f" and entry & (c.LETTER | c.SEVERAL | c.INVISIBLE)):
        return _ACCENTED
    if entry & c.LETTER and char < "\u0530":
        return _ALPHABETIC
    return _OTHER_LETTER if entry & (c.LETTER | c.IDEOGRAPH) else _SYMBOL


_VISIBLE, _TYPED, _KINDS = map(_Translation, (_visible, _typed, _kind))
