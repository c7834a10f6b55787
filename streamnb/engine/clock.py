"""Times as the log and the database hold them: milliseconds since the epoch."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> int:
    return time.time_ns() // 1_000_000


def milliseconds(moment: datetime) -> int:
    """A time without a zone is in UTC."""
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


def moment(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)
