"""A worker that reads a topic in a consumer group: where it starts, and how it gets past damaged records."""

import logging
from functools import partial

from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.consumer import Reader, Unreadable
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.member import Member
from streamnb_consumers.cluster import groups
from streamnb_consumers.cluster.topics import recreated
from streamnb_consumers.log.log_records import MAX_ITEMS
from streamnb_consumers.pipeline.file import Start
from streamnb_consumers.wire.inputs import DeadLetter
from streamnb_consumers.workers.replica_worker import ReplicaWorker

_log = logging.getLogger(__name__)


class GroupWorker(ReplicaWorker):
    def set_start(self, topic: Topic, group: str, start: Start) -> None:
        """Give a new group its first offsets. They are committed before anyone joins, so that a restart
        does not move the start, and a partition that is added later is read whole."""
        admin = self.admin
        if not admin.committed(group, topic.name) and (offsets := self._first_offsets(topic, group, start)):
            admin.commit(group, topic.name, offsets)
            passed = sum(offsets) - sum(admin.starts(topic))
            _log.info("started a group", extra={"group": group, "topic": topic.name, "passed_over": passed})
        self.ready = True

    def _first_offsets(self, topic: Topic, group: str, start: Start) -> list[int] | None:
        admin, earlier = self.admin, groups.predecessor(self.settings, group, topic.name)
        if earlier and (known := admin.committed(earlier, topic.name)):
            return [known[at][0] if at in known else first for at, first in enumerate(admin.starts(topic))]
        if start == "earliest":
            return None
        return admin.ends(topic, committed=True) if start == "latest" else admin.offsets_at(topic, start)

    def join(self, topic: Topic, group: str) -> Member:
        """Raises if the topic has no id, and ends before the origin of a label that came from it."""
        if not topic.has_own_id:
            step = MAX_ITEMS if topic.name == self.topics.feedback.name else 1
            applied = self.replica.progress.origins
            for at, end in enumerate(self.admin.ends(topic)):
                if applied.get(topic.stream(at), -1) >= end * step:
                    raise recreated(topic)
        self.metrics.skipped.labels(topic.name)  # so that /metrics shows a 0
        member = Member(self.settings, topic.name, group, partial(self.offset_gone, topic))
        return self.opened.enter_context(member)

    def poll(self, member: Member, limit: int, *, holding: bool = False) -> list[Incoming]:
        """The next batch. A record that cannot even be decoded gets a dead letter, and is stepped over.

        A caller that is `holding` records of earlier polls has not finished with them yet.
        """
        if not holding:
            member.commit_gaps()
        try:
            records = member.poll(limit)
        except Unreadable:
            for partition, offset in member.positions().items():
                if letters := self._unreadable(member.topic, partition, offset):
                    self.write_dead_letters(letters)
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
