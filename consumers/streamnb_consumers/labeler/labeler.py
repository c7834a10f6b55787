"""Write the label log: from `feedback`, from what the scorers have seen, and from the clock."""

import logging
import time
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import cast

from msgspec.structs import replace

from streamnb.data.answers import Failure, Receipt
from streamnb.data.batching import batched
from streamnb.engine import jobs
from streamnb.engine.resolving import runs
from streamnb.errors import UnavailableError
from streamnb.ledger.entries import (
    AccountChange,
    Arrival,
    Delete,
    Entry,
    Erase,
    Feedback,
    Label,
    Lapse,
    Origin,
    Rebuild,
    Refusal,
    Revoke,
)
from streamnb.ledger.ledger import Outcome
from streamnb.ledger.standing import AUTOPILOT_WINDOW
from streamnb.storage.selection import Selection
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.cluster import groups
from streamnb_consumers.cluster.topics import foreign
from streamnb_consumers.labeler.feedback import Checker, Submission, origins_in
from streamnb_consumers.labeler.fetcher import Fetcher
from streamnb_consumers.labeler.indexer import TRAILING_SECONDS, Indexer
from streamnb_consumers.log.appender import Appender, last_batch
from streamnb_consumers.log.follower import Follower
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch, is_pseudo_label, packed
from streamnb_consumers.log.shortener import Shortener
from streamnb_consumers.wire import answers, inputs
from streamnb_consumers.workers.group_worker import GroupWorker

_log = logging.getLogger(__name__)
_DONE_BEFORE = "the order was carried out, but its answer was lost when its labeler stopped"
_BATCH = 400
"""Records of `feedback` in one poll. Their receipts wait until all their messages are found."""
_POSITIONS = 50_000
"""The most ledger positions that one erasure in the log names, so that it fits a record."""
_EXPIRY_SECONDS = 10
"""How often old labels are dropped. Some of the autopilot's are always due, and each drop is a log record."""
_PSEUDO_LABELS_PER_SECOND, _PSEUDO_LABEL_BURST = 50, 2 * AUTOPILOT_WINDOW
"""Every replica learns each of the autopilot's labels, and the log keeps it for up to a day. This rate renews
both classes' windows in about three minutes, so a higher one would cost more and teach nothing more."""


def receipt_of(entry: Feedback, outcome: Outcome, model: int) -> Receipt | Failure:
    """A redelivered label has no outcome. It gets a receipt all the same, since its first may be lost."""
    if isinstance(outcome, Receipt | Failure):
        return outcome
    return Receipt(entry.id, "unchanged", model, "this record was delivered before, and counts once")


class Labeler(GroupWorker, Appender):
    """For each batch, in this order, each step acknowledged before the next:

    1. find the documents of labels that have only an id;
    2. append the entries to the label log;
    3. wait until this process has applied them, and write their receipts;
    4. commit the offsets.

    A crash before 4, or a labeler that wakes after its group has moved on, appends entries twice.
    Replicas know them by their origin, so no writer has to be fenced.
    """

    def __init__(self, follower: Follower, indexer: Indexer, shortener: Shortener) -> None:
        super().__init__(follower)
        self._indexer, self._shortener = indexer, shortener
        self._allowance, self._allowance_at = float(_PSEUDO_LABEL_BURST), time.monotonic()
        self._checker = Checker(self.engine, self.replica)
        self._expired_at = -float("inf")
        self.active = False
        self.in_charge = False
        """Whether it reads partition 0 of `feedback`, and so does all that only one labeler may do."""

    def work(self) -> None:
        # A labeler that cannot learn stays out of the group, so that a standby gets the feedback.
        self.wait_until(lambda: self.follower.caught_up.is_set() and self.follower.trouble is None)
        self._require_disk()
        self._rebuild_after_upgrade()
        self._indexer.await_all(self)
        self._fetcher = Fetcher(self)
        member = self.join(self.topics.feedback, groups.labelers(self.settings))
        self.opened.callback(self._set_active, active=False)
        while not self.halt.is_set():
            if records := self.poll(member, _BATCH):
                self._handle(records)
                member.commit(records)
            if member.stable:
                self._set_active(active=bool(member.partitions))
                self._do_chores(0 in member.partitions)

    def _require_disk(self) -> None:
        """Raise while the disk is full. The follower may not know, if no label got as far as the log."""
        known = self.engine.failure
        try:
            self.engine.apply([])
        except UnavailableError as error:
            if not known:
                _log.warning("this replica has stopped learning: %s", error)
            raise

    def _rebuild_after_upgrade(self) -> None:
        """Each replica relearns its upgraded file at whatever position it had reached, so their digests
        differ until all rebuild at one position.

        This comes before the labeler joins its group, so no batch of the new format can precede it. Two
        labelers that start together give it the same origin, and it counts once.
        """
        last = last_batch(self.admin, self.settings, self.topics.labels)
        if last and last.version < FORMAT_VERSION:
            rebuild = Rebuild(origin=Origin("upgrade", FORMAT_VERSION))
            self.append_and_apply(Batch(version=FORMAT_VERSION, entries=[rebuild]))

    def _set_active(self, active: bool) -> None:
        if active != self.active:
            self.active, self.in_charge = active, False
            self.metrics.active_labeler.set(active)
            _log.info("this labeler is active" if active else "this labeler is no longer active")

    def _handle(self, records: list[Incoming]) -> None:
        topics, admin = self.topics, self.admin
        mapped = [foreign(admin, source.topic) for source in self.settings.mapped_feedback]
        exists = origins_in(admin, [*topics.confirm(admin).inputs.values(), *mapped])
        submissions, letters, replies, shortenings, records_of = self._checker.read(
            topics.feedback, records, exists
        )
        self._await_index([entry for entry, _ in submissions], records[-1].timestamp)
        # A label that follows an erasure must not find the erased message, so each job goes by itself.
        for is_job, group in groupby(submissions, lambda submission: jobs.is_job(submission.entry)):
            given = list(group)
            given = self._refuse_without_room(given) if is_job else given
            tickets = {entry.origin: ticket for entry, ticket in given}
            for run in runs((entry for entry, _ in given), 1 if is_job else _BATCH):
                resolved = [Submission(entry, tickets.get(entry.origin)) for entry in self._resolved(run)]
                for entry, failure in self._submit(resolved):
                    letters.append(inputs.dead_letter(records_of[entry.origin], failure.id, failure.error))
        self.write_dead_letters(letters)
        self.producer.deliver(answers.write_answer(topics, reply, t) for t, reply in replies.items())
        for ticket in shortenings:
            self._shortener.ask(ticket)

    def _refuse_without_room(self, orders: list[Submission]) -> list[Submission]:
        """Returns the jobs to log. One that the disk has no room for would hold up every later label."""
        try:
            self.replica.require_room(rewriting=any(isinstance(entry, Erase) for entry, _ in orders))
        except UnavailableError as error:
            _log.warning("refused an order: %s", error)
            refusals = {t: str(error) for entry, t in orders if t and not self._is_repeat(entry)}
            self.append(Batch(version=FORMAT_VERSION, entries=[], refusals=refusals))
            answer = Failure(None, str(error))
            self.producer.deliver(answers.write_answer(self.topics, answer, t) for t in refusals or [None])
            return [order for order in orders if self._is_repeat(order.entry)]
        return orders

    def _is_repeat(self, entry: Entry) -> bool:
        return self.replica.progress.has_passed(entry.origin)

    def _await_index(self, entries: list[Entry], sent: int) -> None:
        """Whoever labels a message by id has seen its verdict, which is written a moment before `index`."""
        self._indexer.catch_up(self.admin)
        named = {e.id for e in entries if isinstance(e, Delete) or (isinstance(e, Label) and not e.document)}
        pause = TRAILING_SECONDS - max(time.time() - sent / 1000, 0)
        if named and pause > 0:
            with self.engine.query() as tables:
                named -= {id for id, _, _ in tables.recent.having("id", named)}
            if named:
                self.halt.wait(pause)
                self._indexer.catch_up(self.admin)

    def _resolved(self, entries: list[Entry]) -> Iterator[Entry]:
        for entry in self.replica.resolve(entries, self._fetcher.fetch):
            if isinstance(entry, Label) and self._is_repeat(entry):
                yield replace(entry, document=None)  # it teaches nothing, and its text may have been erased
            elif isinstance(entry, Delete):
                yield self._ordered_deletion(entry)
            elif isinstance(entry, Erase) and entry.positions:
                first, *more = batched(entry.positions, _POSITIONS)
                if not self._is_repeat(entry):
                    yield from (replace(entry, positions=some, origin=None, by=None) for some in more)
                yield replace(entry, positions=first)
            else:
                yield entry

    def _ordered_deletion(self, deletion: Delete) -> Delete:
        """If the deletion and its message came in one partition, their offsets say which was first."""
        origin = deletion.origin
        with self.engine.query() as tables:
            found = tables.recent.of(deletion.id, deletion.tenant)
        for seen in reversed(found):
            if origin and (place := self._fetcher.place(seen)) and place[0].stream(place[1]) == origin.stream:
                if place[2] > origin.offset:  # it was posted again
                    return replace(deletion, time=seen.time - 1)
                if self._is_repeat(deletion):  # a scorer has repeated both, so it is remembered again
                    return replace(deletion, origin=None)
        return deletion

    def _do_chores(self, in_charge: bool) -> None:
        """The labeler in charge also releases and expires parked labels, gives the autopilot's,
        and deletes the messages that have had a tombstone."""
        candidates = self._indexer.take_candidates()
        if in_charge and not self.in_charge:  # it has just taken over
            candidates = list(self.engine.awaited)
            self.replica.discard_pseudo_labels()
        self.in_charge = in_charge
        if not in_charge:
            return
        for ids in batched((id for id in candidates if id in self.engine.awaited), _BATCH):
            if not self.halt.is_set():
                self._submit(map(Submission, self._arrivals(ids)))
        if self.settings.pipeline and self._tombstoned():
            self._indexer.catch_up(self.admin)  # some may have been posted again
            self._submit(map(Submission, self._tombstoned()))
        self._submit(map(Submission, self._pseudo_labels()))
        if time.monotonic() - self._expired_at > min(_EXPIRY_SECONDS, self.engine.settings.park_hours * 3600):
            self._expired_at = time.monotonic()
            self._submit(map(Submission, self.replica.expiries()))

    def _arrivals(self, ids: Iterable[str]) -> list[Arrival]:
        """The entries that release parked labels, for the remembered messages with these ids."""
        with self.engine.query() as tables:
            found = [
                seen
                for id in ids
                for seen in (*tables.recent.earlier(id, None), *tables.recent.of(id))[::-1]
                if any(one.waits_for(seen.tenant, seen.version) for one in tables.parked.find(Selection(id)))
            ]
        self._fetcher.fetch(found)
        return [Arrival.of(seen, seen.document) for seen in found if seen.document]

    def _tombstoned(self) -> list[Delete]:
        """The deletions that tombstones have asked for, and that the log does not have yet."""
        with self.engine.query() as tables:
            return [Delete(id=s.id, tenant=s.tenant, time=s.time) for s in tables.record_keys.tombstoned()]

    def _pseudo_labels(self) -> list[Label | Lapse]:
        """The autopilot's choices. Those past the rate are dropped before their text is fetched."""
        now = time.monotonic()
        earned = (now - self._allowance_at) * _PSEUDO_LABELS_PER_SECOND
        allowance = min(self._allowance + earned, _PSEUDO_LABEL_BURST)
        labels = self.replica.pseudo_labels(int(allowance), self._fetcher.fetch)
        self._allowance, self._allowance_at = allowance - len(labels), now
        return labels

    def _submit(self, submissions: Iterable[Submission]) -> list[tuple[Entry, Failure]]:
        """Append the entries, and write their answers once they are applied. Returns the refused ones."""
        refused = []
        for run in packed(submissions):
            tickets = {index: one.ticket for index, one in enumerate(run) if one.ticket}
            batch = Batch(version=FORMAT_VERSION, entries=[one.entry for one in run], tickets=tickets)
            pairs = [
                # A redelivered refusal has no outcome, and its first dead letter may be lost.
                (one, Failure(one.entry.id, one.entry.error) if isinstance(one.entry, Refusal) else done)
                for one, done in zip(run, self.append_and_apply(batch).outcomes, strict=True)
            ]
            self.producer.deliver(answer for pair in pairs for answer in self._answers(*pair))
            refused += [(one.entry, done) for one, done in pairs if isinstance(done, Failure)]
        return refused

    def _answers(self, submission: Submission, outcome: Outcome) -> Iterator[Outgoing]:
        topics, entry, model = self.topics, submission.entry, self.engine.position
        if isinstance(outcome, Failure):
            yield from [answers.write_answer(topics, outcome, submission.ticket)] if submission.ticket else ()
        elif isinstance(entry, Rebuild):
            yield answers.write_answer(topics, {"type": "rebuild", "model": model}, submission.ticket)
        elif isinstance(entry, Revoke | Erase | AccountChange):
            answer = outcome or Failure(None, _DONE_BEFORE)
            yield answers.write_answer(topics, answer, submission.ticket)
        elif entry.origin or not is_pseudo_label(entry):  # nobody asked for the autopilot's labels
            receipts = outcome if isinstance(outcome, list) else []
            if isinstance(entry, Feedback):
                receipts = [cast(Receipt, receipt_of(entry, outcome, model))]
            if submission.ticket is None:  # otherwise the process that waits for it counts it
                self.context.service.metrics.count_receipts(receipts)
            yield from (answers.write_receipt(topics, receipt, submission.ticket) for receipt in receipts)
