"""The search for messages that share their wording."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.document import Document
from streamnb.features.sketch import SKETCH_BYTES, gist, likeness, sketch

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


class Latest:
    """The sketches of a table's latest rows, by their keys. Rows that have gone are still among them."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.keys = np.empty(0, np.int64)
        self.sketches = b""

    @property
    def last(self) -> int:
        return self.keys.item(-1) if len(self.keys) else 0

    def extended(self, rows: Sequence[tuple[int, bytes]]) -> "Latest":
        """A copy, so that other threads can go on with this one."""
        if not rows:
            return self
        more = Latest(self.size)
        more.keys = np.concatenate([self.keys, [key for key, _ in rows]])[-self.size :]
        kept = memoryview(self.sketches)[max(0, len(self.keys) + len(rows) - self.size) * SKETCH_BYTES :]
        more.sketches = b"".join([kept, *(sketch for _, sketch in rows[-self.size :])])
        return more

    def near(self, sketch: bytes, at_least: float, after: int = 0) -> dict[int, float]:
        """The likeness of those that reach it, by key, among the keys after one."""
        start = int(self.keys.searchsorted(after, "right"))
        shares = likeness(sketch, memoryview(self.sketches)[start * SKETCH_BYTES :])
        found = np.flatnonzero(shares >= at_least)
        return dict(zip(self.keys[start + found].tolist(), shares[found].tolist(), strict=True))
