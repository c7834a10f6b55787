"""A thread that does one job on Kafka, and starts the job again with new clients after a failure."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from math import inf

from streamnb.errors import StreamnbError, UnavailableError
from streamnb.service.embedded import Service
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.producer import Producer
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


class Context:
    """What all workers of a process share."""

    def __init__(self, service: Service, settings: KafkaSettings) -> None:
        self.service, self.settings, engine = service, settings, service.engine
        self.replica = engine.as_replica()
        self.metrics = Metrics(service.registry)
        self.configuration = Configuration.of(engine.settings, engine.model_settings, settings.pipeline)
        self.scored_at = 0.0
        """When this process last scored, by the monotonic clock."""
        self.assigned = {source.topic: 0 for source in settings.inputs}
        """How many partitions of each input this process scores."""


class Worker(ABC):
    """Only the worker's own thread may use `admin`, `producer` and `opened`."""

    def __init__(self, context: Context) -> None:
        self.context, self.engine, self.replica = context, context.service.engine, context.replica
        self.settings, self.metrics = context.settings, context.metrics
        self.name = type(self).__name__.lower()
        self.halt = threading.Event()
        self.trouble: str | None = None
        """Why the job is interrupted, until the worker calls `resumed`."""
        self.ready = True
        """False while the worker has something to do before the process may call itself ready."""
        self.opened = ExitStack()
        """The clients of the present call of `work`. They are closed when it ends."""
        self._admin: Admin | None = None
        self._producer: Producer | None = None
        self._cause = ""
        self._failing_since = self._failed_at = self._resumed_at = -inf
        self.thread = threading.Thread(target=self._run, name=f"streamnb-{self.name}", daemon=True)

    @abstractmethod
    def work(self) -> None:
        """Called again and again until `halt` is set, and after a pause if it raises `UnavailableError`."""

    @property
    def admin(self) -> Admin:
        self._admin = self._admin or self.opened.enter_context(Admin(self.settings))
        return self._admin

    @property
    def producer(self) -> Producer:
        self._producer = self._producer or self.opened.enter_context(Producer(self.settings, self.halt))
        return self._producer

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

    def wait_until(self, holds: Callable[[], bool], pause: float = 0.05) -> None:
        """Raises `UnavailableError`, which ends the thread, once the worker is halted."""
        while not holds() and not self.halt.wait(pause):
            pass
        if self.halt.is_set():
            raise UnavailableError("it is stopping")

    def _attempt(self) -> None:
        self._admin = self._producer = None
        with self.opened:
            self.work()

    def _run(self) -> None:
        pause, warned = 0.0, 0.0
        while not self.halt.wait(pause):
            try:
                self._attempt()
                pause = 0
            except UnavailableError as error:
                if self.halt.is_set():
                    return
                self.metrics.interruptions.labels(self.name).inc()
                again = self._is_failing()
                if not again or time.monotonic() - warned > _REPEAT_WARNING_SECONDS:
                    _log.warning("interrupted, and trying again: %s", error, extra={"worker": self.name})
                    warned = time.monotonic()
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if again and pause else 0.1
                self._failed_at = time.monotonic()
                self._failing_since = self._failing_since if again else self._failed_at
                self.trouble = self._cause = str(error)
            except Exception as error:
                # The batch in hand was not committed, so the next process to read it will handle it.
                if not isinstance(error, StreamnbError):
                    _log.exception("failed", extra={"worker": self.name})
                elif self.halt.is_set():  # this thread outlived the stop, and found the file closed
                    return
                self.context.service.fail(error)
                return
