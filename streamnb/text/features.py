"""Turn documents into hashed features.

Each counts once in a document. They come in the order in which they first appear, the text's words and
pairs before all others.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from streamnb.text.document import Document, FeatureValue, clip
from streamnb.text.folding import Folded, Ints
from streamnb.text.hashing import extract_all, locate_all
from streamnb.text.kinds import FIELDS, Features

FEATURE_VERSION = 1
"""Rises with any change to features or to how a model learns them; older files are then rebuilt."""

_FEATURES = FIELDS.index("features")


def extract(documents: Sequence[Document], *, short_grams: bool = False) -> tuple[Features, Ints]:
    """The features of all documents end to end; those of the i-th lie between bounds i and i + 1.

    `short_grams` adds runs of two and three characters. They tell topics apart, but not spam from ham.
    """
    columns = list(zip(*map(astuple, documents), strict=True))
    fields = [field for field, column in enumerate(columns) if any(column)]
    texts: list[str] = []
    for field in fields:
        texts += map(_columns, columns[field]) if field == _FEATURES else columns[field]
    folded = Folded(texts)
    return extract_all(folded.chars, folded.bounds, np.array(fields, np.int64), len(documents), short_grams)


def locate(document: Document, *, short_grams: bool = False) -> tuple[Features, Ints, Ints, Ints]:
    """A document's features, and for each its index in `FIELDS` and its start and end in that field.

    A feature of the whole message, such as its length, has an empty span.
    """
    folded = Folded(field_texts(document))
    found, spans, fields = locate_all(folded.chars, folded.bounds, short_grams)
    firsts = np.sort(np.unique(found, return_index=True)[1])
    spans, fields = spans[firsts], fields[firsts]
    start, end = np.zeros_like(spans), np.zeros_like(spans)
    placed = spans != 0
    start[placed] = folded.places[((spans & 0xFFFFFFFF) + folded.bounds[fields])[placed]]
    end[placed] = folded.places[((spans >> 32) + folded.bounds[fields] - 1)[placed]] + 1
    return found[firsts], fields, start, end


def field_texts(document: Document) -> tuple[str, ...]:
    """The text of each of `FIELDS`."""
    return *astuple(document)[:_FEATURES], _columns(document.features)


def _columns(features: dict[str, FeatureValue] | None) -> str:
    """Tabular values as text, numbers rounded so that close ones share a feature."""
    return clip(
        "\n".join(
            f"{name}={value}" if isinstance(value, str | bool) else f"{name}={value:.2g}"
            for name, value in sorted((features or {}).items())
            if value is not None
        )
    )
