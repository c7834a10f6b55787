"""Pass each record on to the topic for its action, as it came."""

import logging
import time

from streamnb.records import Verdict
from streamnb_consumers import topics
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Incoming
from streamnb_consumers.client.producer import Headers, Outgoing, partition_of
from streamnb_consumers.settings import KafkaSettings

_log = logging.getLogger(__name__)
_ADDED_BYTES = 64 * 1024
"""Far more than the added headers take."""
_INHERITED = ("retention.ms", "retention.bytes")
"""Records keep their timestamps, so under a shorter retention than the input's, old ones would vanish."""
_REFRESH_SECONDS = 30
"""As often as the client library refreshes its own view of the partitions."""


class Router:
    def __init__(self, admin: Admin, settings: KafkaSettings, source: Topic) -> None:
        """Creates the routes that are missing, in the shape of the input."""
        assert settings.pipeline
        self._admin, self._pipeline = admin, settings.pipeline
        self._partitions: dict[str, int] = {}
        self._refreshed_at = -float("inf")
        found, configs = admin.topics(self._pipeline.route_topics), admin.configs(source.name)
        limit = int(configs.get("max.message.bytes", 0))
        wanted: dict[str, object] = {name: configs[name] for name in _INHERITED if name in configs}
        wanted |= {"max.message.bytes": min(limit + _ADDED_BYTES, 2**31 - 1)} if limit else {}
        for name in self._pipeline.route_topics:
            if name not in found:
                topics.create(admin, settings, name, source.partitions, wanted)
            elif int(admin.configs(name).get("max.message.bytes", limit)) < limit:
                _log.warning(
                    "%s has a lower max.message.bytes than %s: a record may not fit", name, source.name
                )

    def refresh(self) -> None:
        """Notice partitions that were added."""
        if time.monotonic() - self._refreshed_at > _REFRESH_SECONDS:
            found = topics.described(self._admin, [self._pipeline.input.topic, *self._pipeline.route_topics])
            self._partitions = {topic.name: topic.partitions for topic in found}
            self._refreshed_at = time.monotonic()

    def scored(self, incoming: Incoming, verdict: Verdict, encoded: bytes | None) -> Outgoing | None:
        added = [("streamnb-action", verdict.action.encode()), ("streamnb-verdict", encoded)]
        return self._to(self._pipeline.routes[verdict.action], incoming, added)

    def unscored(self, incoming: Incoming, error: str) -> Outgoing | None:
        added = [("streamnb-action", b"review"), ("streamnb-error", error.encode(errors="replace"))]
        return self._to(self._pipeline.routes["unscored"], incoming, added)

    def _to(self, topic: str | None, incoming: Incoming, added: Headers) -> Outgoing | None:
        """With as many partitions as the input, a record keeps its number, whatever rule chose that."""
        if topic is None:
            return None
        count, key = self._partitions[topic], incoming.key
        if key is None or count == self._partitions[incoming.topic]:
            partition = incoming.partition % count
        else:
            partition = partition_of(key, count)
        return Outgoing(
            topic, incoming.value, key, [*incoming.headers, *added], partition, incoming.timestamp
        )
