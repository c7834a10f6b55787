"""Which moderator has which messages on show, so that no two are given the same one."""

import threading
from collections.abc import Sequence, Set
from itertools import product

import msgspec

from streamnb.engine.engine import Engine
from streamnb.review.scope import Scope
from streamnb.storage.queue_queries import Current, QueueQueries

CLAIM_SECONDS = 60
"""A page renews its claim every few seconds. One that was closed or left loses it after this long."""
_MAX_DESKS = 1000


class Named(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message as the queue listed it. A field that is left out matches any."""

    id: str
    tenant: str | None = None
    version: str | None = None


def find(
    engine: Engine, names: Sequence[str | Named], scope: Scope
) -> tuple[list[set[Named]], list[str | Named]]:
    """The messages that each name means, and the names under which nothing waits for a label any more.

    A bare id that is not remembered here does not count as done.
    """
    with engine.query(current=bool(names)) as tables:
        found = meant_by(QueueQueries(tables.connection, scope.tenants), names)
    done = [
        name
        for name, meant in zip(names, found, strict=True)
        if all(one.settled for one in meant) and (meant or isinstance(name, Named))
    ]
    return [{Named(one.id, one.tenant, one.version) for one in meant} for meant in found], done


def meant_by(queries: QueueQueries, names: Sequence[str | Named]) -> list[list[Current]]:
    """For each name, the remembered messages that match it."""
    named = [Named(name) if isinstance(name, str) else name for name in names]
    under: dict[Named, list[Current]] = {}
    for one in queries.current({name.id for name in named}):
        for tenant, version in product({None, one.tenant}, {None, one.version}):
            under.setdefault(Named(one.id, tenant, version), []).append(one)
    return [under.get(name, []) for name in named]


class Claims:
    """A desk is one open page, and holds one claim. Claims are hints, and a restart may drop them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, tuple[float, Set[Named]]] = {}
        """The end and the messages of each desk's claim, the oldest first."""

    def claim(self, desk: str, messages: Sequence[Set[Named]], now: float) -> set[Named]:
        """Replace the desk's claim with a message and its copies, unless another desk has that message.

        Each is a set, since a bare id may mean several messages. Returns all that other desks have claimed.
        """
        with self._lock:
            others = list(self._held.items())[-_MAX_DESKS:]
            self._held = {name: held for name, held in others if name != desk and held[0] > now}
            taken = {named for _, held in self._held.values() for named in held}
            if messages and taken.isdisjoint(messages[0]):
                self._held[desk] = (
                    now + CLAIM_SECONDS,
                    {named for some in messages for named in some} - taken,
                )
        return taken
