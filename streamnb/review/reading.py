"""Read the file as a moderator should see it: with the verdicts and revisions that were still in memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from streamnb.engine.clock import now
from streamnb.engine.engine import Engine
from streamnb.errors import UnavailableError
from streamnb.storage.tables import Tables

_WAIT_SECONDS = 0.25
"""For each of the two. Behind a long job or a full disk, a slightly old view is better than none."""


@contextmanager
def reading(engine: Engine) -> Iterator[Tables]:
    engine.memory.try_save(now(), _WAIT_SECONDS)
    with suppress(UnavailableError):
        engine.revisions.work(_WAIT_SECONDS)
    with engine.store.database.reading() as tables:
        yield tables
