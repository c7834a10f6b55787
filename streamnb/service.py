"""What a long-running process offers its front ends. This is embedded mode; Kafka mode subclasses it."""

import threading
import time
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Self, cast

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamnb.engine.engine import Engine
from streamnb.engine.log import Message, Rebuild, Revoke
from streamnb.errors import InputError
from streamnb.records import Failure, Receipt, Record, Revocation, Status, Verdict

_LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Service:
    """Safe to share between threads. `score` is quick; the calls that write may block."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stopping = threading.Event()
        """Set to end the process."""
        self.error: BaseException | None = None
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        verdicts = Counter("streamnb_verdicts", "Verdicts given", ["action"], registry=self.registry)
        self._verdicts = {action: verdicts.labels(action) for action in ("accept", "review", "reject")}
        self._receipts = Counter("streamnb_receipts", "Receipts given", ["result"], registry=self.registry)
        self._latency = Histogram(
            "streamnb_score_seconds",
            "Time to score a batch",
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )

    def __enter__(self) -> Self:
        self.engine.refuse_replica()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stopping.set()

    def fail(self, error: BaseException) -> None:
        """End the process with this error."""
        self.error = self.error or error
        self.stopping.set()

    def score(
        self, records: Sequence[Record], explain: bool = False, teachers: bool = False
    ) -> list[Verdict | Failure]:
        """One answer for each record, whose label is ignored. The messages can then be labelled by id."""
        begun = time.perf_counter()
        answers = self.engine.score_records(
            records, lambda messages: self.score_messages(messages, explain, teachers)
        )
        self.count_verdicts([a for a in answers if isinstance(a, Verdict)], time.perf_counter() - begun)
        return answers

    def score_messages(self, messages: Sequence[Message], explain: bool, teachers: bool) -> list[Verdict]:
        """The part of `score` that differs between the modes."""
        return self.engine.receive(messages, explain, teachers)

    def label(self, records: Sequence[Record]) -> list[Receipt | Failure]:
        """One answer for each label or forget. Raises `UnavailableError` unless they are durable."""
        checked = [
            record if record.label is not None or record.forget else Failure.of(record.id, _NO_LABEL)
            for record in records
        ]
        answers = self.teach(checked)
        self.count_receipts([answer for answer in answers if isinstance(answer, Receipt)])
        return answers

    def teach(self, records: Sequence[Record | Failure]) -> list[Receipt | Failure]:
        """The part of `label` that differs between the modes. Failures pass through."""
        return cast(list[Receipt | Failure], self.engine.process(records))

    def revoke(self, entry: Revoke) -> Revocation:
        return cast(Revocation, self.engine.apply([entry])[0])

    def rebuild(self) -> None:
        self.engine.apply([Rebuild()])

    def status(self) -> Status:
        return self.engine.status()

    def problem(self) -> str | None:
        """Why this process should get no traffic, if so. A model that is still untrained is no reason."""
        return "it is stopping" if self.stopping.is_set() else None

    def count_verdicts(self, verdicts: Sequence[Verdict], seconds: float) -> None:
        actions = [verdict.action for verdict in verdicts]
        for action in set(actions):
            self._verdicts[action].inc(actions.count(action))
        self._latency.observe(seconds)

    def count_receipts(self, receipts: Sequence[Receipt]) -> None:
        results = [receipt.result for receipt in receipts]
        for result in set(results):
            self._receipts.labels(result).inc(results.count(result))

    def collect(self) -> Iterator[Metric]:
        """The Engine's state, for Prometheus."""
        status = self.engine.status(digest=False)
        labels = GaugeMetricFamily("streamnb_labels", "Labels that stand", labels=["label"])
        for label, count in status.labels.items():
            labels.add_metric([label], count)
        yield labels
        yield CounterMetricFamily("streamnb_parked_expired", "Parked labels that expired", status.expired)
        for name, meaning, value in (
            ("model_position", "Position in the label log", status.model),
            ("model_ready", "Whether the model has enough labels", status.ready),
            ("checkpoint_age_seconds", "How long labels have waited for a checkpoint", status.checkpoint_age),
            ("parked_labels", "Labels that wait for their message", status.parked),
            (
                "learning_stopped",
                "Whether the last write to the file failed",
                self.engine.failure is not None,
            ),
        ):
            yield GaugeMetricFamily(f"streamnb_{name}", meaning, float(value))


_NO_LABEL = InputError("the record has neither a label nor forget")
