"""Gather what `compare` needs from Kafka: two sides' verdicts on the same records, and the labels."""

import dataclasses
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from streamnb.data.answers import Verdict
from streamnb.data.durations import HOUR
from streamnb.data.settings import KEEP_EVERYTHING, ModelSettings, Settings
from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.service.embedded import Service
from streamnb.storage.wave_rows import Name
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import Incoming, coordinates, header
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.log import bases, log_records
from streamnb_consumers.shadow.paced_follower import PacedFollower
from streamnb_consumers.shadow.shadow_scorer import INPUT_TIME, verdict_in
from streamnb_consumers.workers.worker import Context

_SKEW_MS = HOUR
"""How far a producer's clock may be ahead of a scorer's, and its record's verdict still be found."""


class Matched(NamedTuple):
    names: tuple[str, str]
    pairs: list[tuple[str, Verdict, Verdict, str | None, bool]]
    """A record's coordinates, its verdicts, its label, and whether a side had learned that beforehand."""
    unmatched: int


def match(settings: KafkaSettings, shadows: Sequence[str], last: int) -> Matched:
    """The last shadow's latest verdicts, against those of the live scorers or of another shadow."""
    with Admin(settings) as admin:
        live = topics.existing(admin, settings)
        *first, second = (_topic_of(admin, settings, name) for name in shadows)
        new: dict[str, Verdict] = {}
        since = inf
        for place, verdict, incoming in _verdicts(settings, second, _last(last, admin.offsets(second))):
            new.setdefault(place, verdict)
            since = min(since, int(header(incoming, INPUT_TIME) or 0), incoming.timestamp)
        if not new:
            raise StreamnbError(f"the shadow {shadows[-1]} has given no verdict yet")
        other = first[0] if first else live.verdicts
        old: dict[str, Verdict] = {}
        starts = admin.offsets_at(other, max(0, int(since) - _SKEW_MS))
        for place, verdict, _ in _verdicts(settings, other, list(map(range, starts, admin.ends(other)))):
            if place in new:
                old.setdefault(place, verdict)
        labels = _labels(settings, _model_of(settings, admin, live.labels))
    pairs = []
    for place, verdict in old.items():
        label, position = next(filter(None, map(labels.get, _label_keys(new[place]))), (None, inf))
        pairs.append((place, verdict, new[place], label, position <= max(verdict.model, new[place].model)))
    names = _title(shadows[0] if first else "live", old), _title(shadows[-1], new)
    return Matched(names, pairs, len(new) - len(old))


def _label_keys(verdict: Verdict) -> list[Name]:
    """Where a label on its message may be: with its tenant, or with none."""
    return [(verdict.id, tenant, verdict.version) for tenant in (verdict.tenant, None)]


def _topic_of(admin: Admin, settings: KafkaSettings, shadow: str) -> Topic:
    name = groups.shadow(settings, shadow)
    if not (found := admin.topics([name])):
        raise StreamnbError(f"there is no topic {name}. Start streamnb serve --shadow {shadow} first.")
    return found[name]


def _last(count: int, offsets: list[range]) -> list[range]:
    """The same share of each partition, which is about the same stretch of time."""
    share = min(1, count / max(1, sum(map(len, offsets))))
    return [range(kept.stop - round(share * len(kept)), kept.stop) for kept in offsets]


def _verdicts(
    settings: KafkaSettings, topic: Topic, offsets: list[range]
) -> Iterator[tuple[str, Verdict, Incoming]]:
    """Each with the coordinates of its input, and its own record."""
    with Reader(settings, topic.name) as reader:
        for incoming in reader.read(dict(enumerate(offsets))):
            if (verdict := verdict_in(incoming)) and verdict.topic:
                verdict.probabilities = {}  # they take half of its memory, and are not compared
                place = coordinates(verdict.topic, verdict.partition or 0, verdict.offset or 0)
                yield place, verdict, incoming


def _title(name: str, verdicts: dict[str, Verdict]) -> str:
    return f"{name} ({', '.join(sorted({str(verdict.config) for verdict in verdicts.values()}))})"


def _model_of(settings: KafkaSettings, admin: Admin, log: Topic) -> ModelSettings:
    [start], [end] = admin.starts(log), admin.ends(log)
    with Reader(settings, log.name) as reader:
        if start > 0 and (base := bases.find(reader, start, end)):
            return base[1].settings
        for first in reader.pick(0, [0] if start == 0 < end else []):
            return log_records.decode(first.value, log_records.Batch, log.name).settings or ModelSettings()
    return ModelSettings()


def _labels(settings: KafkaSettings, model: ModelSettings) -> dict[Name, tuple[str, int]]:
    """People's standing labels and their positions. Only a ledger can tell which stand, so one is built."""
    with Engine(None, Settings(**KEEP_EVERYTHING), model=dataclasses.asdict(model)) as engine:
        service = Service(engine)
        follower = PacedFollower(Context(service, settings), inf)
        follower.thread.start()
        try:
            while not follower.caught_up.wait(0.05):
                if service.error or follower.trouble:
                    raise service.error or UnavailableError(follower.trouble)
        finally:
            follower.stop()
            follower.thread.join()
        with engine.query() as tables:
            rows = tables.ledger.all(reserve=False)
            given = (row for row in rows if not row.auto and not row.report)
            return {(row.id, row.tenant, row.version): (row.label, row.position) for row in given}
