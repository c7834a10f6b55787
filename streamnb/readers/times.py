"""What the cells of a `time` column mean, in the spellings that spreadsheets and exports give them."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from dateutil import parser

from streamnb.intake import clock
from streamnb.readers.cells import epoch, is_missing

_log = logging.getLogger("streamnb")
_LONGEST = 64
_YEAR_FIRST = re.compile(r"[0-9]{4}\b")
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)
"""dateutil fills in from these what a cell lacks, so an incomplete date reads differently under each."""


class TimeColumn:
    """The sample shows whether the day or the month comes first."""

    def __init__(self, sample: Sequence[str]) -> None:
        shown = {order for cell in sample if (order := _day_comes_first(cell)) is not None}
        self._orders = tuple(shown) if len(shown) == 1 else (False, True)
        self._warned = False

    def read(self, cell: str) -> str | None:
        """The time in RFC 3339. Release 1.0 ignored the column, so a useless cell draws only a warning."""
        found = {_moment(cell, day_first) for day_first in self._orders}
        if len(found) == 1 and (moment := next(iter(found))):
            moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            if clock.EPOCH <= moment < clock.END:  # exports write dates outside it for a missing time
                return moment.astimezone(UTC).isoformat()
        if not self._warned and not is_missing(cell):
            self._warned = True
            problem = (
                "could have its day or its month first"
                if len(found) > 1
                else "is not a date from 1970 to 9998"
            )
            _log.warning(
                "the time %r %s, and is ignored like any such: write it as 2025-03-14 10:00",
                cell[:_LONGEST],
                problem,
            )
        return None


def _day_comes_first(cell: str) -> bool | None:
    """None unless the cell starts with two numbers of which only one can be a month."""
    found = re.match(r"([0-9]{1,2})[./-]([0-9]{1,2})[./-]", cell)
    return int(found[1]) > 12 if found and (int(found[1]) > 12) != (int(found[2]) > 12) else None


def _moment(cell: str, day_first: bool) -> datetime | None:
    if len(cell) > _LONGEST:
        return None
    if moment := epoch(cell):
        return moment
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    if cell.replace(".", "", 1).isdigit():  # such as a spreadsheet's serial number
        return None
    day_first &= not _YEAR_FIRST.match(cell)
    try:
        one, other = (parser.parse(cell, default=d, dayfirst=day_first, tzinfos=_offset) for d in _DEFAULTS)
        return one if one.isoformat() == other.isoformat() else None  # which also checks the offset
    except (ValueError, ArithmeticError):
        return None


def _offset(name: str | None, seconds: int | None) -> int | None:
    """A zone's name, such as CST, means different things in different countries."""
    if name and seconds is None:
        raise ValueError(name)
    return seconds
