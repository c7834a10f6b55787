"""Pass the records of one input on to their routes, as they came."""

import time

from streamnb.records import Action
from streamnb_consumers import topics
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Incoming
from streamnb_consumers.client.producer import Headers, Outgoing, partition_of
from streamnb_consumers.pipeline.file import Source
from streamnb_consumers.routing.routes import is_compacted

REVISED = "streamnb-revised"
_ACTION, _VERDICT = "streamnb-action", "streamnb-verdict"
_REFRESH_SECONDS = 30
"""As often as the client library refreshes its own view of the partitions."""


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

    def scored(self, incoming: Incoming, action: Action, verdict: bytes | None) -> list[Outgoing]:
        added = [(_ACTION, action.encode()), (_VERDICT, verdict)]
        return self._to(self._source.routes[action], incoming, added)

    def failed(self, incoming: Incoming, error: str) -> list[Outgoing]:
        added = [(_ACTION, b"review"), ("streamnb-error", error.encode(errors="replace"))]
        return self._to(self._source.routes["unscored"], incoming, added)

    def passed(self, incoming: Incoming, why: str) -> list[Outgoing]:
        """A tombstone also goes to every compacted route, since any of them may hold its key."""
        added = [(_ACTION, b"accept"), ("streamnb-passed", why.encode())]
        others = self.compacted if incoming.value is None else ()
        routes = dict.fromkeys([self._source.routes["accept"], *others])
        return [record for route in routes for record in self._to(route, incoming, added)]

    def revised(
        self, incoming: Incoming, was: Action, action: Action, verdict: bytes, revision: bytes
    ) -> list[Outgoing]:
        """The record for its new route, and a tombstone for the one that it leaves, if that is compacted."""
        old, new = self._source.routes[was], self._source.routes[action]
        added = [(_ACTION, action.encode()), (_VERDICT, verdict), (REVISED, revision)]
        left = self._to(old, incoming, added) if old != new and old in self.compacted else []
        return [*self._to(new, incoming, added), *(r._replace(value=None, timestamp=-1) for r in left)]

    def _to(self, topic: str | None, incoming: Incoming, added: Headers) -> list[Outgoing]:
        """With as many partitions as the input, a record keeps its number, whatever rule chose that."""
        if topic is None:
            return []
        count, key = self._partitions[topic], incoming.key
        if key is None or count == self._partitions[incoming.topic]:
            partition = incoming.partition % count
        else:
            partition = partition_of(key, count)
        headers = [*incoming.headers, *added]
        return [Outgoing(topic, incoming.value, key, headers, partition, incoming.timestamp)]
