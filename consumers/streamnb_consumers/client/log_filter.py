"""Keep kafka-python's log readable, and free of secrets."""

import logging

from kafka.errors import Cancelled

_REPEAT_SECONDS = 60
_FILTERED = (
    "admin.client",
    "cluster",
    "consumer.fetcher",
    "coordinator",
    "net.connection",
    "net.manager",
    "net.selector",
    "net.transport",
    "producer.record_accumulator",
    "producer.sender",
    "protocol.parser",
)


class _Filter(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._passed: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            # At the debug level it logs its options and whole requests, the password among them.
            return record.levelno > logging.DEBUG
        message, values = str(record.msg), record.args if isinstance(record.args, tuple) else ()
        # Neither is a fault: closing cancels requests, and a busy process keeps the I/O thread waiting.
        if any(isinstance(value, Cancelled) for value in values) or "blocking the event loop" in message:
            return False
        # While a broker is down, every client logs every attempt.
        kind = (record.pathname, record.lineno)
        if abs(record.created - self._passed.get(kind, 0)) < _REPEAT_SECONDS:
            return False
        self._passed[kind] = record.created
        return True


def install() -> None:
    shared = _Filter()
    for name in _FILTERED:
        logging.getLogger(f"kafka.{name}").addFilter(shared)
