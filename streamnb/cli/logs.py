"""Log lines: one JSON object each, or plain text on a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime

from streamnb.cli.output import printable

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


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


def log_to_stderr() -> None:
    """Our own progress, and everyone's warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("streamnb", "streamnb_consumers"):
        logging.getLogger(name).setLevel(logging.INFO)
