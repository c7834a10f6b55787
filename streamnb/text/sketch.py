"""A small summary of a document from which its likeness to another can be estimated: a MinHash."""

import numpy as np
from numpy.typing import NDArray

from streamnb.text.compiled import kernel
from streamnb.text.document import Document
from streamnb.text.features import field_texts

SKETCH_BYTES = 48
_BINS = SKETCH_BYTES // 2
_SKETCHED_CHARS = 1500
_MIX = np.uint64(0x9E3779B97F4A7C15)


def sketch(document: Document) -> bytes:
    return _minhash(_gist(document)).tobytes()


def runs(document: Document) -> set[bytes]:
    """The runs of up to four bytes that a sketch summarises."""
    gist = _gist(document)
    return {gist[max(end - 4, 0) : end] for end in range(1, len(gist) + 1)}


def _gist(document: Document) -> bytes:
    # Sketches serve look-ups only and never enter the tables, so Python's own `lower` will do.
    text = f"{document.subject} {document.text[:_SKETCHED_CHARS]}"
    if len(text) == 1:
        text = " ".join(field_texts(document))[:_SKETCHED_CHARS]
    return text.lower().encode("utf-8", "replace")


def likeness(one: bytes, many: bytes) -> NDArray[np.float64]:
    """Estimate the share of 4-byte runs that one document has in common with each of many.

    `many` holds their sketches end to end.
    """
    mine, theirs = np.frombuffer(one, np.uint16), np.frombuffer(many, np.uint16).reshape(-1, _BINS)
    shared = ((theirs == mine) & (mine != 0)).sum(axis=1)
    share: NDArray[np.float64] = shared / ((theirs | mine) != 0).sum(axis=1).clip(1)
    return share


@kernel
def _minhash(text: bytes) -> NDArray[np.uint16]:
    """Each run falls in one bin, which keeps 16 bits of its largest hash; an empty bin is 0."""
    largest = np.zeros(_BINS, np.int64)
    run = 0
    for byte in text:
        run = (run << 8 | byte) & 0xFFFFFFFF
        product = np.uint64(run) * _MIX
        mixed = np.int64((product ^ product >> np.uint64(32)) * _MIX)
        at = np.uint64((mixed >> 48 & 0xFFFF) * _BINS >> 16)
        largest[at] = max(largest[at], mixed >> 8 & 0xFFFFFFFFFF)
    return largest.astype(np.uint16)
