"""Warn of the files and mails that are left out, without a line for each of thousands."""

import logging
from collections import Counter

_log = logging.getLogger("streamnb")
_NAMED = 5
"""How many are named for each reason, before the rest are only counted."""


class Omissions:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, place: str, reason: str) -> None:
        self._counts[reason] += 1
        if self._counts[reason] <= _NAMED:
            _log.warning("%s: skipped, as %s", place, reason)

    def sum_up(self) -> None:
        for reason, count in self._counts.items():
            if count > _NAMED:
                _log.warning("%s were skipped in all, each as %s", f"{count:,}", reason)
