"""Keep the library's log readable, and free of secrets."""

import logging

_REPEAT_SECONDS = 60
_NOISY = (
    "cluster",
    "consumer.fetcher",
    "coordinator",
    "net.connection",
    "net.manager",
    "net.selector",
    "net.transport",
    "producer.record_accumulator",
    "producer.sender",
)


class _Repeats(logging.Filter):
    """While a broker is down, every client logs every attempt. Let each kind through once a minute."""

    def __init__(self) -> None:
        super().__init__()
        self._passed: dict[tuple[str, int], float] = {}
        self.bootstrap_failure: object = None
        """Why the latest first connection failed. The library logs that, and raises only a timeout."""

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            self.bootstrap_failure = record.args[1]
        kind = (record.pathname, record.lineno)
        if abs(record.created - self._passed.get(kind, 0)) < _REPEAT_SECONDS:
            return False
        self._passed[kind] = record.created
        return True


repeats = _Repeats()
for _name in _NOISY:
    logging.getLogger(f"kafka.{_name}").addFilter(repeats)
# At the debug level these log their options or whole requests, the password among them.
for _name in ("admin.client", "net.connection", "protocol.parser"):
    logging.getLogger(f"kafka.{_name}").setLevel(logging.INFO)
