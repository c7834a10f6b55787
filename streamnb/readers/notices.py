"""Warn of what is skipped or read in doubt, without a line for each of thousands."""

import logging
from collections import Counter

_log = logging.getLogger("streamnb")
_NAMED = 5
"""How many places are named for each reason, before the rest are only counted."""


class Notices:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, place: str, outcome: str, reason: str) -> None:
        self._counts[outcome, reason] += 1
        if self._counts[outcome, reason] <= _NAMED:
            _log.warning("%s: %s, as %s", place, outcome, reason)

    def sum_up(self) -> None:
        for (outcome, reason), count in self._counts.items():
            if count > _NAMED:
                _log.warning("%s were %s in all, each as %s", f"{count:,}", outcome, reason)
