"""Log lines: one JSON object each, or plain text on a terminal."""

import json
import logging
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TextIO

from streamnb.cli.terminal import printable

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}

_REPEATS, _PERIOD_SECONDS = 10, 60


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        level, message = record.levelname.lower(), record.getMessage()
        if sys.stderr.isatty():
            details = (f"{name}={value}" for name, value in fields.items())
            return printable(" ".join((time[11:19], f"{level:<7}", message, *details)))
        line = {"time": time, "level": level, "logger": record.name, "message": message, **fields}
        return json.dumps(line, default=str)


class _Handler(logging.StreamHandler[TextIO]):
    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr  # a progress bar replaces it, to keep lines clear of the bar
        super().emit(record)


def log_to_stderr() -> None:
    """Log streamnb's progress, and warnings from libraries too."""
    handler = _Handler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("streamnb", "streamnb_consumers"):
        logging.getLogger(name).setLevel(logging.INFO)


@dataclass
class _Period:
    began: float
    lines: int = 0


class Repeats(logging.Filter):
    """Lets each place in the code give `_REPEATS` warnings or errors a minute, whatever their words.

    The last line that passes announces the pause, and the first after it says how many were left out.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.RLock()  # a signal's handler may log too
        self._periods: dict[tuple[str, int], _Period] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        place = (record.pathname, record.lineno)
        with self._lock:
            period = self._periods.setdefault(place, _Period(record.created))
            if abs(record.created - period.began) >= _PERIOD_SECONDS:
                if period.lines > _REPEATS:
                    record.left_out = period.lines - _REPEATS
                period = self._periods[place] = _Period(record.created)
            period.lines += 1
            if period.lines == _REPEATS:
                record.repeats = "more like this are left out for up to a minute"
            return period.lines <= _REPEATS


def limit_repeats() -> None:
    """For a server, whose clients could otherwise fill the disk with its log."""
    for handler in logging.getLogger().handlers:
        handler.addFilter(Repeats())
