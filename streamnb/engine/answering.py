"""Embedded mode: answer a stream of messages and labels, each of which sees all that came before it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

from streamnb.data.answers import Answer, Failure, Receipt
from streamnb.data.message import Message
from streamnb.engine.autopilot import Autopilot
from streamnb.engine.scoring import Scoring, around_failures
from streamnb.engine.store import Store
from streamnb.engine.writer import Writer
from streamnb.errors import RateError, UnavailableError
from streamnb.intake import clock
from streamnb.intake.parsing import Item
from streamnb.intake.rate import LabelRate, by_source
from streamnb.ledger.entries import Arrival, Feedback
from streamnb.storage.remembered import Remembered
from streamnb.storage.tables import Tables
from streamnb.traffic.memory import Memory

_HIGH_WATER = 5000
"""With this many messages unsaved, a caller that brings a batch helps the background thread out."""


@dataclass
class Answering:
    store: Store
    memory: Memory
    writer: Writer
    scoring: Scoring
    autopilot: Autopilot | None
    rate: LabelRate | None

    def answer(self, items: Sequence[Item], explain: bool) -> list[Answer]:
        if self.rate is not None:
            items = [self._admitted(item, self.rate) for item in items]
        if self.store.database.readonly or not {Message, Failure}.issuperset(map(type, items)):
            with self.writer.transaction() as tables:
                runs = (list(run) for _, run in groupby(items, _is_entry))
                return [answer for run in runs for answer in self._run(run, tables, explain)]
        answers = self._run(items, None, explain)
        if len(items) > 1 and self.memory.unsaved > _HIGH_WATER:
            self.memory.try_save(0)
        return answers

    @staticmethod
    def _admitted(item: Item, rate: LabelRate) -> Item:
        try:
            if not isinstance(item, Message | Failure):
                rate.spend(by_source([item]), time.monotonic())
        except RateError as error:
            return Failure.of(item.id, error)
        return item

    def _run(self, items: Sequence[Item], tables: Tables | None, explain: bool) -> list[Any]:
        """Answer a run of labels, or a run of messages and failures, in a transaction if there are tables."""
        if tables is not None and _is_entry(items[0]):
            self.writer.teach_itself(tables)
            return self.writer.apply_in(tables, cast(list[Feedback], items))
        return around_failures(items, lambda messages: self._judge(messages, tables, explain))

    def _judge(self, messages: Sequence[Message], tables: Tables | None, explain: bool) -> list[Any]:
        verdicts: list[Any] = []
        autopilot, awaited = self.autopilot, self.store.awaited
        teaches = autopilot is not None and not self.writer.serving
        # A message that parked labels wait for starts a new part, so that it is judged after they are
        # learned.
        cuts = [at for at, message in enumerate(messages) if message.id in awaited][::-1] if awaited else []
        while (start := len(verdicts)) < len(messages):
            while cuts and cuts[-1] <= start:
                cuts.pop()
            end = cuts[-1] if cuts else len(messages)
            if autopilot and teaches:
                end = min(end, start + max(autopilot.round, 1))
            some = messages[start:end]
            feedback = self._arrive(some[:1], tables)
            given = self.scoring.verdicts(
                self.store.state, some, explain=explain, writer=bool(tables), live=True
            )
            now = clock.now()
            seen = [Remembered.of(v, now, m, autopilot is not None) for m, v in zip(some, given, strict=True)]
            self.memory.add(seen)
            if tables is None:  # another thread may have parked a label in the meantime
                feedback = self._arrive(some, None) | feedback
            for verdict in given if feedback else ():
                verdict.feedback = feedback.pop((verdict.id, verdict.tenant), None) or None
            if autopilot and autopilot.observe(seen) and teaches:
                self.writer.teach_itself(tables)
            verdicts += given
        return verdicts

    def _arrive(
        self, messages: Sequence[Message], tables: Tables | None
    ) -> dict[tuple[str, str | None], list[Receipt]]:
        """Learn the labels that were parked for these messages, and return their receipts."""
        awaited = self.store.awaited
        arrivals = {
            (m.id, m.tenant): Arrival.of(m, m.document) for m in messages if awaited and m.id in awaited
        }
        outcomes: list[Any] = []
        if arrivals and tables is not None:
            outcomes = self.writer.apply_in(tables, list(arrivals.values()))
        elif arrivals:
            with suppress(UnavailableError):  # the labels stay parked, and scoring goes on
                outcomes = self.writer.apply(list(arrivals.values()), {}, rescore=True)
        return dict(zip(arrivals, outcomes, strict=False))


def _is_entry(item: Item) -> bool:
    return not isinstance(item, Message | Failure)
