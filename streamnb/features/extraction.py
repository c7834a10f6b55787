"""Turn documents into hashed features.

Each counts once in a document. They come in the order in which they first appear: the words and pairs of
the author's text first, and all that a quotation adds last.
"""

import re
import zlib
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from streamnb.data.document import FIELD_CHARS, Document, FeatureValue, clip
from streamnb.features.folding import Ints
from streamnb.features.hashing import MOST_BESIDES, MOST_PER_CHARACTER, extract_all
from streamnb.features.kinds import COLUMNS, FIELDS, Features
from streamnb.jit.decorators import laid_out
from streamnb.text.characters import table
from streamnb.text.links import Written
from streamnb.text.markup import Prose
from streamnb.text.prose import read_all

FEATURE_VERSION = 3
"""Rises with any change to features or to how a model learns them; older files are then rebuilt."""

_TEXT, _SUBJECT, _MARKUP, _LINKS = map(COLUMNS.index, ("text", "subject", "markup", "links"))
_FEATURES, _UNTRUSTED, _QUOTED, _QUOTED_LINKS = map(
    COLUMNS.index, ("features", "untrusted", "quoted", "quoted links")
)
_DISGUISE = "://"
"""What is left of a disguised link in the text, and what stands for it among the hosts."""
_UNLOCATED = np.zeros((3, 0), np.int64)
_FILTERS_TAG = re.compile(
    r"(?:[\[({*<]++ ?(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)(?:\W{1,3}score)?[ \d.,/:=?-]*+"
    r"[\])}*>]++ *+)++",
    re.I,
)
"""`***SPAM***` or `[Spam 7.3]`. An import finds any tag by itself, but labels that come one by one cannot."""

_fields, _hashed = attrgetter(*FIELDS), attrgetter("hashed")


class Extracted(NamedTuple):
    """The features of some documents."""

    features: Features
    """End to end."""
    bounds: Ints
    """Those of the i-th document lie between bounds i and i + 1."""
    quotes: Ints
    """Where those begin that only its quotations have."""
    places: Ints
    """For each, a hash of the hosts that it leads to, and one of the pages. Both are 0 without a link."""


def extract(documents: Sequence[Document], *, short_grams: bool = False) -> Extracted:
    """`short_grams` adds runs of two and three characters. They tell topics apart, but not spam from ham."""
    if any(map(_hashed, documents)):
        return _joined([_stored(d.hashed) if d.hashed else extract([d]) for d in documents])
    columns, places = _columns(documents)
    used = [index for index, column in enumerate(columns) if any(column)] or [_TEXT]
    texts = list(chain.from_iterable(columns[index] for index in used))
    found = extract_all(*laid_out(texts), np.array(used, np.int64), table(), short_grams, _UNLOCATED)
    return Extracted(*found, places)


def _stored(hashed: bytes) -> Extracted:
    """As hashed_text.py has packed it."""
    numbers = np.frombuffer(hashed, "<u4")
    head, features = numbers[:3].astype(np.int64), numbers[3:]
    return Extracted(features, np.array([0, len(features)]), head[:1].clip(0, len(features)), head[None, 1:])


def _joined(each: Sequence[Extracted]) -> Extracted:
    features, _, quotes, places = map(np.concatenate, zip(*each, strict=True))
    bounds = np.cumsum([0, *(len(one.features) for one in each)])
    return Extracted(features, bounds, quotes + bounds[:-1], places)


def locate(document: Document, *, short_grams: bool = False) -> tuple[Features, Ints, Ints, Ints]:
    """A document's features, and for each its index in `COLUMNS` and its start and end in that text.

    A feature of the whole message, such as its length, has an empty span.
    """
    codes, starts = laid_out(column_texts(document))
    located = np.zeros((3, MOST_PER_CHARACTER * len(codes) + MOST_BESIDES), np.int64)
    found, _, _ = extract_all(codes, starts, np.arange(len(COLUMNS)), table(), short_grams, located)
    firsts = np.sort(np.unique(found, return_index=True)[1])
    start, end, columns = located[:, firsts]
    return found[firsts], columns, start, end


def column_texts(document: Document) -> list[str]:
    """The text of each of `COLUMNS`."""
    return [column[0] for column in _columns([document])[0]]


def _columns(documents: Sequence[Document]) -> tuple[list[list[str]], Ints]:
    """Each of `COLUMNS` for all documents, and each one's `places`."""
    fields = list(map(list, zip(*map(_fields, documents), strict=True)))
    columns = fields + [[""] * len(documents) for _ in COLUMNS[len(fields) :]]
    if any(columns[_SUBJECT]):
        columns[_SUBJECT] = list(map(_untagged, columns[_SUBJECT]))
    columns[_FEATURES] = [_tabular(d.features) if d.features else "" for d in documents]
    read = read_all(documents)
    if any(columns[_LINKS]):
        read = {i: Prose(document.text) for i, document in enumerate(documents) if document.links} | read
    places = np.zeros((len(documents), 2), np.int64)
    for i, prose in read.items():
        stored, untrusted = documents[i].links.split(), list(prose.untrusted)
        columns[_TEXT][i], columns[_LINKS][i] = _undisguised(prose.own, prose.links, stored, untrusted)
        if prose.quoted:
            columns[_QUOTED][i], columns[_QUOTED_LINKS][i] = _undisguised(
                prose.quoted, prose.quoted_links, [], untrusted
            )
        if prose.tags:
            columns[_MARKUP][i] = prose.tags[:FIELD_CHARS]
        if untrusted:
            columns[_UNTRUSTED][i] = " ".join(dict.fromkeys(untrusted))
        links = [link for one in (*prose.links, *prose.quoted_links) for link in one.leads_to]
        if hosts := {*stored, *(link.host for link in links)}:
            pages = {*hosts, *documents[i].pages.split(), *(link.host + link.path for link in links)}
            places[i] = _hash(hosts), _hash(pages)
    return columns, places


def _hash(names: set[str]) -> int:
    return zlib.crc32(" ".join(sorted(names)).encode(errors="replace"))


def _undisguised(
    text: str, links: Sequence[Written], stored: list[str], untrusted: list[str]
) -> tuple[str, str]:
    """The text without its disguised links, whose hosts join the `untrusted`; and the list of the other
    hosts.

    `https://bank.example@evil.example` and a redirector's link are mostly the name of a trusted host, which
    would vouch for the message.
    """
    hosts = dict.fromkeys(stored)
    for link in links:
        hosts[_DISGUISE if link.disguise else link.host] = None
        if link.disguise:
            text = text.replace(link.disguise, _DISGUISE.ljust(len(link.disguise)))
            untrusted += (f"{_DISGUISE}{place.host}" for place in link.leads_to)
    return text, " ".join(hosts)[: 2 * FIELD_CHARS]


def _untagged(subject: str) -> str:
    """With blanks in the place of a filter's tag, so that offsets hold."""
    tag = _FILTERS_TAG.match(subject)
    return subject[tag.end() :].rjust(len(subject)) if tag else subject


def _tabular(features: dict[str, FeatureValue] | None) -> str:
    """Tabular values as text, numbers rounded so that close ones share a feature."""
    return clip(
        "\n".join(
            f"{name}={value}" if isinstance(value, str | bool) else f"{name}={value:.2g}"
            for name, value in sorted((features or {}).items())
            if value is not None
        )
    )
