"""Whom a sender is: the address that a mail program would show, or else a name in any letter case."""

import hashlib
import re
import unicodedata
from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

from streamnb.data.document import LINE_CHARS, Document, clip
from streamnb.text.urls import host_named

ERASED = "erased:"

_PROVIDERS = frozenset(
    """
    126 163 aol comcast fastmail free gmail gmx googlemail hotmail icloud libero live mac mail me msn naver
    orange outlook pm proton protonmail qq seznam t-online tutanota web wp yahoo yandex ymail zoho
    """.split()
)
"""Organisations that give a mailbox to anybody, named without their top-level domain."""

_ATOM = r"""[^\s<>()\[\]@,;:"\\]++"""
_USER = rf"{_ATOM}(?:@{_ATOM}(?=@))*+"
_DOMAIN = rf"{_ATOM}|\[[\w.:]++\]"
_NAME = re.compile(r"[^\0-,/:-@\[-^`{-\x7f]++")
_PIECE = re.compile(r'\\.?|[()"]|[^\\()"]++', re.S)
_QUOTED_USER = re.compile(r'"((?:[^"\\]|\\.){0,64}+)"(?=@)')
_SPECIAL = re.compile(r"""[\s<>()\[\],;:"\\]""")
_ADDRESS = re.compile(rf"""(?<![^\s<>()\[\]@,;:"\\])({_ATOM})@({_DOMAIN})""")
_IN_BRACKETS = re.compile(
    rf"""(?: <(?:[^<>]*?[\s:])?? | \[mailto: ) ({_USER}) (?: @ | \s*+@\s*+(?=[^<>@]*+>) ) ({_DOMAIN})
        [^<>@\]]*+ (?:[>\]]|$)""",
    re.X,
)
_BARE = re.compile(
    rf"(?:[^@:]++:(?=\s|.*;))? \s*+ @? ({_USER}) (?:@|\s*+@\s*+(?=\S+\.\S)) ({_DOMAIN}) [\s;]*+", re.X
)
"""A mailbox that is nothing but an address, perhaps after the name of a group."""
_PLAIN = re.compile(r"""(?:[^<>()@"\\]*+<|"[^"\\]*+" *+<)?([\w.+=-]++@(?:[a-z0-9-]++\.)++[a-z]++)>?""", re.A)
"""The usual forms, which need no parsing."""


def sender_key(sender: str) -> str | None:
    """What rules, records, erasure and search know a sender by. The key of a key is itself."""
    if not (name := sender.strip()):
        return None
    return (address_in(name) or name).casefold()


def sender_hash(sender: str) -> str:
    """What a rule on a sender is kept under. A ban stays in this form after an erasure."""
    return ERASED + hashlib.blake2b((sender_key(sender) or "").encode(), digest_size=12).hexdigest()


@lru_cache(maxsize=4096)
def key_of(name: str) -> int:
    """A number for a name, never 0, for where a record must not hold the name itself."""
    digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) or 1


@lru_cache(maxsize=4096)
def account_of(sender: str, authenticated: bool = False) -> int:
    """A number for a sender, or 0 for none. A From can be forged, so an authenticated one is apart."""
    return key_of(f"{key}\0{authenticated:d}") if (key := sender_key(sender)) else 0


def origin_of(document: Document) -> int:
    """What a sender's record is kept under, or 0 for none. For a mail that is its list or its authenticated
    domain, if it has one. What no server vouches for has a record apart from the real one."""
    if document.authenticated_list:
        return key_of(f"list\0{document.authenticated_list}\0authenticated")
    if document.authenticated:
        shared = is_provider(document.authenticated)
        return account_of(document.sender, True) if shared else key_of(f"domain\0{document.authenticated}")
    return key_of(f"list\0{document.mailing_list}") if document.mailing_list else account_of(document.sender)


def is_vouched_for(document: Document) -> bool:
    """Whether the origin is more than a claim. A text's sender is named by the service itself."""
    return not document.headers or bool(document.authenticated or document.authenticated_list)


def is_provider(domain: str) -> bool:
    """Whether strangers share this domain, so that it says nothing about a sender."""
    return organisation_of(domain).partition(".")[0] in _PROVIDERS


def organisation_of(domain: str) -> str:
    """`shop.co.uk` for `mail.shop.co.uk`. A public suffix is its own."""
    return _public_suffixes().privatesuffix(domain) or domain


_public_suffixes = cache(PublicSuffixList)


def domain_of(sender: str) -> str:
    """The domain, spelled as a link's host is. For a sender that is no mailbox, that of any address in it."""
    address = address_in(sender) or next(
        (_spelled(user, domain) for user, domain in reversed(addresses(sender)) if "." in domain), ""
    )
    return address.rpartition("@")[2]


def address_in(sender: str) -> str:
    """The address of a From header or of a name such as `@ann@social.example`, in lower case, or empty.

    Display names and comments are the sender's to choose, so an address in one does not count. Nor does one
    that is only a part of a name, as in `tg:12@chat.example`. Of several mailboxes the first counts.
    """
    if "@" not in sender:
        return ""
    sender = clip(sender)
    if plain := _PLAIN.fullmatch(sender):
        return plain[1].lower()
    whole = _QUOTED_USER.sub(lambda user: _SPECIAL.sub("", user[1]).strip("@") or "_", sender)
    for mailbox in (*_without_comments(whole).split(","), whole):
        if bracketed := _IN_BRACKETS.findall(mailbox):
            return _spelled(*bracketed[-1])  # Any before it are part of an unquoted display name.
        if bare := _BARE.fullmatch(mailbox):
            return _spelled(*bare.groups())
    return ""


def addresses(header: str) -> list[tuple[str, str]]:
    """The user and the domain of every address in a list such as To, as they are written."""
    return _ADDRESS.findall(header)


def display_name(sender: str) -> str:
    """What a mail program shows in the place of the address. Empty if there is none."""
    name = sender.rpartition("<")[0] or sender.partition("(")[2]
    return name.strip(" \"'()") if address_in(sender) else ""


def shortened(sender: str, address: str | None = None) -> str:
    """The sender within `LINE_CHARS`, without losing or changing its address.

    A mail's `address` is that of its header before decoding, since an encoded name can hold any character.
    """
    if address is None and len(sender) <= LINE_CHARS:
        return sender
    address = address_in(sender) if address is None else address
    if not address or address_in(sender[:LINE_CHARS]) == address:
        return sender[:LINE_CHARS]
    address = address[-LINE_CHARS // 2 :]
    name = re.sub(r'["\\]', " ", sender[: LINE_CHARS - len(address) - len('"" <>')])
    return f'"{name}" <{address}>'


def _without_comments(sender: str) -> str:
    """Without comments and quoted names. A bracket or a quotation mark that is never closed is plain text."""
    kept: list[str] = []
    comments: list[int] = []
    quote = None
    for piece in _PIECE.findall(sender):
        if piece == '"' and quote is not None:
            kept[quote:], quote = [" "], None
        elif piece == ")" and comments and quote is None:
            del kept[comments.pop() :]
        else:
            if piece == '"' and not comments:
                quote = len(kept)
            elif piece == "(" and quote is None:
                comments.append(len(kept))
            kept.append(piece)
    return "".join(kept)


def _spelled(user: str, domain: str) -> str:
    if domain.endswith("'"):  # Outlook puts an address between apostrophes.
        user, domain = user.lstrip("'") or user, domain.rstrip("'") or domain
    if not domain.isascii() and (name := _NAME.match(unicodedata.normalize("NFKC", domain))):
        domain = host_named(name[0]) or domain
    return f"{user}@{domain.rstrip('.') or domain}".lower()
