"""Bulk import: the labels of files into an Engine, resuming where an interrupted import stopped."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, cast, get_args

from streamnb.data.answers import Failure, Receipt, Result
from streamnb.data.document import Document
from streamnb.data.records import is_feedback
from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError
from streamnb.intake.local_user import with_signed_rules
from streamnb.ledger.entries import Actor, Feedback
from streamnb.ledger.ledger import ON_OTHER_TEXT
from streamnb.readers.batch import Batch
from streamnb.readers.leaks import LOOK_AHEAD, SAMPLE, Leaks
from streamnb.readers.refusals import Reason, Refusals
from streamnb.readers.summary import Summary

_NO_LABEL = "the record has no label: add one, or give all records one with --label"


class _Parsed(NamedTuple):
    entries: list[Feedback]
    places: Batch
    """Where each entry came from. It has no records, which may be large."""
    cursors: dict[str, int]


class Import:
    def __init__(self, engine: Engine, cursor: str | None, by: Actor | None = None) -> None:
        """`by` is who asked for it, if that is not the local user."""
        self._engine, self._by = engine, by
        self._cursors = (cursor, f"{cursor}:errors") if cursor else ()
        self._resumed, self._errors = [engine.cursor(name) or 0 for name in self._cursors] or (0, 0)
        self._results: Counter[str] = Counter()
        self._refusals, self._other_texts = Refusals(), 0
        self._leaks = Leaks(engine.model_settings, self._learned)
        self._waiting: list[_Parsed] = []
        self._started, self._earlier_errors, self._done = time.monotonic(), self._errors, 0

    def run(self, batches: Iterable[Batch]) -> Summary:
        try:
            for batch in batches:
                self.add(batch)
        except StreamnbError:
            self.learn_waiting()  # what was read before a bad file stays learned
            raise
        return self.finish()

    def add(self, batch: Batch) -> None:
        """It commits with the count of records read so far, but may wait until `Leaks` has its samples."""
        first = max(0, self._resumed - self._done)
        self._done += len(batch.records)
        if self._done > self._resumed:
            self._waiting.append(parsed := self._parse(batch, first))
            waiting = sum(len(one.entries) for one in self._waiting)
            if self._leaks.survey(parsed.entries) or waiting >= LOOK_AHEAD:
                self.learn_waiting()

    def finish(self) -> Summary:
        self.learn_waiting()
        self._engine.apply([], dict.fromkeys(self._cursors))
        reasons, earlier = self._refusals.reasons(), self._earlier_errors
        if earlier:
            reasons.append(
                Reason("bad records before the interruption: import again to list them", earlier, [])
            )
        status = self._engine.status(digest=False)
        results: dict[str, Any] = {
            name: self._results[name] for name in get_args(Result) if name != "refused"
        }
        return Summary(
            **results,
            refused=self._refusals.count + earlier,
            errors=self._errors,
            reasons=reasons,
            resumed=self._resumed,
            labels=status.labels,
            ready=status.ready,
            model=status.model,
            seconds=round(time.monotonic() - self._started, 2),
            marks=self._leaks.warnings(),
            other_texts=self._other_texts,
        )

    def _parse(self, batch: Batch, first: int) -> _Parsed:
        entries, places = [], []
        records = batch.records[first:]
        for index, item in enumerate(self._engine.parser.labels(records, backdated=True), first):
            if not isinstance(item, Failure):
                entries.append(item)
                places.append(batch.places[index])
                continue
            self._errors += 1
            if isinstance(record := batch.records[index], Failure):
                self._refusals.add_failure(batch, index, item)
            else:
                unlabelled = not is_feedback(record)
                self._refusals.add(_NO_LABEL if unlabelled else item.error, batch.where(index))
        cursors = dict(zip(self._cursors, (self._done, self._errors), strict=False))
        return _Parsed(entries, Batch([], batch.prefix, places), cursors)

    def learn_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for entries, places, cursors in waiting:
            cleaned = with_signed_rules(self._leaks.cleaned(entries), self._by)
            answers = cast(list[Receipt | Failure], self._engine.apply(cleaned, cursors, rescore=False))
            self._results.update(answer.result for answer in answers if isinstance(answer, Receipt))
            for index, answer in enumerate(answers):
                if isinstance(answer, Failure):
                    self._errors += 1
                    self._refusals.add(answer.error, places.where(index))
                elif answer.result == "refused":
                    self._refusals.add(answer.reason or "", places.where(index))
                elif answer.reason and ON_OTHER_TEXT in answer.reason:
                    self._other_texts += 1

    def _learned(self, label: str) -> list[Document]:
        with self._engine.query() as tables:
            positions = [row[0] for row in tables.ledger.standing() if row[1] == label]
            rows = tables.ledger.at(positions[:: 1 + len(positions) // SAMPLE])
        return [row.document for row in rows.values()]
