"""A small summary of a document from which its likeness to another can be estimated: a MinHash."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.text import kinds
from streamnb.text.compiled import kernel, loop
from streamnb.text.document import Document
from streamnb.text.features import extract
from streamnb.text.folding import Ints

SKETCH_BYTES = 64

Sketches = NDArray[np.uint8]

# What a message says. Headers and markup are left out, so that a copy from another sender matches.
_KINDS = sum(
    1 << kind for kind in (kinds.WORD, kinds.PAIR, kinds.GRAM4, kinds.HOST, kinds.ATTACHMENT, kinds.COLUMN)
)


class Hashed(NamedTuple):
    """A document's features, with their sketch."""

    features: kinds.Features
    sketch: Sketches


def hash_all(documents: Sequence[Document]) -> list[Hashed]:
    features, bounds = extract(documents)
    parts = (features[start:end] for start, end in pairwise(bounds.tolist()))
    return list(map(Hashed, parts, sketch_all(features, bounds)))


def sketch(document: Document) -> bytes:
    return sketch_all(*extract([document])).tobytes()


def sketch_of(document: Document, encoded: object) -> bytes:
    """`sketch`, taken from a model's encoding of the document where that holds it already."""
    return encoded.sketch.tobytes() if isinstance(encoded, Hashed) else sketch(document)


def gist(document: Document) -> set[int]:
    """The features that a sketch summarises."""
    return {feature for feature in extract([document])[0].tolist() if _KINDS >> (feature & kinds.KIND) & 1}


def likeness(one: bytes, many: bytes) -> NDArray[np.float64]:
    """Estimate the share of their gist that one document has in common with each of many.

    `many` holds their sketches end to end.
    """
    mine, theirs = np.frombuffer(one, np.uint8), np.frombuffer(many, np.uint8).reshape(-1, SKETCH_BYTES)
    shared = ((theirs == mine) & (mine != 0)).sum(axis=1)
    share: NDArray[np.float64] = shared / ((theirs | mine) != 0).sum(axis=1).clip(1)
    return share


@kernel
def sketch_all(features: kinds.Features, bounds: Ints) -> Sketches:
    """A row for each document."""
    sketches = np.empty((len(bounds) - 1, SKETCH_BYTES), np.uint8)
    largest = np.empty(SKETCH_BYTES, np.uint32)
    for d in range(len(sketches)):
        _sketch(features[bounds[d] : bounds[d + 1]], largest, sketches[d])
    return sketches


@loop
def _sketch(x: kinds.Features, largest: kinds.Features, out: Sketches) -> None:
    """A feature falls in one bin, which keeps a byte of its largest: 1 to 254, or 0 if it is empty."""
    for i in range(SKETCH_BYTES):
        largest[i] = 0
    for i in range(len(x)):
        at = np.uint64(x[i] >> 4 & SKETCH_BYTES - 1)
        largest[at] = max(largest[at], np.uint32(x[i] & -(_KINDS >> (x[i] & kinds.KIND) & 1)))
    for i in range(SKETCH_BYTES):
        out[i] = (1 + ((largest[i] >> 10 & 0xFF) * 254 >> 8)) * (largest[i] != 0)
