"""What every server shows at /metrics. No metric has a tenant's name, or anything from a message."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from msgspec.structs import asdict
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamnb.data.answers import Action, Receipt, Result, Revision, Verdict
from streamnb.engine.engine import Engine
from streamnb.intake import clock
from streamnb.review.queue import backlogs

_SCORE_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_REVISION_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 10, 30, 60, 300, 3600)


class Metrics:
    """Events are counted as they happen. The Engine's state is read at each scrape, which never waits for
    the writer."""

    def __init__(self, engine: Engine, registry: CollectorRegistry) -> None:
        def counters(name: str, meaning: str, label: str, values: Sequence[str]) -> dict[str, Counter]:
            """Each starts at 0, or Prometheus would not see its first rise."""
            family = Counter(f"streamnb_{name}", meaning, [label], registry=registry)
            return {value: family.labels(value) for value in values}

        def seconds(name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
            return Histogram(f"streamnb_{name}_seconds", meaning, buckets=buckets, registry=registry)

        self._engine = engine
        self._verdicts = counters("verdicts", "Verdicts given", "action", get_args(Action))
        self._receipts = counters("receipts", "Receipts given", "result", get_args(Result))
        self._revisions = counters("revisions", "Revisions made", "action", get_args(Action))
        self._timeouts = counters("holds_timed_out", "Holds that timed out", "action", ("accept", "reject"))
        self._score_time = seconds("score", "Time to score a batch", _SCORE_BUCKETS)
        self._revision_delay = seconds("revision_delay", "From a cause to its revision", _REVISION_BUCKETS)
        ProcessCollector(registry=registry)
        registry.register(self)
        engine.watch_revisions(self._count_revision)

    def count_verdicts(self, verdicts: Sequence[Verdict], seconds: float) -> None:
        actions = [verdict.action for verdict in verdicts]
        for action in set(actions):
            self._verdicts[action].inc(actions.count(action))
        self._score_time.observe(seconds)

    def count_receipts(self, receipts: Sequence[Receipt]) -> None:
        results = [receipt.result for receipt in receipts]
        for result in set(results):
            self._receipts[result].inc(results.count(result))

    def _count_revision(self, revision: Revision, delay: float, timed_out: bool) -> None:
        self._revisions[revision.action].inc()
        self._revision_delay.observe(delay)
        if timed_out:
            self._timeouts[revision.action].inc()

    def collect(self) -> Iterator[Metric]:
        """Prometheus's client calls this at each scrape."""
        yield from _model(self._engine)
        yield from _queue(self._engine)
        yield _waves(self._engine)
        yield from _losses(self._engine)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"streamnb_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"streamnb_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _model(engine: Engine) -> Iterator[Metric]:
    status = engine.status(digest=False)
    yield _gauges("labels", "Labels that stand", "label", status.labels)
    yield _gauge("model_position", "Position in the label log", status.model)
    yield _gauge("model_ready", "Whether the model has enough labels", status.ready)
    yield _gauge("checkpoint_age_seconds", "Age of labels not yet checkpointed", status.checkpoint_age)
    yield _gauge("learning_stopped", "Whether the last write to the file failed", engine.failure is not None)
    yield _gauge("parked_labels", "Labels that wait for their message", status.parked)
    yield CounterMetricFamily("streamnb_parked_expired", "Parked labels that expired", status.expired)
    if autopilot := status.autopilot:
        yield _gauge("autopilot_accept_below", "Probability under which to accept", autopilot.accept_below)
        yield _gauge("autopilot_reject_above", "Probability over which to reject", autopilot.reject_above)
        yield _gauge("autopilot_alarms", "Alarms that make the autopilot reject less", len(autopilot.alarms))


def _queue(engine: Engine) -> Iterator[Metric]:
    kinds, now = backlogs(engine), clock.now()
    depths = {kind: waiting.items for kind, waiting in kinds.items()}
    ages = {kind: max(now - (waiting.since or now), 0) / 1000 for kind, waiting in kinds.items()}
    yield _gauges("queue_depth", "Items in the review queue", "kind", depths)
    yield _gauges("queue_oldest_seconds", "How long the oldest item has waited", "kind", ages)


def _waves(engine: Engine) -> Metric:
    with engine.query() as tables:
        return _gauge("open_waves", "Waves that are under way", tables.waves.count_open(clock.now()))


def _losses(engine: Engine) -> Iterator[Metric]:
    if losses := engine.losses():
        yield _gauge("losses_reviews", "The reviews of 30 days", losses.reviews)
        for name, lost in (("spam_delivered", losses.spam_delivered), ("ham_lost", losses.ham_lost)):
            yield _gauges(name, "Over 30 days, if known", "figure", asdict(lost) if lost else {})
