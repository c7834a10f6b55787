"""Who has claimed what of which text, so that a new claim can be told from one that others have made."""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from streamnb.features.sketch import SKETCH_BYTES, likeness
from streamnb.layers.taught import Said, key_of, pack
from streamnb.models.spam.reports import NEAR_COPY, Reports

_ENOUGH = 8
"""Voices for one text. More would decide nothing, and a wave of reports must not slow the next one."""


class Claim(msgspec.Struct, array_like=True, gc=False):
    key: int
    voice: int
    scope: int
    label: str
    sketch: bytes
    made: int = 0
    lone: int = 0


Stored = tuple[list[Claim], list[tuple[int, int]]]


def is_needed(voice: int, agreeing: Sequence[Claim]) -> bool:
    """Whether a claim adds anything to those that agree with it."""
    return len(agreeing) < _ENOUGH and all(claim.voice != voice for claim in agreeing)


def tally(counter: Counter[int], key: int, change: int) -> None:
    """Equal sums must give equal counters, so none keeps a zero."""
    counter[key] += change
    if not counter[key]:
        del counter[key]


class Claims:
    """A sum over labels, like the model."""

    def __init__(self) -> None:
        self._claims: list[Claim] = []
        self._sketches = bytearray()
        self._places: dict[int, int] = {}
        self.settled: Counter[int] = Counter()
        self.disputed = Reports()
        """The texts that one voice alone has called spam, against the model, and nobody has settled."""

    def near(self, sketch: bytes) -> list[Claim]:
        """In an order that does not depend on their history."""
        if not self._claims:
            return []
        places = np.flatnonzero(likeness(sketch, self._sketches) > NEAR_COPY).tolist()
        return sorted(map(self._claims.__getitem__, places), key=lambda claim: claim.key)

    def add(self, said: Said, label: str, sketch: bytes, sign: int) -> None:
        if said.voice:
            key = key_of(pack((said.voice, said.scope, label, sketch)))
            self._change(Claim(key, said.voice, said.scope, label, sketch, sign, sign * said.lone))
        for key in said.settled:
            self._dispute(key, -1)
            tally(self.settled, key, sign)
            self._dispute(key, 1)

    def _change(self, change: Claim) -> None:
        self._dispute(change.key, -1)
        place = self._places.setdefault(change.key, len(self._claims))
        if place == len(self._claims):
            self._claims.append(change)
            self._sketches += change.sketch
        else:
            self._claims[place].made += change.made
            self._claims[place].lone += change.lone
        if not self._claims[place].made and not self._claims[place].lone:
            last = self._claims[place] = self._claims[-1]
            self._places[last.key] = place
            self._sketches[place * SKETCH_BYTES : (place + 1) * SKETCH_BYTES] = last.sketch
            del self._claims[-1], self._sketches[-SKETCH_BYTES:], self._places[change.key]
        self._dispute(change.key, 1)

    def _dispute(self, key: int, sign: int) -> None:
        place = self._places.get(key)
        if place is not None and self._claims[place].lone and key not in self.settled:
            self.disputed.add(self._claims[place].sketch, sign)

    def dump(self) -> Stored:
        return sorted(self._claims, key=lambda claim: claim.key), sorted(self.settled.items())

    def load(self, stored: Stored) -> None:
        self.settled.update(dict(stored[1]))
        for claim in stored[0]:
            self._change(claim)
