"""What a long-running process offers its front ends. This is embedded mode; Kafka mode subclasses it."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Any, Self, cast

from prometheus_client import CollectorRegistry

from streamnb.data.answers import Failure, Receipt, Verdict
from streamnb.data.batching import batched
from streamnb.data.message import Message
from streamnb.data.records import Record
from streamnb.data.status import Status
from streamnb.engine.engine import Engine
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.intake.parsing import attempted
from streamnb.intake.permissions import as_given_by
from streamnb.intake.rate import by_source
from streamnb.ledger.entries import Actor, Feedback, Order
from streamnb.review.chat import Chat
from streamnb.review.reviewer import Reviewer
from streamnb.service.batcher import Batcher
from streamnb.service.metrics import Metrics

_log = logging.getLogger("streamnb")
_MOST_DEFERRED = 1000
_LABELS_AT_ONCE = 200
"""The most in one transaction. Scoring sees only committed labels, and must subtract those of an open one."""


class Service:
    """Safe to share between threads. `score` is quick; the calls that write may block."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._rate = engine.serve()
        self._deferred = ThreadPoolExecutor(1, "streamnb-deferred")
        self._room = threading.Semaphore(_MOST_DEFERRED)
        self.stopping = threading.Event()
        """Set to end the process."""
        self.error: BaseException | None = None
        self.registry = CollectorRegistry()
        self.metrics = Metrics(engine, self.registry)
        self._batcher = Batcher(self._score_and_count)

    def __enter__(self) -> Self:
        self.engine.refuse_replica()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.stopping.set()
        self._deferred.shutdown()

    def defer(self, write: Callable[[], object], seconds: float = 0) -> None:
        """Run a write in the background, so that no mail waits for it. It is dropped if too many wait."""
        due = time.monotonic() + seconds

        def run() -> None:
            try:
                self.stopping.wait(max(0, due - time.monotonic()))
                write()
            except Exception as error:
                _log.warning(
                    "a mail taught nothing: %s", error, exc_info=not isinstance(error, StreamnbError)
                )
            finally:
                self._room.release()

        if self._room.acquire(blocking=False):
            self._deferred.submit(run)
        else:
            _log.warning("a mail taught nothing: too many are waiting to be learned")

    def finish_deferred(self) -> None:
        """Call this before an erasure, or a deferred write could bring back what was erased."""
        self._deferred.submit(lambda: None).result()

    def fail(self, error: BaseException) -> None:
        """End the process with this error."""
        self.error = self.error or error
        self.stopping.set()

    def score(self, records: Sequence[Record | Failure], explain: bool = False) -> list[Verdict | Failure]:
        """One answer for each record, whose label is ignored."""
        return self.judge(self.engine.parser.messages(records), explain)

    def judge(self, items: Sequence[Message | Failure], explain: bool = False) -> list[Verdict | Failure]:
        """A verdict for each message, which can then be labelled by id. Failures pass through."""
        if len(items) == 1 and not explain and (answer := self.submit(items[0])):
            return [answer()]
        return self._score_and_count(items, explain)

    def submit(self, item: Message | Failure) -> Callable[[], Verdict | Failure] | None:
        """Queue one message to be scored with those of concurrent requests, as `Batcher.submit` does.

        None if a label is parked for it. Storing that may take long, and no other request may wait for it.
        """
        return None if item.id in self.engine.awaited else self._batcher.submit(item)

    def _score_and_count(
        self, items: Sequence[Message | Failure], explain: bool = False
    ) -> list[Verdict | Failure]:
        begun = time.perf_counter()
        answers = self._score(items, explain)
        verdicts = [answer for answer in answers if isinstance(answer, Verdict)]
        self.metrics.count_verdicts(verdicts, time.perf_counter() - begun)
        return answers

    def _score(self, items: Sequence[Message | Failure], explain: bool) -> list[Verdict | Failure]:
        return cast(list[Verdict | Failure], self.engine.answer(items, explain))

    def label(self, records: Sequence[Record | Failure], by: Actor | None = None) -> list[Receipt | Failure]:
        """One answer for each label, forget or rule. Raises `UnavailableError` unless all are durable.

        If a source is past its rate, the error is a `RateError` and nothing is learned. With an actor `by`,
        the labels go into the audit trail, and `ForbiddenError` is raised unless the actor may give them all.
        """
        items = self.engine.parser.labels(records)
        if by:
            items = attempted(lambda entry: as_given_by(by, entry, self.engine.accounts), items)
        return self.learn(items)

    def learn(self, items: Sequence[Feedback | Failure]) -> list[Receipt | Failure]:
        """`label`, for records that are parsed already."""
        entries = [item for item in items if not isinstance(item, Failure)]
        self._rate.spend(spent := by_source(entries), time.monotonic())
        try:
            receipts = self._submit(entries)
        except UnavailableError:
            self._rate.refund(spent)
            raise
        self.metrics.count_receipts([receipt for receipt in receipts if isinstance(receipt, Receipt)])
        rest = iter(receipts)
        return [item if isinstance(item, Failure) else next(rest) for item in items]

    def _submit(self, entries: Sequence[Feedback]) -> list[Receipt | Failure]:
        return [
            cast(Receipt | Failure, done)
            for some in batched(entries, _LABELS_AT_ONCE)
            for done in self.engine.apply(some)
        ]

    def order(self, entry: Order) -> Any:
        """Returns a `Revocation`, an `Erasure`, an `Account` or None."""
        self.finish_deferred()
        return self.engine.order(entry)

    def start_reviewer(self, chat: Chat, budget: int) -> None:
        """The reviewer's labels are bounded by its daily `budget` of calls, not by the label rate.

        Nothing waits for its thread, so a slow endpoint cannot delay a stop.
        """
        if self.engine.settings.hash_text:
            raise InputError("the machine reviewer needs the text that --hash-text does not keep")
        reviewer = Reviewer(self.engine, chat, budget, self._submit, self.registry)
        arguments = (self.in_charge, self.stopping)
        threading.Thread(target=reviewer.run, args=arguments, name="streamnb-reviewer", daemon=True).start()

    def in_charge(self) -> bool:
        """Whether this process runs the jobs that only one replica may run, such as the reviewer."""
        return True

    def knows_accounts(self) -> bool:
        """Whether this process knows all accounts. A replica that is catching up may not."""
        return True

    def status(self) -> Status:
        return self.engine.status()

    def problem(self) -> str | None:
        """Why this process should get no traffic, if so. A model that is still untrained is no reason."""
        return "it is stopping" if self.stopping.is_set() else None
