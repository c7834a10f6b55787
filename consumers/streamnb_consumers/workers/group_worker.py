"""A worker that reads a topic of records: where it starts, and what it does with bad or expired ones."""

import logging
from collections.abc import Sequence
from functools import partial

from streamnb.errors import StreamnbError
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.consumer import Reader, Unreadable
from streamnb_consumers.client.incoming import Incoming, coordinates
from streamnb_consumers.client.member import Member
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import groups
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import MAX_ITEMS, encode
from streamnb_consumers.pipeline.file import Start
from streamnb_consumers.wire.inputs import DeadLetter
from streamnb_consumers.workers.worker import Context, Worker

_log = logging.getLogger(__name__)


class GroupWorker(Worker):
    def __init__(self, context: Context, follower: Follower) -> None:
        super().__init__(context)
        self.follower = follower

    def set_start(self, admin: Admin, topic: Topic, group: str, start: Start) -> None:
        """Give a new group its first offsets. They are committed before anyone joins, so that a restart
        does not move the start, and a partition that is added later is read whole."""
        if not admin.committed(group, topic.name) and (offsets := self._first(admin, topic, group, start)):
            admin.commit(group, topic.name, offsets)
            passed = sum(offsets) - sum(admin.starts(topic))
            _log.info("started a group", extra={"group": group, "topic": topic.name, "passed_over": passed})
        self.ready = True

    def _first(self, admin: Admin, topic: Topic, group: str, start: Start) -> list[int] | None:
        earlier = groups.predecessor(self.settings, group, topic.name)
        if earlier and (known := admin.committed(earlier, topic.name)):
            return [known[at][0] if at in known else first for at, first in enumerate(admin.starts(topic))]
        if start == "earliest":
            return None
        return admin.ends(topic, committed=True) if start == "latest" else admin.offsets_at(topic, start)

    def join(self, admin: Admin, topic: Topic, group: str) -> Member:
        """Raises if the topic has no id, and is shorter than the labels that came from it say."""
        if not topic.has_own_id:
            step = MAX_ITEMS if topic.name == self.follower.topics.feedback.name else 1
            applied = self.replica.progress.origins
            for at, end in enumerate(admin.ends(topic)):
                if applied.get(topic.stream(at), -1) >= end * step:
                    raise _recreated(topic)
        self.metrics.skipped.labels(topic.name)  # so that /metrics shows a 0
        return Member(self.settings, topic.name, group, partial(self.jumped, topic))

    def jumped(self, topic: Topic, partition: int, offset: int, start: int) -> None:
        where = {"topic": topic.name, "partition": partition, "offset": offset, "resumed_at": start}
        if start > offset:
            self.metrics.skipped.labels(topic.name).inc(start - offset)
            _log.error("skipped records that expired unread", extra={"records": start - offset, **where})
        elif topic.has_own_id:
            _log.warning("the partition ends before the group's offset, so it is read again", extra=where)
        else:
            raise _recreated(topic)

    def dead_letter_topic(self) -> str:
        return self.follower.topics.dead_letters.name

    def set_aside(self, producer: Producer, letters: Sequence[DeadLetter]) -> None:
        if letters:
            topic = self.dead_letter_topic()
            # A compacted topic takes no record without a key, and keeps only the last of each.
            producer.deliver(
                Outgoing(topic, encode(one), coordinates(one.topic, one.partition, one.offset).encode())
                for one in letters
            )
            self.metrics.dead_letters.inc(len(letters))
            first = letters[0]
            where = {"topic": first.topic, "partition": first.partition, "offset": first.offset}
            _log.warning("set records aside", extra={"records": len(letters), **where})

    def poll(
        self, member: Member, producer: Producer, limit: int, *, holding: bool = False
    ) -> list[Incoming]:
        """The next batch. A record that cannot even be decoded is set aside, and stepped over.

        A caller that is `holding` records of earlier polls has not finished with them yet.
        """
        if not holding:
            member.commit_gaps()
        try:
            records = member.poll(limit)
        except Unreadable:
            for partition, offset in member.positions().items():
                if letters := self._unreadable(member.topic, partition, offset):
                    self.set_aside(producer, letters)
                    member.commit_offsets({partition: letters[-1].offset + 1})
            raise
        if member.stable:
            self.resumed()
        return records

    def _unreadable(self, topic: str, partition: int, start: int) -> list[DeadLetter]:
        """The run of undecodable records from here. Nothing can be read past one in its Kafka batch."""
        letters: list[DeadLetter] = []
        with Reader(self.settings, topic, sparse=True) as reader:
            for offset in range(start, min(start + 1000, reader.end(partition))):
                try:
                    next(reader.pick(partition, [offset]), None)
                    break
                except Unreadable as error:
                    letters.append(DeadLetter(None, str(error)[:1000], topic, partition, offset))
                if self.halt.is_set():
                    break
        return letters


def _recreated(topic: Topic) -> StreamnbError:
    return StreamnbError(
        f"{topic.name} is shorter than it was, so it was deleted and created again. This cluster gives "
        "topics no ids, and new labels would be taken for repeats. Publish a replica to a new --prefix."
    )
