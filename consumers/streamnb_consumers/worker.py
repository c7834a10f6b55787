"""A thread that does one job on Kafka, and starts it again with new clients after trouble."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.service import Service
from streamnb_consumers.metrics import Metrics
from streamnb_consumers.settings import KafkaSettings

_log = logging.getLogger(__name__)
_LONGEST_PAUSE_SECONDS = 3.0
_REPEAT_WARNING_SECONDS = 60


@dataclass(frozen=True)
class Context:
    """What all workers of a process share."""

    service: Service
    engine: Engine
    settings: KafkaSettings
    metrics: Metrics


class Worker(ABC):
    def __init__(self, context: Context) -> None:
        self.service, self.engine = context.service, context.engine
        self.settings, self.metrics = context.settings, context.metrics
        self.name = type(self).__name__.lower()
        self.halt = threading.Event()
        self.trouble: str | None = None
        """Why the job is interrupted, until it calls `resumed`."""
        self.thread = threading.Thread(target=self._run, name=f"streamnb-{self.name}", daemon=True)

    @abstractmethod
    def work(self) -> None:
        """Connect, and work until `halt` is set. `UnavailableError` means: call me again."""

    def stop(self) -> None:
        self.halt.set()

    def resumed(self) -> None:
        if self.trouble is not None:
            _log.info("resumed", extra={"worker": self.name})
            self.trouble = None

    def wait_until(self, holds: Callable[[], bool]) -> bool:
        """False if the worker is halted first."""
        while not holds() and not self.halt.wait(0.05):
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
                if self.trouble is None or time.monotonic() - warned > _REPEAT_WARNING_SECONDS:
                    _log.warning("interrupted, and trying again: %s", error, extra={"worker": self.name})
                    warned = time.monotonic()
                pause = 0.1 if self.trouble is None else min(2 * pause, _LONGEST_PAUSE_SECONDS)
                self.trouble = str(error)
            except Exception as error:
                # Nothing in hand was committed, so the next process to get it will do it.
                if not isinstance(error, StreamnbError):
                    _log.exception("failed", extra={"worker": self.name})
                elif self.halt.is_set():  # it outlasted the stop, and found the file closed
                    return
                self.service.fail(error)
                return
