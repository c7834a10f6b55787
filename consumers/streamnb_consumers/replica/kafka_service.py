"""Kafka mode: the Service whose model follows a label log."""

import logging
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any, Literal, Self, get_args

from msgspec.structs import replace

from streamnb.data.answers import Failure, Receipt, Verdict
from streamnb.data.message import Message
from streamnb.data.status import Status
from streamnb.engine.engine import Engine
from streamnb.engine.jobs import is_job
from streamnb.errors import InputError, UnavailableError
from streamnb.ledger.entries import Feedback, Order
from streamnb.ledger.ledger import Outcome
from streamnb.service.embedded import Service
from streamnb_consumers.cluster import groups
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.labeler.announcer import Announcer
from streamnb_consumers.labeler.indexer import Indexer
from streamnb_consumers.labeler.labeler import Labeler, receipt_of
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.log.shortener import Shortener
from streamnb_consumers.pipeline.relay import Relay
from streamnb_consumers.scorer.scorer import Scorer
from streamnb_consumers.workers.forwarder import Forwarder
from streamnb_consumers.workers.heartbeat import Heartbeat
from streamnb_consumers.workers.worker import Context, Worker

Role = Literal["scorer", "labeler", "all"]

_log = logging.getLogger(__name__)
_STOP_SECONDS = 8
"""Less than the ten seconds after which Docker kills a process."""
_REPEAT_WARNING_SECONDS = 10
_ORDER_SECONDS = 600
"""How long a long job may take, which grows with the ledger."""


class KafkaService(Service):
    """Entering starts its threads and returns at once, even with the broker down. Leaving stops them."""

    def __init__(self, engine: Engine, settings: KafkaSettings, role: Role = "all") -> None:
        if role not in get_args(Role):
            raise InputError(f"the role must be one of {', '.join(get_args(Role))}")
        super().__init__(engine)
        self._settings, self._role, self._context = settings, str(role), Context(self, settings)
        self._labeler: Labeler | None = None
        self._warned_at = -float("inf")
        self._create_workers()
        self._context.metrics.stalled.set_function(lambda: self._stalled() is not None)

    def _create_workers(self) -> None:
        settings, role = self._settings, self._role
        watched = {source.topic: groups.scorers(settings, source) for source in settings.inputs}
        watched[f"{settings.prefix}.feedback"] = groups.labelers(settings)
        watched |= {source.topic: groups.relays(settings, source) for source in settings.mapped_feedback}
        self._follower = follower = Follower(self._context)
        self._forwarder, self._heartbeat = Forwarder(follower), Heartbeat(follower, role, watched)
        self._workers: list[Worker] = [self._forwarder, self._heartbeat]
        if role != "labeler":
            self._workers += [Scorer(follower, source) for source in settings.inputs]
        if role != "scorer":
            indexer = Indexer(follower, has_scorer=role == "all")
            shortener = Shortener(follower, self.in_charge)
            self._labeler = labeler = Labeler(follower, indexer, shortener)
            self._workers += [indexer, shortener, labeler, Announcer(follower, indexer, self.in_charge)]
            self._workers += [Relay(follower, source) for source in settings.mapped_feedback]
            if settings.has_routes:
                self._context.replica.keep_rejected()

    def __enter__(self) -> Self:
        settings = self._settings
        _log.info(
            "joining Kafka",
            extra={"servers": settings.servers, "prefix": settings.prefix, "role": self._role},
        )
        for worker in (self._follower, *self._workers):
            worker.thread.start()
        return self

    def __exit__(self, *failure: Any) -> None:
        """The follower stops last, since the labeler needs it to finish its batch."""
        super().__exit__(*failure)
        deadline = time.monotonic() + _STOP_SECONDS
        for workers in (self._workers, [self._follower]):
            for worker in workers:
                worker.stop()
            for worker in workers:
                worker.thread.join(max(0.5, deadline - time.monotonic()))

    def _score(self, items: Sequence[Message | Failure], explain: bool) -> list[Verdict | Failure]:
        self._context.scored_at = time.monotonic()
        answers = self._with_config(self.engine.score(items, explain, live=True))
        if self.engine.settings.remember:
            pairs = zip(answers, items, strict=True)
            self._forwarder.announce(
                [(replace(v, clues=None), m) for v, m in pairs if isinstance(m, Message)]
            )
        return answers

    def _with_config(self, answers: list[Any]) -> list[Any]:
        for answer in answers:
            if isinstance(answer, Verdict):
                answer.config = self._context.configuration.name
        return answers

    def _submit(self, entries: Sequence[Feedback]) -> list[Receipt | Failure]:
        outcomes = self._through_log(list(map(Item.of, entries)), self._settings.label_seconds)
        return [receipt_of(*pair, self.engine.position) for pair in zip(entries, outcomes, strict=True)]

    def order(self, entry: Order) -> Any:
        self.finish_deferred()
        seconds = _ORDER_SECONDS if is_job(entry) else self._settings.label_seconds
        [outcome] = self._through_log([Item(order=entry)], seconds)
        if isinstance(outcome, Failure):
            raise InputError(outcome.error)
        return outcome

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
            self._forwarder.request(items, deadline)
            while wait(futures, 0.25).not_done:
                if (obstacle := self._obstacle()) or time.monotonic() > deadline:
                    raise self._no_receipt(obstacle or self._delay(seconds))
            outcomes = [future.result() for future in futures]
        if isinstance(outcomes[0], UnavailableError):  # only an order is ever refused, and it goes alone
            raise outcomes[0]
        return outcomes

    def _delay(self, seconds: float) -> str:
        if job := self._context.replica.job:
            return f"labels wait for a long job ({job}), which took over {seconds:g} s"
        return f"Kafka or the labeler took over {seconds:g} s"

    def _no_receipt(self, cause: str) -> UnavailableError:
        """The error for the client. It is logged too, so that the operator sees it."""
        if time.monotonic() - self._warned_at > _REPEAT_WARNING_SECONDS:
            self._warned_at = time.monotonic()
            _log.warning("labels get no receipt: %s", cause)
        return UnavailableError(
            f"no receipt came: {cause}. It may yet take effect, and sending it again is safe."
        )

    def _obstacle(self) -> str | None:
        if self.stopping.is_set():
            return "it is stopping"
        if not self._follower.connected.is_set():
            return self._follower.trouble
        return self.engine.failure or self._forwarder.trouble

    def in_charge(self) -> bool:
        return self._labeler is not None and self._labeler.in_charge

    def knows_accounts(self) -> bool:
        return self._follower.caught_up.is_set()

    def status(self) -> Status:
        status = super().status()
        status.kafka = {
            "replica": self._heartbeat.replica_name,
            "role": self._role,
            "prefix": self._settings.prefix,
            "config": self._context.configuration.name,
            "caught_up": self._follower.caught_up.is_set(),
            "label_lag": self._follower.lag,
            "job": self._context.replica.job,
            "active_labeler": self._labeler is not None and self._labeler.active,
            "trouble": {w.name: w.trouble for w in (self._follower, *self._workers) if w.trouble},
        }
        return status

    def _stalled(self) -> str | None:
        return self._heartbeat.stalled_among([self._follower, *self._workers])

    def problem(self) -> str | None:
        """A replica that has caught up stays ready during an outage, since it scores without the broker."""
        if self._follower.caught_up.is_set():
            starting = (w.trouble or f"its {w.name} is starting" for w in self._workers if not w.ready)
            return super().problem() or self._stalled() or next(starting, None)
        if self._follower.connected.is_set():
            return f"it is catching up with the label log, {self._follower.lag:,} records behind"
        return self._follower.trouble or "it is connecting to Kafka"
