"""Pass the records of one input on to their routes, as they came."""

import time
from typing import get_args

from msgspec.structs import replace

from streamnb.data.answers import Action, Revision, Verdict
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Headers, Outgoing
from streamnb_consumers.client.producer import partition_of
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.topics import is_compacted
from streamnb_consumers.log.log_records import encode
from streamnb_consumers.pipeline.file import Source

REVISED = "streamnb-revised"
_VERDICT = "streamnb-verdict"
_ACTIONS = {action: ("streamnb-action", action.encode()) for action in get_args(Action)}
_REFRESH_SECONDS = 30
"""As often as the client library refreshes its own view of the partitions."""


class Routed(Outgoing, kw_only=True, gc=False):
    """A record for a route, with what its dead letter needs should the route refuse it."""

    incoming: Incoming
    id: str | None


class Router:
    """Each method gives the records to write. Call `refresh` before each batch."""

    def __init__(self, admin: Admin, source: Source) -> None:
        self._admin, self._source = admin, source
        self._partitions: dict[str, int] = {}
        self._refreshed_at = -float("inf")
        self.compacted: list[str] = []

    def refresh(self) -> None:
        """Notice partitions that were added, and routes that are now compacted."""
        if time.monotonic() - self._refreshed_at > _REFRESH_SECONDS:
            routes = self._source.route_topics
            found = topics.described(self._admin, [self._source.topic, *routes])
            self._partitions = {topic.name: topic.partitions for topic in found}
            self.compacted = [name for name in routes if is_compacted(self._admin.configs(name))]
            self._refreshed_at = time.monotonic()

    def scored(self, incoming: Incoming, verdict: Verdict, encoded: bytes | None) -> list[Routed]:
        added = _ACTIONS[verdict.action], (_VERDICT, encoded)
        return self._to(self._source.routes[verdict.action], incoming, verdict.id, added)

    def failed(self, incoming: Incoming, id: str | None, error: str) -> list[Routed]:
        added = _ACTIONS["review"], ("streamnb-error", error.encode(errors="replace"))
        return self._to(self._source.routes["unscored"], incoming, id, added)

    def passed(self, incoming: Incoming, why: str) -> list[Routed]:
        """A tombstone also goes to every compacted route, since any of them may hold its key."""
        added = _ACTIONS["accept"], ("streamnb-passed", why.encode())
        others = self.compacted if incoming.value is None else ()
        routes = dict.fromkeys([self._source.routes["accept"], *others])
        return [record for route in routes for record in self._to(route, incoming, None, added)]

    def revised(self, incoming: Incoming, verdict: Verdict, revision: Revision) -> list[Routed]:
        """The record for its new route, and the tombstones for those that it leaves."""
        added = _ACTIONS[revision.action], (_VERDICT, encode(verdict)), (REVISED, encode(revision))
        route = self._source.routes[revision.action]
        return self._to(route, incoming, revision.id, added) + self.tombstones(incoming, revision)

    def tombstones(self, incoming: Incoming, revision: Revision) -> list[Routed]:
        """For the compacted routes that it leaves. A rejection also removes an earlier, accepted text."""
        routes, added = self._source.routes, (_ACTIONS[revision.action], (REVISED, encode(revision)))
        old = {routes[revision.was], routes["accept"] if revision.action == "reject" else None}
        return [
            replace(record, value=None, timestamp=-1)
            for route in self.compacted
            if route in old and route != routes[revision.action]
            for record in self._to(route, incoming, revision.id, added)
        ]

    def _to(self, topic: str | None, incoming: Incoming, id: str | None, added: Headers) -> list[Routed]:
        """On a route with as many partitions as the input, a record keeps its partition's number."""
        if topic is None:
            return []
        count, key = self._partitions[topic], incoming.key
        if key is None or count == self._partitions[incoming.topic]:
            partition = incoming.partition % count
        else:
            partition = partition_of(key, count)
        headers = (*incoming.headers, *added) if incoming.headers else added
        return [
            Routed(
                topic, incoming.value, key, headers, partition, incoming.timestamp, incoming=incoming, id=id
            )
        ]
