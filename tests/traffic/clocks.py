"""A machine's two clocks, for tests to move."""

import time

HOUR = 3600


class Clocks:
    def __init__(self, monkeypatch):
        self._wall = self._steady = 0
        wall, steady = time.time_ns, time.monotonic_ns
        monkeypatch.setattr(time, "time_ns", lambda: wall() + self._wall)
        monkeypatch.setattr(time, "monotonic_ns", lambda: steady() + self._steady)

    def jump(self, hours):
        """Somebody sets the clock."""
        self._wall += round(hours * HOUR * 1e9)

    def wait(self, hours):
        """Time passes."""
        passed = round(hours * HOUR * 1e9)
        self._wall, self._steady = self._wall + passed, self._steady + passed
