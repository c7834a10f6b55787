"""Keep the library's log readable, and free of secrets."""

import logging
import time
from collections import deque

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


class _Sieve(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._passed: dict[tuple[str, int], float] = {}
        self.bootstrap_failures: deque[tuple[float, object]] = deque(maxlen=100)
        """When and why first connections failed. The library logs that, and raises only a timeout."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            # At the debug level it logs its options and whole requests, the password among them.
            return record.levelno > logging.DEBUG
        message, values = str(record.msg), record.args if isinstance(record.args, tuple) else ()
        if message.startswith("Bootstrap connection to"):
            self.bootstrap_failures.append((time.monotonic(), values[1]))
        # Neither is a fault: closing cancels requests, and a busy process keeps the I/O thread waiting.
        if any(isinstance(value, Cancelled) for value in values) or "blocking the event loop" in message:
            return False
        # While a broker is down, every client logs every attempt.
        kind = (record.pathname, record.lineno)
        if abs(record.created - self._passed.get(kind, 0)) < _REPEAT_SECONDS:
            return False
        self._passed[kind] = record.created
        return True


sieve = _Sieve()
for _name in _FILTERED:
    logging.getLogger(f"kafka.{_name}").addFilter(sieve)
