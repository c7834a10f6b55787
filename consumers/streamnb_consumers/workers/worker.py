"""A thread that does one job on Kafka, and starts it again with new clients after trouble."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf

from streamnb.engine.engine import Engine
from streamnb.engine.replica import Replica
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.service.embedded import Service
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.replica.configuration import Configuration
from streamnb_consumers.replica.kafka_metrics import Metrics

_log = logging.getLogger(__name__)
_LONGEST_PAUSE_SECONDS = 3.0
_REPEAT_WARNING_SECONDS = 60
STALLED_SECONDS = 30.0
"""Longer than an election of leaders or a rebalance, which are the usual troubles that pass."""
_RECOVERED_SECONDS = 10
"""A job that fails again sooner than this after resuming has not really got past its trouble."""


@dataclass(frozen=True)
class Context:
    """What all workers of a process share."""

    service: Service
    engine: Engine
    settings: KafkaSettings
    metrics: Metrics

    @cached_property
    def replica(self) -> Replica:
        return self.engine.as_replica()

    @cached_property
    def configuration(self) -> Configuration:
        return Configuration.of(self.engine.settings, self.engine.model_settings, self.settings.pipeline)


class Worker(ABC):
    def __init__(self, context: Context) -> None:
        self.service, self.engine, self.replica = context.service, context.engine, context.replica
        self.settings, self.metrics = context.settings, context.metrics
        self.configuration = context.configuration
        self.name = type(self).__name__.lower()
        self.halt = threading.Event()
        self.trouble: str | None = None
        """Why the job is interrupted, until it calls `resumed`."""
        self.ready = True
        """False while it has something to do before the process may call itself ready."""
        self._cause = ""
        self._failing_since = self._failed_at = self._resumed_at = -inf
        self.thread = threading.Thread(target=self._run, name=f"streamnb-{self.name}", daemon=True)

    @abstractmethod
    def work(self) -> None:
        """Connect, and work until `halt` is set. `UnavailableError` means: call me again."""

    def stop(self) -> None:
        self.halt.set()

    def resumed(self) -> None:
        if self.trouble is not None:
            _log.info("resumed", extra={"worker": self.name})
            self.trouble, self._resumed_at = None, time.monotonic()

    def _is_failing(self) -> bool:
        return self.trouble is not None or time.monotonic() - self._resumed_at < _RECOVERED_SECONDS

    def stalled(self, since: float) -> str | None:
        """The cause, if the job has kept failing for `STALLED_SECONDS` after the moment `since`."""
        lasted = self._failed_at - max(self._failing_since, since)
        return self._cause if lasted > STALLED_SECONDS and self._is_failing() else None

    def wait_until(self, holds: Callable[[], bool], pause: float = 0.05) -> bool:
        """False if the worker is halted first."""
        while not holds() and not self.halt.wait(pause):
            pass
        return not self.halt.is_set()

    def _run(self) -> None:
        pause, warned = 0.0, 0.0
        while not self.halt.wait(pause):
            try:
                self.work()
            except UnavailableError as error:
                if self.halt.is_set():
                    return
                self.metrics.interruptions.labels(self.name).inc()
                again = self._is_failing()
                if not again or time.monotonic() - warned > _REPEAT_WARNING_SECONDS:
                    _log.warning("interrupted, and trying again: %s", error, extra={"worker": self.name})
                    warned = time.monotonic()
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if again else 0.1
                self._failed_at = time.monotonic()
                self._failing_since = self._failing_since if again else self._failed_at
                self.trouble = self._cause = str(error)
            except Exception as error:
                # Nothing in hand was committed, so the next process to get it will do it.
                if not isinstance(error, StreamnbError):
                    _log.exception("failed", extra={"worker": self.name})
                elif self.halt.is_set():  # this thread outlived the stop, and found the file closed
                    return
                self.service.fail(error)
                return
