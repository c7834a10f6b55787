"""The search for messages that share their wording."""

import threading
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.batching import batched
from streamnb.document import Document
from streamnb.features.sketch import SKETCH_BYTES, Sketches, gist, hash_all, likeness, sketch
from streamnb.storage.tables import Tables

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


class RememberedSketches:
    """Those of the remembered messages, kept in memory. Some may be of messages that have gone."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._numbers, self._sketches, self._limit = array("q"), bytearray(), 0

    def after(self, tables: Tables, number: int) -> tuple[NDArray[np.int64], Sketches]:
        """The numbers above one, and their sketches."""
        with self._lock:
            if afresh := len(self._numbers) >= self._limit:
                self._numbers, self._sketches = array("q"), bytearray()
            for rows in batched(tables.recent.sketches(self._numbers[-1] if self._numbers else 0), 500):
                bare = tables.recent.at([number for number, sketch in rows if not sketch])
                hashed = hash_all([seen.document or Document() for seen in bare]) if bare else []
                made = {seen.number: x.sketch.tobytes() for seen, x in zip(bare, hashed, strict=True)}
                self._numbers.extend(number for number, _ in rows)
                self._sketches += b"".join(sketch or made[number] for number, sketch in rows)
            if afresh:
                self._limit = 2 * len(self._numbers) + 1000
            start = bisect_right(self._numbers, number)
            sketches = np.frombuffer(self._sketches[start * SKETCH_BYTES :], np.uint8)
            return np.array(self._numbers[start:]), sketches.reshape(-1, SKETCH_BYTES)
