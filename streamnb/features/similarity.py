"""The search for messages that share their wording."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.data.document import Document
from streamnb.features.sketch import gist, likeness, sketch

_SKETCH_ERROR = 0.15
"""How far below the true share a sketch's estimate may fall, at about two standard deviations."""


def similar(
    document: Document,
    sketches: bytes,
    document_at: Callable[[int], Document],
    *,
    at_least: float,
    misses: int,
    among: NDArray[np.bool_] | None = None,
) -> Iterator[tuple[int, float]]:
    """The index of each message that shares `at_least` this much of its wording, with that share.

    `sketches` holds the sketches of the messages end to end. They pick the candidates, the likeliest first,
    which are compared in full until `misses` of them have fallen short. Equal sketches need no comparison.
    """
    shares = likeness(sketch(document), sketches)
    hopeful = (shares > 0) & (shares >= at_least - _SKETCH_ERROR)
    found = np.flatnonzero(hopeful if among is None else hopeful & among)
    likeliest: Sequence[int] = found[np.argsort(shares[found], kind="stable")[::-1]].tolist()
    own = gist(document) if likeliest else set()
    for index in likeliest:
        share = 1.0
        if shares[index] < 1:
            other = gist(document_at(index))
            share = len(own & other) / len(own | other)
        if share >= at_least:
            yield index, share
        elif not (misses := misses - 1):
            return
