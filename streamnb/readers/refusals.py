"""Count the records that were turned down, by reason, for a summary of bounded size."""

import re

import msgspec

from streamnb.data.answers import Failure
from streamnb.readers.batch import Batch

_MAX_REASONS = 20
_MAX_PLACES = 5
_OTHERS = "other reasons"
_BYTE = re.compile(r" \(byte \d+\)$")


class Reason(msgspec.Struct):
    reason: str
    count: int
    places: list[str]
    """The first few."""


class Refusals:
    def __init__(self) -> None:
        self._reasons: dict[str, Reason] = {}
        self.count = 0

    def add(self, reason: str, place: str) -> None:
        reason = _BYTE.sub("", reason)
        if reason not in self._reasons and len(self._reasons) >= _MAX_REASONS:
            reason = _OTHERS
        tally = self._reasons.setdefault(reason, Reason(reason, 0, []))
        tally.count += 1
        if len(tally.places) < _MAX_PLACES:
            tally.places.append(place)
        self.count += 1

    def add_failure(self, batch: Batch, index: int, failure: Failure) -> None:
        place = batch.where(index)
        self.add(failure.error.removeprefix(f"{place}: "), place)

    def reasons(self) -> list[Reason]:
        """The most frequent first, and the count of other reasons last."""
        return sorted(self._reasons.values(), key=lambda tally: (tally.reason == _OTHERS, -tally.count))
