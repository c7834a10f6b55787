"""Score the live input in a group of its own, and write the verdicts to a topic of its own."""

from contextlib import ExitStack, suppress

import msgspec

from streamnb.data.answers import Failure, Verdict
from streamnb.data.message import Message
from streamnb.intake import clock
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.member import Member
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.log.log_records import encode
from streamnb_consumers.pipeline.file import Source, Start
from streamnb_consumers.scorer.judge import BATCH, Judge
from streamnb_consumers.shadow.backlog import Backlog
from streamnb_consumers.shadow.paced_follower import ShadowFollower
from streamnb_consumers.wire import inputs
from streamnb_consumers.workers.worker import Context

INPUT_TIME = "streamnb-input-time"
_decode_verdict = msgspec.json.Decoder(Verdict).decode


def verdict_in(incoming: Incoming) -> Verdict | None:
    with suppress(ValueError, RecursionError):
        return _decode_verdict(incoming.value or b"")
    return None


class ShadowScorer(Judge):
    """It takes messages and labels in order of time, so a verdict knows only the labels that came first."""

    def __init__(
        self, context: Context, follower: ShadowFollower, source: Source, name: str, start: Start
    ) -> None:
        super().__init__(context, follower, source)
        self._advance = follower.pacer(source.topic)
        self._own, self._start = groups.shadow(self.settings, name), start
        self._group = groups.shadow(self.settings, name, source)
        self._backlog, self._generation = Backlog(), -1

    def dead_letter_topic(self) -> str:
        return self._own

    def work(self) -> None:
        if not self.wait_until(self.follower.connected.is_set):
            return
        with ExitStack() as opened:
            admin = opened.enter_context(Admin(self.settings))
            source = topics.foreign(admin, self.source.topic)
            if not admin.topics([self._own]):
                topics.create(admin, self.settings, self._own, source.partitions, {})
            [self._topic] = topics.described(admin, [self._own])
            self._live_since = self._first_live_verdict(admin, self.follower.topics.verdicts)
            producer = opened.enter_context(Producer(self.settings, self.halt))
            self.set_start(admin, source, self._group, self._start)
            member = opened.enter_context(self.join(admin, source, self._group))
            self._generation = -1
            while not self.halt.is_set():
                if records := self._next(member, producer):
                    self._handle(records, producer)
                    member.commit(records)

    def _first_live_verdict(self, admin: Admin, verdicts: Topic) -> int:
        """Its time. The live scorers judged all older messages with the labels up to then."""
        times = [clock.now()]
        with Reader(self.settings, verdicts.name) as reader:
            for at, (start, end) in enumerate(zip(admin.starts(verdicts), admin.ends(verdicts), strict=True)):
                records = reader.between({at: start}, {at: end})
                first = next((one for one in records if verdict_in(one)), None)
                times += [first.timestamp] if first else []
        return min(times)

    def _next(self, member: Member, producer: Producer) -> list[Incoming]:
        """The messages that come before the next label."""
        waiting = self._backlog.partitions
        # Read on only where the backlog has run out, so that it stays small.
        if member.generation != self._generation or not waiting or member.unfinished() - waiting:
            asked = clock.now()
            member.pause(waiting)
            records = self.poll(member, producer, BATCH, holding=bool(waiting))
            if member.generation != self._generation:  # it reads again from what was committed
                self._backlog, self._generation = Backlog(), member.generation
            self._backlog.add(records, clock.now())
            if not self._backlog.partitions:
                if member.stable and not member.unfinished():
                    self._advance(asked)
                return []
        unfinished = member.unfinished()
        if unfinished - self._backlog.partitions:
            return []
        label_at = self._advance(max(self._backlog.first(), self._live_since))
        return [] if label_at is None else self._backlog.take(label_at, unfinished)

    def _handle(self, records: list[Incoming], producer: Producer) -> None:
        outgoing, letters = [], []
        for incoming, item, verdict in self.judge(records):
            if verdict and isinstance(item, Message):
                time = [(INPUT_TIME, b"%d" % incoming.timestamp)]
                partition = incoming.partition % self._topic.partitions
                outgoing.append(Outgoing(self._own, encode(verdict), verdict.id.encode(), time, partition))
            elif isinstance(item, Failure):
                letters.append(inputs.dead_letter(incoming, item.id, item.error))
        producer.deliver(outgoing)
        self.set_aside(producer, letters)
