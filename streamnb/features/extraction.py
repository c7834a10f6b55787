"""Turn documents into hashed features.

Each counts once in a document. They come in the order in which they first appear, the text's words and
pairs before all others.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import astuple

from streamnb.compiled import laid_out
from streamnb.document import FIELD_CHARS, Document, FeatureValue, clip
from streamnb.features.characters import table
from streamnb.features.detours import with_detours, without_detours
from streamnb.features.folding import Ints
from streamnb.features.hashing import MOST_BESIDES, MOST_PER_CHARACTER, extract_all
from streamnb.features.kinds import FIELDS, Features

FEATURE_VERSION = 3
"""Rises with any change to features or to how a model learns them; older files are then rebuilt."""

_SUBJECT, _LINKS, _FEATURES = map(FIELDS.index, ("subject", "links", "features"))
_UNLOCATED = np.zeros((3, 0), np.int64)
_FILTERS_TAG = re.compile(
    r"(?:[\[({*<]++ ?(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)(?:\W{1,3}score)?[ \d.,/:=?-]*+"
    r"[\])}*>]++ *+)++",
    re.I,
)
"""`***SPAM***` or `[Spam 7.3]`. An import finds any tag by itself, but labels that come one by one cannot."""


def extract(documents: Sequence[Document], *, short_grams: bool = False) -> tuple[Features, Ints]:
    """The features of all documents end to end; those of the i-th lie between bounds i and i + 1.

    `short_grams` adds runs of two and three characters. They tell topics apart, but not spam from ham.
    """
    rows = list(map(astuple, documents))
    for i in with_detours([document.text for document in documents]):
        rows[i] = _with_plain_links(documents[i])
    columns = list(zip(*rows, strict=True))[: len(FIELDS)] or [()]
    fields = [field for field, column in enumerate(columns) if any(column)] or [0]
    texts: list[str] = []
    for field in fields:
        column = map(_untagged, columns[field]) if field == _SUBJECT else columns[field]
        texts += map(_columns, columns[field]) if field == _FEATURES else column
    return extract_all(*laid_out(texts), np.array(fields, np.int64), table(), short_grams, _UNLOCATED)


def locate(document: Document, *, short_grams: bool = False) -> tuple[Features, Ints, Ints, Ints]:
    """A document's features, and for each its index in `FIELDS` and its start and end in that field.

    A feature of the whole message, such as its length, has an empty span.
    """
    codes, starts = laid_out(field_texts(document))
    located = np.zeros((3, MOST_PER_CHARACTER * len(codes) + MOST_BESIDES), np.int64)
    found, _ = extract_all(codes, starts, np.arange(len(FIELDS)), table(), short_grams, located)
    firsts = np.sort(np.unique(found, return_index=True)[1])
    start, end, fields = located[:, firsts]
    return found[firsts], fields, start, end


def field_texts(document: Document) -> tuple[str, ...]:
    """The text of each of `FIELDS`."""
    text, subject, *others = _with_plain_links(document)[:_FEATURES]
    return text, _untagged(subject), *others, _columns(document.features)


def _untagged(subject: str) -> str:
    """With blanks in the place of a filter's tag, so that offsets hold."""
    tag = _FILTERS_TAG.match(subject)
    return subject[tag.end() :].rjust(len(subject)) if tag else subject


def _with_plain_links(document: Document) -> tuple[Any, ...]:
    """Its fields, with the hosts of the text's disguised links moved to `links`, each as `://host/`."""
    fields = astuple(document)
    text, hosts = without_detours(document.text)
    if not hosts:
        return fields
    links = " ".join([document.links, *(f"://{host}/" for host in dict.fromkeys(hosts))]).lstrip()
    return text, *fields[1:_LINKS], links[: len(document.links) + FIELD_CHARS], *fields[_LINKS + 1 :]


def _columns(features: dict[str, FeatureValue] | None) -> str:
    """Tabular values as text, numbers rounded so that close ones share a feature."""
    return clip(
        "\n".join(
            f"{name}={value}" if isinstance(value, str | bool) else f"{name}={value:.2g}"
            for name, value in sorted((features or {}).items())
            if value is not None
        )
    )
