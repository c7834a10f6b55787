"""Create the missing routes, and refuse what would lose a routed record.

A routed record keeps its timestamp, and a broker deletes by that. So a route that keeps records for a shorter
time than its input may delete them as they arrive.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf

from streamnb.data.durations import HOUR
from streamnb.data.records import Record
from streamnb.errors import InputError, StreamnbError
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import latest
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.cluster.topics import is_compacted
from streamnb_consumers.pipeline.file import Pipeline, Source
from streamnb_consumers.wire import inputs

Configs = Mapping[str, str]
"""A topic's settings. They are empty if this user may not read them."""

_log = logging.getLogger(__name__)
_ADDED_BYTES = 64 * 1024
"""Far more than the added headers take."""
_COMPACTION = ("delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms")
_SAMPLE = 1000
"""How many of the input's latest records show whether its keys name messages."""


def _limit(configs: Configs, name: str) -> float:
    """Of `retention.ms` or `retention.bytes`. Neither applies to a topic that is only compacted."""
    limit = int(configs.get(name, -1))
    return limit if limit >= 0 and "delete" in configs.get("cleanup.policy", "") else inf


def prepare(admin: Admin, settings: KafkaSettings, pipeline: Pipeline, hold: int) -> None:
    require_safe(admin, settings, pipeline, hold)
    existing = admin.topics(pipeline.route_topics)
    for route in pipeline.route_topics:
        names = [source.topic for source in pipeline.leading_to(route)]
        given = [admin.configs(name) for name in names]
        if not all(given) or (route in existing and not admin.configs(route)):
            _log.warning(
                "cannot tell whether %s loses records or needs tombstones: grant DescribeConfigs", route
            )
        if route not in existing:
            partitions = max(topic.partitions for topic in topics.described(admin, names))
            topics.create(admin, settings, route, partitions, _configs_for_route(given))
        elif int(admin.configs(route).get("max.message.bytes", 2**31)) < _largest_record(given):
            _log.warning("%s has a lower max.message.bytes than its input: a record may not fit", route)


def _largest_record(given: Sequence[Configs]) -> int:
    return max(int(configs.get("max.message.bytes", 0)) for configs in given)


def _configs_for_route(given: Sequence[Configs]) -> dict[str, object]:
    """Keep records as long as any input does, but with no limit on bytes: routed records are larger."""
    longest = max(_limit(configs, "retention.ms") for configs in given)
    wanted: dict[str, object] = {"retention.ms": -1 if longest == inf else longest, "retention.bytes": -1}
    if size := _largest_record(given):
        wanted["max.message.bytes"] = min(size + _ADDED_BYTES, 2**31 - 1)
    if len(given) == 1 and is_compacted(given[0]):  # the keys of two inputs could meet
        wanted |= {name: given[0][name] for name in ("cleanup.policy", *_COMPACTION) if name in given[0]}
    return wanted


def require_safe(admin: Admin, settings: KafkaSettings, pipeline: Pipeline, hold: int = 0) -> None:
    """`hold` is the longest that a record is held, in milliseconds."""
    found = list(_too_short(admin, pipeline, hold / HOUR))
    for route in admin.topics(pipeline.route_topics):
        found += _lossy(admin, settings, route, pipeline.leading_to(route))
    if found:
        raise StreamnbError(" ".join(dict.fromkeys(found)))


def _too_short(admin: Admin, pipeline: Pipeline, hold_hours: float) -> Iterator[str]:
    """A record that is released is read again from its input."""
    for source in (source for source in pipeline.inputs if source.routes):
        if (hours := _limit(admin.configs(source.topic), "retention.ms") / HOUR) <= hold_hours:
            yield (
                f"{source.topic} keeps records for {hours:g} hours, so one that is held for {hold_hours:g} "
                "could not be released. Lower --hold-hours, or raise its retention.ms."
            )


def _lossy(admin: Admin, settings: KafkaSettings, route: str, sources: Sequence[Source]) -> Iterator[str]:
    """Why an existing route would drop records that its inputs keep, and what to change."""
    own = admin.configs(route)
    restamps = own.get("message.timestamp.type") == "LogAppendTime"
    if is_compacted(own) and len(sources) > 1:
        yield f"{route} is compacted, and the keys of its inputs could meet. Set cleanup.policy=delete."
    for source in sources:
        given = admin.configs(source.topic)
        compacts = len(sources) == 1 and is_compacted(given)
        policy = f"cleanup.policy={given['cleanup.policy']} and " if compacts else ""
        for name in ("retention.bytes", *([] if restamps else ["retention.ms"])) if given else ():
            if _limit(own, name) < (needed := _limit(given, name)):
                yield (
                    f"{route} would delete records sooner than {source.topic} does, perhaps unread. "
                    f"Set {policy}{name}={-1 if needed == inf else needed} on {route}."
                )
        if is_compacted(own) and not (is_compacted(given) or _has_a_key_for_each_id(admin, settings, source)):
            yield (
                f"{route} is compacted, so it needs a key for each message, and the latest records of "
                f"{source.topic} share theirs or have none. Set cleanup.policy=delete on {route}."
            )


def _has_a_key_for_each_id(admin: Admin, settings: KafkaSettings, source: Source) -> bool:
    """Whether compaction would drop only what has been edited or deleted."""
    read, ids = inputs.input_reader(settings, source), dict[bytes, object]()
    for incoming in latest(settings, admin, topics.foreign(admin, source.topic), _SAMPLE):
        if incoming.key is None:
            return False
        with suppress(InputError):
            name = (record.id, record.tenant) if isinstance(record := read(incoming), Record) else None
            if name and ids.setdefault(incoming.key, name) != name:
                return False
    return True
