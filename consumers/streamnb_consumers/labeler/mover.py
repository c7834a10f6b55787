"""Put revised records on their new routes.

Scorers write to the same routes meanwhile. On a compacted one the last record of a key is all that stays,
so a revision must not land after an edit or a tombstone that came later on the input.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from streamnb.data.answers import Revision
from streamnb.storage.remembered import Change, Remembered
from streamnb.storage.revisions import DECIDED_TWICE
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.cluster import topics
from streamnb_consumers.labeler.fetcher import Fetcher
from streamnb_consumers.labeler.indexer import TRAILING_SECONDS, Indexer
from streamnb_consumers.routing import unrouted
from streamnb_consumers.routing.router import REVISED, Routed, Router
from streamnb_consumers.wire.inputs import DeadLetter
from streamnb_consumers.workers.replica_worker import ReplicaWorker


class Mover:
    def __init__(self, worker: ReplicaWorker, indexer: Indexer, fetcher: Fetcher) -> None:
        self._worker, self._indexer, self._fetcher = worker, indexer, fetcher
        self._admin, self._producer, self._engine = worker.admin, worker.producer, worker.engine
        self._routers = {s.topic: Router(worker.admin, s) for s in worker.settings.inputs if s.routes}

    def move(self, changes: Sequence[Change]) -> Sequence[Change]:
        """Returns the changes whose messages have not been scored again meanwhile."""
        if not self._routers:
            return changes
        starts = self._catch_up()
        with self._engine.query() as tables:  # a message that was scored again or deleted has lost its number
            now = {seen.number: seen for seen in tables.recent.at([change.seen.number for change in changes])}
        changes = [change for change in changes if change.seen.number in now]
        moved, gone = self._moves(changes, now)
        too_large = self._deliver(moved, starts)
        self._worker.write_dead_letters(unrouted.letters(self._worker.metrics, too_large, gone))
        return changes

    def withdraw(self, last: int) -> None:
        """Take the displaced keys up to this number off their old routes, which no scorer can know of.

        An accepted text stays while its edit is only held.
        """
        if not self._compacted_routes():
            return
        starts, tombstones = self._catch_up(), []
        with self._engine.query() as tables:  # a later edit may have come meanwhile
            displaced = tables.record_keys.displaced()
        left = [(seen, was, repeated) for n, was, repeated, seen in displaced if seen and n <= last]
        records = {seen.number: one for seen, one in self._fetcher.records(seen for seen, *_ in left)}
        for seen, was, repeated in left:
            stays = not repeated and (was, seen.action) == ("accept", "review")
            if (incoming := records.get(seen.number)) and not stays:
                reason = DECIDED_TWICE if repeated else "it was edited"
                about = seen.tenant, seen.decided_by, seen.version
                revision = Revision(seen.id, was, seen.action, reason, *about)
                router = self._routers.get(incoming.topic)
                tombstones += router.tombstones(incoming, revision) if router else []
        self._deliver(tombstones, starts)

    def _catch_up(self) -> dict[Topic, list[int]]:
        """Returns the compacted routes' ends, once all that was routed before those has been indexed."""
        if ends := self._compacted_ends():
            self._worker.halt.wait(TRAILING_SECONDS)
        self._indexer.await_all(self._worker)
        return ends

    def _deliver(self, moved: Sequence[Routed], starts: Mapping[Topic, list[int]]) -> list[Outgoing]:
        """Returns the records that are too large for their routes."""
        self._producer.deliver(moved, too_large := list[Outgoing]())
        for route, offsets in starts.items():
            self._restore(route, offsets, [one for one in moved if one.topic == route.name])
        return too_large

    def _compacted_routes(self) -> list[str]:
        for router in self._routers.values():
            router.refresh()
        return [name for router in self._routers.values() for name in router.compacted]

    def _compacted_ends(self) -> dict[Topic, list[int]]:
        routes = topics.described(self._admin, self._compacted_routes())
        return {route: self._admin.ends(route) for route in routes}

    def _moves(
        self, changes: Sequence[Change], now: Mapping[int, Remembered]
    ) -> tuple[list[Routed], list[DeadLetter]]:
        """The records to write, and a dead letter for each that its input no longer has."""
        places = {number: self._fetcher.place(seen) for number, seen in now.items()}
        routed = {n: place for n, place in places.items() if place and place[0].name in self._routers}
        records = {seen.number: one for seen, one in self._fetcher.records(now[n] for n in routed)}
        moved, gone, config = [], [], self._worker.context.configuration.name
        for seen, (revision, *_), verdict in (change for change in changes if change.seen.number in routed):
            topic, partition, offset = routed[seen.number]
            router, has_key = self._routers[topic.name], now[seen.number].key is not None
            verdict = replace(verdict, config=config, topic=topic.name, partition=partition, offset=offset)
            if incoming := records.get(seen.number):
                # If a later message has taken the key, a compacted route would lose that message.
                found = router.revised(incoming, verdict, revision)
                moved += [one for one in found if has_key or one.topic not in router.compacted]
            elif has_key or not router.compacted:
                error = f"its revision to {revision.action} was not routed, since {topic.name} has dropped it"
                gone.append(DeadLetter(seen.id, error, topic.name, partition, offset))
        return moved, gone

    def _restore(self, route: Topic, starts: Sequence[int], moved: Sequence[Outgoing]) -> None:
        """Write again what a scorer has put under the same keys since `starts`, if these have covered it."""
        if not moved:
            return
        keys, partitions = {record.key for record in moved}, {record.partition or 0 for record in moved}
        found: dict[bytes | None, list[Incoming]] = defaultdict(list)
        ends = self._admin.ends(route)
        for one in self._fetcher.reader(route.name).read({p: range(starts[p], ends[p]) for p in partitions}):
            if one.key in keys:
                found[one.key].append(one)
        again, own = [], {record.headers[-1] for record in moved}
        for records in found.values():
            others = [one for one in records if not one.headers or one.headers[-1] not in own]
            if others and (one := others[-1]) is not records[-1] and not _is_revised(one):
                again.append(
                    Outgoing(route.name, one.value, one.key, one.headers, one.partition, one.timestamp)
                )
        self._producer.deliver(again)


def _is_revised(record: Incoming) -> bool:
    return bool(record.headers) and record.headers[-1][0] == REVISED
