"""Turn one input into verdicts, route it, and pass the labels among it on to the labeler."""

import time
from contextlib import ExitStack

from streamnb.data.answers import Failure
from streamnb.data.message import Message
from streamnb.ledger.entries import Origin
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Headers, Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import groups
from streamnb_consumers.cluster.topics import is_compacted
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.routing import unrouted
from streamnb_consumers.routing.router import Router
from streamnb_consumers.scorer.judge import BATCH, Judge
from streamnb_consumers.scorer.notes import Notes
from streamnb_consumers.wire import answers, inputs, requests

_TRACE_BYTES = 16 * 1024
"""No real trace is as large, and a verdict must fit its topic whatever its input carries."""


class Scorer(Judge):
    """For each batch, in this order, each step acknowledged before the next:

    1. write the verdicts and the routed records;
    2. tell the labelers of them, on `index`;
    3. write the dead letters;
    4. forward the labels to `feedback`;
    5. commit the offsets.

    A crash before 5 repeats the batch: verdicts and routed records come twice, and labels are known by
    their origin.
    """

    def work(self) -> None:
        if not self.wait_until(self.follower.connected.is_set):
            return
        name = groups.scorers(self.settings, self.source)
        with ExitStack() as opened:
            admin = opened.enter_context(Admin(self.settings))
            self._router = Router(admin, self.source) if self.source.routes else None
            self._compacted = is_compacted(admin.configs(self.source.topic))
            self.set_start(admin, self.topic, name, self.source.start)
            if not self.wait_until(self.follower.caught_up.is_set):
                return
            producer = opened.enter_context(Producer(self.settings, self.halt))
            own = self.follower.topics
            producer.look_up([own.verdicts.name, own.index.name, *self.source.route_topics])
            member = opened.enter_context(self.join(admin, self.topic, name))
            while not self.halt.is_set():
                records = self.poll(member, producer, BATCH)
                self._take_part(len(member.partitions))
                if records:
                    self._handle(records, admin, producer)
                    member.commit(records)

    def _take_part(self, partitions: int) -> None:
        follower = self.follower
        follower.assigned[self.source.topic] = partitions
        mine = max(sum(follower.assigned.values()), 1)  # a rebalance may have just taken them
        self.replica.take_part(mine / sum(topic.partitions for topic in follower.topics.inputs.values()))

    def _handle(self, records: list[Incoming], admin: Admin, producer: Producer) -> None:
        self.follower.scored_at = time.monotonic()
        topics, topic, router = self.follower.topics, self.topic, self._router
        notes = Notes(
            topics, topic, self.engine.settings, keyed=bool(self.settings.pipeline), compacted=self._compacted
        )
        outgoing: list[Outgoing] = []
        labels, letters, times, passed = [], [], [], 0
        if router:
            router.refresh()
        for incoming, item, verdict in self.judge(records):
            if isinstance(item, Message):
                assert verdict
                traces = self._traces_of(incoming) if incoming.headers else ()
                outgoing.append(written := answers.write(topics, verdict, traces))
                outgoing += router.scored(incoming, verdict, written.value) if router else ()
                notes.scored(incoming, item, verdict)
                times.append(incoming.timestamp)
            elif isinstance(item, str):
                outgoing += router.passed(incoming, item) if router else ()
                passed += 1
                if item == "tombstone":
                    notes.tombstone(incoming)
            elif isinstance(item, Failure):
                letters.append(letter := inputs.dead_letter(incoming, item.id, item.error))
                outgoing += router.failed(incoming, item.id, letter.error) if router else ()
            else:
                labels.append(Item.of(item, Origin(topic.stream(incoming.partition), incoming.offset)))
        producer.deliver(outgoing, too_large := list[Outgoing]())
        letters += unrouted.letters(self.metrics, too_large)
        if times:
            self.metrics.verdict_delay.observe(max(0, time.time() - min(times) / 1000))
        if self.engine.settings.remember:
            producer.deliver(notes.records())
        self.metrics.passed.inc(passed)
        self.set_aside(producer, letters)
        if labels:
            topics.confirm(admin)
            requests.send(producer, topics, labels)

    def _traces_of(self, incoming: Incoming) -> Headers:
        found = [pair for pair in incoming.headers if pair[0].lower() in self.source.trace_headers]
        return found if sum(len(name) + len(value or b"") for name, value in found) <= _TRACE_BYTES else ()
