"""Times as the log and the database hold them: milliseconds since the epoch."""

import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

EPOCH, END = datetime.fromtimestamp(0, UTC), datetime(9999, 1, 1, tzinfo=UTC)
"""A record's time must lie between these."""
_BOOT_FILE = Path("/proc/sys/kernel/random/boot_id")
_BOOT = _BOOT_FILE.read_text().strip() if _BOOT_FILE.exists() else f"process {os.getpid()}"


def now() -> int:
    return time.time_ns() // 1_000_000


def instant() -> tuple[int, int, str]:
    """The wall clock, the monotonic clock, and an id of the boot since which the monotonic one has run."""
    return now(), time.monotonic_ns() // 1_000_000, _BOOT


def milliseconds(moment: datetime) -> int:
    """A time without a zone is in UTC."""
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


def moment(milliseconds: int) -> datetime:
    return EPOCH + timedelta(milliseconds=milliseconds)
