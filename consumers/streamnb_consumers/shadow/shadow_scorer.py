"""Score the live input in a group of its own, and write the verdicts to a topic of its own."""

from contextlib import suppress

import msgspec

from streamnb.data.answers import Failure, Verdict
from streamnb.intake import clock
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.member import Member
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.cluster import groups, topics
from streamnb_consumers.log.log_records import encode
from streamnb_consumers.pipeline.file import Source, Start
from streamnb_consumers.scorer.batch_scorer import BATCH, BatchScorer
from streamnb_consumers.shadow.backlog import Backlog
from streamnb_consumers.shadow.paced_follower import PacedFollower
from streamnb_consumers.wire import inputs

INPUT_TIME = "streamnb-input-time"
_decode_verdict = msgspec.json.Decoder(Verdict).decode


def verdict_in(incoming: Incoming) -> Verdict | None:
    with suppress(ValueError, RecursionError):
        return _decode_verdict(incoming.value or b"")
    return None


class ShadowScorer(BatchScorer):
    """It takes messages and labels in order of time, so a verdict knows only the labels that came first."""

    def __init__(self, follower: PacedFollower, source: Source, name: str, start: Start) -> None:
        super().__init__(follower, source)
        self._advance = follower.pacer(source.topic)
        self._output, self._start = groups.shadow(self.settings, name), start
        self._group = groups.shadow(self.settings, name, source)
        self._backlog, self._generation = Backlog(), -1

    def dead_letter_topic(self) -> str:
        return self._output

    def work(self) -> None:
        source = topics.foreign(self.admin, self.source.topic)
        if not self.admin.topics([self._output]):
            topics.create(self.admin, self.settings, self._output, source.partitions, {})
        [output] = topics.described(self.admin, [self._output])
        self._live_since = self._first_live_verdict()
        self.set_start(source, self._group, self._start)
        member = self.join(source, self._group)
        self._generation = -1
        while not self.halt.is_set():
            if records := self._next(member):
                self._handle(records, output)
                member.commit(records)

    def _first_live_verdict(self) -> int:
        """Returns its time. The live scorers scored all older messages with the labels up to then."""
        times = [clock.now()]
        with Reader(self.settings, self.topics.verdicts.name) as reader:
            for at, kept in enumerate(self.admin.offsets(self.topics.verdicts)):
                first = next((one for one in reader.read({at: kept}) if verdict_in(one)), None)
                times += [first.timestamp] if first else []
        return min(times)

    def _next(self, member: Member) -> list[Incoming]:
        """The messages that come before the next label."""
        waiting = self._backlog.partitions
        # Read on only where the backlog has run out, so that it stays small.
        if member.generation != self._generation or not waiting or member.unfinished() - waiting:
            asked = clock.now()
            member.pause(waiting)
            records = self.poll(member, BATCH, holding=bool(waiting))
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

    def _handle(self, records: list[Incoming], output: Topic) -> None:
        outgoing, letters = [], []
        for incoming, item, verdict in self.score(records):
            if verdict:
                time = [(INPUT_TIME, b"%d" % incoming.timestamp)]
                partition = incoming.partition % output.partitions
                outgoing.append(Outgoing(output.name, encode(verdict), verdict.id.encode(), time, partition))
            elif isinstance(item, Failure):
                letters.append(inputs.dead_letter(incoming, item.id, item.error))
        self.producer.deliver(outgoing)
        self.write_dead_letters(letters)
