"""Write the label log: from `feedback`, from messages that parked labels wait for, and from the clock."""

import logging
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack

from streamnb.engine.learner import Outcome
from streamnb.engine.log import Arrival, Forget, Label, Rebuild, Revoke
from streamnb.errors import UnavailableError
from streamnb.records import Failure, Receipt, Revocation
from streamnb.text.document import Document
from streamnb_consumers import feedback, group, wire
from streamnb_consumers.batches import FORMAT_VERSION, Batch, encode, packed
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.consumer import Incoming, Member, Reader
from streamnb_consumers.client.producer import Outgoing, Producer
from streamnb_consumers.feedback import Lesson
from streamnb_consumers.follower import Follower
from streamnb_consumers.indexer import Indexer
from streamnb_consumers.worker import Context

_log = logging.getLogger(__name__)
_REVOKED_BEFORE = "the source was revoked, but the counts were lost when its labeler stopped"
_BATCH = 400
_ROUND_TRIP_SECONDS = 240
_INDEX_SECONDS = 5
"""How long a label waits for an index that lags, before it is parked to wait on its own."""


def receipt_of(entry: Label | Forget, outcome: Outcome, model: int) -> Receipt:
    """A redelivery has no outcome, and the first delivery's receipt may never have gone out."""
    if isinstance(outcome, Receipt):
        return outcome
    return Receipt(entry.id, "unchanged", model, "this record was delivered before, and counts once")


class Labeler(group.GroupWorker):
    """For each batch, in this order, each step acknowledged before the next:

    1. find the documents of labels that have only an id;
    2. append the entries to the label log;
    3. wait until this process has applied them, and write their receipts;
    4. commit the offsets.

    A crash before 4, or a labeler that wakes after its group has moved on, appends entries twice.
    Replicas know them by their origin, so no writer has to be fenced.
    """

    def __init__(self, context: Context, follower: Follower, indexer: Indexer) -> None:
        super().__init__(context, follower)
        self._indexer = indexer
        self.active = False

    def work(self) -> None:
        # One that cannot learn stays out of the group, so that a standby gets the feedback.
        if not self.wait_until(lambda: self.follower.caught_up.is_set() and self.follower.trouble is None):
            return
        topics = self.follower.topics
        with ExitStack() as opened:
            self._admin = opened.enter_context(Admin(self.settings))
            ends = self._admin.ends(topics.verdicts)
            if not self.wait_until(lambda: self._indexer.reaches(ends, 0)):
                return
            self._in_charge = False
            self._producer = opened.enter_context(Producer(self.settings, self.halt))
            self._messages = opened.enter_context(Reader(self.settings, topics.messages.name, sparse=True))
            member = opened.enter_context(
                Member(self.settings, topics.feedback.name, group.labelers(self.settings))
            )
            opened.callback(self._become, active=False)
            while not self.halt.is_set():
                if records := self.poll(member, self._producer, topics.feedback.name, _BATCH):
                    self._handle(records)
                    member.commit(records)
                if member.stable:
                    self._become(active=bool(member.partitions))
                    self._settle_parked(0 in member.partitions)

    def _become(self, active: bool) -> None:
        if active != self.active:
            self.active = active
            self.metrics.active_labeler.set(active)
            _log.info("this labeler is active" if active else "this labeler is no longer active")

    def _handle(self, records: list[Incoming]) -> None:
        lessons, letters = feedback.read(self.engine, self.follower.topics.feedback.id, records)
        self._resolve([entry for entry, _ in lessons if isinstance(entry, Label) and entry.document is None])
        self._append(lessons)
        self.set_aside(self._producer, letters)

    def _resolve(self, labels: list[Label]) -> None:
        """A label that stays without a document takes the one in the ledger, or else is parked."""
        if labels:
            # Whoever labels a message has usually seen its verdict, which the index may not have read yet.
            self._indexer.reaches(self._admin.ends(self.follower.topics.verdicts), _INDEX_SECONDS)
            documents = self._documents({label.id for label in labels})
            for label in labels:
                label.document = documents.get(label.id)

    def _documents(self, ids: set[str]) -> dict[str, Document]:
        return self._indexer.documents(ids, self._admin, self._messages)

    def _settle_parked(self, in_charge: bool) -> None:
        """Whoever reads partition 0 of `feedback` also looks after the parked labels."""
        candidates = self._indexer.take_candidates()
        if in_charge and not self._in_charge:
            candidates = self.engine.parked_ids()
        self._in_charge = in_charge
        if not in_charge:
            return
        awaited = [id for id in candidates if self.engine.awaits(id)]
        for start in range(0, len(awaited), _BATCH):
            if self.halt.is_set():
                return
            documents = self._documents(set(awaited[start : start + _BATCH]))
            self._append([Lesson(Arrival(id=id, document=document)) for id, document in documents.items()])
        if expiry := self.engine.due_expiry():
            self._append([Lesson(expiry)])

    def _append(self, lessons: list[Lesson]) -> None:
        for run in packed(lessons):
            batch = Batch(
                version=FORMAT_VERSION,
                entries=[lesson.entry for lesson in run],
                settings=self.engine.model_settings if self.follower.offset == 0 else None,
                ticket=secrets.token_urlsafe(9),
                tickets={index: lesson.ticket for index, lesson in enumerate(run) if lesson.ticket},
            )
            outcomes = self._round_trip(batch)
            self._producer.deliver(
                answer for pair in zip(run, outcomes, strict=True) for answer in self._answers(*pair)
            )

    def _round_trip(self, batch: Batch) -> list[Outcome]:
        topics = self.follower.topics
        topics.confirm(self._admin)
        with self.follower.expecting([batch.ticket or ""]) as [applied]:
            self._producer.deliver([Outgoing(topics.labels.name, encode(batch), partition=0)])
            begun = time.monotonic()
            while not wait([applied], 0.2).done:
                if self.engine.failure:
                    raise UnavailableError(f"this replica has stopped learning: {self.engine.failure}")
                if time.monotonic() - begun > (3 if self.halt.is_set() else _ROUND_TRIP_SECONDS):
                    raise UnavailableError("a batch did not come back through the label log")
            outcomes: list[Outcome] = applied.result()
        return outcomes

    def _answers(self, lesson: Lesson, outcome: Outcome) -> Iterator[Outgoing]:
        topics, entry, model = self.follower.topics, lesson.entry, self.engine.position
        if isinstance(entry, Rebuild):
            yield wire.write_answer(topics, {"type": "rebuild", "model": model}, lesson.ticket)
        elif isinstance(entry, Revoke):
            answer = outcome if isinstance(outcome, Revocation) else Failure(None, _REVOKED_BEFORE)
            yield wire.write_answer(topics, answer, lesson.ticket)
        else:
            receipts = outcome if isinstance(outcome, list) else []
            if isinstance(entry, Label | Forget):
                receipts = [receipt_of(entry, outcome, model)]
            if lesson.ticket is None:  # otherwise the process that waits for it counts it
                self.service.count_receipts(receipts)
            yield from (wire.write_receipt(topics, receipt) for receipt in receipts)
