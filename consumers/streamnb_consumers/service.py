"""Kafka mode: the Service whose model follows a label log."""

import logging
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import wait
from types import TracebackType
from typing import Literal, Self, get_args

from streamnb.engine.engine import Engine
from streamnb.engine.learner import Outcome
from streamnb.engine.log import Forget, Label, Message, Rebuild, Revoke
from streamnb.engine.parsing import attempt
from streamnb.errors import InputError, UnavailableError
from streamnb.records import Failure, Receipt, Record, Revocation, Status, Verdict
from streamnb.service import Service
from streamnb_consumers.batches import Item
from streamnb_consumers.courier import Courier
from streamnb_consumers.follower import Follower
from streamnb_consumers.indexer import Indexer
from streamnb_consumers.labeler import Labeler, receipt_of
from streamnb_consumers.metrics import Metrics
from streamnb_consumers.reporter import Reporter
from streamnb_consumers.scorer import Scorer
from streamnb_consumers.settings import KafkaSettings
from streamnb_consumers.worker import Context, Worker

Role = Literal["scorer", "labeler", "all"]

_log = logging.getLogger(__name__)
_STOP_SECONDS = 8
_ORDER_SECONDS = 600
"""How long a revocation or a rebuild may take, which grows with the ledger."""


class KafkaService(Service):
    """Entering starts its threads and returns at once, even with the broker down. Leaving stops them."""

    def __init__(self, engine: Engine, settings: KafkaSettings, role: Role = "all") -> None:
        if role not in get_args(Role):
            raise InputError(f"the role must be one of {', '.join(get_args(Role))}")
        super().__init__(engine)
        self._settings, self._role = settings, role
        context = Context(self, engine, settings, Metrics(self.registry))
        self._follower = follower = Follower(context)
        self._courier = Courier(context, follower)
        self._reporter = Reporter(context, follower, role)
        self._workers: list[Worker] = [self._courier, self._reporter]
        self._labeler = None
        if role != "labeler":
            self._workers.append(Scorer(context, follower))
        if role != "scorer":
            indexer = Indexer(context, follower)
            self._labeler = Labeler(context, follower, indexer)
            self._workers += [indexer, self._labeler]

    def __enter__(self) -> Self:
        settings = self._settings
        _log.info(
            "joining Kafka",
            extra={"servers": settings.servers, "prefix": settings.prefix, "role": self._role},
        )
        for worker in (self._follower, *self._workers):
            worker.thread.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """The others finish their batches first, since the labeler needs the follower for that."""
        super().__exit__(kind, error, trace)
        deadline = time.monotonic() + _STOP_SECONDS
        for workers in (self._workers, [self._follower]):
            for worker in workers:
                worker.stop()
            for worker in workers:
                worker.thread.join(max(0.5, deadline - time.monotonic()))

    def score_messages(self, messages: Sequence[Message], explain: bool, teachers: bool) -> list[Verdict]:
        self._follower.scored_at = time.monotonic()
        verdicts = self.engine.score(messages, explain, teachers)
        if self.engine.settings.remember:
            self._courier.announce(
                [
                    (Verdict(v.id, v.label, v.action, v.score, v.probabilities, v.ready, v.model), m.document)
                    for v, m in zip(verdicts, messages, strict=True)
                ]
            )
        return verdicts

    def teach(self, records: Sequence[Record | Failure]) -> list[Receipt | Failure]:
        parsed = attempt(self._entry, records)
        items = [Item.of(entry) for entry in parsed if not isinstance(entry, Failure)]
        outcomes = iter(self._through_log(items, self._settings.label_seconds))
        return [
            entry if isinstance(entry, Failure) else receipt_of(entry, next(outcomes), self.engine.position)
            for entry in parsed
        ]

    def _entry(self, record: Record) -> Label | Forget:
        entry = self.engine.parse(record)
        if isinstance(entry, Message):
            raise InputError("the record has neither a label nor forget")
        return entry

    def revoke(self, entry: Revoke) -> Revocation:
        seconds = _ORDER_SECONDS if entry.id is None else self._settings.label_seconds
        [outcome] = self._through_log([Item(order=entry)], seconds)
        assert isinstance(outcome, Revocation)  # the first delivery of an entry is the one that answers
        return outcome

    def rebuild(self) -> None:
        self._through_log([Item(order=Rebuild())], _ORDER_SECONDS)

    def _through_log(self, items: list[Item], seconds: float) -> list[Outcome]:
        """Send items to the labeler, and wait until they have come back through the log and been applied."""
        if not items:
            return []
        if obstacle := self._obstacle():
            raise UnavailableError(f"labels cannot be taken just now: {obstacle}")
        tickets = [secrets.token_urlsafe(9) for _ in items]
        for item, ticket in zip(items, tickets, strict=True):
            item.ticket = ticket
        deadline = time.monotonic() + seconds
        with self._follower.expecting(tickets) as futures:
            self._courier.request(items, deadline)
            while wait(futures, 0.25).not_done:
                if (obstacle := self._obstacle()) or time.monotonic() > deadline:
                    raise UnavailableError(
                        f"no receipt came: {obstacle or f'Kafka or the labeler took over {seconds:g} s'}. "
                        "It may yet take effect, and sending it again is safe."
                    )
            return [future.result() for future in futures]

    def _obstacle(self) -> str | None:
        if self.stopping.is_set():
            return "it is stopping"
        if not self._follower.connected.is_set():
            return self._follower.trouble
        return self.engine.failure or self._courier.trouble

    def status(self) -> Status:
        status = super().status()
        status.kafka = {
            "replica": self._reporter.replica,
            "role": self._role,
            "prefix": self._settings.prefix,
            "caught_up": self._follower.caught_up.is_set(),
            "label_lag": self._follower.lag,
            "active_labeler": self._labeler is not None and self._labeler.active,
            "trouble": {w.name: w.trouble for w in (self._follower, *self._workers) if w.trouble},
        }
        return status

    def problem(self) -> str | None:
        """Once caught up it stays ready, since it can score without the broker."""
        if self._follower.caught_up.is_set():
            return super().problem()
        if self._follower.connected.is_set():
            return f"it is catching up with the label log, {self._follower.lag:,} records behind"
        return self._follower.trouble or "it is connecting to Kafka"
