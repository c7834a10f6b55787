"""A small summary of a document from which its likeness to another can be estimated: a MinHash."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.data.document import Document
from streamnb.features import kinds
from streamnb.features.extraction import extract
from streamnb.features.folding import Ints
from streamnb.jit.decorators import kernel, loop

SKETCH_BYTES = 64
HOSTS, PAGES, WORDS = range(3)
"""A document's *outline* is what a copy must match besides the wording: hashes of the hosts and of the pages
that it leads to, and the number of its different words."""

Sketches = NDArray[np.uint8]

# What a message says. Headers and markup are left out, so that a copy from another sender matches.
_KINDS = sum(
    1 << kind for kind in (kinds.WORD, kinds.PAIR, kinds.GRAM4, kinds.HOST, kinds.ATTACHMENT, kinds.COLUMN)
)
_QUOTED = 0x9E3779B0
"""Changes the hash of a quoted feature, so that a text is not like one that quotes it."""


class Hashed(msgspec.Struct, gc=False):
    """A document's features, with their sketch and its outline."""

    features: kinds.Features
    sketch: bytes
    outline: Sequence[int]

    def bounds(self) -> Ints:
        """As in a batch that has only this document."""
        return np.array((0, len(self.features)))


class HashedBatch(NamedTuple):
    """The features of many documents end to end, as `extract` gives them, and a row for each."""

    features: kinds.Features
    bounds: Ints
    quotes: Ints
    sketches: Sketches
    outlines: Ints

    def features_of(self, index: int) -> kinds.Features:
        return self.features[self.bounds[index] : self.bounds[index + 1]]


def hash_together(documents: Sequence[Document]) -> HashedBatch:
    features, bounds, quotes, places = extract(documents)
    return HashedBatch(features, bounds, quotes, *sketch_all(features, bounds, quotes, places))


def hash_all(documents: Sequence[Document]) -> list[Hashed]:
    features, bounds, _, sketches, outlines = hash_together(documents)
    features = features.copy()  # without the spare room, since these may be kept
    each = [features[start:end] for start, end in pairwise(bounds.tolist())]
    return list(map(Hashed, each, as_bytes(sketches), outlines.tolist()))


def sketch(document: Document) -> bytes:
    return hash_together([document]).sketches.tobytes()


def sketch_of(document: Document, encoded: object) -> bytes:
    """`sketch`, taken from a model's encoding of the document where that holds it already."""
    return encoded.sketch if isinstance(encoded, Hashed) else sketch(document)


def gist(document: Document) -> set[int]:
    """The features that a sketch summarises."""
    features, _, (quotes,), _ = extract([document])
    features[quotes:] ^= _QUOTED
    return {feature for feature in features.tolist() if _KINDS >> (feature & kinds.KIND) & 1}


def likeness(one: bytes, many: bytes | bytearray | memoryview) -> NDArray[np.float64]:
    """Estimate the share of their gist that one document has in common with each of many.

    `many` holds their sketches end to end.
    """
    return _likeness(np.frombuffer(one, np.uint8), as_sketches(many))


def as_sketches(many: bytes | bytearray | memoryview) -> Sketches:
    """A row for each. It is read-only whatever it is made from, so that kernels compile for one type."""
    return np.frombuffer(memoryview(many).toreadonly(), np.uint8).reshape(-1, SKETCH_BYTES)


def as_bytes(sketches: Sketches) -> list[bytes]:
    rows: list[bytes] = sketches.view(f"V{SKETCH_BYTES}").ravel().tolist()
    return rows


@kernel
def _likeness(mine: Sketches, theirs: Sketches) -> NDArray[np.float64]:
    shares = np.empty(len(theirs))
    for r in range(len(theirs)):
        shares[r] = alike(mine, theirs[r])
    return shares


@kernel
def best_likeness(one: bytes, many: bytes) -> float:
    """The greatest `likeness`, or 0. With only a few sketches, making arrays would be most of the cost."""
    mine, theirs, best = np.frombuffer(one, np.uint8), np.frombuffer(many, np.uint8), 0.0
    for at in range(0, len(theirs), SKETCH_BYTES):
        best = max(best, alike(mine, theirs[at : at + SKETCH_BYTES]))
    return best


@loop
def alike(mine: Sketches, theirs: Sketches) -> float:
    """`likeness` for one pair."""
    shared = either = np.uint8(0)
    whole = len(mine) >= SKETCH_BYTES <= len(theirs)  # told this, the compiler drops the bounds checks
    for i in range(SKETCH_BYTES if whole else 0):
        shared = np.uint8(shared + np.uint8((mine[i] == theirs[i]) & (mine[i] != 0)))
        either = np.uint8(either + np.uint8(mine[i] | theirs[i] != 0))
    return float(shared / max(either, np.uint8(1)))


@kernel
def sketch_all(features: kinds.Features, bounds: Ints, quotes: Ints, places: Ints) -> tuple[Sketches, Ints]:
    """The sketches and the outlines."""
    sketches, outlines = np.empty((len(places), SKETCH_BYTES), np.uint8), np.zeros((len(places), 3), np.int64)
    largest = np.empty(SKETCH_BYTES, np.uint32)
    for d in range(len(sketches)):
        _sketch(features[bounds[d] : bounds[d + 1]], quotes[d] - bounds[d], largest, sketches[d])
        words = 0
        for feature in features[bounds[d] : bounds[d + 1]]:
            words += feature & kinds.KIND == kinds.WORD
        outlines[d, HOSTS], outlines[d, PAGES], outlines[d, WORDS] = places[d, HOSTS], places[d, PAGES], words
    return sketches, outlines


@loop
def _sketch(x: kinds.Features, own: int, largest: kinds.Features, out: Sketches) -> None:
    """A feature falls in one bin, which keeps a byte of its largest: 1 to 254, or 0 if it is empty."""
    for i in range(SKETCH_BYTES):
        largest[i] = 0
    for i in range(len(x)):
        feature = x[i] ^ _QUOTED * (i >= own)
        at = np.uint64(feature >> 4 & SKETCH_BYTES - 1)
        largest[at] = max(largest[at], np.uint32(feature & -(_KINDS >> (feature & kinds.KIND) & 1)))
    for i in range(SKETCH_BYTES):
        out[i] = (1 + ((largest[i] >> 10 & 0xFF) * 254 >> 8)) * (largest[i] != 0)
