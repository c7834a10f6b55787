"""The Engine's background thread."""

import logging
import threading
from collections.abc import Callable

from streamnb.errors import StreamnbError

_log = logging.getLogger("streamnb")
_TICK_SECONDS = 0.25


class Upkeep:
    """Runs a chore a few times a second. A chore that fails is logged once, and tried again."""

    def __init__(self, chore: Callable[[], None]) -> None:
        self._chore = chore
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="streamnb-upkeep", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        failing = False
        while not self._stop.wait(20 * _TICK_SECONDS if failing else _TICK_SECONDS):
            try:
                self._chore()
                failing = False
            except Exception as error:  # checkpoints must not stop for good, whatever the cause
                if not failing:
                    _log.error(
                        "upkeep failed and will be tried again: %s",
                        error,
                        exc_info=not isinstance(error, StreamnbError),
                    )
                failing = True

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()
