"""Bulk import: the labels of files into an Engine, resuming where an interrupted import stopped."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import cast

import msgspec

from streamnb.engine.engine import Engine
from streamnb.engine.log import Forget, Label, Rebuild
from streamnb.engine.parsing import milliseconds
from streamnb.errors import InputError
from streamnb.readers.batch import Batch
from streamnb.readers.files import File
from streamnb.readers.options import ReadOptions
from streamnb.readers.refusals import Reason, Refusals
from streamnb.readers.streams import STDIN
from streamnb.records import Failure, Receipt, Record


class Summary(msgspec.Struct, tag_field="type", tag="summary"):
    """What became of the records of an import."""

    learned: int
    relabelled: int
    unchanged: int
    forgotten: int
    parked: int
    refused: int
    errors: int
    """How many of the refused were bad records, rather than outranked by a label that stands."""
    reasons: list[Reason]
    resumed: int
    """How many records were passed over, since an interrupted import had dealt with them."""
    labels: dict[str, int]
    """The labels that now stand, for each class."""
    ready: bool
    model: int
    seconds: float


def cursor_name(files: Sequence[File], options: ReadOptions) -> str | None:
    """The same for the same unchanged files, read the same way. A pipe cannot be read again."""
    if any(file.size is None or file.path == STDIN for file in files):
        return None
    digest = hashlib.blake2b(repr(options).encode(), digest_size=12)
    for file in files:
        digest.update(ascii((os.path.realpath(file.path), file.size, file.modified)).encode())
    return f"import:{digest.hexdigest()}"


class Import:
    def __init__(self, engine: Engine, cursor: str | None) -> None:
        self._engine = engine
        self._cursors = (cursor, f"{cursor}:errors") if cursor else ()
        self._resumed, self._errors = [engine.cursor(name) or 0 for name in self._cursors] or (0, 0)
        self._results: Counter[str] = Counter()
        self._refusals = Refusals()

    def run(self, batches: Iterable[Batch]) -> Summary:
        """Each batch commits along with the count of records read so far."""
        started, earlier, done = time.monotonic(), self._errors, 0
        for batch in batches:
            first = max(0, self._resumed - done)
            done += len(batch.records)
            if done > self._resumed:
                self._learn(batch, first, done)
        self._engine.apply([Rebuild()] if self._engine.needs_mixing() else [], dict.fromkeys(self._cursors))
        reasons = self._refusals.reasons()
        if earlier:
            reasons.append(
                Reason("bad records before the interruption: import again to list them", earlier, [])
            )
        status = self._engine.status(digest=False)
        return Summary(
            **{
                name: self._results[name]
                for name in ("learned", "relabelled", "unchanged", "forgotten", "parked")
            },
            refused=self._refusals.count + earlier,
            errors=self._errors,
            reasons=reasons,
            resumed=self._resumed,
            labels=status.labels,
            ready=status.ready,
            model=status.model,
            seconds=round(time.monotonic() - started, 2),
        )

    def _learn(self, batch: Batch, first: int, done: int) -> None:
        entries: list[Label | Forget] = []
        indexes = []
        for index, record in enumerate(batch.records[first:], first):
            try:
                if not isinstance(record, Failure):
                    entries.append(self._entry(record))
                    indexes.append(index)
                    continue
                self._refusals.add_failure(batch, index, record)
            except InputError as error:
                self._refusals.add(str(error), batch.where(index))
            self._errors += 1
        cursors = dict(zip(self._cursors, (done, self._errors), strict=False))
        receipts = cast(list[Receipt], self._engine.apply(entries, cursors, rescore=False))
        self._results.update(receipt.result for receipt in receipts)
        for index, receipt in zip(indexes, receipts, strict=True):
            if receipt.result == "refused":
                self._refusals.add(receipt.reason or "", batch.where(index))

    def _entry(self, record: Record) -> Label | Forget:
        if record.label is None and not record.forget:
            raise InputError("the record has no label: add one, or give all records one with --label")
        entry = cast(Label | Forget, self._engine.parse(record))
        if isinstance(entry, Label):
            if record.labelled_at is not None:
                if not 1970 <= record.labelled_at.year < 9999 or milliseconds(record.labelled_at) < 0:
                    raise InputError("labelled_at must lie between 1970 and 9998")
                entry.time = milliseconds(record.labelled_at)
            if entry.document is None and (seen := self._engine.recall(entry.id)):
                entry.document = seen.document
        return entry
