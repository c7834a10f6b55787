"""Turn the input into verdicts, route it, and pass the labels among it on to the labeler."""

import logging
import time
from contextlib import ExitStack

from streamnb.errors import StreamnbError
from streamnb.ledger.entries import Origin
from streamnb.message import Message
from streamnb.records import Failure, Verdict
from streamnb.storage.recent import is_audited
from streamnb_consumers import groups
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Incoming, coordinates
from streamnb_consumers.client.producer import Outgoing, Producer
from streamnb_consumers.log.batches import Item
from streamnb_consumers.pipeline.file import TRACE_HEADERS
from streamnb_consumers.scorer import routing
from streamnb_consumers.scorer.judge import BATCH, Judge
from streamnb_consumers.wire import answers, inputs, requests

_log = logging.getLogger(__name__)
_SMALL_BYTES = 1024
"""Up to this size, carrying a message beside its verdict is cheaper than fetching it for a label."""
_TRACE_BYTES = 16 * 1024
"""No real trace is as large, and a verdict must fit its topic whatever its input carries."""


class Scorer(Judge):
    """For each batch, in this order, each step acknowledged before the next:

    1. write the verdicts and the routed records;
    2. write the dead letters;
    3. forward the labels to `feedback`;
    4. commit the offsets.

    A crash before 4 repeats the batch: verdicts and routed records come twice, and labels are known by
    their origin.
    """

    def work(self) -> None:
        if not self.wait_until(self.follower.connected.is_set):
            return
        topic, name, pipeline = (
            self.follower.topics.messages,
            groups.scorers(self.settings),
            self.settings.pipeline,
        )
        self._traces = frozenset(pipeline.trace_headers if pipeline else TRACE_HEADERS)
        with ExitStack() as opened:
            admin = opened.enter_context(Admin(self.settings))
            self._router = (
                routing.Router(admin, self.settings, topic) if pipeline and pipeline.routes else None
            )
            self.set_start(admin, topic, name, pipeline.input.start if pipeline else "earliest")
            if not self.wait_until(self.follower.caught_up.is_set):
                return
            producer = opened.enter_context(Producer(self.settings, self.halt))
            member = opened.enter_context(self.join(admin, topic, name))
            while not self.halt.is_set():
                if records := self.poll(member, producer, BATCH):
                    mine = max(len(member.partitions), 1)  # a rebalance may have just taken them
                    self.replica.take_part(mine / self.follower.topics.messages.partitions)
                    self._handle(records, admin, producer)
                    member.commit(records)

    def _handle(self, records: list[Incoming], admin: Admin, producer: Producer) -> None:
        self.follower.scored_at = time.monotonic()
        topics, router = self.follower.topics, self._router
        outgoing, labels, letters, times = [], [], [], []
        routed: list[tuple[Outgoing, Incoming, str | None]] = []
        if router:
            router.refresh()
        for incoming, item, verdict in self.judge(records):
            route = None
            if isinstance(item, Message):
                assert verdict
                outgoing.append(written := self._outgoing(verdict, item, incoming))
                times.append(incoming.timestamp)
                route = router.scored(incoming, verdict, written.value) if router else None
            elif isinstance(item, Failure):
                letters.append(letter := inputs.dead_letter(incoming, item.id, item.error))
                route = router.unscored(incoming, letter.error) if router else None
            else:
                origin = Origin(topics.messages.stream(incoming.partition), incoming.offset)
                labels.append(Item.of(item, origin))
            if route:
                outgoing.append(route)
                routed.append((route, incoming, item.id))
        producer.deliver(outgoing, too_large := list[Outgoing]())
        if times:
            self.metrics.verdict_delay.observe(max(0, time.time() - min(times) / 1000))
        self.set_aside(producer, letters + self._unrouted(too_large, routed) if too_large else letters)
        if labels:
            topics.confirm(admin)
            requests.send(producer, topics, labels)

    def _outgoing(self, verdict: Verdict, message: Message, at: Incoming) -> Outgoing:
        traces = self._traces_of(at) if at.headers else []
        if not self.engine.settings.remember:
            return answers.write_verdict(self.follower.topics, verdict, None, None, traces)
        # The review queue shows its messages without a fetch.
        carried = (
            len(at.value or b"") <= _SMALL_BYTES
            or verdict.action == "review"
            or is_audited(verdict, self.engine.settings.autopilot)
        )
        return answers.write_verdict(self.follower.topics, verdict, message, None if carried else at, traces)

    def _traces_of(self, incoming: Incoming) -> list[tuple[str, bytes | None]]:
        found = [pair for pair in incoming.headers if pair[0].lower() in self._traces]
        return found if sum(len(name) + len(value or b"") for name, value in found) <= _TRACE_BYTES else []

    def _unrouted(
        self, too_large: list[Outgoing], routed: list[tuple[Outgoing, Incoming, str | None]]
    ) -> list[inputs.DeadLetter]:
        """Dead letters for the records that are too large for their routes. They are no reason to stop,
        since any sender could then block a partition."""
        refused, letters = set(map(id, too_large)), []
        for route, incoming, name in routed:
            if id(route) in refused:
                error = f"it was not routed, since it is larger than max.message.bytes of {route.topic}"
                letters.append(inputs.dead_letter(incoming, name, error))
                self.metrics.unrouted.inc()
                _log.error("%s: %s", coordinates(incoming.topic, incoming.partition, incoming.offset), error)
        if len(letters) < len(refused):
            raise StreamnbError(f"raise max.message.bytes of {self.follower.topics.verdicts.name}")
        return letters
