"""Turn one input into verdicts, route it, and pass the labels among it on to the labeler."""

import time

from streamnb.data.answers import Failure
from streamnb.data.message import Message
from streamnb.ledger.entries import Origin
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Headers, Outgoing
from streamnb_consumers.cluster import groups
from streamnb_consumers.cluster.topics import is_compacted
from streamnb_consumers.log.log_records import Item
from streamnb_consumers.routing import unrouted
from streamnb_consumers.routing.router import Router
from streamnb_consumers.scorer.batch_scorer import BATCH, BatchScorer
from streamnb_consumers.scorer.index_pages import IndexPages
from streamnb_consumers.wire import answers, inputs, requests

_TRACE_BYTES = 16 * 1024
"""No real trace is as large, and a verdict must fit its topic whatever its input carries."""


class Scorer(BatchScorer):
    """For each batch, in this order, each step acknowledged before the next:

    1. write the verdicts and the routed records;
    2. tell the labelers of them, on `index`;
    3. write the dead letters;
    4. forward the labels to `feedback`;
    5. commit the offsets.

    A crash before 5 repeats the batch: verdicts and routed records come twice, and labels are known by
    their origin.
    """

    @property
    def topic(self) -> Topic:
        return self.topics.inputs[self.source.topic]

    def work(self) -> None:
        source, group = self.source, groups.scorers(self.settings, self.source)
        self._router = Router(self.admin, source) if source.routes else None
        self._compacted = is_compacted(self.admin.configs(source.topic))
        self.set_start(self.topic, group, source.start)
        self.wait_until(self.follower.caught_up.is_set)
        self.producer.look_up([self.topics.verdicts.name, self.topics.index.name, *source.route_topics])
        member = self.join(self.topic, group)
        while not self.halt.is_set():
            records = self.poll(member, BATCH)
            self._note_assignment(len(member.partitions))
            if records:
                self._handle(records)
                member.commit(records)

    def _note_assignment(self, partitions: int) -> None:
        self.context.assigned[self.source.topic] = partitions
        mine = max(sum(self.context.assigned.values()), 1)  # a rebalance may have just taken them
        self.replica.set_traffic_share(mine / sum(topic.partitions for topic in self.topics.inputs.values()))

    def _handle(self, records: list[Incoming]) -> None:
        self.context.scored_at = time.monotonic()
        topics, topic, router, producer = self.topics, self.topic, self._router, self.producer
        pages = IndexPages(
            topics, topic, self.engine.settings, keyed=bool(self.settings.pipeline), compacted=self._compacted
        )
        outgoing: list[Outgoing] = []
        labels, letters, times, passed = [], [], [], 0
        if router:
            router.refresh()
        for incoming, item, verdict in self.score(records):
            if isinstance(item, Message):
                assert verdict
                traces = self._traces_of(incoming) if incoming.headers else ()
                outgoing.append(written := answers.write(topics, verdict, traces))
                outgoing += router.scored(incoming, verdict, written.value) if router else ()
                pages.scored(incoming, item, verdict)
                times.append(incoming.timestamp)
            elif isinstance(item, str):
                outgoing += router.passed(incoming, item) if router else ()
                passed += 1
                if item == "tombstone":
                    pages.tombstone(incoming)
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
            producer.deliver(pages.records())
        self.metrics.passed.inc(passed)
        self.write_dead_letters(letters)
        if labels:
            topics.confirm(self.admin)
            requests.send(producer, topics, labels)

    def _traces_of(self, incoming: Incoming) -> Headers:
        found = [pair for pair in incoming.headers if pair[0].lower() in self.source.trace_headers]
        return found if sum(len(name) + len(value or b"") for name, value in found) <= _TRACE_BYTES else ()
