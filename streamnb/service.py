"""What a long-running process offers its front ends. This is embedded mode; Kafka mode subclasses it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Any, Self, cast

from msgspec.structs import asdict
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamnb.batching import batched
from streamnb.engine.engine import Engine
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.intake.rate import by_source
from streamnb.ledger.entries import Erase, Feedback, Rebuild, Revoke
from streamnb.message import Message
from streamnb.records import Failure, Receipt, Record, Status, Verdict
from streamnb.review.chat import Chat
from streamnb.review.reviewer import Reviewer

_log = logging.getLogger("streamnb")
_MOST_ERRANDS = 1000
_LABELS_AT_ONCE = 200
"""In one transaction. While that is open, scoring must first subtract its labels."""
_LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Service:
    """Safe to share between threads. `score` is quick; the calls that write may block."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._rate = engine.serve()
        self._errands = ThreadPoolExecutor(1, "streamnb-errands")
        self._room = threading.Semaphore(_MOST_ERRANDS)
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
        self._errands.shutdown()

    def later(self, errand: Callable[[], object], seconds: float = 0) -> None:
        """For a write that no mail may wait for. It is dropped if too many wait, as behind a long job."""
        due = time.monotonic() + seconds

        def run() -> None:
            try:
                self.stopping.wait(max(0, due - time.monotonic()))
                errand()
            except Exception as error:
                _log.warning(
                    "a mail taught nothing: %s", error, exc_info=not isinstance(error, StreamnbError)
                )
            finally:
                self._room.release()

        if self._room.acquire(blocking=False):
            self._errands.submit(run)
        else:
            _log.warning("a mail taught nothing: too many are waiting to be learned")

    def finish_errands(self) -> None:
        """Before an erasure, since one could bring back what that removes."""
        self._errands.submit(lambda: None).result()

    def fail(self, error: BaseException) -> None:
        """End the process with this error."""
        self.error = self.error or error
        self.stopping.set()

    def score(self, records: Sequence[Record | Failure], explain: bool = False) -> list[Verdict | Failure]:
        """One answer for each record, whose label is ignored."""
        return self.judge(self.engine.parser.messages(records), explain)

    def judge(self, items: Sequence[Message | Failure], explain: bool = False) -> list[Verdict | Failure]:
        """A verdict for each message, which can then be labelled by id. Failures pass through."""
        begun = time.perf_counter()
        answers = self._score(items, explain)
        self.count_verdicts([a for a in answers if isinstance(a, Verdict)], time.perf_counter() - begun)
        return answers

    def _score(self, items: Sequence[Message | Failure], explain: bool) -> list[Verdict | Failure]:
        return cast(list[Verdict | Failure], self.engine.answer(items, explain))

    def label(self, records: Sequence[Record | Failure]) -> list[Receipt | Failure]:
        """One answer for each label, forget or rule. Raises `UnavailableError` unless all are durable.

        That is a `RateError`, with nothing learned, if a source is past its rate.
        """
        return self.learn(self.engine.parser.labels(records))

    def learn(self, items: Sequence[Feedback | Failure]) -> list[Receipt | Failure]:
        """`label`, for records that are parsed already."""
        entries = [item for item in items if not isinstance(item, Failure)]
        self._rate.spend(spent := by_source(entries), time.monotonic())
        try:
            receipts = self._submit(entries)
        except UnavailableError:
            self._rate.refund(spent)
            raise
        self.count_receipts([receipt for receipt in receipts if isinstance(receipt, Receipt)])
        rest = iter(receipts)
        return [item if isinstance(item, Failure) else next(rest) for item in items]

    def _submit(self, entries: Sequence[Feedback]) -> list[Receipt | Failure]:
        return [
            cast(Receipt | Failure, done)
            for some in batched(entries, _LABELS_AT_ONCE)
            for done in self.engine.apply(some)
        ]

    def order(self, entry: Revoke | Erase | Rebuild) -> Any:
        """Returns a `Revocation`, an `Erasure` or None."""
        self.finish_errands()
        return self.engine.order(entry)

    def start_reviewer(self, chat: Chat, budget: int) -> None:
        """Its labels are bounded by its daily `budget` of calls, and not by the label rate.

        Nothing waits for its thread, so a slow endpoint cannot delay a stop.
        """
        if self.engine.settings.hash_text:
            raise InputError("the machine reviewer needs the text that --hash-text does not keep")
        reviewer = Reviewer(self.engine, chat, budget, self._submit, self.registry)
        arguments = (self.in_charge, self.stopping)
        threading.Thread(target=reviewer.run, args=arguments, name="streamnb-reviewer", daemon=True).start()

    def in_charge(self) -> bool:
        """Whether this process does what only one of the service may do."""
        return True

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
        if losses := self.engine.losses():
            yield GaugeMetricFamily("streamnb_losses_reviews", "The reviews of 30 days", losses.reviews)
            for name, lost in (("spam_delivered", losses.spam_delivered), ("ham_lost", losses.ham_lost)):
                family = GaugeMetricFamily(f"streamnb_{name}", "Over 30 days, if known", labels=["figure"])
                for figure, value in asdict(lost).items() if lost else ():
                    family.add_metric([figure], value)
                yield family
        piloted: list[tuple[str, str, float]] = []
        if pilot := status.autopilot:
            piloted = [
                ("autopilot_accept_below", "The probability under which it accepts", pilot.accept_below),
                ("autopilot_reject_above", "The probability over which it rejects", pilot.reject_above),
                ("autopilot_alarms", "Whether it has stopped trusting its scores", len(pilot.alarms)),
            ]
        failed = self.engine.failure is not None
        for name, meaning, value in (
            *piloted,
            ("model_position", "Position in the label log", status.model),
            ("model_ready", "Whether the model has enough labels", status.ready),
            ("checkpoint_age_seconds", "How long labels have waited for a checkpoint", status.checkpoint_age),
            ("parked_labels", "Labels that wait for their message", status.parked),
            ("learning_stopped", "Whether the last write to the file failed", failed),
        ):
            yield GaugeMetricFamily(f"streamnb_{name}", meaning, float(value))
